"""Draws a Plot with matplotlib, as SVG that can sit in a page beside others."""

import io
import re
import unicodedata
import warnings
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from reportgen.render import fonts
from reportgen.render.plot import Plot, tick
from reportgen.render.style import GREY, GRID, INK, MUTED

_TEXT = 8
_LINE = 12
_GAP = 4
_RASTER_DPI = 200

Ticks = list[tuple[float, str]]


def svg(plot: Plot) -> str:
    """The plot's SVG element."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        dict.update(matplotlib.rcParams, _settings())
        # Text stays text, so the page's fonts supply what the measuring font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(plot.width / 72, plot.height / 72), dpi=72, frameon=False)
        axes = figure.add_axes((0, 0, 1, 1))
        plot.draw(axes)
        if axes.axison:
            _frame(figure, axes, plot)
        figure.set_dpi(_RASTER_DPI)
        output = io.StringIO()
        FigureCanvasSVG(figure).print_svg(output, metadata=_NO_METADATA)
    return _tidy(output.getvalue(), plot)


_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


@cache
def _settings() -> dict[str, Any]:
    """Every setting, so that no matplotlibrc or notebook style changes the report."""
    for path in fonts.FILES.values():
        font_manager.fontManager.addfont(path)
    ours = {
        "font.family": fonts.FAMILY,
        "font.size": _TEXT,
        "text.color": INK,
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "reportgen",
        "lines.solid_capstyle": "butt",
        "image.interpolation": "nearest",
        "path.simplify_threshold": 0.2,
    }
    settings = {**matplotlib.rcParamsDefault, **matplotlib.RcParams(ours)}
    return {key: value for key, value in settings.items() if not key.startswith("backend")}


def _frame(figure: Figure, axes: Axes, plot: Plot) -> None:
    """Margins, grid and labels as plain lines and text: matplotlib's ticks cost far more."""
    axes.set_axis_off()
    x_label, y_label = axes.get_xlabel(), axes.get_ylabel()
    x_ticks = _ticks(axes.xaxis, plot.width / 48)
    y_ticks = _ticks(axes.yaxis, plot.height / 32)
    left = max((_width(text) + _GAP + 1 for _, text in y_ticks), default=_GAP)
    right = max([_GAP, *(_width(text) / 2 for _, text in x_ticks[-1:])])
    bottom = _GAP + _LINE * (bool(x_ticks) + bool(x_label))
    top = _LINE + 2 * _GAP if y_label else _GAP + 1
    width, height = plot.width - left - right, plot.height - bottom - top
    axes.set_position(
        (left / plot.width, bottom / plot.height, width / plot.width, height / plot.height)
    )
    axes.apply_aspect()
    box = axes.get_position().transformed(figure.transFigure).frozen()
    xs = [axes.get_xaxis_transform().transform((at, 0))[0] for at, _ in x_ticks]
    ys = [axes.get_yaxis_transform().transform((0, at))[1] for at, _ in y_ticks]

    def write(x: float, y: float, text: str, align: str, colour: str = MUTED) -> None:
        figure.text(x / plot.width, y / plot.height, text, ha=align, color=colour)

    def rule(segments: list[tuple[float, float, float, float]], colour: str) -> None:
        gap = float("nan")
        x = [end / plot.width for x0, _, x1, _ in segments for end in (x0, x1, gap)]
        y = [end / plot.height for _, y0, _, y1 in segments for end in (y0, y1, gap)]
        figure.add_artist(Line2D(x, y, color=colour, linewidth=0.6, zorder=-1))

    upright = [(x, box.y0, x, box.y1) for x in xs if plot.grid in ("both", "x")]
    level = [(box.x0, y, box.x1, y) for y in ys if plot.grid in ("both", "y")]
    if plot.grid != "none":
        rule(upright + level, GRID)
        rule([(box.x0, box.y0, box.x1, box.y0)], GREY)
    for x, (_, text) in _uncrowded(xs, x_ticks):
        write(x, box.y0 - _LINE + 1, text, "center")
    for y, (_, text) in zip(ys, y_ticks, strict=True):
        write(box.x0 - _GAP, y - 0.35 * _TEXT, text, "right")
    if x_label:
        write((box.x0 + box.x1) / 2, box.y0 - bottom + 3, x_label, "center", INK)
    if y_label:
        write(box.x0 - left + 1, box.y1 + 2 * _GAP, y_label, "left", INK)


