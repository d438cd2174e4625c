"""The results as a chart: a dot for each program, and a bar at the geometric mean."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log
from statistics import geometric_mean

from .results import Results
from .tables import TITLES, times

WIDTH, TOP, ROW_HEIGHT, BOTTOM = 900, 56, 60, 32
INK, FAINT, DOTS = "#1f2328", "#d0d7de", "#c2314a"


@dataclass(frozen=True)
class Panel:
    """A logarithmic axis."""

    title: str
    left: int
    width: int
    ticks: Sequence[float]

    def x(self, value: float) -> float:
        """A value beyond the axis is drawn at its end."""
        part = log(value / self.ticks[0]) / log(self.ticks[-1] / self.ticks[0])
        return round(self.left + self.width * min(1, max(0, part)), 1)

    def axis(self, bottom: int) -> Iterator[str]:
        yield text(self.left + self.width / 2, 24, self.title, 'font-weight="bold"')
        for tick in self.ticks:
            yield f'<path d="M{self.x(tick)} {TOP - 16}V{bottom}" stroke="{INK if tick == 1 else FAINT}"/>'
            yield text(self.x(tick), bottom + 18, f"{tick:g}")

    def row(self, y: int, values: Sequence[float], label: str) -> Iterator[str]:
        scatter = random.Random(0)
        dots = "".join(f"M{self.x(value)} {y + scatter.randint(-10, 10)}h0" for value in values)
        yield f'<path d="{dots}" stroke="{DOTS}" stroke-width="5" stroke-linecap="round" opacity=".55"/>'
        x = self.x(geometric_mean(values))
        yield f'<path d="M{x} {y - 15}v30" stroke="{INK}" stroke-width="3"/>'
        yield text(x, y - 20, label, 'font-weight="bold" stroke="white" stroke-width="4" paint-order="stroke"')


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{words}</text>'


def svg(results: Results, target: str) -> str:
    speed = Panel(f"Compile speed over the peer's, on {target}", 210, 380, [0.5, 1, 2, 5, 10, 20, 50, 100, 200])
    size = Panel("Instructions over the peer's", 640, 240, [0.125, 0.25, 0.5, 1, 2, 4])
    suites = {part: suite for part in TITLES if (suite := results.parts.get(part, {}).get(target)) and suite.figures}
    bottom = TOP + ROW_HEIGHT * len(suites) - 12
    shapes = [*speed.axis(bottom), *size.axis(bottom)]
    for index, (part, suite) in enumerate(suites.items()):
        y, (title, peer) = TOP + ROW_HEIGHT * index + 22, TITLES[part]
        speeds, sizes = [1 / ratio for ratio in suite.ratios("ms").values()], [*suite.ratios("instructions").values()]
        shapes.append(text(196, y - 2, f"{len(speeds)} {title}", 'text-anchor="end"'))
        shapes.append(text(196, y + 14, f"against {peer}", 'text-anchor="end"'))
        shapes += speed.row(y, speeds, times(geometric_mean(speeds)))
        shapes += size.row(y, sizes, f"{geometric_mean(sizes):.2f}")
    style = f'font-family="sans-serif" font-size="12" text-anchor="middle" fill="{INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + BOTTOM}" {style}>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
