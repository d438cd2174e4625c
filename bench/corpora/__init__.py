"""The programs that are measured. They keep their own licences, and stay in the data folder."""

import json
from dataclasses import dataclass
from pathlib import Path

from ..packages import DATA, filled
from . import opencl, vulkan

BUILDERS = {"opencl": opencl.build, "opencl-large": opencl.build_large, "vulkan": vulkan.build}


@dataclass(frozen=True)
class Program:
    """An OpenCL program, a compute shader, or a vertex shader with a fragment shader."""

    name: str
    files: list[Path]
    entries: int
    # OpenCL's build options.
    options: list[str]
    # The values of specialisation constants, and the wave size that they assume.
    spec: dict[str, int]
    wave: int | None

    @property
    def source(self) -> Path:
        """The preprocessed OpenCL C."""
        return self.files[0].with_suffix(".cl")


def folder(corpus: str) -> Path:
    """Builds the corpus unless it is there."""
    return filled(DATA / "corpus" / corpus, BUILDERS[corpus])


def programs(suite: str) -> list[Program]:
    """Of "compute", "graphics", "opencl" or "opencl-large"."""
    root = folder(suite if suite in BUILDERS else "vulkan")
    rows = [json.loads(line) for line in (root / "manifest.jsonl").read_text().splitlines()]
    return [
        Program(
            name=row["name"],
            files=[root / file for file in row.get("files") or [row["file"]]],
            entries=len(row.get("kernels") or row["entries"]),
            options=[option for option in row.get("options", []) if option.startswith("-cl-")],
            spec={spec_id: value & 0xFFFFFFFF for spec_id, value in row.get("spec", {}).items()},
            wave=row.get("subgroup_size"),
        )
        for row in rows
        if suite in BUILDERS or (row["stage"] == "comp") == (suite == "compute")
    ]
