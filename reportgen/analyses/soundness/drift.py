"""Do the test rows come from the same population as the training rows?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reportgen.analyses.evidence import Evidence
from reportgen.analyses.levels import (
    Levels,
    as_numbers,
    category_levels,
    is_date,
    is_identifier,
    is_number,
    number_levels,
)
from reportgen.analyses.sampling import (
    choose_rows,
    generator,
    groups_of,
    independent_rows,
    weights_of,
)
from reportgen.analyses.soundness.part import Checked
from reportgen.analyses.targets import target_columns
from reportgen.metrics.predictions import Predictions
from reportgen.record import numbers
from reportgen.record.base import Code, Severity, Skipped
from reportgen.record.soundness import Drift, DriftedColumn
from reportgen.scoring.scored import Scored
from reportgen.stats.compare import holm

TOPIC = "Drift"
DECILES = np.arange(1, 10) / 10
MOST_CATEGORIES = 1_000
MOST_ROWS = 20_000
MOST_CELLS = 1_500_000
FEWEST_ROWS = 30
INDEX_THAT_MATTERS = 0.1
CLASS_RATIO_THAT_MATTERS = 1.5
SIGNIFICANCE = 0.005
MOST_LISTED = 10


@dataclass(frozen=True, eq=False)
class Side:
    """The sampled rows of one file."""

    weights: np.ndarray
    groups: np.ndarray | None
    units: float

    @classmethod
    def of(cls, rows: Predictions) -> "Side":
        weights, groups = weights_of(rows), groups_of(rows)
        return cls(weights, groups, independent_rows(weights, groups))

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
    column: str
    is_target: bool
    index: float
    p_value: float
    matters: bool


def check_drift(evidence: Evidence, train: Scored) -> list[Checked | Skipped]:
    files = (train, evidence.test)
    random = generator(evidence.seed, "drift")
    most = min(MOST_ROWS, max(MOST_CELLS // max(train.sample.features.shape[1], 1), 2_000))
    picks = [choose_rows(len(each.sample.rows), most, random) for each in files]
    before, after = (
        each.candidate.take(each.sample.rows[rows]) for each, rows in zip(files, picks, strict=True)
    )
    sides = Side.of(before), Side.of(after)
    if min(len(before), len(after)) < FEWEST_ROWS or min(side.units for side in sides) < 5:
        reason = f"It needs {FEWEST_ROWS} rows, and 5 groups if there are groups, in each file."
        return [Skipped(topic=TOPIC, reason=reason)]

    targets = zip(target_columns(before), target_columns(after), strict=True)
    shifts = [_shift(_joined(*pair), sides, is_target=True) for pair in targets]
    skipped: list[Checked | Skipped] = []
    if evidence.probe is None:
        reason = "A file of predictions does not show the model's inputs."
        skipped.append(
            Skipped(topic="Drift in the inputs", reason=reason, option="reportgen build")
        )
    else:
        old, new = (
            each.sample.features.iloc[rows] for each, rows in zip(files, picks, strict=True)
        )
        for name in new.columns.intersection(old.columns, sort=False):
            # Identifiers and dates differ between any two files, by design.
            if not (is_date(new[name]) or is_identifier(new[name])):
                shifts.append(_shift(_joined(old[name], new[name]), sides, is_target=False))
    sampled = len(before) + len(after) < len(train) + len(evidence.test)
    note = f", on samples of {len(before):,} and {len(after):,} rows" if sampled else ""
    return [_conclude(shifts, note, complete=not skipped), *skipped]


def _joined(old: pd.Series, new: pd.Series) -> pd.Series:
    if is_number(old) and is_number(new):
        return pd.Series(np.concatenate([as_numbers(old), as_numbers(new)]), name=new.name)
    return pd.concat([old, new], ignore_index=True)


def _levels(column: pd.Series) -> Levels:
    if is_number(column):
        return number_levels(as_numbers(column), DECILES)
    return category_levels(column, MOST_CATEGORIES, fewest_rows=10)


def _shift(column: pd.Series, sides: tuple[Side, Side], *, is_target: bool) -> Shift:
    from scipy.special import fdtrc

    name = "the target" if column.name is None else str(column.name)
    levels = _levels(column)
    codes = np.split(levels.codes, [len(sides[0].weights)])
    shares = [side.shares(each, levels.count + 1) for side, each in zip(sides, codes, strict=True)]
    rows = np.array([Side.effective_rows(*each) for each in zip(sides, codes, shares, strict=True)])
    table = np.array(shares)[:, np.sum(shares, axis=0) > 0]
    freedom = table.shape[1] - 1
    if not freedom:
        return Shift(name, is_target, 0, 1, matters=False)

    noise = (1 / rows).sum()
    pooled = rows @ table / rows.sum()
    chi_squared = ((table[0] - table[1]) ** 2 / pooled).sum() / noise
    p_value = fdtrc(freedom, sides[0].units + sides[1].units - 2, chi_squared / freedom)
    # Half a row in each level, so that an empty one does not make the index infinite.
    old, new = (table * rows[:, None] + 0.5) / (rows[:, None] + table.shape[1] / 2)
    index = max(float((new - old) @ np.log(new / old)) - freedom * noise, 0)
    # The index barely notices a rare class that doubles, though precision does.
    ratio = np.maximum(new / old, old / new).max() if is_target and freedom == 1 else 1
    matters = index >= INDEX_THAT_MATTERS or ratio >= CLASS_RATIO_THAT_MATTERS
    return Shift(name, is_target, index, float(p_value), bool(matters))


def _conclude(shifts: list[Shift], note: str, *, complete: bool) -> Checked:
    adjusted = holm([shift.p_value for shift in shifts])
    drifted = [
        DriftedColumn(column=each.column, is_target=each.is_target, index=each.index, p_adjusted=p)
        for each, p in zip(shifts, adjusted, strict=True)
        if each.matters and p < SIGNIFICANCE
    ]
    drifted.sort(key=lambda each: (not each.is_target, -each.index))
    drift = Drift(compared=len(shifts), drifted=len(drifted), largest=drifted[:MOST_LISTED])
    compared = f"({numbers.count(len(shifts), 'column')} compared{note})"
    if not drifted:
        subject = "inputs and target" if complete else "target"
        result = f"No material difference from the training rows in the {subject} {compared}."
        return Checked(TOPIC, Code.DRIFT, result, fields={"drift": drift}, complete=complete)
    names = numbers.listing([each.column for each in drifted])
    result = f"The test rows differ from the training rows in {names} {compared}."
    advice = "Check which of the two files is like the data that the model will meet."
    return Checked(TOPIC, Code.DRIFT, result, Severity.WARNING, advice, {"drift": drift})
