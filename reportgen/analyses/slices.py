"""How does the candidate do in each group of a column that the user named?"""

from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist

import numpy as np
import pandas as pd

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.levels import MISSING, as_numbers, is_number, number_levels, spell
from reportgen.errors import InputError
from reportgen.metrics.predictions import Predictions
from reportgen.metrics.totals import Z
from reportgen.record import numbers
from reportgen.record.base import Estimate, MetricInfo, Task
from reportgen.record.slices import (
    SELECTION_INFO,
    SELECTION_RATE,
    SlicedColumn,
    SliceGap,
    SliceGroup,
    Slices,
    compared_metrics,
)
from reportgen.stats.intervals import share

MOST_GROUPS = 100
MOST_UNBINNED_NUMBERS = 24
FEWEST_ROWS_FOR_GAPS = 30
QUINTILES = np.arange(1, 5) / 5


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's place in `names`."""

    codes: np.ndarray
    names: list[str]


def analyse(evidence: Evidence) -> Outcome[Slices] | None:
    if not evidence.test.slices:
        return None
    groupings = {name: group_rows(name, column) for name, column in evidence.test.slices.items()}
    columns = [_measure_column(evidence, name, grouping) for name, grouping in groupings.items()]
    return Outcome(Slices(answer=_answer(evidence, columns), columns=columns))


def group_rows(name: str, column: pd.Series) -> Grouping:
    """A group for each value or, for many numbers, each fifth; and one for missing values."""
    if is_number(column) and column.nunique() > MOST_UNBINNED_NUMBERS:
        levels = number_levels(as_numbers(column), QUINTILES)
        assert levels.edges is not None
        codes, names = levels.codes, _range_names(levels.edges)
    else:
        found, values = pd.factorize(column)
        _refuse_identifiers(name, len(values), len(column))
        spelled = [spell(value) for value in values]
        order = sorted(range(len(values)), key=lambda place: _natural(spelled[place]))
        codes = np.append(np.argsort(order), len(order)).astype(np.uint8)[found]
        names = [spelled[place] for place in order]
    missing = MISSING
    while missing in names:
        missing = f"({missing})"
    return Grouping(codes, [*names, missing])


def _natural(text: str) -> tuple[bool, float, str, str]:
    numeric = text.removeprefix("-").replace(".", "", 1).isdecimal()
    return not numeric, float(text) if numeric else 0, text.casefold(), text


def _range_names(edges: np.ndarray) -> list[str]:
    cuts = [spell(float(edge)) for edge in edges]
    if not cuts:
        return ["any value"]
    between = [f"{low} to under {high}" for low, high in pairwise(cuts)]
    return [f"under {cuts[0]}", *between, f"{cuts[-1]} or more"]


def _refuse_identifiers(name: str, values: int, rows: int) -> None:
    if values > MOST_GROUPS or values > max(10, rows / 2):
        raise InputError(
            f"--slice {name}: the column has {values:,} different values in {rows:,} rows, too "
            f"many to report on (at most {MOST_GROUPS}, with two rows each on average). Slice by "
            "a coarser column; if it identifies customers or the like, give it to --group."
        )


def _measure_column(evidence: Evidence, name: str, grouping: Grouping) -> SlicedColumn:
    groups = []
    for code, label in enumerate(grouping.names):
        rows = np.flatnonzero(grouping.codes == code)
        if len(rows):
            inside = evidence.test.candidate.take(rows)
            groups.append(
                SliceGroup(
                    name=label,
                    rows=len(rows),
                    metrics=evidence.measure(inside).estimates,
                    selection_rate=_selection_rate(inside),
                )
            )
    large = [group for group in groups if group.rows >= FEWEST_ROWS_FOR_GAPS]
    keys = compared_metrics(evidence.headline, selects=groups[0].selection_rate is not None)
    gaps = (_gap(key, _info(evidence, key), large) for key in keys)
    return SlicedColumn(
        column=name,
        groups=groups,
        gaps=[gap for gap in gaps if gap],
        too_small=[group.name for group in groups if group.rows < FEWEST_ROWS_FOR_GAPS],
    )


def _selection_rate(rows: Predictions) -> Estimate | None:
    if rows.task is not Task.BINARY or rows.predicted is None:
        return None
    return share(rows.predicted == 1, None, rows.weights, rows.groups)


def _info(evidence: Evidence, key: str) -> MetricInfo:
    return SELECTION_INFO if key == SELECTION_RATE else evidence.definitions[key]


def _gap(key: str, info: MetricInfo, groups: list[SliceGroup]) -> SliceGap | None:
    """The range over groups, from Newcombe's intervals for all pairs, Bonferroni-widened."""
    found = {
        group.name: (each.value, each.low, each.high)
        for group in groups
        for each in [group.estimate(key)]
        if None not in (each.value, each.low, each.high)
    }
    if len(found) < 2:
        return None
    names = list(found)
    value, low, high = np.array(list(found.values())).T
    pairs = len(names) * (len(names) - 1) / 2
    widening = NormalDist().inv_cdf(1 - 0.025 / pairs) / Z
    down, up = (value - low) * widening, (high - value) * widening
    differences = value[:, None] - value
    others = ~np.eye(len(names), dtype=bool)
    least = (differences - np.hypot(down[:, None], up))[others].max()
    most = (differences + np.hypot(up[:, None], down))[others].max()
    order = np.argsort(value, kind="stable")
    return SliceGap(
        metric=key,
        highest=names[order[-1]],
        lowest=names[order[0]],
        difference=Estimate(
            value=np.ptp(value),
            low=max(least, 0),
            high=min(most, 1) if info.unit == "share" else most,
            method="newcombe, all pairs",
        ),
    )


def _answer(evidence: Evidence, columns: list[SlicedColumn]) -> str:
    gaps = [(column, gap) for column in columns for gap in column.gaps]
    # Groups with different true rates ought to be selected at different rates, so errors lead.
    clear = sorted(
        ((column, gap) for column, gap in gaps if gap.difference.low),
        key=lambda pair: (pair[1].metric == SELECTION_RATE, -_clarity(pair[1])),
    )
    named = numbers.listing([column.column for column in columns])
    if not gaps:
        return f"The groups of {named} are too few or too small to compare."
    if not clear:
        return f"No clear gap between the groups of {named}."
    column, gap = clear[0]
    info = _info(evidence, gap.metric)
    shown = {each.name: numbers.value(each.estimate(gap.metric), info) for each in column.groups}
    return (
        f"{info.label} differs by {column.column}: {shown[gap.highest]} for “{gap.highest}” "
        f"but {shown[gap.lowest]} for “{gap.lowest}”."
    )


def _clarity(gap: SliceGap) -> float:
    return (gap.difference.low or 0) / (gap.difference.high or 1)
