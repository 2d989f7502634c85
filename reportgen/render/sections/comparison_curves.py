"""ROC and precision-recall curves, several to a plot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from reportgen.record.performance import Curves
from reportgen.render.plot import Key, Plot, unit_square
from reportgen.render.style import REFERENCE

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def overlaid(prefix: str, subject: str, lines: Sequence[tuple[Key, Curves]]) -> Iterator[Plot]:
    """PREFIX-roc and PREFIX-pr. The first line is drawn on top, and sets the level of chance."""
    legend = [*dict.fromkeys(key for key, _ in lines), Key("Chance", REFERENCE)]

    def roc(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], **REFERENCE.line)
        for key, curves in reversed(lines):
            axes.plot(curves.roc.x, curves.roc.y, **key.style.line)
        unit_square(axes, "False-positive rate", "Recall")

    def precision_recall(axes: Axes) -> None:
        axes.plot([0, 1], [lines[0][1].prevalence] * 2, **REFERENCE.line)
        for key, curves in reversed(lines):
            axes.plot(curves.precision_recall.x, curves.precision_recall.y, **key.style.line)
        unit_square(axes, "Recall", "Precision")

    yield Plot(f"{prefix}-roc", f"ROC curves {subject}", roc, height=150, legend=legend)
    alt = f"Precision-recall curves {subject}"
    yield Plot(f"{prefix}-pr", alt, precision_recall, height=150, legend=legend)
