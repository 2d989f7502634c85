"""Where does the candidate fail more than its own scores would lead one to expect?"""

from dataclasses import dataclass

import numpy as np

from reportgen.analyses.doubt import doubt_of, expected_errors
from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.row_errors import ErrorScale, error_scale
from reportgen.analyses.sampling import generator, groups_of, mean_of, weights_of
from reportgen.analyses.weak_slices.search import Column, Search, Suspect, searchable
from reportgen.metrics.predictions import Predictions
from reportgen.record import numbers
from reportgen.record.base import Code, Finding, Severity, Skipped
from reportgen.record.slices import WeakSlice, WeakSlices
from reportgen.stats.intervals import share

TOPIC = "Weak slices"
FEWEST_TEST_ROWS = 200
FEWEST_ROWS = 20
SMALLEST_SHARE = 0.01
FEWEST_GROUPS = 10
MOST_SLICES = 3
SIGNIFICANCE = 0.01
TIMES_EXPECTED = 1.5
POINTS_OVER_EXPECTED = 0.05
OWN_SAY = 0.1


@dataclass(frozen=True, eq=False)
class Rows:
    """What is known of each sampled row. `capped` errors keep a few outliers from deciding."""

    predictions: Predictions
    doubt: np.ndarray | None
    errors: np.ndarray
    capped: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None

    def expected(self, suspected: np.ndarray | bool = False) -> np.ndarray:
        """Suspected rows set their own standard only where no other rows are like them."""
        weights = self.weights * np.where(suspected, OWN_SAY, 1)
        return expected_errors(self.predictions, self.doubt, self.capped, weights)


def analyse(evidence: Evidence) -> Outcome[WeakSlices] | Skipped:
    sample = evidence.test.sample
    sampled = evidence.test.candidate.take(sample.rows)
    if sampled.predicted is None:
        reason = "Bare scores make no prediction right or wrong."
        return Skipped(topic=TOPIC, reason=reason, option="--threshold T")
    if len(sampled) < FEWEST_TEST_ROWS:
        return Skipped(
            topic=TOPIC, reason=f"The search needs {FEWEST_TEST_ROWS} test rows or more."
        )
    fewest = max(FEWEST_ROWS, round(SMALLEST_SHARE * len(sampled) / 2))
    columns = _columns(evidence, fewest)
    if not columns:
        reason = "There is no column to search, other than pixels, dates, identifiers or free text."
        return Skipped(topic=TOPIC, reason=reason, option="--slice COL")
    groups = groups_of(sampled)
    if groups is not None and groups.max() + 1 < 4 * FEWEST_GROUPS:
        return Skipped(topic=TOPIC, reason=f"The search needs {4 * FEWEST_GROUPS} groups or more.")

    scale = error_scale(evidence)
    errors, weights = scale.of(sampled), weights_of(sampled)
    capped = errors if scale.is_share else np.minimum(errors, np.quantile(errors, 0.99))
    rows = Rows(sampled, doubt_of(sampled), errors, capped, weights, groups)

    units = np.arange(len(sampled)) if groups is None else groups
    held_back = (generator(evidence.seed, "weak slices").permutation(units.max() + 1) % 2)[
        units
    ] > 0
    search = Search((capped - rows.expected()) * weights, weights, fewest)
    suspects = search.suspects(columns, np.flatnonzero(~held_back), MOST_SLICES)
    slices = _confirm(suspects, rows, held_back, scale)

    section = WeakSlices(
        answer=_describe(slices[0], scale) if slices else "No weak slice was found.",
        error=scale.info,
        columns_searched=len(columns),
        rows_searched=int((~held_back).sum()),
        rows_confirming=int(held_back.sum()),
        sampled_rows=len(sampled) if len(sampled) < len(evidence.test) else None,
        slices=slices,
    )
    findings = (_finding(slices, scale, rows.doubt is not None),) if slices else ()
    return Outcome(section, findings, (Code.WEAK_SLICE,))


def _columns(evidence: Evidence, fewest_rows: int) -> list[Column]:
    sample = evidence.test.sample
    named = {name: column.iloc[sample.rows] for name, column in evidence.test.slices.items()}
    inputs = {} if evidence.image else dict(sample.features.items())
    columns = (
        searchable(name, values, fewest_rows)
        for name, values in (named | inputs).items()
        if name not in evidence.targets
    )
    return [column for column in columns if column]


def _confirm(
    suspects: list[Suspect], rows: Rows, held_back: np.ndarray, scale: ErrorScale
) -> list[WeakSlice]:
    confirmed = []
    unexplained = held_back.copy()
    for suspect in suspects:
        holds = suspect.holds()
        expected = rows.expected(holds)
        # A slice that is weak only where it overlaps an earlier one says nothing new.
        p_value = _p_value(rows, expected, holds & unexplained, scale) * len(suspects)
        inside, outside = holds & held_back, ~holds & held_back
        if p_value >= SIGNIFICANCE:
            continue
        weights = rows.weights[inside]
        groups = None if rows.groups is None else rows.groups[inside]
        error = mean_of(rows.errors[inside], weights, groups)
        elsewhere = mean_of(rows.errors[outside], rows.weights[outside])
        if elsewhere.units < FEWEST_ROWS or error.value < TIMES_EXPECTED * elsewhere.value:
            continue
        unexplained &= ~holds
        confirmed.append(
            WeakSlice(
                condition=str(suspect),
                columns=[condition.column.name for condition in suspect.conditions],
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
    return confirmed


def _p_value(rows: Rows, expected: np.ndarray, inside: np.ndarray, scale: ErrorScale) -> float:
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
    elsewhere = numbers.number(weak.error_elsewhere, scale.info, places)
    return (
        f"Where {weak.condition} ({numbers.percent(weak.share)} of rows), its "
        f"{numbers.in_sentence(scale.info.label)} is {numbers.value(weak.error, scale.info)}, "
        f"against {elsewhere} elsewhere."
    )


def _finding(slices: list[WeakSlice], scale: ErrorScale, explained: bool) -> Finding:
    message = _describe(slices[0], scale)
    if len(slices) > 1:
        message += f" The search confirmed {numbers.count(len(slices) - 1, 'more slice')}."
    # With no scores, only an error rate above a coin's rules out rows that are just hard to call.
    if explained or any((each.error.low or 0) > 0.5 for each in slices):
        return Finding(code=Code.WEAK_SLICE, severity=Severity.WARNING, message=message)
    message += " The model gives no scores, so these rows may only be hard to call."
    return Finding(code=Code.WEAK_SLICE, severity=Severity.INFO, message=message)
