"""Compiling, and looking at the result."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from . import _madder

Source: TypeAlias = bytes | str | os.PathLike[str]
"""SPIR-V or text. A `str` is the text itself, so give a file as a `Path`. `-x LANGUAGE` names a text's language."""
Constants: TypeAlias = Mapping[int, bool | int | float | str]


class Argument(NamedTuple):
    """What the host passes for one parameter of a kernel."""

    name: str | None
    kind: str
    """As in the metadata: `by_value`, `global_buffer`, `dynamic_shared_pointer`, `image` or `sampler`."""
    offset: int
    size: int
    length_of: int | None
    """The position of the buffer whose size in bytes it holds, if it is such an argument."""


class Kernel(NamedTuple):
    """An entry point of a code object."""

    name: str
    arguments: list[Argument]
    workgroup_size: tuple[int, int, int] | None
    """The only size that it can run with, if there is one."""


class Program(NamedTuple):
    """What a compile made."""

    code: bytes
    """The code object, as `hipModuleLoadData` takes it."""
    log: str = ""
    """The warnings and reports."""

    @property
    def kernels(self) -> list[Kernel]:
        """The kernels, with their arguments."""
        return [
            Kernel(name, [Argument(*argument) for argument in arguments], size and tuple(size))
            for name, arguments, size in json.loads(_madder.kernels(self.code))
        ]


def _sources(sources: Source | Sequence[Source]) -> list[tuple[bytes, str | None]]:
    if isinstance(sources, bytes):
        return [(sources, None)]
    if isinstance(sources, str):
        return [(sources.encode(), None)]
    if isinstance(sources, os.PathLike):
        return [(Path(sources).read_bytes(), os.fspath(sources))]
    return [read for source in sources for read in _sources(source)]


def _constants(values: Constants) -> list[tuple[int, str]]:
    return [(number, str(value).lower()) for number, value in values.items()]


def compile(
    sources: Source | Sequence[Source],
    target: str,
    *,
    options: str = "",
    entries: Sequence[str] = (),
    constants: Constants | None = None,
    pipeline: str | None = None,
) -> Program:
    """Compiles one source, or links several, into a code object.

    `options` are build options, such as `-O3 -D TILE=16`. `entries` are the entry points to compile; all by default.
    `constants` are specialisation constants by id. `pipeline` is the state of a PAL pipeline in TOML.
    """
    settings = (target, options, entries or None, _constants(constants) if constants else None, pipeline)
    if isinstance(sources, bytes):
        return tuple.__new__(Program, _madder.compile_bytes(sources, settings))
    return Program(*_madder.compile(_sources(sources), settings))


class Module:
    """Sources that are read once. Compiling an entry point then costs what it would alone."""

    def __init__(self, sources: Source | Sequence[Source], *, options: str = "") -> None:
        """Of the build options, only those that concern the source count here."""
        self._parsed = _madder.Module(_sources(sources), ("gfx1100", options, None, None, None))

    @property
    def entry_points(self) -> list[str]:
        """The names of its entry points."""
        return self._parsed.entry_points()

    def compile(
        self,
        target: str,
        *,
        options: str = "",
        entries: Sequence[str] = (),
        constants: Constants | None = None,
        pipeline: str | None = None,
    ) -> Program:
        """As `madder.compile`."""
        settings = (target, options, entries or None, _constants(constants) if constants else None, pipeline)
        return Program(*self._parsed.compile(settings))


def as_program(program: Program | bytes) -> Program:
    return program if isinstance(program, Program) else Program(program)


def statistics(program: Program | bytes) -> list[dict[str, Any]]:
    """The figures of each kernel of anyone's code object, as `madder stats --format json` gives them."""
    figures: list[dict[str, Any]] = json.loads(_madder.statistics(as_program(program).code))
    return figures


def disassemble(program: Program | bytes) -> str:
    """Anyone's code object in LLVM's syntax."""
    return _madder.disassemble(as_program(program).code)


def optimize(spirv: bytes, flags: Sequence[str] = ("-O",), *, validate: bool = True) -> bytes:
    """Optimises a SPIR-V binary. `flags` name passes as `spirv-opt` does."""
    return _madder.optimize(spirv, flags, validate)
