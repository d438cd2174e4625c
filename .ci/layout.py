#!/usr/bin/env python3
"""Holds the crates to the table in docs/architecture.md, and the README's table to the pages in docs/."""

import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JUDGES, JUDGED = ("emu", "analysis"), {"ir", "opt", "codegen", "emit"}


def documented() -> dict[str, list[str]]:
    """What each crate is said to use, from the top down."""
    rows = re.findall(r"^\| (`madder-.*?) \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    return {name: re.findall(r"`(.*?)`", uses) for names, uses in rows for name in re.findall(r"`madder-(.*?)`", names)}


def reach(table: dict[str, list[str]], names: Iterable[str]) -> set[str]:
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += table.get(name, [])
    return found


def faults() -> Iterator[str]:
    table = documented()
    order = list(table)
    for manifest in sorted(ROOT.glob("crates/*/Cargo.toml")):
        name = manifest.parent.name.removeprefix("madder-")
        dependencies = tomllib.loads(manifest.read_text()).get("dependencies", {})
        source = "".join(path.read_text() for path in manifest.parent.glob("src/**/*.rs"))
        for other in dependencies:
            if not re.search(r"\b" + other.removesuffix("-compiler").replace("-", "_") + r'(::|"| as )', source):
                yield f"{name} depends on {other}, and does not use it"
        if name not in table:
            yield f"{name} has no row"
            continue
        own = {other.removeprefix("madder-") for other in dependencies if other.startswith("madder-")}
        yield from (f"{name} uses {other}, which its row does not reach" for other in own - reach(table, table[name]))
        yield from (f"{name} does not use {other}" for other in set(table[name]) - own)
        yield from (f"{name} uses {other}, which is above it" for other in own & set(order[: order.index(name)]))
    yield from (f"{name} is no crate" for name in table if not (ROOT / f"crates/madder-{name}").is_dir())
    yield from (f"the judges use {other}" for other in reach(table, JUDGES) & JUDGED)
    readme = (ROOT / "README.md").read_text()
    yield from (f"the README lacks {page.name}" for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme)


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
