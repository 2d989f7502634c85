"""Where an axis has its ticks, and what they say."""

from itertools import pairwise

from matplotlib import ticker
from matplotlib.axis import Axis

from reportgen.render import fonts
from reportgen.render.charts.plot import tick

Ticks = list[tuple[float, str]]


def ticks(axis: Axis, room: float) -> Ticks:
    """The ticks in view, about `room` of them. Defaults give way to round, short numbers."""
    low, high = sorted(axis.get_view_interval())
    most = max(int(room), 3)
    locator = axis.get_major_locator()
    if isinstance(locator, ticker.AutoLocator):
        axis.set_major_locator(ticker.MaxNLocator(most + 1, steps=[1, 2, 5, 10]))
    elif isinstance(locator, ticker.LogLocator):
        axis.set_major_locator(_log_locator(high / low, most))
    slack = 1e-9 * (low if axis.get_scale() == "log" else high - low)
    places = [0.0 if abs(place) < slack else float(place) for place in axis.get_majorticklocs()]
    formatter = axis.get_major_formatter()
    if isinstance(formatter, ticker.ScalarFormatter | ticker.LogFormatter):
        texts = [tick(place) for place in places]
    else:
        texts = formatter.format_ticks(places)
    return [
        (place, text)
        for place, text in zip(places, texts, strict=True)
        if low - slack <= place <= high + slack
    ]


def uncrowded(placed: Ticks) -> Ticks:
    """Every label of a horizontal axis, or every second or third, so that none touch."""
    placed = sorted(placed)
    for step in range(1, len(placed)):
        kept = placed[::step]
        if all(
            x1 - x0 >= (fonts.width(text0) + fonts.width(text1)) / 2 + 2
            for (x0, text0), (x1, text1) in pairwise(kept)
        ):
            return kept
    return placed[:1]


def _log_locator(ratio: float, most: int) -> ticker.Locator:
    if ratio < 5:
        return ticker.MaxNLocator(most, steps=[1, 2, 5, 10])
    if ratio < 300:
        return ticker.LogLocator(subs=(1, 2, 5), numticks=99)
    return ticker.LogLocator(numticks=most + 2)
