"""Where does the candidate fail more than its own scores would lead one to expect?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reportgen.analyses.common.levels import is_date
from reportgen.analyses.common.outcomes import outcome
from reportgen.analyses.common.privacy import DIGITS_OF_A_CUT, trained_categories
from reportgen.analyses.common.row_errors import ErrorScale, error_scale
from reportgen.analyses.common.sampling import (
    choose_rows,
    generator,
    groups_of,
    mean_of,
    weights_of,
)
from reportgen.analyses.common.uncertainty import expected_errors, stated_errors, uncertainty_of
from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.weak_slices.bounds import POINTS_OVER_EXPECTED, TIMES_EXPECTED, Bounds
from reportgen.analyses.weak_slices.search import SearchColumn, SliceSearch, Suspect, searchable
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Code, Finding, Severity, Skipped, Undecided
from reportgen.record.sections.slices import WeakSlice, WeakSlices
from reportgen.scoring.batches.hashing import hashable
from reportgen.stats.means import share
from reportgen.stats.time_blocks import FEWEST_BLOCKS, rows_per_case
from reportgen.text import numbers
from reportgen.text.messages import msg, quantity

TOPIC = msg("weak.topic")
FEWEST_TEST_ROWS = 200
FEWEST_ROWS = 20
SMALLEST_SHARE = 0.01
FEWEST_GROUPS = 10
MOST_SLICES = 3
SIGNIFICANCE = 0.01
DOUBT = 0.05
ALL_DIGITS = 17
SUSPECT_WEIGHT = 0.1
MOST_CASES = 20_000
MOST_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class SampledErrors:
    """What is known of each sampled row. `capped` errors keep a few outliers from deciding."""

    predictions: Predictions
    uncertainty: np.ndarray | None
    errors: np.ndarray
    capped: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None

    def expected(self, suspected: np.ndarray | bool = False) -> np.ndarray:
        """Each row's expected error, from a fit in which `suspected` rows have little weight."""
        weights = self.weights * np.where(suspected, SUSPECT_WEIGHT, 1)
        return expected_errors(self.predictions, self.uncertainty, self.capped, weights)


def analyse(evidence: Evidence) -> Outcome[WeakSlices | None] | Skipped:
    places, sampled = _sampled_cases(evidence)
    if sampled.predicted is None:
        return Skipped(topic=TOPIC, reason=msg("weak.bare_scores"), option="--threshold T")
    if len(sampled) < FEWEST_TEST_ROWS:
        return _too_few(msg("weak.needs_rows", fewest=FEWEST_TEST_ROWS))
    fewest = max(FEWEST_ROWS, round(SMALLEST_SHARE * len(sampled) / 2))
    columns = _columns(evidence, places, fewest)
    if not columns:
        return Skipped(topic=TOPIC, reason=msg("weak.no_columns"), option="--slice COL")
    groups = groups_of(sampled)
    few_groups = groups is not None and groups.max() + 1 < 4 * FEWEST_GROUPS
    if few_groups and np.isinf(rows_per_case(sampled)):
        if sampled.by_time:
            return _too_few(msg("weak.needs_blocks", fewest=FEWEST_BLOCKS))
        return _too_few(msg("weak.needs_groups", fewest=4 * FEWEST_GROUPS))

    scale = error_scale(evidence)
    errors, weights = scale.of(sampled), weights_of(sampled)
    capped = errors if scale.is_share else np.minimum(errors, np.quantile(errors, 0.99))
    rows = SampledErrors(sampled, uncertainty_of(sampled), errors, capped, weights, groups)

    # Half of a few blocks of time could confirm nothing, so each of those is halved instead.
    units = np.arange(len(sampled)) if groups is None or few_groups else groups
    shuffled = generator(evidence.seed, "weak slices").permutation(units.max() + 1)
    held_back = shuffled[units] % 2 > 0
    search = SliceSearch((capped - rows.expected()) * weights, weights, fewest)
    suspects = search.suspects(columns, np.flatnonzero(~held_back), MOST_SLICES)
    slices, unsure = _confirm(suspects, rows, held_back, scale)
    doubt = None
    if not slices:
        bounds = Bounds(
            capped, weights, groups, rows.expected, stated_errors(sampled), scale.is_share
        )
        unsure += bounds.unsettled(columns)
        if unsure:
            doubt = msg("weak.undecided", columns=list(dict.fromkeys(unsure)))

    section = WeakSlices(
        answer=_describe(slices[0], scale) if slices else doubt or msg("weak.none"),
        error=scale.info,
        columns_searched=len(columns),
        rows_searched=int((~held_back).sum()),
        rows_confirming=int(held_back.sum()),
        sampled_rows=len(sampled) if len(sampled) < _cases(evidence.test.candidate) else None,
        slices=slices,
    )
    finding = _finding(slices, scale, rows.uncertainty is not None) if slices else None
    return outcome(section, Code.WEAK_SLICE, finding, doubt)


def _too_few(reason: str) -> Outcome[WeakSlices | None]:
    undecided = Undecided(code=Code.WEAK_SLICE, reason=reason)
    return Outcome(None, skipped=(Skipped(topic=TOPIC, reason=reason),), undecided=(undecided,))


