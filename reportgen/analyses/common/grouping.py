"""The groups that a column given to --slice puts the rows in."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd

from reportgen.analyses.common.levels import as_numbers, cut_points, is_number, number_levels, spell
from reportgen.errors import InputError
from reportgen.text.messages import msg

MOST_GROUPS = 100
MOST_UNBINNED = 24
MOST_PERIODS = 12
QUINTILES = np.arange(1, 5) / 5

_PERIODS: tuple[Callable[[date], str], ...] = (
    date.isoformat,
    lambda day: day.isoformat()[:7],
    lambda day: msg("group.quarter", year=day.year, quarter=(day.month + 2) // 3),
    lambda day: str(day.year),
    lambda day: msg("group.decade", year=day.year // 10 * 10),
)


@dataclass(frozen=True, eq=False)
class Grouping:
    """The names of the groups, and for each row the position of its group among them."""

    codes: np.ndarray
    names: list[str]


def group_rows(name: str, column: pd.Series) -> Grouping:
    """Group rows by value. Many numbers are cut into fifths, and many dates into periods.

    The last group holds the missing values.
    """
    found, values = pd.factorize(column)
    most = min(MOST_GROUPS, max(10, len(column) // 2))
    many = len(values) > min(most, MOST_UNBINNED)
    if many and is_number(column):
        levels = number_levels(as_numbers(column), QUINTILES)
        assert levels.edges is not None
        codes, names = levels.codes, range_names(levels.edges)
    else:
        spelled = (_periods(values, min(most, MOST_PERIODS)) if many else None) or [
            spell(value) for value in values
        ]
        names = sorted(set(spelled), key=_natural)
        if len(names) > most:
            raise InputError(
                f"--slice {name}: the column has {len(values):,} different values in "
                f"{len(column):,} rows, too many to report on (at most {MOST_GROUPS}, with two "
                "rows each on average). Slice by a coarser column, and write dates as 2024-12-31; "
                "if it identifies customers or the like, give it to --group."
            )
        places = pd.Index(names).get_indexer(pd.Index(spelled))
        codes = np.append(places, len(names)).astype(np.uint8)[found]
    missing = msg("group.missing")
    while missing in names:
        missing = msg("group.bracketed", name=missing)
    return Grouping(codes, [*names, missing])


def _periods(values: pd.Index, most: int) -> list[str] | None:
    """The day, month, quarter, year or decade of each date, as written: the finest that is few."""
    text = pd.Index(np.asarray(values.astype(str)))
    if not text.str.match(r"\d{4}-\d\d-\d\d($|[ T])").all():
        return None
    found, written = pd.factorize(text.str[:10])
    try:
        days = [date.fromisoformat(day) for day in written]
    except ValueError:
        return None
    few = (period for period in _PERIODS if len(set(map(period, days))) <= most)
    return np.array(list(map(next(few, _PERIODS[-1]), days)), object)[found].tolist()


def _natural(text: str) -> tuple[bool, float, str, str]:
    numeric = text.removeprefix("-").replace(".", "", 1).isdecimal()
    return not numeric, float(text) if numeric else 0, text.casefold(), text


def range_names(edges: np.ndarray) -> list[str]:
    """A name for each range of numbers that these edges part."""
    cuts = cut_points(edges)
    if not cuts:
        return [msg("group.any_value")]
    between = [msg("group.between", low=low, high=high) for low, high in pairwise(cuts)]
    return [msg("group.under", high=cuts[0]), *between, msg("group.from", low=cuts[-1])]
