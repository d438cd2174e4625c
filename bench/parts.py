"""The measurements. Each takes madder and its peer in turn on one program, so that both meet the same load."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from pathlib import Path

from . import corpora, listing, llvm, radv
from .corpora import Program
from .opencl_c import to_spirv
from .packages import DATA
from .process import CLOCK_NOISE_MS, Command, Failed, cpu_ms, cpu_ms_within, note, peak_kib, run, startup_ms
from .results import Suite

GEMM_LAUNCHES = Path(__file__).with_name("gemm.toml")
# LLVM is stopped on a large program once it has had this many times madder's time.
PATIENCE = 50
TRIVIAL_KERNEL = "kernel void scale(global float *data, float factor) { data[get_global_id(0)] *= factor; }\n"


@dataclass
class Bench:
    madder: Path
    # The command that starts xtask.
    xtask: Command
    only: str
    every: int
    scratch: Path

    def programs(self, suite: str) -> list[Program]:
        return [program for program in corpora.programs(suite) if re.search(self.only, program.name)][:: self.every]

    def command(self, program: Program, target: str) -> Command:
        command = [self.madder, "compile", *program.files, f"--target={target}", "--no-cache", "--jobs=1"]
        command += [f"--wave={program.wave}"] if program.wave else []
        command += [f"--options={' '.join(program.options)}"] if program.options else []
        command += [f"--spec={spec_id}={value:#x}" for spec_id, value in program.spec.items()]
        return [*command, "-o", self.scratch / "madder.elf"]

    @cached_property
    def idle_ms(self) -> float:
        return startup_ms([self.madder, "--version"])

    def measure(self, suite: str, program: Program, target: str) -> tuple[float, listing.Code]:
        """madder's time, taken as the suite's peer is timed, and its code."""
        command, out = self.command(program, target), self.scratch / "madder.elf"
        spent, repeats = cpu_ms(command), 1
        if suite != "opencl":
            repeats = max(3, min(50, round(60 / spent)))
            spent = cpu_ms([*command, f"--repeat={repeats}"], runs=radv.REPEATS)
        code = listing.of_pipeline(out) if suite == "graphics" else listing.of_kernels(out, target, program.entries)
        return max(spent - self.idle_ms, CLOCK_NOISE_MS) / repeats, code


def compiles(name: str, bench: Bench, target: str) -> Suite:
    """Compile times and static code."""
    programs = bench.programs(name)
    suite = Suite(len(programs))
    peer = partial(llvm.measure, scratch=bench.scratch) if name == "opencl" else radv.measure
    for program in programs:
        try:
            (our_ms, ours), (their_ms, theirs) = bench.measure(name, program, target), peer(program, target)
        except Failed as why:
            note(f"left out {program.name}: {why}")
            continue
        suite.add("ms", program.name, our_ms, their_ms)
        suite.add("instructions", program.name, ours.instructions, theirs.instructions)
        if ours.occupancy and theirs.occupancy:
            suite.add("occupancy", program.name, ours.occupancy, theirs.occupancy)
            if ours.has_scratch or theirs.has_scratch:
                suite.add("scratch", program.name, int(ours.has_scratch), int(theirs.has_scratch))
    return suite


def executed(bench: Bench, target: str) -> Suite:
    """What the OpenCL kernels cost on the emulator. A matrix product has its figures under a second name as well."""
    programs, out = bench.programs("opencl"), bench.scratch / "costs.json"
    for program in programs:
        if not llvm.kept(program, target, "hsaco").exists():
            llvm.measure(program, target, bench.scratch)
    only = ",".join(f"{program.name}.*" for program in programs)
    options = [f"--target={target}", f"--only={only}", f"--launches={DATA / 'launches'}", f"--given={GEMM_LAUNCHES}"]
    run(*bench.xtask, "measure-opencl", corpora.folder("opencl"), *options, "--madder", bench.madder, "--json", out)
    suite = Suite(sum(program.entries for program in programs))
    for row in json.loads(out.read_text()):
        for measure in ("cycles", "instructions", "transactions"):
            for name in [measure, f"gemm {measure}"][: 1 + row["is_given"]]:
                suite.add(name, row["name"], row["ours"][measure], row["theirs"][measure])
    return suite


def memory(bench: Bench, target: str) -> Suite:
    programs = bench.programs("opencl")
    suite = Suite(len(programs))
    for program in programs:
        theirs = llvm.compile_command(llvm.bitcode(program, target), target, bench.scratch / "llvm.o")
        suite.add("kib", program.name, peak_kib(bench.command(program, target)), peak_kib(theirs))
    return suite


def large(bench: Bench, target: str) -> Suite:
    """Whole processes. Where LLVM is stopped, its time is a lower bound."""
    programs = bench.programs("opencl-large")
    suite = Suite(len(programs))
    for program in programs:
        ours = cpu_ms(bench.command(program, target), runs=3, budget_ms=5000)
        command = llvm.compile_command(llvm.bitcode(program, target), target, bench.scratch / "llvm.o")
        theirs, was_stopped = cpu_ms_within(command, ceil(PATIENCE * ours / 1000))
        suite.add("ms until stopped" if was_stopped else "ms", program.name, ours, theirs)
    return suite


def trivial(bench: Bench, target: str) -> Suite:
    """Whole processes: madder's one, and LLVM's compiler and linker."""
    source, spirv, bitcode, relocatable, out = (
        bench.scratch / f"scale.{end}" for end in ("cl", "spv", "bc", "o", "so")
    )
    source.write_text(TRIVIAL_KERNEL)
    to_spirv(source, [], spirv)
    llvm.write_bitcode(source, [], target, bitcode)
    ours = startup_ms(bench.command(Program("scale", [spirv], 1, [], {}, None), target))
    steps = [llvm.compile_command(bitcode, target, relocatable), llvm.link_command(relocatable, out)]
    suite = Suite(1)
    suite.add("ms", "scale", ours, sum(startup_ms(step) for step in steps))
    return suite


Part = Callable[[Bench, str], Suite]
ON_EVERY_TARGET: dict[str, Part] = {
    **{name: partial(compiles, name) for name in ("compute", "graphics", "opencl")},
    "executed": executed,
}
ON_FIRST_TARGET: dict[str, Part] = {"memory": memory, "large": large, "trivial": trivial}
