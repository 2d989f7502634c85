"""Whether a binary model's probabilities are right in level and in spread."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from reportgen.metrics.declaration import (
    Figures,
    Hazard,
    Interval,
    MeasuredSample,
    Undefined,
    metric,
)
from reportgen.metrics.threads import summed
from reportgen.metrics.totals import Totals, chunks
from reportgen.text.messages import msg

_BINS = 1 << 14
_MOST_STEPS = 100
# Newton's method squares its error, so what is left after a step this small is negligible.
_LAST_STEP = 1e-6


@metric(
    "observed_expected",
    "Observed over expected",
    "The number of positive cases over the number that the probabilities foretell; 1 is right.",
    "Σ outcome / Σ probability",
    needs="probabilities",
    direction="target",
    target=1,
    highest=None,
    hazard=Hazard.LEVEL,
)
def observed_expected(sample: MeasuredSample) -> Figures:
    totals = sample.totals
    observed = totals.mean(lambda rows: sample.truth[rows] == 1)
    expected = totals.mean(sample.scores.__getitem__)
    figures = Figures(observed / expected, reach=totals.unseen(totals.rows) / expected[0])
    return figures.unless(expected[0] == 0, msg("undefined.nothing_expected"))


@dataclass(frozen=True, eq=False)
class SlopeFit:
    """A logistic regression of the outcome on the log odds that the model states.

    `influence` is each block's, and `variance` the model-based one. `overlap` is Σ p(1 − p) of the
    fitted probabilities, in independent rows. `certain_mistakes` counts wrong rows at 0 or 1.
    """

    slope: float
    influence: np.ndarray
    variance: float
    overlap: float
    certain_mistakes: int


@metric(
    "calibration_slope",
    "Calibration slope",
    "Under 1, the probabilities are too extreme; over 1, they are too cautious.",
    "slope of a logistic regression of the outcome on logit(probability)",
    interval=Interval.WALD,
    needs="probabilities",
    direction="target",
    target=1,
    lowest=None,
    highest=None,
    hazard=Hazard.SEPARATION,
)
def calibration_slope(sample: MeasuredSample) -> Figures:
    fit = sample.shared(fit_slope)
    if fit.certain_mistakes:
        sample.note(msg("note.slope_certain_mistakes", count=fit.certain_mistakes))
    series = sample.totals.linear(np.array([fit.slope]), fit.influence[:, None])
    return Figures(series, variance=np.array([fit.variance]))


def fit_slope(sample: MeasuredSample) -> SlopeFit:
    """Fit on the rows whose probability is neither 0 nor 1, as only those have finite log odds."""
    scores, positive, totals = sample.scores, sample.truth == 1, sample.totals
    if scores.min() == scores.max():
        raise Undefined(msg("undefined.constant_prediction"))
    usable = (scores > 0) & (scores < 1)
    _check_overlap(scores, positive, usable)
    log_odds = np.subtract(1, scores, dtype=float)
    np.log(np.divide(scores, log_odds, out=log_odds), out=log_odds)
    log_odds[~usable] = log_odds[usable.argmax()]
    # On a scale from 0 to 1, one tolerance suits any spread of scores.
    log_odds -= log_odds.min()
    span = log_odds.max()
    log_odds /= span
    rows = log_odds, positive, usable
    start = _binned_fit(*rows, totals.weights) if totals.rows > 4 * _BINS else np.zeros(2)
    coefficients, gradients, information = _logistic_fit(*rows, totals, start)
    towards_slope = np.linalg.inv(information)[1] / span
    row_weight = totals.weight[0, 0] / totals.effective_rows
    return SlopeFit(
        slope=coefficients[1] / span,
        influence=gradients @ towards_slope,
        variance=towards_slope[1] / span * row_weight,
        overlap=information[0, 0] / row_weight,
        certain_mistakes=int(np.count_nonzero((scores[~usable] > 0) != positive[~usable])),
    )


def _check_overlap(scores: np.ndarray, positive: np.ndarray, usable: np.ndarray) -> None:
    """The slope is finite only if each class has a row above one of the other."""
    ones, zeros = scores.compress(usable & positive), scores.compress(usable & ~positive)
    if not (len(ones) and len(zeros)):
        raise Undefined(msg("undefined.slope_one_class"))
    if ones.min() >= zeros.max() or zeros.min() >= ones.max():
        raise Undefined(msg("undefined.separated"))


def _binned_fit(
    x: np.ndarray, positive: np.ndarray, usable: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Coefficients from narrow bins of `x`, so close that the rows need only one more pass."""
    counts = np.zeros(2 * (_BINS + 1))
    for rows in chunks(len(x)):
        cells = 2 * (x[rows] * _BINS + 0.5).astype(np.intp) + positive[rows]
        amounts = usable[rows] if weights is None else usable[rows] * weights[rows]
        counts += np.bincount(cells, amounts, len(counts))
    cells = np.flatnonzero(counts)
    bins = cells // 2 / _BINS, cells % 2 == 1, np.ones(len(cells), bool)
    try:
        return _logistic_fit(*bins, Totals(len(cells), counts[cells]), np.zeros(2))[0]
    except Undefined:  # the classes overlap only within one bin
        return np.zeros(2)


def _logistic_fit(
    x: np.ndarray, positive: np.ndarray, usable: np.ndarray, totals: Totals, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Newton's method: the intercept and slope, each block's gradient, and the information."""
    coefficients, residuals = start.copy(), np.empty(len(x))

    def information_of(rows: slice) -> np.ndarray:
        fitted = expit(coefficients[0] + coefficients[1] * x[rows])
        residuals[rows] = (positive[rows] - fitted) * usable[rows]
        curvature = fitted * (1 - fitted) * usable[rows]
        if totals.weights is not None:
            curvature *= totals.weights[rows]
        moment = curvature * x[rows]
        return np.array([[curvature.sum(), moment.sum()], [moment.sum(), moment @ x[rows]]])

    for _ in range(_MOST_STEPS):
        information = summed(information_of, chunks(len(x)), (2, 2))
        terms = residuals.__getitem__, lambda rows: residuals[rows] * x[rows]
        gradients = np.hstack([totals.block_sums(term) for term in terms])
        try:
            step = np.linalg.solve(information, gradients.sum(axis=0))
        except np.linalg.LinAlgError:
            break
        coefficients += step
        if np.abs(step).max() < _LAST_STEP * max(np.abs(coefficients).max(), 1):
            return coefficients, gradients, information
    raise Undefined(msg("undefined.separated"))
