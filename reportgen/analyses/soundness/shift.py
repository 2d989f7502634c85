"""How far one column's distribution differs between two files."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from reportgen.analyses.common.levels import (
    Levels,
    as_numbers,
    category_levels,
    is_number,
    number_levels,
)
from reportgen.analyses.common.outcomes import Z_ONE_SIDED
from reportgen.analyses.common.sampling import groups_of, independent_rows, weights_of
from reportgen.metrics.predictions import Predictions
from reportgen.stats.time_blocks import rows_per_case

DECILES = np.arange(1, 10) / 10
MOST_CATEGORIES = 1_000
INDEX_THAT_MATTERS = 0.1
CLASS_RATIO_THAT_MATTERS = 1.5


@dataclass(frozen=True, eq=False)
class Side:
    """The sampled rows of one file."""

    weights: np.ndarray
    groups: np.ndarray | None
    units: float
    counted: bool = False

    @classmethod
    def of(cls, rows: Predictions) -> "Side":
        weights, groups = weights_of(rows), groups_of(rows)
        if rows.by_time and math.isinf(rows_per_case(rows)):
            groups = None  # So few blocks cannot show how times vary: it is about these very times.
        return cls(weights, groups, independent_rows(weights, groups, rows.counted), rows.counted)

    def take(self, rows: np.ndarray) -> "Side":
        weights = self.weights[rows]
        groups = None if self.groups is None else pd.factorize(self.groups[rows])[0]
        return Side(weights, groups, independent_rows(weights, groups, self.counted), self.counted)

    def half(self, random: np.random.Generator) -> np.ndarray:
        """Marks a random half of the rows, with each group kept whole."""
        units = np.arange(len(self.weights)) if self.groups is None else self.groups
        return random.permutation(units.max() + 1)[units] % 2 == 0

    def shares(self, codes: np.ndarray, size: int) -> np.ndarray:
        return np.bincount(codes, self.weights, size) / self.weights.sum()

    def effective_rows(self, codes: np.ndarray, shares: np.ndarray) -> float:
        """The number of independent rows that would be as precise (Rao and Scott)."""
        if self.groups is None:
            return self.units
        portions = self.weights / self.weights.sum()
        sizes = np.bincount(self.groups, portions)
        cells, keys = pd.factorize(self.groups * len(shares) + codes)
        held, (group, level) = np.bincount(cells, portions), np.divmod(keys, len(shares))
        crossed = np.bincount(level, held * (held - 2 * shares[level] * sizes[group]), len(shares))
        present = shares > 0
        relative = (crossed[present] / shares[present]).sum() + sizes @ sizes
        if relative <= 1e-12:
            return independent_rows(self.weights) if present.sum() > 1 else self.units
        rows = (present.sum() - 1) / relative * (self.units - 1) / self.units
        return float(np.clip(rows, self.units, max(independent_rows(self.weights), self.units)))


@dataclass(frozen=True)
class Shift:
    """One column's population stability index between two files, less its sampling noise.

    It `matters` if it is of material size, and is `ruled_out` if that size is excluded at 95%.
    """

    column: str
    is_target: bool
    index: float
    p_value: float
    matters: bool
    ruled_out: bool
    aspect: Literal["vocabulary", "length"] | None = None


def joined(old: pd.Series, new: pd.Series) -> pd.Series:
    """One column of the training rows, then of the test rows."""
    if is_number(old) and is_number(new):
        return pd.Series(np.concatenate([as_numbers(old), as_numbers(new)]), name=new.name)
    return pd.concat([old, new], ignore_index=True)


def levels_of(column: pd.Series) -> Levels:
    if is_number(column):
        return number_levels(as_numbers(column), DECILES)
    return category_levels(column, MOST_CATEGORIES, fewest_rows=10)


def measure_shift(name: str, levels: Levels, sides: tuple[Side, Side], *, is_target: bool) -> Shift:
    """Compare two files on one column. `levels` holds the first one's rows, then the second's."""
    from scipy.special import chndtr, fdtrc

    codes = np.split(levels.codes, [len(sides[0].weights)])
    shares = [side.shares(each, levels.count + 1) for side, each in zip(sides, codes, strict=True)]
    rows = np.array([Side.effective_rows(*each) for each in zip(sides, codes, shares, strict=True)])
    table = np.array(shares)[:, np.sum(shares, axis=0) > 0]
    degrees_of_freedom = table.shape[1] - 1
    if not degrees_of_freedom:
        return Shift(name, is_target, 0, 1, matters=False, ruled_out=True)

    noise = (1 / rows).sum()
    pooled = rows @ table / rows.sum()
    chi_squared = ((table[0] - table[1]) ** 2 / pooled).sum() / noise
    p_value = fdtrc(
        degrees_of_freedom, sides[0].units + sides[1].units - 2, chi_squared / degrees_of_freedom
    )
    # Half a row in each level, so that an empty one does not make the index infinite.
    old, new = (table * rows[:, None] + 0.5) / (rows[:, None] + table.shape[1] / 2)
    index = max(float((new - old) @ np.log(new / old)) - degrees_of_freedom * noise, 0)
    matters = index >= INDEX_THAT_MATTERS
    # Given a true index, the statistic is noncentral chi-squared, with noncentrality index / noise.
    statistic = max(chi_squared, index / noise + degrees_of_freedom if index else 0)
    ruled_out = chndtr(statistic, degrees_of_freedom, INDEX_THAT_MATTERS / noise) < 0.05
    if is_target and degrees_of_freedom == 1:
        # The index barely notices a rare class that doubles, though precision does.
        change, limit = np.abs(np.log(new / old)), math.log(CLASS_RATIO_THAT_MATTERS)
        error = np.sqrt((1 - old) / (old * rows[0]) + (1 - new) / (new * rows[1]))
        matters |= change.max() >= limit
        ruled_out &= (change + Z_ONE_SIDED * error).max() < limit
    return Shift(name, is_target, index, float(p_value), bool(matters), bool(ruled_out))
