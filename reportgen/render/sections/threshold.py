"""Precision, recall and F1 against the threshold, and the table of operating points."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from reportgen.record.base import MetricInfo
from reportgen.record.report import Report
from reportgen.record.sections.threshold import OperatingPoint, Sweep, TradeOff, spell
from reportgen.render.charts.plot import FULL, HALF, Key, Plot, percent_axis
from reportgen.render.charts.style import BLUE, INK, LIMIT, MUTED, VIOLET, Style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PARTS = 12
COST = MetricInfo(label="Cost", meaning="Per 1,000 cases.", direction="lower", unit="target")
_LINES = {
    "precision": Key("Precision", Style(BLUE, (), "", 1.6)),
    "recall": Key("Recall", Style(VIOLET, (5, 2), "", 1.6)),
    "f1": Key("F1", Style(MUTED, (1.5, 1.5), "", 1.2)),
}
_CHOSEN = Style(INK, (), "", LIMIT.width)
_NAMES = {
    "own": "The model's own",
    "given": "As given",
    "best_f1": "Best F1",
    "min_precision": "Precision first",
    "min_recall": "Recall first",
    "min_cost": "Lowest cost",
}


def plots(report: Report) -> Iterator[Plot]:
    trade_off = report.trade_off
    assert trade_off is not None
    axis = "probability" if report.candidate.scores == "probabilities" else "score"
    if trade_off.sweep:
        alt = f"Precision, recall and F1 at each threshold. {trade_off.answer}"
        yield _plot("threshold", alt, trade_off.sweep, trade_off.chosen, axis, FULL)
    for index, part in enumerate(trade_off.parts):
        if part.sweep:
            alt = f"Precision, recall and F1 at each threshold, for {part.name}"
            yield _plot(f"threshold-{index}", alt, part.sweep, part.chosen, axis, HALF)


def context(report: Report) -> dict[str, Any]:
    assert report.trade_off is not None
    return {
        "spell": _shown,
        "point_name": _name,
        "alone": _alone,
        "cost": COST,
        "shown_parts": report.trade_off.parts[:MOST_PARTS],
        "slider": _slider(report.trade_off),
    }


def _shown(threshold: float | None) -> str:
    return "–" if threshold is None else spell(threshold)


def _name(point: OperatingPoint) -> str:
    target = "" if point.target is None else f" ({point.target * 100:.10g}%)"
    return _NAMES[point.aim] + target


def _alone(point: OperatingPoint) -> str:
    """The name of the point that meets a goal only on the rows that chose it."""
    return "on validation rows alone" if point.chosen_on == "validation" else "on these rows alone"


def _slider(trade_off: TradeOff) -> dict[str, Any] | None:
    sweep = trade_off.sweep
    if sweep is None:
        return None
    starts = (point.threshold for point in (trade_off.chosen, *trade_off.points) if point)
    start = next((threshold for threshold in starts if threshold is not None), sweep.thresholds[0])
    rows = zip(map(spell, sweep.thresholds), sweep.tp, sweep.fp, sweep.fn, sweep.tn, strict=True)
    return {"rows": list(rows), "start": sweep.thresholds.index(start)}


def _plot(
    name: str, alt: str, sweep: Sweep, chosen: OperatingPoint | None, axis: str, width: float
) -> Plot:
    marked = chosen.threshold if chosen else None
    legend = list(_LINES.values())
    if chosen and marked is not None:
        legend.append(Key(f"{_name(chosen)}: {spell(marked)}", _CHOSEN))

    def draw(axes: Axes) -> None:
        for key, line in _LINES.items():
            band = sweep.bands[key]
            value, low, high = (
                [math.nan if number is None else number for number in numbers]
                for numbers in (band.value, band.low, band.high)
            )
            colour = line.style.colour
            axes.fill_between(sweep.thresholds, low, high, color=colour, alpha=0.14, linewidth=0)
            axes.plot(sweep.thresholds, value, **line.style.line)
        if marked is not None:
            axes.plot([marked, marked], [-0.015, 1.015], **_CHOSEN.line)
        axes.set(
            xlim=(sweep.thresholds[0], sweep.thresholds[-1]),
            ylim=(-0.015, 1.015),
            xlabel=f"Threshold on the {axis}",
        )
        percent_axis(axes.yaxis)

    return Plot(name, alt, draw, width=width, height=145, legend=legend)
