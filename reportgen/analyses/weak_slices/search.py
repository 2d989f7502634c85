"""The search for conditions on one or two columns under which errors pile up."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reportgen.analyses.common.levels import (
    Levels,
    as_numbers,
    category_levels,
    cut_points,
    is_date,
    is_identifier,
    is_number,
    number_levels,
)
from reportgen.text.messages import msg

CUTS = np.array([0.05, *np.arange(1, 10) / 10, 0.95])
MOST_CATEGORIES = 40
BEAM = 8
PARTNER_COLUMNS = 30
# A second condition has to earn its place, as among so many pairs one always looks good.
SECOND_CONDITION_GAIN = 1.15


@dataclass(frozen=True, eq=False)
class SearchColumn:
    """A column to search. Each row of `spans` is a condition: its first level, and its last + 1.

    `quoted` holds the categories that may be printed, and `digits` the most significant digits
    that a printed cut may have. A longer one could be some row's own value.
    """

    name: str
    levels: Levels
    spans: np.ndarray
    quoted: Container[str] = ()
    digits: int = 0


@dataclass(frozen=True, eq=False)
class Condition:
    column: SearchColumn
    start: int
    stop: int

    def holds(self) -> np.ndarray:
        codes = self.column.levels.codes
        return (codes >= self.start) & (codes < self.stop)

    def describe(self) -> str:
        name, levels = self.column.name, self.column.levels
        if self.start == levels.count:
            return msg("condition.missing", column=name)
        if levels.edges is None:
            value = levels.names[self.start]
            if value in self.column.quoted:
                return msg("condition.equals", column=name, value=value)
            return msg("condition.private_value", column=name)
        used = levels.edges[max(self.start - 1, 0) : self.stop][[0, -1]]
        if self.start == 0 or self.stop == levels.count:
            used = used[1:] if self.start == 0 else used[:1]
        digits = self.column.digits
        if not digits or any(float(f"{edge:.{digits}g}") != edge for edge in used):
            if self.start == 0:
                return msg("condition.lowest", column=name)
            if self.stop == levels.count:
                return msg("condition.highest", column=name)
            return msg("condition.middle", column=name)
        cuts = cut_points(used)
        if self.start == 0:
            return msg("condition.under", column=name, high=cuts[0])
        if self.stop == levels.count:
            return msg("condition.from", column=name, low=cuts[0])
        return msg("condition.between", column=name, low=cuts[0], high=cuts[1])


@dataclass(frozen=True, eq=False)
class Suspect:
    conditions: tuple[Condition, ...]
    strength: float

    def holds(self) -> np.ndarray:
        return np.logical_and.reduce([condition.holds() for condition in self.conditions])

    def describe(self) -> str:
        first, *others = (condition.describe() for condition in self.conditions)
        return msg("condition.both", first=first, second=others[0]) if others else first


def searchable(name: str, values: pd.Series, fewest_rows: int) -> SearchColumn | None:
    """The column with its conditions and nothing to quote, unless it cannot tell rows apart."""
    if is_date(values):
        ranks = pd.factorize(values, sort=True)[0]
        values = pd.Series(np.where(ranks < 0, np.nan, ranks))
    elif is_number(values) and is_identifier(values):
        values = values.astype(object)  # Its order means nothing, and may be that of the file.
    if is_number(values):
        levels = number_levels(as_numbers(values), CUTS)
        spans = np.column_stack(np.triu_indices(levels.count + 1, 1))
        spans = spans[spans[:, 1] - spans[:, 0] < levels.count]
    else:
        levels = category_levels(values, MOST_CATEGORIES, fewest_rows)
        spans = np.add.outer(np.arange(len(levels.names)), [0, 1])
    if levels.codes.min() == levels.codes.max():
        return None
    return SearchColumn(name, levels, np.vstack([spans, [levels.count, levels.count + 1]]))


@dataclass(frozen=True, eq=False)
class SliceSearch:
    """A beam search on `excess`: each row's error less its expected error, times its weight."""

    excess: np.ndarray
    weights: np.ndarray
    fewest_rows: int

    def suspects(self, columns: list[SearchColumn], rows: np.ndarray, most: int) -> list[Suspect]:
        """The strongest conditions among `rows`, each mostly about rows of its own."""
        singles = sorted(self._best_of_each(columns, rows, ()), key=lambda each: -each.strength)
        partners = [single.conditions[0].column for single in singles[:PARTNER_COLUMNS]]
        found = singles[: most * 2]
        for single in singles[:BEAM]:
            others = [column for column in partners if column is not single.conditions[0].column]
            found += self._best_pair(others, rows, single.conditions[0])

        chosen: list[Suspect] = []
        covered = np.zeros(len(rows), bool)
        for suspect in sorted(found, key=lambda each: -each.strength):
            inside = suspect.holds()[rows]
            if len(chosen) < most and covered[inside].mean() < 0.5:
                chosen.append(suspect)
                covered |= inside
        return chosen

    def _best_pair(
        self, others: list[SearchColumn], rows: np.ndarray, first: Condition
    ) -> list[Suspect]:
        pairs = self._best_of_each(others, rows[first.holds()[rows]], (first,))
        if not pairs:
            return []
        second = max(pairs, key=lambda each: each.strength).conditions[1]
        # The first condition was set without the second, so it is set again beside it.
        (pair,) = self._best_of_each([first.column], rows[second.holds()[rows]], (second,))
        return [Suspect(pair.conditions, pair.strength / SECOND_CONDITION_GAIN)]

    def _best_of_each(
        self, columns: list[SearchColumn], rows: np.ndarray, given: tuple[Condition, ...]
    ) -> list[Suspect]:
        excess, squares = self.excess[rows], self.weights[rows] ** 2
        best = []
        for column in columns:
            codes = column.levels.codes[rows].astype(np.intp) + 1
            size = column.levels.count + 2
            running = np.cumsum([np.bincount(codes, by, size) for by in (None, excess, squares)], 1)
            count, total, spread = running[:, column.spans[:, 1]] - running[:, column.spans[:, 0]]
            large = (count >= self.fewest_rows) & (spread > 0)
            if large.any():
                strength = total[large] / np.sqrt(spread[large])
                start, stop = column.spans[large][strength.argmax()]
                best.append(Suspect((*given, Condition(column, start, stop)), strength.max()))
        return best