def _cases(rows: Predictions) -> int:
    return int(weights_of(rows).sum()) if rows.counted else len(rows)


def _sampled_cases(evidence: Evidence) -> tuple[np.ndarray | slice, Predictions]:
    """The cases to search, and their places in the sample. A frequency weight is so many cases."""
    sample = evidence.test.sample
    rows = evidence.test.candidate.take(sample.rows)
    if not rows.counted:
        return slice(None), rows
    most = min(MOST_CASES, MOST_CELLS // max(sample.features.shape[1], 1))
    cases = choose_rows(_cases(rows), most, generator(evidence.seed, "weak slice cases"))
    places = np.searchsorted(weights_of(rows).cumsum(), cases, side="right")
    return places, replace(rows.take(places), weights=None, counted=False)


def _columns(
    evidence: Evidence, places: np.ndarray | slice, fewest_rows: int
) -> list[SearchColumn]:
    sample = evidence.test.sample
    named = {name: column.iloc[sample.rows] for name, column in evidence.test.slices.items()}
    inputs = {} if evidence.image else {n: hashable(each) for n, each in sample.features.items()}
    return [
        _with_quotable(evidence, column, values)
        for name, values in (named | inputs).items()
        if name not in evidence.targets
        and (column := searchable(name, values.iloc[places], fewest_rows))
    ]


def _with_quotable(evidence: Evidence, column: SearchColumn, values: pd.Series) -> SearchColumn:
    """Only a column that the user named, or what the model was trained on, may be quoted."""
    if is_date(values):
        return column
    if column.name in evidence.test.slices:
        return replace(column, quoted=column.levels.names, digits=ALL_DIGITS)
    trained = trained_categories(evidence, column.name, values)
    return column if trained is None else replace(column, quoted=trained, digits=DIGITS_OF_A_CUT)


def _confirm(
    suspects: list[Suspect], rows: SampledErrors, held_back: np.ndarray, scale: ErrorScale
) -> tuple[list[WeakSlice], list[str]]:
    """The slices that the held-back rows confirm, and the columns of those that they nearly do."""
    confirmed, unsure = [], []
    unexplained = held_back.copy()
    for suspect in suspects:
        holds = suspect.holds()
        expected = rows.expected(holds)
        # A slice that is weak only where it overlaps an earlier one says nothing new.
        p_value = _p_value(rows, expected, holds & unexplained, scale) * len(suspects)
        inside, outside = holds & held_back, ~holds & held_back
        if p_value >= DOUBT:
            continue
        weights = rows.weights[inside]
        groups = None if rows.groups is None else rows.groups[inside]
        error = mean_of(rows.errors[inside], weights, groups)
        elsewhere = mean_of(rows.errors[outside], rows.weights[outside])
        if elsewhere.units < FEWEST_ROWS or error.value < TIMES_EXPECTED * elsewhere.value:
            continue
        columns = [condition.column.name for condition in suspect.conditions]
        if p_value >= SIGNIFICANCE:
            unsure += columns
            continue
        unexplained &= ~holds
        confirmed.append(
            WeakSlice(
                condition=suspect.describe(),
                columns=columns,
                rows=int(inside.sum()),
                share=weights.sum() / rows.weights[held_back].sum(),
                error=share(rows.errors, inside, rows.weights, rows.groups)
                if scale.is_share and np.isin(rows.errors, (0, 1)).all()
                else error.estimate(),
                error_elsewhere=elsewhere.value,
                expected=mean_of(expected[inside], weights).value,
                p_adjusted=p_value,
            )
        )
    return confirmed, unsure


def _p_value(
    rows: SampledErrors, expected: np.ndarray, inside: np.ndarray, scale: ErrorScale
) -> float:
    """The evidence that these rows err more than expected; 1 if too few or too little more."""
    weights = rows.weights[inside]
    groups = None if rows.groups is None else rows.groups[inside]
    excess = mean_of((rows.capped - expected)[inside], weights, groups)
    usual = mean_of(expected[inside], weights).value
    least = max((TIMES_EXPECTED - 1) * usual, POINTS_OVER_EXPECTED if scale.is_share else 0)
    if inside.sum() < FEWEST_ROWS or excess.units < FEWEST_GROUPS or excess.value < least:
        return 1.0
    return excess.p_above_zero()


def _describe(weak: WeakSlice, scale: ErrorScale) -> str:
    places = numbers.decimals(weak.error, scale.info)
    return msg(
        "weak.found",
        condition=weak.condition,
        share=weak.share,
        metric=scale.info,
        error=quantity(weak.error, scale.info),
        elsewhere=quantity(weak.error_elsewhere, scale.info, places),
    )


def _finding(slices: list[WeakSlice], scale: ErrorScale, explained: bool) -> Finding:
    message = _describe(slices[0], scale)
    if len(slices) > 1:
        message = msg("weak.more", found=message, count=len(slices) - 1)
    # With no scores, only an error rate above a coin's rules out rows that are just hard to call.
    if explained or any((each.error.low or 0) > 0.5 for each in slices):
        return Finding(code=Code.WEAK_SLICE, severity=Severity.WARNING, message=message)
    message = msg("weak.no_scores", found=message)
    return Finding(code=Code.WEAK_SLICE, severity=Severity.INFO, message=message)
