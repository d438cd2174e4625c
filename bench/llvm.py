"""LLVM 22 at -O3. It starts from bitcode in the same state as madder's SPIR-V, with AMD's device library linked in."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from . import listing
from .corpora import Program
from .opencl_c import UNOPTIMISED, language
from .packages import device_libraries
from .process import CLOCK_NOISE_MS, Command, cpu_ms, run, startup_ms


def version() -> str:
    return "LLVM " + run("clang-22", "-dumpversion").strip()


def clang(target: str) -> Command:
    return ["clang-22", "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-mcode-object-version=5", "-nogpulib", "-c"]


def library_options(target: str, options: Sequence[str]) -> list[str]:
    is_fast = "-cl-fast-relaxed-math" in options
    switches = {
        "unsafe_math": is_fast or "-cl-unsafe-math-optimizations" in options,
        "finite_only": is_fast or "-cl-finite-math-only" in options,
        "correctly_rounded_sqrt": "-cl-fp32-correctly-rounded-divide-sqrt" in options,
        "wavefrontsize64": False,
    }
    names = ["opencl", "ocml", "ockl", f"oclc_isa_version_{target[3:]}", "oclc_abi_version_500"]
    names += [f"oclc_{name}_{'on' if is_on else 'off'}" for name, is_on in switches.items()]
    paths = [f"{device_libraries()}/{name}.bc" for name in names]
    return [word for path in paths for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", path)]


def write_bitcode(source: Path, options: Sequence[str], target: str, out: Path) -> None:
    """The half that is not timed."""
    front_end = [*language(options), *UNOPTIMISED, "-cl-uniform-work-group-size", *library_options(target, options)]
    with tempfile.NamedTemporaryFile("w", suffix=".h") as header:
        # printf only later becomes a call of this function of the library, so something must ask for it now.
        if b"printf" in source.read_bytes():
            print("global char *__printf_alloc(uint); void keep() { __printf_alloc(0); }", file=header, flush=True)
        run(*clang(target), *front_end, "-include", header.name, "-emit-llvm", source, "-o", out)


def kept(program: Program, target: str, extension: str) -> Path:
    (folder := program.source.parent / "llvm").mkdir(exist_ok=True)
    return folder / f"{program.name}.{target}.{extension}"


def bitcode(program: Program, target: str) -> Path:
    if not (path := kept(program, target, "bc")).exists():
        write_bitcode(program.source, program.options, target, path)
    return path


def compile_command(source: Path, target: str, out: Path) -> Command:
    """Internalising keeps LLVM from also compiling a callable copy of every kernel."""
    return [*clang(target), "-w", "-O3", "-mllvm", "-amdgpu-internalize-symbols", "-x", "ir", source, "-o", out]


def link_command(relocatable: Path, out: Path) -> Command:
    return ["ld.lld-22", "--threads=1", "--no-undefined", "-shared", relocatable, "-o", out]


@cache
def idle_ms(target: str) -> float:
    """The time for an empty module."""
    with tempfile.TemporaryDirectory() as name:
        (source := Path(name) / "empty.cl").touch()
        write_bitcode(source, [], target, source.with_suffix(".bc"))
        return startup_ms(compile_command(source.with_suffix(".bc"), target, source.with_suffix(".o")))


def measure(program: Program, target: str, scratch: Path) -> tuple[float, listing.Code]:
    """The time of the compiler's process less its start-up, and the code. The code object is kept."""
    spent = cpu_ms(compile_command(bitcode(program, target), target, scratch / "llvm.o"))
    run(*link_command(scratch / "llvm.o", out := kept(program, target, "hsaco")))
    return max(spent - idle_ms(target), CLOCK_NOISE_MS), listing.of_kernels(out, target, program.entries)
