"""Cutting the test rows' times into periods of the calendar, or into round ranges of numbers."""

import datetime
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from reportgen.record.message import Text
from reportgen.text.messages import msg

MOST_PERIODS = 24
_FEWEST_PERIODS = 4
_ENOUGH_ROWS = 30


@dataclass(frozen=True, eq=False)
class Periods:
    """`codes` gives each row's period. `edges` holds each one's start, then the last one's end.

    `names` stand in a sentence, and `ticks` on an axis.
    """

    codes: np.ndarray
    edges: np.ndarray
    names: list[Text]
    ticks: list[Text]
    unit: Text


def periods_of(times: np.ndarray) -> Periods:
    """The finest periods that number 24 at most, or coarser ones if those hold few rows."""
    distinct = np.unique(times)
    chosen = None
    for periods in _calendars(times) if times.dtype.kind == "M" else _ranges(times, distinct):
        rows = np.bincount(periods.codes)
        filled = rows[rows > 0]
        if chosen and len(filled) < min(_FEWEST_PERIODS, len(distinct)):
            break
        chosen = periods
        # Monthly rows are not shown by the week, with three weeks in four empty.
        if np.median(filled) >= _ENOUGH_ROWS and 2 * len(filled) > len(rows):
            break
    assert chosen is not None
    return chosen


def _calendars(times: np.ndarray) -> Iterator[Periods]:
    first, last = pd.Timestamp(times.min()), pd.Timestamp(times.max())
    for code, (unit, words) in _UNITS.items():
        start, end = first.to_period(code), last.to_period(code)
        size = end.ordinal - start.ordinal + 1
        if size <= MOST_PERIODS:
            starts = [(start + step).start_time for step in range(size + 1)]
            yield _periods(times, np.array(starts, times.dtype), list(map(words, starts)), unit)
    years = times.astype("datetime64[Y]").astype(np.int64) + 1970
    for periods in _ranges(years, np.unique(years), finest=2):
        edges = (periods.edges.astype(np.int64) - 1970).astype("datetime64[Y]").astype(times.dtype)
        yield Periods(periods.codes, edges, periods.names, periods.ticks, periods.unit)


def _ranges(times: np.ndarray, distinct: np.ndarray, finest: float = 0) -> Iterator[Periods]:
    whole = bool((distinct == np.round(distinct)).all())
    least = max(float(distinct[-1] - distinct[0]) / MOST_PERIODS, finest, whole)
    widths = (m * 10.0**power for power in count(math.floor(math.log10(least))) for m in (1, 2, 5))
    for width in (each for each in widths if each >= least):
        first, last = (math.floor(end / width + 1e-9) for end in (distinct[0], distinct[-1]))
        edges = np.round(np.arange(first, last + 2) * width, 2 - math.floor(math.log10(width)))
        words = []
        for start in edges.tolist():
            tick = msg("period.number", number=int(start) if start == int(start) else start)
            words.append((msg("period.from", start=tick), tick))
        if last - first < MOST_PERIODS:
            yield _periods(times, edges, words, msg("period.by_period"))
        if last - first < 2:
            return


def _periods(
    times: np.ndarray, edges: np.ndarray, words: list[tuple[Text, Text]], unit: Text
) -> Periods:
    codes = (np.searchsorted(edges, times, side="right") - 1).clip(0, len(edges) - 2)
    names, ticks = zip(*words[:-1], strict=True)
    return Periods(codes, edges, list(names), list(ticks), unit)


def _clock(start: datetime.datetime) -> tuple[Text, Text]:
    tick = msg("period.clock", hour=start.hour, minute=start.minute)
    return msg("period.moment", day=start, clock=tick), tick


def _day(start: datetime.datetime) -> tuple[Text, Text]:
    return msg("period.day", day=start), msg("period.day_tick", day=start)


def _week(start: datetime.datetime) -> tuple[Text, Text]:
    return msg("period.week", day=start), msg("period.day_tick", day=start)


def _month(start: datetime.datetime) -> tuple[Text, Text]:
    return msg("period.month", day=start), msg("period.month_tick", day=start)


def _quarter(start: datetime.datetime) -> tuple[Text, Text]:
    name = msg("period.quarter", day=start)
    return name, name


def _year(start: datetime.datetime) -> tuple[Text, Text]:
    name = msg("period.number", number=start.year)
    return name, name


_UNITS: dict[str, tuple[Text, Callable[[datetime.datetime], tuple[Text, Text]]]] = {
    "min": (msg("period.by_minute"), _clock),
    "h": (msg("period.by_hour"), _clock),
    "D": (msg("period.by_day"), _day),
    "W": (msg("period.by_week"), _week),
    "M": (msg("period.by_month"), _month),
    "Q": (msg("period.by_quarter"), _quarter),
    "Y": (msg("period.by_year"), _year),
}
