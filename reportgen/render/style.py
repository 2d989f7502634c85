"""Colours, dashes and markers. Series differ in all three, so that greyscale loses nothing."""

from dataclasses import dataclass
from typing import Any

INK = "#17212f"
MUTED = "#566173"
GREY = "#8a94a3"
GRID = "#e4e8ee"
BLUE = "#1d58b0"
PALE_BLUE = "#c9daf3"
AMBER = "#b36b00"
RED = "#b3261e"  # for failure only

Dashes = tuple[float, ...]


@dataclass(frozen=True)
class Style:
    """How one series is drawn. `marker` is one of matplotlib's o, s, D, ^ and v, or nothing."""

    colour: str
    dashes: Dashes = ()
    marker: str = "o"
    width: float = 1.5

    @property
    def line(self) -> dict[str, Any]:
        """Keywords for `Axes.plot`, `axhline` and the like."""
        pattern = tuple(length / self.width for length in self.dashes)
        return {
            "color": self.colour,
            "linewidth": self.width,
            "linestyle": (0, pattern) if pattern else "-",
        }

    @property
    def dots(self) -> dict[str, Any]:
        """Keywords for `Axes.plot` that draw markers and no line."""
        return {
            "color": self.colour,
            "linestyle": "none",
            "marker": self.marker,
            "markersize": 5.5 if self.marker in "sD" else 6.5,
            "markeredgecolor": "white",
            "markeredgewidth": 0.8,
            "clip_on": False,
            "zorder": 4,
        }


REFERENCE = Style(GREY, (2, 2), "", 0.9)
LIMIT = Style(INK, (5, 2), "", 0.9)

_COLOURS = (BLUE, "#d98a00", "#00876c", "#b5579a", "#3fa2d9", "#6b4fb3", "#7a5c33")
_DASHES: tuple[Dashes, ...] = ((), (5, 2), (1.5, 1.5), (6, 1.5, 1.5, 1.5))
_MARKERS = "osD^v"


def series(index: int) -> Style:
    """The style of `report.models[index]` throughout, or of the nth class within one plot."""
    return Style(
        _COLOURS[index % len(_COLOURS)],
        _DASHES[index % len(_DASHES)],
        _MARKERS[index % len(_MARKERS)],
        1.8 if index == 0 else 1.2,
    )
