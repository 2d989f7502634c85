"""A confusion matrix: as a table where its cells can be read, and otherwise as a picture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from reportgen.record.performance import Confusion
from reportgen.render import fonts
from reportgen.render.filters import thousands
from reportgen.render.plot import FULL, HALF, Key, Plot, name_axis
from reportgen.render.style import BLUE, ERROR, Style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_IN_TABLE = 12
MOST_IN_REFERENCE = 32
_MOST_PIXELS = 125
_NAME_WIDTH = 80
_PADDING = 5


@dataclass(frozen=True)
class Cell:
    """`share` is of the true class. `shade` names a CSS class: right or wrong, and how dark."""

    count: float
    share: float | None
    shade: str


@dataclass(frozen=True)
class Matrix:
    confusion: Confusion

    @property
    def labels(self) -> list[str]:
        return self.confusion.labels

    @property
    def fits_table(self) -> bool:
        return len(self.labels) <= MOST_IN_TABLE

    @cached_property
    def numbered(self) -> bool:
        """Whether columns go by number, as their names would not fit above them."""
        widest = max(map(fonts.width, self.labels)) + _PADDING
        return len(self.labels) > 3 and widest > max((FULL - _NAME_WIDTH) / len(self.labels), 30)

    @cached_property
    def name_width(self) -> float:
        widest = max(map(fonts.width, self.labels)) + 20 * self.numbered
        return min(max(widest + 2 * _PADDING, 36), _NAME_WIDTH)

    @cached_property
    def cell_width(self) -> float:
        texts = [thousands(max(map(max, self.confusion.counts)))]
        texts += ["00"] if self.numbered or len(self.labels) <= 3 else self.labels
        return max(map(fonts.width, texts)) * 1.05 + _PADDING

    @property
    def fits_half(self) -> bool:
        return self.name_width + self.cell_width * len(self.labels) <= HALF

    @property
    def blocks(self) -> list[range]:
        """The columns, in as few equal blocks as fit the page's width."""
        size = len(self.labels)
        count = math.ceil(size / max((FULL - self.name_width) // self.cell_width, 1))
        step = math.ceil(size / count)
        return [range(start, min(start + step, size)) for start in range(0, size, step)]

    @cached_property
    def rows(self) -> list[list[Cell]]:
        rows: Sequence[Sequence[float]] = self.confusion.counts
        return [
            [_cell(count, sum(counts), right=row == column) for column, count in enumerate(counts)]
            for row, counts in enumerate(rows)
        ]


def _cell(count: float, total: float, *, right: bool) -> Cell:
    share = count / total if total else None
    # The square root keeps small shares, where the errors are, apart.
    depth = math.ceil(4 * (share if right else math.sqrt(share))) if share else 0
    return Cell(count, share, f"{'right' if right else 'wrong'}{depth}" if depth else "nil")


def picture(confusion: Confusion) -> Plot:
    size = len(confusion.labels)
    return Plot(
        "confusion",
        f"The confusion matrix of {size:,} classes. A table lists the most confused pairs.",
        partial(_draw, confusion=confusion),
        height=235,
        legend=[Key("Right", Style(BLUE), "area"), Key("Wrong", Style(ERROR), "area")],
        grid="none",
    )


def classes_per_pixel(size: int) -> int:
    return math.ceil(size / _MOST_PIXELS)


def _draw(axes: Axes, confusion: Confusion) -> None:
    import numpy as np
    from matplotlib.colors import to_rgb
    from matplotlib.ticker import FixedLocator

    counts = np.array(confusion.counts, dtype=float)
    size = len(counts)
    totals = counts.sum(axis=1, keepdims=True)
    shares = np.divide(counts, totals, out=np.zeros_like(counts), where=totals > 0)
    right = np.diag(shares).copy()
    np.fill_diagonal(shares, 0)
    # Where a pixel covers several classes, it shows their worst confusion.
    starts = np.arange(0, size, classes_per_pixel(size))
    wrong = np.maximum.reduceat(np.maximum.reduceat(shares, starts, 0), starts, 1)
    depth = np.where(wrong > 0, 0.12 + 0.88 * np.sqrt(wrong / (wrong.max() or 1)), 0)
    paper = np.array(to_rgb("#f5f7fa"))
    image = paper + depth[..., None] * (np.array(to_rgb(ERROR)) - paper)
    recall = np.add.reduceat(right, starts) / np.diff(starts, append=size)
    diagonal = np.arange(len(starts))
    image[diagonal, diagonal] = paper + recall[:, None] * (np.array(to_rgb(BLUE)) - paper)
    edge = len(starts) * classes_per_pixel(size) - 0.5
    axes.imshow(image.clip(0, 1), extent=(-0.5, edge, edge, -0.5), aspect="auto")
    step = math.ceil(size / 20)
    for axis in (axes.xaxis, axes.yaxis):
        name_axis(axis, confusion.labels[::step], most=10)
        axis.set_major_locator(FixedLocator(range(0, size, step)))
    axes.set(xlabel="Predicted", ylabel="Actual")
