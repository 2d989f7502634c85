"""Can the probabilities be taken at their word?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.sampling import (
    choose_rows,
    generator,
    groups_of,
    mean_of,
    weights_of,
)
from reportgen.metrics.predictions import Predictions
from reportgen.record import numbers
from reportgen.record.base import Code, Finding, Severity, Skipped, Task
from reportgen.record.calibration import Calibration, CalibrationBin
from reportgen.stats.intervals import share

TOPIC = "Calibration"
BINS = 10
MOST_ROWS = 200_000
MOST_PROBABILITIES = 1_000_000
FEWEST_ROWS = 50
FEWEST_ROWS_TO_QUOTE = 25
ERROR_THAT_MATTERS = 0.05
SIGNIFICANCE = 0.001
DOUBT = 0.05
METRICS = ("ece", "brier", "log_loss")


@dataclass(frozen=True)
class Claims:
    """Stated probabilities, whether each came true, and the calibration error that matters."""

    subject: Literal["positive class", "likeliest class", "every label"]
    about: str
    stated: np.ndarray
    came_true: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    limit: float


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


def analyse(evidence: Evidence) -> Outcome[Calibration] | Skipped | None:
    candidate = evidence.test.candidate
    read_claims = _CLAIMS.get(candidate.task)
    if read_claims is None:
        return None
    if candidate.scores is None or not candidate.probabilities:
        return Skipped(topic=TOPIC, reason="The model gives no probabilities.")
    if len(candidate) < FEWEST_ROWS:
        return Skipped(topic=TOPIC, reason=f"It needs {FEWEST_ROWS} test rows or more.")

    most = min(MOST_ROWS, max(MOST_PROBABILITIES // candidate.scores[0].size, 5_000))
    rows = choose_rows(len(candidate), most, generator(evidence.seed, "calibration"))
    judged = candidate.take(rows)
    assert judged.scores is not None
    claims = read_claims(judged, judged.scores.astype(float))
    bins = _bins(claims)
    if not bins:
        return Skipped(topic=TOPIC, reason="The sampled rows have no weight.")

    answer, findings = _conclude(claims, bins)
    estimates = evidence.measured[0].estimates
    section = Calibration(
        answer=answer,
        subject=claims.subject,
        bins=[each.record for each in bins],
        metrics={key: estimates[key] for key in METRICS if key in estimates},
        sampled_rows=len(rows) if len(rows) < len(candidate) else None,
    )
    # A large error that the rows can neither confirm nor dismiss must not pass a policy.
    in_doubt = not findings and _error(bins) >= claims.limit and _p_value(bins) < DOUBT
    return Outcome(section, findings, () if in_doubt else (Code.MISCALIBRATED,))


def _error(bins: list[JudgedBin]) -> float:
    return sum(each.error for each in bins)


def _positive_class(rows: Predictions, scores: np.ndarray) -> Claims:
    came_true, weights = rows.truth == 1, weights_of(rows)
    about = f" for “{rows.classes[1]}”"
    limit = _limit(came_true, weights)
    return Claims("positive class", about, scores, came_true, weights, groups_of(rows), limit)


def _likeliest_class(rows: Predictions, scores: np.ndarray) -> Claims:
    return Claims(
        "likeliest class",
        "",
        scores.max(axis=1),
        scores.argmax(axis=1) == rows.truth,
        weights_of(rows),
        groups_of(rows),
        ERROR_THAT_MATTERS,
    )


def _every_label(rows: Predictions, scores: np.ndarray) -> Claims:
    labels = scores.shape[1]
    groups = groups_of(rows)
    # The labels of one row are not independent, so each row is a group at the least.
    units = np.repeat(np.arange(len(rows)) if groups is None else groups, labels)
    came_true, weights = rows.truth.ravel() == 1, np.repeat(weights_of(rows), labels)
    limit = _limit(came_true, weights)
    return Claims("every label", " for a label", scores.ravel(), came_true, weights, units, limit)


_CLAIMS: dict[Task, Callable[[Predictions, np.ndarray], Claims]] = {
    Task.BINARY: _positive_class,
    Task.MULTICLASS: _likeliest_class,
    Task.MULTILABEL: _every_label,
}


def _limit(came_true: np.ndarray, weights: np.ndarray) -> float:
    """Two points of error matter when only one row in a hundred is positive."""
    prevalence = mean_of(came_true, weights).value
    return min(ERROR_THAT_MATTERS, min(prevalence, 1 - prevalence) / 2) or ERROR_THAT_MATTERS


def _bins(claims: Claims) -> list[JudgedBin]:
    edges = np.arange(BINS + 1) / BINS
    places = np.searchsorted(edges[1:-1], claims.stated)
    total = claims.weights.sum()
    bins = []
    for place in range(BINS):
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
    from scipy.special import chdtrc

    return float(chdtrc(len(bins), sum(each.gap**2 / each.variance for each in bins)))


def _conclude(claims: Claims, bins: list[JudgedBin]) -> tuple[str, tuple[Finding, ...]]:
    p_value = _p_value(bins)
    if p_value < SIGNIFICANCE and _error(bins) >= claims.limit:
        worst = max(bins, key=lambda each: each.error * abs(each.gap))
        answer = f"Its probabilities mislead: {_in_words(claims, worst)}."
        advice = "Recalibrate it before anyone reads its scores as chances."
        finding = Finding(
            code=Code.MISCALIBRATED, severity=Severity.WARNING, message=f"{answer} {advice}"
        )
        return answer, (finding,)
    firm = [each for each in bins if each.record.count >= FEWEST_ROWS_TO_QUOTE]
    example = firm[-1] if firm else max(bins, key=lambda each: each.record.count)
    noise = sum(each.share * each.variance**0.5 for each in bins)
    if p_value < SIGNIFICANCE:
        opening = "Its probabilities are slightly off"
    elif noise > claims.limit or _error(bins) >= claims.limit:
        opening = "Too few rows to be sure of its probabilities"
    else:
        opening = "Its probabilities hold up"
    return f"{opening}: {_in_words(claims, example)}.", ()


def _in_words(claims: Claims, judged: JudgedBin) -> str:
    stated = numbers.percent(judged.record.stated)
    observed = numbers.percent(judged.record.observed.value or 0)
    outcome = "it is right" if claims.subject == "likeliest class" else "that comes true"
    return f"when it says {stated}{claims.about}, {outcome} {observed} of the time"
