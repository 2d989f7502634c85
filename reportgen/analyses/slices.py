"""How does the candidate do in each group of a column that the user named?"""

from statistics import NormalDist

import numpy as np
import pandas as pd

from reportgen.analyses.common.grouping import group_rows
from reportgen.analyses.common.sampling import independent_rows, weights_of
from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.metrics.predictions import Predictions
from reportgen.metrics.totals import Z
from reportgen.record.base import Estimate, MetricInfo, Task
from reportgen.record.sections.slices import (
    SELECTION_INFO,
    SELECTION_RATE,
    SlicedColumn,
    SliceGap,
    SliceGroup,
    Slices,
    compared_metrics,
)
from reportgen.scoring.batches.sampling import join_columns
from reportgen.stats.means import share
from reportgen.text import numbers
from reportgen.text.messages import N_, msg, quantity

FEWEST_ROWS_FOR_FIGURES = 10
FEWEST_ROWS_FOR_GAPS = 30
POINTS_THAT_MATTER = 0.05
ERROR_RATIO_THAT_MATTERS = 1.2
RATE_RATIO_THAT_MATTERS = 1.5


def analyse(evidence: Evidence) -> Outcome[Slices] | None:
    if not evidence.test.slices:
        return None
    columns = [_measure_column(evidence, *each) for each in evidence.test.slices.items()]
    return Outcome(Slices(answer=_answer(evidence, columns), columns=columns))


def _measure_column(evidence: Evidence, name: str, column: pd.Series) -> SlicedColumn:
    others = evidence.test.left_out.get(name, column.iloc[:0]).dropna()
    grouping = group_rows(name, join_columns([column, others]) if len(others) else column)
    scored, left_out = np.split(grouping.codes, [len(column)])
    groups, too_small = [], []
    for code, label in enumerate(grouping.names):
        rows, unscored = np.flatnonzero(scored == code), int(np.count_nonzero(left_out == code))
        if len(rows) or unscored:
            inside = evidence.test.candidate.take(rows)
            groups.append(_measure_group(evidence, label, inside, unscored))
            cases = len(rows) and independent_rows(weights_of(inside), counted=inside.counted)
            if round(cases) < FEWEST_ROWS_FOR_GAPS:
                too_small.append(label)
    large = [group for group in groups if group.name not in too_small]
    keys = compared_metrics(evidence.headline, selects=groups[0].selection_rate is not None)
    gaps = (_gap(key, _info(evidence, key), large) for key in keys)
    return SlicedColumn(
        column=name,
        groups=groups,
        gaps=[gap for gap in gaps if gap],
        too_small=too_small,
    )


def _measure_group(evidence: Evidence, name: str, rows: Predictions, left_out: int) -> SliceGroup:
    selects, rate = rows.task is Task.BINARY and rows.predicted is not None, None
    if (weights_of(rows).sum() if rows.counted else len(rows)) >= FEWEST_ROWS_FOR_FIGURES:
        metrics = evidence.measure(rows).estimates
        if selects:
            called = np.asarray(rows.predicted == 1)
            rate = share(called, None, rows.weights, rows.groups, counted=rows.counted)
    else:
        # The figures of a few rows would give away those rows' own values.
        withheld = Estimate.undefined(
            msg("slices.withheld", fewest=FEWEST_ROWS_FOR_FIGURES)
            if len(rows)
            else msg("slices.no_scored_row")
        )
        metrics = dict.fromkeys(evidence.measured[0].estimates, withheld)
        rate = withheld if selects else None
    return SliceGroup(
        name=name, rows=len(rows), metrics=metrics, selection_rate=rate, rows_left_out=left_out
    )


def _info(evidence: Evidence, key: str) -> MetricInfo:
    return SELECTION_INFO if key == SELECTION_RATE else evidence.definitions[key]


def _gap(key: str, info: MetricInfo, groups: list[SliceGroup], among: int = 1) -> SliceGap | None:
    """The range over groups, from Newcombe's intervals for all pairs, Bonferroni-widened.

    It is widened further for being picked from `among` such gaps.
    """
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
    widening = NormalDist().inv_cdf(1 - 0.025 / pairs / among) / Z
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
            method=N_("newcombe, all pairs"),
            unreliable=next(filter(None, (g.estimate(key).unreliable for g in groups)), None),
        ),
    )


def _answer(evidence: Evidence, columns: list[SlicedColumn]) -> str:
    gaps = [(column, gap) for column in columns for gap in column.gaps]
    named = [column.column for column in columns]
    if not gaps:
        return msg("slices.too_small", columns=named)
    clear = [pair for pair in gaps if _is_clear(evidence, *pair, among=len(gaps))]
    if not clear:
        if any(gap.difference.low for _, gap in gaps):
            return msg("slices.no_gap_among_many", columns=named)
        return msg("slices.no_gap", columns=named)
    large = [pair for pair in clear if _matters(evidence, *pair)]
    if not large:
        return msg("slices.small_gaps", columns=named)
    # Groups with different true rates ought to be selected at different rates, so errors lead.
    column, gap = min(
        large, key=lambda pair: (pair[1].metric == SELECTION_RATE, -_clarity(pair[1]))
    )
    info = _info(evidence, gap.metric)
    ends = _extremes(column, gap)
    places = max(numbers.decimals(each, info) for each in ends)
    low, high = (quantity(each, info, places) for each in ends)
    names = {"column": column.column, "highest": gap.highest, "lowest": gap.lowest}
    return msg("slices.gap", metric=info, high=high, low=low, **names)


def _extremes(column: SlicedColumn, gap: SliceGap) -> tuple[Estimate, Estimate]:
    by_name = {group.name: group.estimate(gap.metric) for group in column.groups}
    return by_name[gap.lowest], by_name[gap.highest]


def _is_clear(evidence: Evidence, column: SlicedColumn, gap: SliceGap, among: int) -> bool:
    large = [group for group in column.groups if group.name not in column.too_small]
    widened = _gap(gap.metric, _info(evidence, gap.metric), large, among)
    return bool(widened and widened.difference.low)


def _matters(evidence: Evidence, column: SlicedColumn, gap: SliceGap) -> bool:
    info = _info(evidence, gap.metric)
    low, high = (each.value or 0 for each in _extremes(column, gap))
    if info.highest != 1:
        return high >= ERROR_RATIO_THAT_MATTERS * low
    rate = info.unit == "share" and high >= RATE_RATIO_THAT_MATTERS * low
    return rate or high - low >= POINTS_THAT_MATTER


def _clarity(gap: SliceGap) -> float:
    return (gap.difference.low or 0) / (gap.difference.high or 1)
