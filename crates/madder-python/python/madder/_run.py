"""Running a kernel on the emulator. NumPy is needed only for the arrays that are passed."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _madder
from ._compile import Argument, Program, as_program

if TYPE_CHECKING:
    import numpy as np

Value: TypeAlias = "np.ndarray[Any, Any] | np.generic | bytes | int | float | None"

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


def _pack(value: Value, declared: Argument, position: int) -> bytes | int | None:
    if declared.kind in ("image", "sampler"):
        raise ValueError(f"argument {position} is an image or a sampler, which only `madder run` can pass")
    if value is None or isinstance(value, bytes):
        return value
    if not isinstance(value, int | float) and hasattr(value, "dtype"):
        if not value.dtype.isnative or value.dtype.hasobject:
            raise TypeError(f"argument {position} must hold numbers in the host's byte order")
        return value.tobytes()
    if isinstance(value, int) and declared.kind == "dynamic_shared_pointer":
        return value
    if isinstance(value, int) and declared.kind == "by_value":
        return value.to_bytes(declared.size, "little", signed=value < 0)
    if isinstance(value, float) and declared.kind == "by_value" and declared.size in _FLOAT_FORMATS:
        return struct.pack(_FLOAT_FORMATS[declared.size], value)
    raise TypeError(f"argument {position} ({declared.kind}, {declared.size} bytes) cannot be a {type(value).__name__}")


def _sizes(sizes: int | Sequence[int]) -> Sequence[int]:
    return sizes if isinstance(sizes, Sequence) else [sizes]


def run(
    program: Program | bytes,
    *arguments: Value,
    kernel: str | None = None,
    global_size: int | Sequence[int] = (),
    local_size: int | Sequence[int] = (),
    offset: int | Sequence[int] = (),
) -> str:
    """Runs a kernel on the emulator, writes its results into the arrays, and returns what it printed.

    A buffer is a NumPy array, or `None` for the null pointer; each is a buffer of its own, even if they share memory.
    A value is a NumPy scalar or array, `bytes`, an `int` or a `float`. A local pointer is a number of bytes. A shader's
    buffer lengths, which come last, may be left out. The grid has by default one work-item for each element of the
    last buffer. A fault raises `Error`, and changes no array.
    """
    code, kernels = as_program(program).code, as_program(program).kernels
    chosen = [found for found in kernels if kernel in (None, found.name)]
    if len(chosen) != 1:
        raise ValueError(f"choose a kernel among: {', '.join(found.name for found in kernels)}")
    name, declared, workgroup = chosen[0]
    omitted = [argument.length_of for argument in declared[len(arguments) :]]
    if len(arguments) > len(declared) or None in omitted:
        required = sum(argument.length_of is None for argument in declared)
        raise TypeError(f"`{name}` takes {required} arguments, not {len(arguments)}")

    packed = [_pack(value, declared[position], position) for position, value in enumerate(arguments)]
    measured = [packed[position] for position in omitted if position is not None]
    packed += [struct.pack("<I", len(buffer) if isinstance(buffer, bytes) else 0) for buffer in measured]
    if global_size == ():
        buffers = [value for value, argument in zip(arguments, declared) if argument.kind == "global_buffer"]
        count, step = getattr(buffers[-1], "size", 1) if buffers else 1, workgroup or (1, 1, 1)
        global_size = [-(-count // step[0]) * step[0], *(step[1:] if step[1:] != (1, 1) else ())]

    results, printed = _madder.run(code, name, (_sizes(global_size), _sizes(local_size), _sizes(offset)), packed)
    for value, before, after in zip(arguments, packed, results):
        if after is not None and after != before:
            _write_back(value, after)
    return printed


def _write_back(array: Value, contents: bytes) -> None:
    import numpy as np

    if not isinstance(array, np.ndarray):
        raise TypeError("the kernel wrote to a buffer that is not an array")
    array[...] = np.frombuffer(contents, array.dtype).reshape(array.shape)
