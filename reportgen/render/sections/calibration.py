"""The reliability diagram."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from reportgen.record.report import Report
from reportgen.render.charts.plot import Key, Plot, unit_square, whiskers
from reportgen.render.charts.style import PALE_BLUE, REFERENCE, Style, series
from reportgen.text.messages import gettext as _

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plots(report: Report) -> Iterator[Plot]:
    calibration = report.calibration
    if calibration is None:
        return
    bins = calibration.bins
    total = sum(each.count for each in bins)

    def draw(axes: Axes) -> None:
        left_and_right = [(each.start + 0.005, each.end - 0.005) for each in bins]
        xs = [x for left, right in left_and_right for x in (left, left, right, right)]
        ys = [y for each in bins for y in (0, each.count / total, each.count / total, 0)]
        axes.fill(xs, ys, color=PALE_BLUE, linewidth=0)
        axes.plot([0, 1], [0, 1], **REFERENCE.line)
        stated, observed = [each.stated for each in bins], [each.observed for each in bins]
        whiskers(axes, stated, observed, series(0), vertical=True)
        unit_square(axes, _("Stated probability"), _("Came true"))

    legend = [
        Key(_("Observed"), series(0), "dot"),
        Key(_("Perfect"), REFERENCE),
        Key(_("Share of predictions"), Style(PALE_BLUE), "area"),
    ]
    alt = _("Reliability diagram. {answer}", answer=calibration.answer)
    yield Plot("calibration-curve", alt, draw, height=150, legend=legend)
