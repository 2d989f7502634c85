"""Where a regression's errors lie."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from reportgen.record.sections.performance import Density, Residuals
from reportgen.render.charts.plot import Key, Plot, percent_axis, tick
from reportgen.render.charts.style import BLUE, LIMIT, PALE_BLUE, Style
from reportgen.text.messages import gettext as _

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHADES = ("#a9c3ea", "#6f9ad8", "#3a70c0", "#123c7c")


def residual(amount: float, logarithmic: bool) -> str:
    """A residual in three digits: a difference, or a ratio as "×1.25"."""
    text = tick(float(f"{amount:.3g}"), short=False)
    return "×" + text if logarithmic else "+" * (amount > 0) + text


def plots(residuals: Residuals) -> Iterator[Plot]:
    low, high = (residual(residuals.quantiles[at], residuals.logarithmic) for at in (0, -1))
    spread = _("Nine in ten residuals lie between {low} and {high}.", low=low, high=high)
    perfect = Key(_("No error"), LIMIT)
    shading = [Key(_("Few"), Style(_SHADES[0]), "dot"), Key(_("Many"), Style(_SHADES[-1]), "dot")]
    for name, subject, draw in (
        ("predicted-by-actual", _("Predicted against actual values"), _predicted_by_actual),
        ("residual-by-predicted", _("Residuals against predicted values"), _residual_by_predicted),
    ):
        sketch = partial(draw, residuals=residuals)
        yield Plot(name, f"{subject}. {spread}", sketch, height=185, legend=[*shading, perfect])
    yield Plot(
        "residuals",
        _("The distribution of residuals. {spread}", spread=spread),
        partial(_histogram, residuals=residuals),
        height=125,
        grid="y",
    )


def _name(residuals: Residuals) -> str:
    return _("Predicted ÷ actual") if residuals.logarithmic else _("Predicted − actual")


def _predicted_by_actual(axes: Axes, residuals: Residuals) -> None:
    density = residuals.predicted_by_actual
    ends = [pick([*density.x, *density.y], default=1) for pick in (min, max)]
    _scatter(axes, density, residuals.logarithmic)
    axes.plot(ends, ends, **LIMIT.line)
    axes.set(xlabel=_("Actual"), ylabel=_("Predicted"))


def _residual_by_predicted(axes: Axes, residuals: Residuals) -> None:
    _scatter(axes, residuals.residual_by_predicted, residuals.logarithmic)
    axes.axhline(int(residuals.logarithmic), **LIMIT.line)
    axes.set(xlabel=_("Predicted"), ylabel=_name(residuals))


def _scatter(axes: Axes, density: Density, logarithmic: bool) -> None:
    """A dot for each occupied cell, darker for more weight on a logarithmic scale."""
    import numpy as np

    if logarithmic:
        axes.set(xscale="log", yscale="log")
    if not density.weight:
        return
    x, y = np.array(density.x), np.array(density.y)
    weight = np.log(np.maximum(density.weight, np.finfo(float).tiny))
    depth = (weight - weight.min()) / np.ptp(weight) if np.ptp(weight) else np.full(len(x), 0.5)
    shades = np.minimum((depth * len(_SHADES)).astype(int), len(_SHADES) - 1)
    for index, colour in enumerate(_SHADES):
        chosen = shades == index
        axes.plot(x[chosen], y[chosen], "o", color=colour, ms=3, markeredgewidth=0, rasterized=True)


def _histogram(axes: Axes, residuals: Residuals) -> None:
    histogram = residuals.histogram
    if residuals.logarithmic:
        axes.set_xscale("log")
    axes.stairs(histogram.shares, histogram.edges, fill=True, color=PALE_BLUE)
    axes.stairs(histogram.shares, histogram.edges, color=BLUE, linewidth=1)
    axes.axvline(int(residuals.logarithmic), **LIMIT.line)
    axes.set(xlabel=_name(residuals), ylabel=_("Share of values"))
    percent_axis(axes.yaxis)
