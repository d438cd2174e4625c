#!/usr/bin/env python3
"""Runs the madder commands that the manual shows: `.ci/commands.py target/debug/madder`.

Each page gets a fresh folder with the examples and STAND_INS. A command must succeed, and print what a `console` block
shows, apart from `...` and from figures outside brackets. One with `--device` or a comment `# needs ...` is not run.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The files that the manual takes a reader to have.
STAND_INS = """
mkdir -p shaders .local/share/bash-completion/completions
cp examples/saxpy.cl kernel.cl
madder compile kernel.cl --emit spirv -o kernel.spv
madder compile kernel.spv -o kernel.hsaco
madder compile examples/blur.comp --emit spirv -o shader.spv
cp shader.spv shaders
cp shader.spv from-dxc.spv
"""


def commands(page: str) -> Iterator[tuple[str, list[str]]]:
    """Each command, with the lines that are shown after it."""
    for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        block = block.replace("\\\n", " ").replace("cargo run --release --", "madder")
        if kind == "sh":
            yield from ((line, []) for line in block.splitlines() if line.startswith("madder "))
        else:
            for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                command, *shown = entry.splitlines()
                yield command, shown


def outline(line: str) -> str:
    """A line without its spacing, and without the figures that change with the compiler."""
    return " ".join((line if "[" in line else re.sub(r"0x[0-9a-f]+|\d[\d.]*", "N", line)).split())


def shell(command: str, folder: Path, tools: Path) -> subprocess.CompletedProcess[str]:
    settings = {"PATH": f"{tools}:{os.environ['PATH']}", "HOME": str(folder), "MADDER_CACHE_DIR": str(folder / "cache")}
    arguments = ["bash", "-eo", "pipefail", "-c", command]
    return subprocess.run(
        arguments, cwd=folder, env=os.environ | settings, capture_output=True, text=True, errors="replace", check=False
    )


def fault(command: str, shown: list[str], folder: Path, tools: Path) -> str | None:
    if command.startswith("cat "):
        (folder / command.removeprefix("cat ")).write_text("\n".join(shown) + "\n")
        return None
    result = shell(command, folder, tools)
    if result.returncode != 0:
        return result.stderr
    printed = [outline(line) for line in result.stdout.splitlines()]
    for line in shown:
        pattern = ".*".join(re.escape(part.strip()) for part in outline(line).split("..."))
        if not any(re.search(pattern, found) for found in printed):
            return f"it does not print `{line}`, but:\n{result.stdout}"
    return None


def main() -> int:
    tools, ran, failed = Path(sys.argv[1]).absolute().parent, 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        start = Path(scratch, "start")
        shutil.copytree(ROOT / "examples", start / "examples", ignore=shutil.ignore_patterns("target"))
        if problem := fault(STAND_INS, [], start, tools):
            sys.exit(problem)
        for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]:
            folder = Path(shutil.copytree(start, Path(scratch, page.name)))
            for command, shown in commands(page.read_text()):
                if "--device" not in command and "# needs" not in command:
                    ran += 1
                    if (problem := fault(command, shown, folder, tools)) is not None:
                        failed += 1
                        print(f"{page.name}: {command}\n{problem}")
    print(f"{ran - failed} of the manual's commands work, {failed} do not")
    return int(failed > 0 or ran == 0)


if __name__ == "__main__":
    sys.exit(main())
