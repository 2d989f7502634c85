"""Can the probabilities be taken at their word?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from reportgen.analyses.common.outcomes import Z_ONE_SIDED, outcome
from reportgen.analyses.common.sampling import (
    choose_rows,
    generator,
    groups_of,
    mean_of,
    weights_of,
)
from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.metrics.frequency_weights import as_cases
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Code, Finding, Severity, Skipped, Task, Undecided
from reportgen.record.sections.calibration import Calibration, CalibrationBin
from reportgen.stats.means import share
from reportgen.text import numbers

TOPIC = "Calibration"
BINS = 10
MOST_ROWS = 200_000
MOST_PROBABILITIES = 1_000_000
FEWEST_ROWS = 50
FEWEST_ROWS_TO_QUOTE = 25
ERROR_THAT_MATTERS = 0.05
SHARE_OF_RATE_THAT_MATTERS = 0.2
SIGNIFICANCE = 0.001
EDGES = np.arange(BINS + 1) / BINS
METRICS = ("ece", "brier", "log_loss")


@dataclass(frozen=True)
class Claims:
    """Stated probabilities, whether each came true, and the rate of the event, if there is one."""

    subject: Literal["positive class", "likeliest class", "every label"]
    about: str
    stated: np.ndarray
    came_true: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    rate: float | None = None

    @property
    def limit(self) -> float:
        """The error that matters. One point is a great deal when one row in fifty is positive."""
        if self.rate is None:
            return ERROR_THAT_MATTERS
        rate = self.rate if 0 < self.rate < 1 else float(self.stated.mean())
        return min(ERROR_THAT_MATTERS, SHARE_OF_RATE_THAT_MATTERS * min(rate, 1 - rate))


@dataclass(frozen=True)
class JudgedBin:
    record: CalibrationBin
    share: float
    gap: float
    variance: float

    @property
    def error(self) -> float:
        """This bin's part of the calibration error, less what noise alone would give."""
        return self.share * max(self.gap**2 - self.variance, 0) ** 0.5


