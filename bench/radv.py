"""Mesa's RADV with ACO, without a GPU.

A pipeline is derived from its modules: every resource in the set and binding that it declares, 256 bytes of push
constants, no robustness, 32-bit vertex attributes in one buffer, and RGBA8 targets (RGBA32 for integers).
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from .corpora import Program
from .listing import Code
from .packages import DATA, apt_get, filled
from .process import Failed, run
from .spirv import Descriptor, Module, Storage

# Debian's newest Mesa, on Mesa's stand-in for the kernel driver, and Mesa 25.0, on its null device.
SUITES = ("sid", "trixie")
FAMILIES = {"gfx1030": "navi21", "gfx1100": "navi31", "gfx1201": "gfx1201"}
REPEATS = 3
STAGE_BITS = {"vert": 1, "frag": 16, "comp": 32}
# VkFormat. Each further component of an attribute adds 3.
ATTRIBUTE_FORMATS = {"uint": 98, "sint": 99, "float": 100}
TARGET_FORMATS = {"uint": 107, "sint": 108, "float": 37}
# A line of machine code ends in its encoding. s_code_end only pads.
INSTRUCTION = re.compile(r"isa \s+(?!s_code_end)[a-z]\w+.*; *[0-9a-fA-F]{8}\b")
# The extensions of SPIR-V that the driver compiles only where it offers that of Vulkan.
GATED = {
    b"SPV_KHR_cooperative_matrix": "VK_KHR_cooperative_matrix",
    b"SPV_KHR_ray_query": "VK_KHR_ray_query",
    b"SPV_VALVE_mixed_float_dot_product": "VK_VALVE_shader_mixed_float_dot_product",
}


@cache
def home(suite: str) -> Path:
    """The driver, with all of its suite's libraries; the system is left as it is."""

    def unpack(folder: Path) -> None:
        ((debs := folder / "debs") / "partial").mkdir(parents=True)
        install = [f"-oDir::Cache::archives={debs}", "install", "-y", "--download-only", "--no-install-recommends"]
        run(*apt_get(suite), *install, "mesa-vulkan-drivers", "mesa-drm-shim", "libvulkan-dev")
        for deb in debs.glob("*.deb"):
            run("dpkg", "-x", deb, folder / "root")
        mesa = run("dpkg-deb", "-f", next(debs.glob("mesa-vulkan-drivers_*")), "Version")
        (folder / "version").write_text(f"mesa {mesa}")
        shutil.rmtree(debs)

    folder = filled(DATA / "radv" / suite, unpack)
    run("cc", "-O2", "-I", folder / "root/usr/include", Path(__file__).with_suffix(".c"), "-o", folder / "host", "-ldl")
    return folder


def versions() -> list[str]:
    return ["Mesa " + (home(suite) / "version").read_text().split()[1].split("-")[0] for suite in SUITES]


def ask(suite: str, target: str, request: str) -> str:
    """What radv.c prints for a request."""
    libraries = home(suite) / "root/usr/lib/x86_64-linux-gnu"
    settings = ("RADV_", "ACO_", "AMD_", "MESA_", "NIR_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(settings)}
    # On gfx1030 RADV would add primitive culling to vertex shaders, which is more work than madder does.
    environment.update(MESA_SHADER_CACHE_DISABLE="true", RADV_DEBUG="nocache,nonggc")
    environment.update(RADV_PERFTEST="cswave32,pswave32,gewave32")
    command = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
    if suite == "trixie":
        environment["RADV_FORCE_FAMILY"] = FAMILIES[target]
    else:
        environment["AMDGPU_GPU_ID"] = FAMILIES[target]
        command += ["--preload", libraries / "libamdgpu_noop_drm_shim.so"]
    command += [home(suite) / "host", libraries / "libvulkan_radeon.so", REPEATS]
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=request, env=environment, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode or not done.stdout.endswith("end 0\n"):
        raise Failed.of("RADV", done.returncode, done.stderr)
    return done.stdout


@cache
def extensions(suite: str, target: str) -> list[str]:
    return re.findall(r"(?m)^extension (\w+)", ask(suite, target, ""))


def describe(program: Program) -> Iterator[str]:
    """The lines of the request for a pipeline."""
    bindings: dict[tuple[int, int], tuple[Descriptor, int]] = {}
    for path in program.files:
        module = Module(path.read_bytes())
        wave = (program.wave or 32) if module.stage == "comp" else 0
        yield f"shader {STAGE_BITS[str(module.stage)]} {wave} {module.entries[0]} {path}"
        for place, declared in module.bindings().items():
            for kind, count in declared:
                old_kind, old_count = bindings.get(place, (kind, count))
                # An image and a sampler may share a binding.
                is_combined = kind != old_kind and max(kind, old_kind) <= Descriptor.SAMPLED_IMAGE
                bindings[place] = Descriptor.COMBINED_IMAGE_SAMPLER if is_combined else kind, max(count, old_count)
        if module.stage == "vert":
            for location, (number, components) in sorted(module.interface(Storage.INPUT).items()):
                yield f"input {location} {ATTRIBUTE_FORMATS[number] + 3 * (components - 1)} {4 * components}"
        if module.stage == "frag":
            for location, (number, _) in module.interface(Storage.OUTPUT).items():
                yield f"color {location} {TARGET_FORMATS[number]}"
    for (set_index, binding), (kind, count) in sorted(bindings.items()):
        yield f"bind {set_index} {binding} {kind.value} {count}"
    yield from (f"spec {spec_id} {value}" for spec_id, value in program.spec.items())
    yield "go"


def measure_with(suite: str, program: Program, target: str) -> tuple[float, Code]:
    for marker, needed in GATED.items():
        if needed not in extensions(suite, target) and any(marker in path.read_bytes() for path in program.files):
            raise Failed(f"RADV lacks {needed}")
    answer = ask(suite, target, "".join(line + "\n" for line in describe(program)))

    def statistic(name: str) -> list[int]:
        return [int(value) for value in re.findall(rf"(?m)^stat (\d+) {name}$", answer)]

    occupancy = None
    if compute := re.search(rf"(?m)^stage {STAGE_BITS['comp']} (\d+)$", answer):
        # From GFX10 on, radv_get_max_waves counts a wave of 64 lanes as two.
        occupancy = statistic("Subgroups per SIMD")[0] * 32 / int(compute[1])
    instructions = sum(1 for line in answer.splitlines() if INSTRUCTION.match(line))
    spent = min(float(ms) for ms in re.findall(r"(?m)^time (\S+)$", answer))
    return spent, Code(instructions, occupancy, any(statistic("Scratch size")))


def measure(program: Program, target: str) -> tuple[float, Code]:
    """The least time of either version, warm and inside its process, and the shorter code."""
    results, failure = [], None
    for suite in SUITES:
        try:
            results.append(measure_with(suite, program, target))
        except Failed as why:
            failure = why
    if failure and not results:
        raise failure
    return min(spent for spent, _ in results), min((code for _, code in results), key=lambda code: code.instructions)
