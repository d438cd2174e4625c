"""The results as the tables of docs/performance.md."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean, median

from .results import Results, Suite

TITLES = {
    "compute": ("Vulkan compute shaders", "ACO"),
    "graphics": ("vertex and fragment pairs", "ACO"),
    "opencl": ("OpenCL programs", "LLVM"),
}
Row = Sequence[str]


def times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.1f}x"


def mean(suite: Suite, measure: str) -> str:
    return f"{geometric_mean(ratios.values()):.2f}" if (ratios := suite.ratios(measure)) else ""


def most(suite: Suite, measure: str) -> str:
    return f"{max(ratios.values()):.2f}" if (ratios := suite.ratios(measure)) else ""


def compile_rows(results: Results) -> Iterator[Row]:
    yield ["Programs", "Peer", "Target", "Speed", "Least", "Instructions", "Most", "Occupancy", "Extra scratch"]
    for part, (title, peer) in TITLES.items():
        for target, suite in results.parts.get(part, {}).items():
            if speeds := [1 / ratio for ratio in suite.ratios("ms").values()]:
                programs = [f"{len(speeds)} of {suite.programs} {title}", peer, target]
                speed = [times(geometric_mean(speeds)), times(min(speeds))]
                code = [mean(suite, "instructions"), most(suite, "instructions"), mean(suite, "occupancy")]
                extra = sum(ours > theirs for ours, theirs in suite.figures.get("scratch", {}).values())
                yield [*programs, *speed, *code, str(extra) if "occupancy" in suite.figures else ""]


def executed_rows(results: Results) -> Iterator[Row]:
    measures = ["instructions", "transactions", "cycles"]
    yield ["Kernels", "Target", "Instructions", "Transactions", "Cycles", "GEMM: most instructions", "Most cycles"]
    for target, suite in results.parts.get("executed", {}).items():
        kernels = f"{len(suite.ratios('cycles'))} of {suite.programs}"
        gemm = [most(suite, "gemm instructions"), most(suite, "gemm cycles")]
        yield [kernels, target, *(mean(suite, measure) for measure in measures), *gemm]


def process_rows(results: Results) -> Iterator[Row]:
    yield ["Measure", "Target", "madder", "LLVM", "LLVM over madder"]
    for target, suite in results.parts.get("trivial", {}).items():
        for ours, theirs in suite.figures["ms"].values():
            yield [
                "A trivial kernel, compiled and linked",
                target,
                f"{ours:.1f} ms",
                f"{theirs:.0f} ms",
                times(theirs / ours),
            ]
    for target, suite in results.parts.get("large", {}).items():
        for measure, bound in (("ms", ""), ("ms until stopped", "over ")):
            for name, (ours, theirs) in suite.figures.get(measure, {}).items():
                spent = [f"{ours / 1000:.2f} s", f"{bound}{theirs / 1000:.0f} s"]
                yield [f"`{name}`, over 1 MB of SPIR-V", target, *spent, bound + times(theirs / ours)]
    for target, suite in results.parts.get("memory", {}).items():
        if ratios := suite.ratios("kib").values():
            peaks = [f"{median(side) / 1024:.0f} MiB" for side in zip(*suite.figures["kib"].values(), strict=True)]
            yield [f"Peak memory, median of {len(ratios)} programs", target, *peaks, times(1 / median(ratios))]


def markdown(rows: Iterator[Row]) -> str:
    """Empty if there is only a heading."""
    heading, *body = rows
    lines = [heading, ["---"] * len(heading), *body] if body else []
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def sections(results: Results) -> dict[str, str]:
    """By the name of the marks that each stands between."""
    return {
        "setting": results.setting + "\n",
        "compile": markdown(compile_rows(results)),
        "executed": markdown(executed_rows(results)),
        "process": markdown(process_rows(results)),
    }
