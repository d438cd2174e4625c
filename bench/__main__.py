"""Measures madder beside its peers, and rewrites the tables and the chart of docs/performance.md.

Corpora and peers are fetched once into $MADDER_BENCH_DATA, or ~/.cache/madder-bench. A run with --only or --every
prints its tables and changes no file of the project.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from . import chart, llvm, radv, tables
from .packages import install_programs
from .parts import ON_EVERY_TARGET, ON_FIRST_TARGET, Bench
from .process import Failed, note, run
from .results import Results

ROOT = Path(__file__).resolve().parent.parent
SAVED, PAGE, CHART = ROOT / "bench/results.json", ROOT / "docs/performance.md", ROOT / "docs/performance.svg"
TARGETS = ["gfx1100", "gfx1201", "gfx1030"]
PARTS = ON_EVERY_TARGET | ON_FIRST_TARGET


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m bench", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=[*PARTS], help="the others keep their saved results")
    add("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    add("--only", default="", metavar="REGEX", help="only the programs whose names match")
    add("--every", type=int, default=1, choices=range(1, 1000), metavar="N", help="only every Nth program")
    add("--madder", type=Path, help="the command to measure; by default a release build is made")
    add("--xtask", type=Path, help="a built xtask; by default cargo runs it")
    add("--redraw", action="store_true", help="measure nothing, and use bench/results.json")
    return parser.parse_args()


def setting() -> str:
    processor = re.findall(r"(?m)^model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    *others, last = [*radv.versions(), llvm.version()]
    return f"Measured on {os.cpu_count()} cores of an {processor}, against {', '.join(others)} and {last}."


def measure(args: argparse.Namespace, results: Results, is_saved: bool) -> None:
    install_programs()
    cargo = ["--quiet", "--manifest-path", ROOT / "Cargo.toml"]
    if not args.madder:
        note("building madder")
        run("cargo", "build", *cargo, "--release", "--package=madder-cli", "--target-dir", ROOT / "target")
    madder = (args.madder or ROOT / "target/release/madder").resolve()
    run(madder, "--version")
    xtask = [args.xtask.resolve()] if args.xtask else ["cargo", "run", *cargo, "--profile=quick", "-p", "xtask", "--"]
    results.setting = setting()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(madder, xtask, args.only, args.every, Path(scratch))
        for index, target in enumerate(args.targets):
            for part in (part for part in args.parts if part in ON_EVERY_TARGET or index == 0):
                note(f"measuring {part} on {target}")
                results.parts.setdefault(part, {})[target] = PARTS[part](bench, target)
                if is_saved:
                    results.write(SAVED)


def redraw(results: Results) -> None:
    """What has no results stays as it is."""
    page, sections = PAGE.read_text(), tables.sections(results)
    if sections["compile"]:
        CHART.write_text(chart.svg(results, TARGETS[0]))
        sections["compile"] += f"\n![Compile speed and instructions of each program]({CHART.name})\n"
    for name, section in sections.items():
        before, start, rest = page.partition(f"<!-- {name} -->\n")
        old, end, after = rest.partition(f"<!-- /{name} -->")
        if not end:
            raise Failed(f"{PAGE} lacks the marks for `{name}`")
        page = f"{before}{start}{section or old}{end}{after}"
    PAGE.write_text(page)


def main() -> None:
    args = arguments()
    is_whole = not args.only and args.every == 1
    results = Results.read(SAVED) if args.redraw or (is_whole and SAVED.exists()) else Results()
    if not args.redraw:
        measure(args, results, is_whole)
    if is_whole:
        redraw(results)
    print("\n".join(filter(None, tables.sections(results).values())), end="")


if __name__ == "__main__":
    try:
        main()
    except (Failed, OSError) as why:
        sys.exit(f"error: {why}")