def _ticks(axis: Axis, room: float) -> Ticks:
    """The ticks in view, with their labels. Defaults give way to round, short numbers."""
    low, high = sorted(axis.get_view_interval())
    locator = axis.get_major_locator()
    if isinstance(locator, ticker.AutoLocator):
        axis.set_major_locator(ticker.MaxNLocator(max(int(room), 3), steps=[1, 2, 2.5, 5, 10]))
    elif isinstance(locator, ticker.LogLocator):
        axis.set_major_locator(_log_locator(high / low, max(int(room), 3)))
    places = [float(place) for place in axis.get_majorticklocs()]
    formatter = axis.get_major_formatter()
    if isinstance(formatter, ticker.ScalarFormatter | ticker.LogFormatter):
        labels = [
            tick(0 if abs(place) < (high - low) * 1e-12 and low <= 0 else place) for place in places
        ]
    else:
        labels = formatter.format_ticks(places)
    slack = abs(high) * 1e-9 if low <= 0 else low * 1e-9
    return [
        (place, label)
        for place, label in zip(places, labels, strict=True)
        if low - slack <= place <= high + slack
    ]


def _log_locator(ratio: float, room: int) -> ticker.Locator:
    if ratio < 5:
        return ticker.MaxNLocator(room - 1, steps=[1, 2, 5, 10])
    if ratio < 300:
        return ticker.LogLocator(subs=(1, 2, 5), numticks=99)
    return ticker.LogLocator(numticks=room + 2)


def _uncrowded(xs: list[float], ticks: Ticks) -> list[tuple[float, tuple[float, str]]]:
    """The labels of the x axis, less any that would touch the one before."""
    kept, edge = [], float("-inf")
    for x, entry in sorted(zip(xs, ticks, strict=True)):
        half = _width(entry[1]) / 2
        if x - half >= edge:
            kept.append((x, entry))
            edge = x + half + 2
    return kept


def _width(text: str) -> float:
    """A generous guess, as the page may set the text in a font that matplotlib never saw."""
    return _TEXT * sum(map(_em_width, text))


def _em_width(letter: str) -> float:
    if letter in "%mwMW@…" or unicodedata.east_asian_width(letter) in "WF":
        return 1
    return 0.33 if letter in " .,:;iIjl'|" else 0.75 if letter.isupper() else 0.65


def _tidy(markup: str, plot: Plot) -> str:
    """Drop what would clash with the other plots in a page, or only slow the PDF down."""
    markup = markup[markup.index(">", markup.index("<svg")) + 1 :]
    markup = re.sub(r"<defs>\s*<style.*?</defs>", "", markup, count=1, flags=re.DOTALL)
    prefix = re.sub(r"\W", "-", plot.name)

    def tidy_tag(match: re.Match[str]) -> str:
        tag = re.sub(r"\s+", " ", match[0])
        tag = re.sub(r'^<g id="[^"]*"', "<g", tag)
        tag = re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}-", tag)
        return (
            tag
            if tag.startswith("<image")
            else re.sub(r"(?<=\d\.\d\d)\d+(?= [-\dLMCz\"])", "", tag)
            if tag.startswith("<path")
            else tag
        )

    markup = re.sub(r"<[a-z][^>]*>", tidy_tag, re.sub(r">\s+<", "><", markup))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'viewBox="0 0 {plot.width:g} {plot.height:g}" stroke-linejoin="round">{markup.strip()}'
    )
