"""Counts what would be left of SPIR-V modules if the optimiser wrote the compiler's scalar IR back out.

    count_scalars.py MADDER SPIRV-OPT INPUT.spv...

Each module goes through `spirv-opt -O`, and its result through the compiler's translator, which splits vectors and
folds. The IR's live instructions, without constants, are counted against those in the functions of that result.
This favours the IR: it needs no labels or merge instructions, and nothing to put vectors together again.
"""

import re
import subprocess
import sys
from statistics import geometric_mean

OP_FUNCTION = 54
FREE = {"const", "undef", "copy"}


def spirv_size(spirv: bytes) -> int:
    words, at, opcodes = memoryview(spirv).cast("I"), 5, []
    while at < len(words):
        opcodes.append(words[at] & 0xFFFF)
        at += words[at] >> 16
    return len(opcodes) - opcodes.index(OP_FUNCTION)


def ir_size(text: str) -> int:
    size = 0
    for function in re.split(r"(?m)^function ", text)[1:]:
        used: set[str] = set()
        for line in reversed(function.splitlines()[1:]):
            defined = re.match(r"\s*(%\d+) = \w+ (\w+)", line)
            if line.strip() and (not defined or defined[1] in used and defined[2] not in FREE):
                used.update(re.findall(r"%\d+", line))
                size += 1
    return size


if __name__ == "__main__":
    madder, optimiser, *paths = sys.argv[1:]
    ratios = []
    for path in paths:
        spirv = subprocess.run([optimiser, "-O", path, "-o", "-"], capture_output=True, check=False).stdout
        command = [madder, "compile", "-", "--target", "gfx1100", "--no-cache", "--emit", "input-ir", "-o", "-"]
        if text := subprocess.run(command, input=spirv, capture_output=True, check=False).stdout:
            ratios.append(ir_size(text.decode()) / spirv_size(spirv))
    print(f"{len(ratios)} modules: {geometric_mean(ratios):.2f} times spirv-opt's instructions")
