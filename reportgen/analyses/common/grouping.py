"""The groups that a column given to --slice puts the rows in."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd

from reportgen.analyses.common.levels import MISSING, as_numbers, is_number, number_levels, spell
from reportgen.errors import InputError

MOST_GROUPS = 100
MOST_UNBINNED = 24
MOST_PERIODS = 12
QUINTILES = np.arange(1, 5) / 5

_PERIODS: tuple[Callable[[date], str], ...] = (
    date.isoformat,
    lambda day: day.isoformat()[:7],
    lambda day: f"{day.year} Q{(day.month + 2) // 3}",
    lambda day: str(day.year),
    lambda day: f"{day.year // 10}0s",
)


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's place in `names`."""

    codes: np.ndarray
    names: list[str]


def group_rows(name: str, column: pd.Series) -> Grouping:
    """A group for each value or, of many, each fifth or period; and one for missing values."""
    found, values = pd.factorize(column)
    most = min(MOST_GROUPS, max(10, len(column) // 2))
    many = len(values) > min(most, MOST_UNBINNED)
    if many and is_number(column):
        levels = number_levels(as_numbers(column), QUINTILES)
        assert levels.edges is not None
        codes, names = levels.codes, _range_names(levels.edges)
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
    missing = MISSING
    while missing in names:
        missing = f"({missing})"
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


def _range_names(edges: np.ndarray) -> list[str]:
    cuts = [spell(float(edge)) for edge in edges]
    if not cuts:
        return ["any value"]
    between = [f"{low} to under {high}" for low, high in pairwise(cuts)]
    return [f"under {cuts[0]}", *between, f"{cuts[-1]} or more"]
