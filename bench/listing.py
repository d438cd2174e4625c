"""Counts a code object with llvm-objdump and llvm-readelf, in one way whoever compiled it."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from .process import Failed, run

LARGE_REGISTER_FILE = {"gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201"}
WAVES_PER_SIMD = 16


@dataclass(frozen=True)
class Code:
    """What a compiler made of a program."""

    instructions: int
    # Waves on a SIMD, as the geometric mean over the kernels. Graphics stages have none.
    occupancy: float | None
    has_scratch: bool


class Instruction(NamedTuple):
    address: int
    size: int
    text: str


def disassemble(path: Path) -> list[Instruction]:
    lines = re.findall(r"(?m)^\t(\S.*?) *// ([0-9A-F]+):((?: [0-9A-F]{8})+)", run("llvm-objdump-22", "-d", "-z", path))
    if not lines or any(text.startswith((".long", "<unknown>")) for text, _, _ in lines):
        raise Failed("llvm-objdump cannot decode the output")
    return [Instruction(int(address, 16), 4 * len(words.split()), text) for text, address, words in lines]


def functions(path: Path) -> tuple[dict[str, int], dict[int, list[Instruction]]]:
    """Each function's address by its name, and its instructions, without padding, by its address."""
    pattern = r"(?m)^ *\d+: (\w+) +(\w+) FUNC +\w+ +\w+ +\d+ (\S+)$"
    symbols, code = re.findall(pattern, run("llvm-readelf-22", "-sW", path)), disassemble(path)
    bodies = {}
    for address, size, _ in symbols:
        start, end = int(address, 16), int(address, 16) + int(size, 0)
        body = bodies[start] = code[bisect_left(code, (start,)) : bisect_left(code, (end,))]
        while body and body[-1].text.startswith(("s_code_end", "s_nop")):
            body.pop()
    return {name: int(address, 16) for address, _, name in symbols}, bodies


def reachable(entry: int, bodies: dict[int, list[Instruction]]) -> list[Instruction]:
    """The entry's code, and that of each function whose address it forms by adding a literal to s_getpc."""
    found = [entry]
    for start in found:
        pc = None
        for address, size, text in bodies[start]:
            if text.startswith("s_getpc"):
                pc = address + size
            elif pc is not None and (add := re.match(r"s_add(?:_co)?_u32 .*, (-?\d\w*)$", text)):
                callee, pc = (pc + int(add[1], 0)) % 2**32, None
                found += [callee] if callee in bodies and callee not in found else []
    return [instruction for start in found for instruction in bodies[start]]


def occupancy(target: str, fields: dict[str, str], vgprs: int) -> int:
    """The waves that registers and LDS leave room for on a SIMD of RDNA 2 or later."""
    wave, lds = int(fields["wavefront_size"]), int(fields["group_segment_fixed_size"])
    granule = (24 if target in LARGE_REGISTER_FILE else 16) * 32 // wave
    waves = min(WAVES_PER_SIMD, 64 // max(1, ceil(vgprs / granule)))
    if lds:
        compute_units = 2 if fields.get("workgroup_processor_mode") in ("1", "true") else 1
        group_waves = ceil(int(fields["max_flat_workgroup_size"]) / wave)
        waves = min(waves, ceil(65536 * compute_units // lds * group_waves / (2 * compute_units)))
    return max(waves, 1)


def of_kernels(path: Path, target: str, expected: int) -> Code:
    """For an HSA object. A function counts once for each kernel that calls it."""
    addresses, bodies = functions(path)
    notes = re.findall(r"(?ms)^amdhsa\.kernels:(.*?)^(?:amdhsa|\.\.\.)", run("llvm-readelf-22", "--notes", path))[0]
    instructions, waves, has_scratch = 0, [], False
    for block in re.split(r"(?m)^  - ", notes)[1:]:
        fields = dict(re.findall(r"(?m)^    \.(\w+): +'?(.*?)'?$", "    " + block))
        code = reachable(addresses[fields["symbol"].removesuffix(".kd")], bodies)
        named = set(re.findall(r"\bv(?:\[\d+:)?(\d+)\b", " ".join(instruction.text for instruction in code)))
        vgprs = max([int(fields["vgpr_count"]), *(int(number) + 1 for number in named)])
        instructions += len(code)
        waves.append(occupancy(target, fields, vgprs))
        has_scratch |= fields["private_segment_fixed_size"] != "0"
    if len(waves) != expected:
        raise Failed("the output does not hold one kernel for each entry point")
    return Code(instructions, geometric_mean(waves), has_scratch)


def of_pipeline(path: Path) -> Code:
    """For a PAL object."""
    code = [instruction.text for instruction in disassemble(path) if instruction.text != "s_code_end"]
    return Code(len(code), None, any(text.startswith("scratch_") for text in code))
