"""Compiles GLSL without optimising it, and collects valid modules into pipelines."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from ..packages import Package, shader_tool
from ..process import Failed, note, run
from ..spirv import Decoration, Module, Op, Storage, Words, rewrite

T = TypeVar("T")
# The values of specialisation constants, by name or by id.
Spec = dict[int | str, int]


def sample(items: Iterable[T], count: int, key: Callable[[T], str] = str) -> list[T]:
    """A choice that looks random, and is the same on every machine."""
    return sorted(items, key=lambda item: hashlib.sha256(key(item).encode()).digest())[:count]


def glslc(source: Path, defines: Sequence[str], scratch: Path) -> bytes:
    out = scratch / "glslc.spv"
    run(shader_tool("glslc"), "-O0", "-fshader-stage=comp", "--target-env=vulkan1.2", *defines, source, "-o", out)
    return out.read_bytes()


def redecorated(module: Module, values: dict[tuple[int, int], int]) -> Module:
    """With new values for some decorations, by their target and kind."""

    def edit(opcode: int, operands: Words) -> Words:
        value = values.get((operands[0], operands[1])) if opcode == Op.DECORATE else None
        return operands if value is None else [*operands[:2], value]

    return Module(rewrite(module.data, edit))


def link(vertex: str, fragment: str, scratch: Path) -> list[Module]:
    """Compiles a pair in OpenGL's style. glslang numbers each stage by itself, so names are then made to agree."""
    (scratch / "in.vert").write_text(vertex)
    (scratch / "in.frag").write_text(fragment)
    options = ["-V", "-R", "-l", "--target-env", "vulkan1.2", "--amb", "--aml"]
    run(shader_tool("glslang"), *options, "in.vert", "in.frag", cwd=scratch)
    linked = []
    outputs: dict[str, int] = {}
    bindings: dict[str, int] = {}
    for stage in ("vert", "frag"):
        module = Module((scratch / f"{stage}.spv").read_bytes())
        locations = module.decorations[Decoration.LOCATION]
        values: dict[tuple[int, int], int] = {}
        for variable, storage, _ in module.variables:
            name = module.names.get(variable) or f"{stage} {variable}"
            if variable in module.decorations[Decoration.BINDING]:
                values[variable, Decoration.BINDING] = bindings.setdefault(name, len(bindings))
            elif variable in locations and (stage, storage) == ("vert", Storage.OUTPUT):
                outputs[name] = locations[variable]
            elif variable in locations and (stage, storage) == ("frag", Storage.INPUT):
                # An input that nothing feeds goes out of the way.
                values[variable, Decoration.LOCATION] = outputs.setdefault(name, 16 + len(outputs))
        linked.append(redecorated(module, values))
    return linked


def feeds(vertex: Module, fragment: Module) -> bool:
    """Whether the one writes all that the other reads, and they agree on resources."""
    outputs, resources = vertex.interface(Storage.OUTPUT), vertex.bindings()
    return all(outputs.get(place) == slot for place, slot in fragment.interface(Storage.INPUT).items()) and all(
        resources[place][-1][0] == kind
        for place, declared in fragment.bindings().items()
        if place in resources
        for kind, _ in declared
    )


class Corpus:
    """A folder of modules, and the lines of its manifest."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch
        self.rows: list[dict[str, object]] = []
        self.files: dict[bytes, str] = {}

    def add(
        self,
        name: str,
        modules: Sequence[Module],
        package: Package,
        spec: Spec | None = None,
        wave: int | None = None,
        rules: str = "vulkan1.3",
    ) -> None:
        """Adds a pipeline, unless it is there already or is invalid under spirv-val's `rules`."""
        note(f"building {name}")
        values: dict[str, int] = {}
        for module in modules:
            if module.data not in self.files:
                (path := self.folder / f"{name}.{module.stage}.spv").write_bytes(module.data)
                try:
                    run(shader_tool("spirv-val"), "--target-env", rules, "--scalar-block-layout", path)
                except Failed as why:
                    path.unlink()
                    note(f"left out {name}: {why}")
                    return
                self.files[module.data] = path.name
            named, declared = module.spec_ids(), module.decorations[Decoration.SPEC_ID].values()
            ids = {named.get(key) if isinstance(key, str) else key: value for key, value in (spec or {}).items()}
            values |= {str(spec_id): value for spec_id, value in ids.items() if spec_id in declared}
        files = [self.files[module.data] for module in modules]
        if not any((row["files"], row["spec"]) == (files, values) for row in self.rows):
            stage = "+".join(str(module.stage) for module in modules)
            entries = [module.entries[0] for module in modules]
            row = {"name": name, "files": files, "stage": stage, "entries": entries, "spec": values}
            self.rows.append({**row, "subgroup_size": wave, **package.credit()})

    def add_shipped(self, prefix: str, modules: Sequence[Module], package: Package, count: int) -> None:
        """Pairs each fragment shader with the nearest of the vertex shaders that feed it and waste least."""
        pipelines = []
        vertices = [(index, module) for index, module in enumerate(modules) if module.stage == "vert"]
        for index, module in enumerate(modules):
            if module.stage == "comp":
                pipelines.append([index])
            elif module.stage == "frag":
                fits = [
                    (len(vertex.interface(Storage.OUTPUT)), abs(index - other), other)
                    for other, vertex in vertices
                    if feeds(vertex, module)
                ]
                pipelines += [[min(fits)[2], index]] if fits else []
        for chosen in sorted(sample(pipelines, count), key=lambda indices: indices[-1]):
            self.add(f"{prefix}.{chosen[-1]:03}", [modules[index] for index in chosen], package)
