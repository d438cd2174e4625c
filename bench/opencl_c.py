"""The front end for OpenCL C. Both compilers start from the same program, on which no pass of LLVM has run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from .packages import shader_tool
from .process import Failed, run
from .spirv import Module

EXTENSIONS = (
    "-all,+cl_khr_fp16,+cl_khr_fp64,+cl_khr_subgroups,+cl_khr_byte_addressable_store,+cl_khr_3d_image_writes,"
    "+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,+cl_khr_local_int32_base_atomics,"
    "+cl_khr_local_int32_extended_atomics,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics"
)
# Unlike -O0, this marks no function "do not inline".
UNOPTIMISED = ["-O2", "-Xclang", "-disable-llvm-passes"]


def language(options: Sequence[str]) -> list[str]:
    """clang's options for a program with these build options, once it is preprocessed."""
    kept = [option for option in options if option.startswith("-cl-")]
    standard = [] if any(option.startswith("-cl-std=") for option in kept) else ["-cl-std=CL1.2"]
    # Real kernels count on plain `inline` functions having a body.
    leniency = ["-w", "-fgnu89-inline", "-Wno-incompatible-pointer-types"]
    return ["-x", "cl", *leniency, "-Xclang", f"-cl-ext={EXTENSIONS}", *standard, *kept]


def preprocess(text: str, options: Sequence[str], include: Path | None, out: Path) -> None:
    """Writes one source in which every macro and every test of the target is settled."""
    headers = [*(["-I", include] if include else []), "-cl-no-stdinc", "-imacros", "opencl-c-base.h"]
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "in.cl").write_text(text, encoding="latin-1")
        clang = ["clang-22", "--target=spirv64", *language(options), *options, *headers]
        run(*clang, "-E", "-P", "in.cl", "-o", out, cwd=Path(scratch))


def check(spirv: Path) -> None:
    """Deletes the module and fails, unless it is valid and defines every function that it calls."""
    try:
        run(shader_tool("spirv-val"), spirv)
        for name in Module(spirv.read_bytes()).imports:
            if not name.startswith("__spirv_BuiltIn"):
                raise Failed(f"undefined function {name}")
    except Failed:
        spirv.unlink()
        raise


def to_spirv(source: Path, options: Sequence[str], out: Path) -> None:
    """Through the Khronos translator, since clang's own back end fails on one program in ten."""
    with tempfile.NamedTemporaryFile(suffix=".bc") as bitcode:
        clang = ["clang-15", "--target=spir64", *language(options), *UNOPTIMISED]
        run(*clang, "-c", "-emit-llvm", source.name, "-o", bitcode.name, cwd=source.parent)
        # For 1.4 the translator leaves variables out of interfaces, but only 1.4 allows some of its selections.
        try:
            run("llvm-spirv-15", "--spirv-max-version=1.2", bitcode.name, "-o", out)
            check(out)
        except Failed:
            run("llvm-spirv-15", "--spirv-max-version=1.4", bitcode.name, "-o", out)
            check(out)
