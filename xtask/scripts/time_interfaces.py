"""Compares the CPU time of one compile through Rust, C and Python.

    time_interfaces.py MADDER LIBMADDER.so INPUT.spv...

The `madder` package must be installed, and all three built with one profile. They take turns, and the least time of
each counts. C is called through ctypes, whose own cost counts against it.
"""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import madder

TARGET = "gfx1100"
ROUNDS = 15
REPEATS = 100


def through_rust(command: str, path: str) -> float:
    def seconds(repeats: int) -> float:
        flags = [
            "--target",
            TARGET,
            "--no-cache",
            "--jobs=1",
            f"--repeat={repeats}",
            "-o",
            os.devnull,
        ]
        usage = os.wait4(subprocess.Popen([command, "compile", path, *flags]).pid, 0)[2]
        return usage.ru_utime + usage.ru_stime

    return seconds(REPEATS + 1) - seconds(1)


def repeated(compile_once: Callable[[], object]) -> float:
    compile_once()
    start = time.process_time()
    for _ in range(REPEATS):
        compile_once()
    return time.process_time() - start


def through_c(library: ctypes.CDLL, spirv: bytes) -> float:
    library.madder_compiler_new.restype = ctypes.c_void_p
    compiler, options, output = (
        ctypes.c_void_p(library.madder_compiler_new()),
        ctypes.c_void_p(),
        ctypes.c_void_p(),
    )
    assert library.madder_options_new(TARGET.encode(), None, ctypes.byref(options), None) == 0
    inputs = (ctypes.c_void_p * 3)(ctypes.cast(ctypes.c_char_p(spirv), ctypes.c_void_p), len(spirv), None)

    def compile_once() -> None:
        assert (
            library.madder_compile(
                compiler,
                inputs,
                ctypes.c_size_t(1),
                options,
                ctypes.byref(output),
                None,
            )
            == 0
        )
        library.madder_output_free(output)

    return repeated(compile_once)


def report(command: str, library: ctypes.CDLL, path: str) -> None:
    spirv = Path(path).read_bytes()
    rounds = [
        (
            through_rust(command, path),
            through_c(library, spirv),
            repeated(lambda: madder.compile(spirv, TARGET)),
        )
        for _ in range(ROUNDS)
    ]
    rust, c, python = map(min, zip(*rounds))
    print(
        f"{Path(path).name}: {rust / REPEATS * 1e6:.0f} us in Rust, C {c / rust - 1:+.1%}, Python {python / rust - 1:+.1%}"
    )


if __name__ == "__main__":
    for file in sys.argv[3:]:
        report(sys.argv[1], ctypes.CDLL(sys.argv[2]), file)