def analyse(evidence: Evidence) -> Outcome[Calibration | None] | Skipped | None:
    candidate = evidence.test.candidate
    read_claims = _CLAIMS.get(candidate.task)
    if read_claims is None:
        return None
    if candidate.scores is None or not candidate.probabilities:
        return Skipped(topic=TOPIC, reason="The model gives no probabilities.")
    candidate = as_cases(candidate)
    assert candidate.scores is not None
    if len(candidate) < FEWEST_ROWS:
        skipped = Skipped(topic=TOPIC, reason=f"It needs {FEWEST_ROWS} test rows or more.")
        too_few = Undecided(code=Code.MISCALIBRATED, reason=skipped.reason)
        return Outcome(None, skipped=(skipped,), undecided=(too_few,))

    most = min(MOST_ROWS, max(MOST_PROBABILITIES // candidate.scores[0].size, 5_000))
    rows = choose_rows(len(candidate), most, generator(evidence.seed, "calibration"))
    judged = candidate.take(rows)
    assert judged.scores is not None
    claims = read_claims(judged, judged.scores.astype(float))
    bins = _bins(claims, EDGES)
    if not bins:
        return Skipped(topic=TOPIC, reason="The sampled rows have no weight.")

    answer, finding, doubt = _conclude(claims, _bins(claims, _finer_edges(claims)))
    estimates = evidence.measured[0].estimates
    section = Calibration(
        answer=answer,
        subject=claims.subject,
        bins=[each.record for each in bins],
        metrics={key: estimates[key] for key in METRICS if key in estimates},
        sampled_rows=len(rows) if len(rows) < len(candidate) else None,
    )
    return outcome(section, Code.MISCALIBRATED, finding, doubt)


def _error(bins: list[JudgedBin]) -> float:
    return sum(each.error for each in bins)


def _positive_class(rows: Predictions, scores: np.ndarray) -> Claims:
    came_true, weights = rows.truth == 1, weights_of(rows)
    about = f" for “{rows.classes[1]}”"
    rate = mean_of(came_true, weights).value
    return Claims("positive class", about, scores, came_true, weights, groups_of(rows), rate)


def _likeliest_class(rows: Predictions, scores: np.ndarray) -> Claims:
    return Claims(
        "likeliest class",
        "",
        scores.max(axis=1),
        scores.argmax(axis=1) == rows.truth,
        weights_of(rows),
        groups_of(rows),
    )


def _every_label(rows: Predictions, scores: np.ndarray) -> Claims:
    labels = scores.shape[1]
    groups = groups_of(rows)
    # The labels of one row are not independent, so each row is a group at the least.
    units = np.repeat(np.arange(len(rows)) if groups is None else groups, labels)
    came_true, weights = rows.truth.ravel() == 1, np.repeat(weights_of(rows), labels)
    rate = mean_of(came_true, weights).value
    return Claims("every label", " for a label", scores.ravel(), came_true, weights, units, rate)


_CLAIMS: dict[Task, Callable[[Predictions, np.ndarray], Claims]] = {
    Task.BINARY: _positive_class,
    Task.MULTICLASS: _likeliest_class,
    Task.MULTILABEL: _every_label,
}


def _finer_edges(claims: Claims) -> np.ndarray:
    """The diagram's edges, and more around a rare event's rate, where most of its rows lie."""
    if claims.rate is None:
        return EDGES
    near = min(claims.rate, 1 - claims.rate) * np.array([0.5, 1, 2, 4])
    near = near[near < 0.75 * EDGES[1]]
    return np.union1d(EDGES, near if claims.rate < 0.5 else 1 - near)


def _bins(claims: Claims, edges: np.ndarray) -> list[JudgedBin]:
    places = np.searchsorted(edges[1:-1], claims.stated)
    total = claims.weights.sum()
    bins = []
    for place in range(len(edges) - 1):
        inside = np.flatnonzero((places == place) & (claims.weights > 0))
        if not len(inside):
            continue
        stated, came_true = claims.stated[inside], claims.came_true[inside].astype(float)
        weights = claims.weights[inside]
        groups = None if claims.groups is None else claims.groups[inside]
        gap = mean_of(came_true - stated, weights, groups)
        portions = (weights / weights.sum()) ** 2
        if_calibrated = float(portions @ (stated * (1 - stated)))
        record = CalibrationBin(
            start=edges[place],
            end=edges[place + 1],
            count=len(stated),
            stated=np.average(stated, weights=weights),
            observed=share(came_true, None, weights if np.ptp(weights) else None, groups),
        )
        # One more unit's worth of variance keeps a lone surprise in a thin bin from counting.
        variance = max(if_calibrated, gap.error**2) + 1 / gap.units**2
        bins.append(JudgedBin(record, float(weights.sum() / total), gap.value, variance))
    return bins


def _p_value(bins: list[JudgedBin]) -> float:
    """The stronger of two tests, doubled: of each bin, and of all the rows as one."""
    from scipy.special import chdtrc

    by_bin = chdtrc(len(bins), sum(each.gap**2 / each.variance for each in bins))
    overall = chdtrc(1, (_overall_gap(bins) / _standard_error(bins)) ** 2)
    return 2 * float(min(by_bin, overall))


def _overall_gap(bins: list[JudgedBin]) -> float:
    return sum(each.share * each.gap for each in bins)


def _standard_error(bins: list[JudgedBin]) -> float:
    return float(sum(each.share**2 * each.variance for each in bins) ** 0.5)


def _largest_error(bins: list[JudgedBin]) -> float:
    """A 95% upper bound on the calibration error.

    The sum of absolute gaps is at least their sum under the true signs, which is unbiased.
    """
    return sum(each.share * abs(each.gap) for each in bins) + Z_ONE_SIDED * _standard_error(bins)


def _conclude(claims: Claims, bins: list[JudgedBin]) -> tuple[str, Finding | None, str | None]:
    """The answer, the finding if there is one, and else why it is not ruled out, if it is not."""
    bins = _as_clustered(claims, bins)
    clearly_off = _p_value(bins) < SIGNIFICANCE
    if clearly_off and max(_error(bins), abs(_overall_gap(bins))) >= claims.limit:
        worst = max(bins, key=lambda each: each.error * abs(each.gap))
        answer = f"Its probabilities mislead: {_in_words(claims, worst)}."
        message = (
            f"{answer} {_in_all(claims)}Recalibrate it before anyone reads its scores as chances."
        )
        finding = Finding(code=Code.MISCALIBRATED, severity=Severity.WARNING, message=message)
        return answer, finding, None
    firm = [each for each in bins if each.record.count >= FEWEST_ROWS_TO_QUOTE]
    example = _in_words(claims, firm[-1] if firm else max(bins, key=lambda each: each.record.count))
    largest = _largest_error(bins)
    if largest < claims.limit:
        opening = "are slightly off" if clearly_off else "hold up"
        return f"Its probabilities {opening}: {example}.", None, None
    opening = "Too few rows to be sure of its probabilities"
    if clearly_off:
        opening = "Its probabilities are off, perhaps by enough to matter"
    doubt = (
        f"On these rows the calibration error could be {min(100 * largest, 99):.2g} points, and "
        f"{100 * claims.limit:.2g} would matter."
    )
    return f"{opening}: {example}.", None, doubt


def _as_clustered(claims: Claims, bins: list[JudgedBin]) -> list[JudgedBin]:
    """A group's rows lie in several bins, which then err together. Widen them to allow for it."""
    if claims.groups is None:
        return bins
    overall = mean_of(claims.came_true - claims.stated, claims.weights, claims.groups)
    effect = max((overall.error / _standard_error(bins)) ** 2, 1)
    return [replace(each, variance=each.variance * effect) for each in bins]


def _in_all(claims: Claims) -> str:
    """The overall rates, if they alone show the fault."""
    stated = mean_of(claims.stated, claims.weights).value
    if claims.rate is None or abs(stated - claims.rate) < claims.limit:
        return ""
    expected, seen = (numbers.percent(share, 1) for share in (stated, claims.rate))
    return f"In all it expects {expected}, and {seen} came true. "


def _in_words(claims: Claims, judged: JudgedBin) -> str:
    stated = numbers.percent(judged.record.stated)
    observed = numbers.percent(judged.record.observed.value or 0)
    outcome = "it is right" if claims.subject == "likeliest class" else "that comes true"
    return f"when it says {stated}{claims.about}, {outcome} {observed} of the time"
