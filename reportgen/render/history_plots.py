"""A metric across releases. Only releases that share their test rows are joined by a line."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from reportgen.history.record import History, Release
from reportgen.record.base import Estimate, MetricInfo
from reportgen.render import fonts
from reportgen.render.plot import HALF, Key, Plot, metric_axis, name_axis, whiskers
from reportgen.render.style import BLUE, LIMIT, PALE_BLUE, REFERENCE, Style
from reportgen.text import numbers
from reportgen.text.messages import gettext as _

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CROWDED = 24
_MODEL = Style(BLUE, width=0.8)
_ABSENT = Estimate(value=None)


def plots(history: History) -> dict[str, Plot]:
    """A plot for each leading metric that some release has a figure for, by its key."""
    made = {}
    for key in history.headline:
        info, estimates = history.definitions[key], _estimates(history.releases, key)
        if known := [each for each in estimates if each.value is not None]:
            first, last = (numbers.value(known[end], info) for end in (0, -1))
            alt = _(
                "{metric} by release, from {first} to {last}.", metric=info, first=first, last=last
            )
            draw = partial(_draw, releases=history.releases, key=key, info=info)
            made[key] = Plot(key, alt, draw, height=104, grid="y")
    return made


def legend(history: History) -> list[Key]:
    """The keys that all the plots share."""
    releases = history.releases
    keys = [Key(_("Estimate and 95% interval"), _MODEL, "dot")]
    if any(release.test_rows_are == "same" for release in releases):
        keys.append(Key(_("Same test rows"), _MODEL))
    if _breaks(releases):
        keys.append(Key(_("Another test set"), REFERENCE))
    if any(release.limits for release in releases):
        keys.append(Key(_("Policy limit"), LIMIT))
    return keys


def _estimates(releases: Sequence[Release], key: str) -> list[Estimate]:
    return [release.metrics.get(key, _ABSENT) for release in releases]


def _breaks(releases: Sequence[Release]) -> list[float]:
    """Where the test set changes, unless so often that the marks would hide the figures."""
    pairs = enumerate(pairwise(releases), 1)
    places = [number + 0.5 for number, (old, new) in pairs if old.test_set != new.test_set]
    return places if len(places) < _CROWDED else []


def _draw(axes: Axes, releases: Sequence[Release], key: str, info: MetricInfo) -> None:
    estimates, places = _estimates(releases, key), range(1, len(releases) + 1)
    values = [math.nan if each.value is None else each.value for each in estimates]
    for place in _breaks(releases):
        axes.axvline(place, **REFERENCE.line)
    for _test_set, group in groupby(places, key=lambda place: releases[place - 1].test_set):
        if len(run := list(group)) > 1:
            axes.plot(run, [values[place - 1] for place in run], **_MODEL.line)
    if len(releases) <= _CROWDED:
        whiskers(axes, places, estimates, _MODEL, vertical=True)
    else:
        lows = [math.nan if each.low is None else each.low for each in estimates]
        highs = [math.nan if each.high is None else each.high for each in estimates]
        width = min(HALF / len(releases), 2)
        axes.vlines(places, lows, highs, color=PALE_BLUE, linewidth=width, zorder=1)
        axes.plot(places, values, "o", color=BLUE, markersize=width + 0.8, markeredgewidth=0)
    _draw_limits(axes, releases, key)
    axes.margins(y=0.12)
    axes.set_xlim(0.5, len(releases) + 0.5)
    metric_axis(axes.yaxis, info)
    axes.set_ylabel("")  # the title names it
    _label_releases(axes, [release.name for release in releases])


def _draw_limits(axes: Axes, releases: Sequence[Release], key: str) -> None:
    """Each limit, across just the releases that it applied to."""
    start = 0.5
    each = ({limit.value for limit in r.limits if limit.metric == key} for r in releases)
    for limits, run in groupby(each):
        end = start + len(list(run))
        for limit in sorted(limits):
            axes.plot([start, end], [limit, limit], **LIMIT.line)
        start = end


def _label_releases(axes: Axes, names: list[str]) -> None:
    """By name where all fit and differ, and else by number."""
    from matplotlib.ticker import MaxNLocator

    room = (HALF - 40) / len(names) - 4
    if len(set(names)) == len(names) and all(fonts.width(name) <= room for name in names):
        name_axis(axes.xaxis, ["", *names], most=60)
    else:
        ticks = MaxNLocator(10, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        axes.xaxis.set_major_locator(ticks)
