"""Compares the CPU time of one compile through Rust, C and Python.

    time_interfaces.py MADDER LIBMADDER.so INPUT.spv...

The `madder` package must be installed, and all three built for release. Needs `cc`. Each is a process that compiles
many times, less one that compiles once. They take turns, and the least time of each process counts.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = "gfx1100"
ROUNDS = 15
SECONDS_PER_RUN = 0.2
INCLUDE = Path(__file__).resolve().parents[2] / "crates/madder-capi/include"

C_PROGRAM = r"""
#include <madder.h>
#include <stdio.h>
#include <stdlib.h>

static char spirv[1 << 24];

int main(int argc, char **argv) {
    madder_input input = {spirv, fread(spirv, 1, sizeof spirv, fopen(argv[1], "rb")), NULL};
    madder_compiler *compiler = madder_compiler_new();
    madder_options *options;
    if (madder_options_new(argv[2], NULL, &options, NULL)) return 1;
    for (int left = atoi(argv[3]); left > 0; left--) {
        madder_output *output;
        if (madder_compile(compiler, &input, 1, options, &output, NULL)) return 1;
        madder_output_free(output);
    }
}
"""

PYTHON_PROGRAM = """
import madder, sys
spirv, target = open(sys.argv[1], "rb").read(), sys.argv[2]
for _ in range(int(sys.argv[3])):
    madder.compile(spirv, target)
"""


def seconds(command: list[str], repeats: int) -> float:
    _, status, usage = os.wait4(os.posix_spawnp(command[0], [*command, str(repeats)], os.environ), 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime


def report(madder: str, c_program: str, path: str) -> None:
    flags = ["--target", TARGET, "--no-cache", "--jobs=1", "-o", os.devnull]
    commands = [
        [madder, "compile", path, *flags, "--repeat"],
        [c_program, path, TARGET],
        [sys.executable, "-c", PYTHON_PROGRAM, path, TARGET],
    ]
    repeats = max(10, round(SECONDS_PER_RUN / (seconds(commands[0], 50) / 50)))
    runs = [(command, count) for command in commands for count in (repeats + 1, 1)]
    # The least of the differences would pick out the noise.
    least = [min(times) for times in zip(*([seconds(*run) for run in runs] for _ in range(ROUNDS)))]
    rust, c, python = ((many - one) / repeats for many, one in zip(least[::2], least[1::2]))
    print(f"{Path(path).name}: {rust * 1e6:.0f} us in Rust, C {c / rust - 1:+.1%}, Python {python / rust - 1:+.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        program, library = f"{folder}/repeat", Path(sys.argv[2]).resolve()
        build = ["cc", "-O2", f"-I{INCLUDE}", "-o", program, "-x", "c", "-", "-x", "none", str(library)]
        subprocess.run([*build, f"-Wl,-rpath,{library.parent}"], input=C_PROGRAM, text=True, check=True)
        for file in sys.argv[3:]:
            report(sys.argv[1], program, file)
