"""What drifted: each file's share of rows by bin."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from reportgen.record.report import Report
from reportgen.record.sections.soundness import ShareBin
from reportgen.render.charts.plot import Key, Plot, name_axis, percent_axis
from reportgen.render.charts.style import BLUE, PALE, Style
from reportgen.text.messages import gettext as _

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BAR = 0.38


def plots(report: Report) -> Iterator[Plot]:
    shifted = report.soundness.shifted if report.soundness else []
    rows = max((len(bins) for name, bins in shifted), default=0)
    for number, (name, bins) in enumerate(shifted):
        yield _plot(f"drift-{number}", name, bins, height=45 + 12 * max(rows, 4))


def _plot(name: str, subject: str, bins: list[ShareBin], height: float) -> Plot:
    train, test = [each.train for each in bins], [each.test for each in bins]

    def draw(axes: Axes) -> None:
        for shares, offset, colour in ((train, -_BAR / 2, PALE.colour), (test, _BAR / 2, BLUE)):
            axes.barh([row + offset for row in range(len(bins))], shares, _BAR, color=colour)
        axes.set(ylim=(len(bins) - 0.4, -0.6), xlim=(0, 1.05 * max(*train, *test)))
        axes.set_xlabel(_("Share of rows"))
        name_axis(axes.yaxis, [each.name for each in bins], 28)
        percent_axis(axes.xaxis)

    most = max(bins, key=lambda each: abs(each.test - each.train))
    alt = _(
        "Distribution of {subject}. The largest change is in {bin:quote}: {train:percent} of the "
        "training rows, and {test:percent} of the test rows.",
        subject=subject,
        bin=most.name,
        train=most.train,
        test=most.test,
    )
    legend = [Key(_("Training rows"), PALE, "area"), Key(_("Test rows"), Style(BLUE), "area")]
    return Plot(name, alt, draw, height=height, legend=legend, grid="x")
