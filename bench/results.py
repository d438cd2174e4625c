"""What a run has found, as it is saved."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Suite:
    """Some programs on one target."""

    # How many there are, with those that a compiler refused.
    programs: int
    # For each measure and each program, madder's figure and the peer's.
    figures: dict[str, dict[str, tuple[float, float]]] = field(default_factory=dict)

    def add(self, measure: str, program: str, ours: float, theirs: float) -> None:
        self.figures.setdefault(measure, {})[program] = round(ours, 3), round(theirs, 3)

    def ratios(self, measure: str) -> dict[str, float]:
        """madder's over the peer's."""
        return {program: ours / theirs for program, (ours, theirs) in self.figures.get(measure, {}).items()}


@dataclass
class Results:
    setting: str = ""
    # By the part's name, and then by target.
    parts: dict[str, dict[str, Suite]] = field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        parts = {
            part: {target: Suite(**suite) for target, suite in suites.items()}
            for part, suites in saved["parts"].items()
        }
        return Results(saved["setting"], parts)

    def write(self, path: Path) -> None:
        (partial := path.with_suffix(".partial")).write_text(json.dumps(asdict(self), separators=(",", ":")) + "\n")
        partial.replace(path)
