"""Metrics of the score or probability that each row's true class was given."""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from reportgen.metrics.declaration import (
    Figures,
    Hazard,
    Interval,
    MeasuredSample,
    Undefined,
    metric,
    proportion,
)
from reportgen.metrics.totals import RowValues, Totals, chunks
from reportgen.text.messages import msg

CALIBRATION_BINS = 10


def _floats(sample: MeasuredSample, rows: slice) -> np.ndarray:
    scores = sample.scores[rows]
    return scores if scores.dtype.kind == "f" else scores.astype(float)


def _columns(sample: MeasuredSample, rows: slice) -> np.ndarray:
    """A score for each class that the model knows."""
    scores = _floats(sample, rows)
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


def _of_truth(scores: np.ndarray, truth: np.ndarray, otherwise: float) -> np.ndarray:
    known = truth < scores.shape[1]
    own = scores[np.arange(len(truth)), np.where(known, truth, 0)]
    own[~known] = otherwise
    return own


def _per_row(sample: MeasuredSample, values: RowValues) -> np.ndarray:
    width = sample.scores[:1].size
    return np.concatenate([values(rows) for rows in chunks(len(sample.truth), width)])


def _mean_loss(sample: MeasuredSample, loss: RowValues) -> Figures:
    if sample.scores.ndim == 1 and sample.scores.dtype != np.float32:
        return Figures(sample.totals.mean(loss))
    losses = _per_row(sample, loss)
    series = sample.totals.mean(losses.__getitem__)
    if losses.dtype == np.float32 and sample.predictions.weights is None:
        # scikit-learn averages in the probabilities' own precision.
        series += float(losses.mean()) - series[0]
    return Figures(series)


@metric(
    "log_loss",
    "Log loss",
    "The penalty for giving the true class a low probability; confident mistakes cost most.",
    "mean of −ln(probability of the true class), clipped at machine precision",
    interval=Interval.LOSS,
    needs="probabilities",
    direction="lower",
    highest=None,
    hazard=Hazard.LOG_LOSS,
)
def log_loss(sample: MeasuredSample) -> Figures:
    def loss(rows: slice) -> np.ndarray:
        scores, truth = _floats(sample, rows), sample.truth[rows]
        if scores.ndim == 1:
            own = (truth == 1) * scores + (truth == 0) * (1 - scores)
        else:
            own = _of_truth(scores, truth, 0)
        smallest = np.finfo(own.dtype).eps
        return -xlogy(own.dtype.type(1), np.clip(own, smallest, 1 - smallest))

    if sample.predictions.unknown_classes:
        sample.note(msg("note.unknown_log_loss"))
    return _mean_loss(sample, loss)


def _squared_distance(sample: MeasuredSample, rows: slice) -> np.ndarray:
    scores, truth = _floats(sample, rows), sample.truth[rows]
    if scores.ndim == 1:
        return ((truth == 0) - (1 - scores)) ** 2 + ((truth == 1) - scores) ** 2 + (truth > 1)
    gaps = (truth[:, None] == np.arange(scores.shape[1])) - scores
    return np.square(gaps, out=gaps).sum(axis=1) + (truth >= scores.shape[1])


_BRIER = "The mean squared gap between the probabilities and what happened."


@metric(
    "brier",
    "Brier score",
    _BRIER,
    "mean of (probability − outcome)²",
    interval=Interval.LOSS,
    needs="probabilities",
    direction="lower",
)
def binary_brier(sample: MeasuredSample) -> Figures:
    return _mean_loss(sample, lambda rows: _squared_distance(sample, rows) / 2)


@metric(
    "brier",
    "Brier score",
    _BRIER,
    "mean of Σ (probabilityₖ − outcomeₖ)² over classes k",
    interval=Interval.LOSS,
    needs="probabilities",
    direction="lower",
    highest=2,
)
def multiclass_brier(sample: MeasuredSample) -> Figures:
    return _mean_loss(sample, lambda rows: _squared_distance(sample, rows))


def _label_brier(sample: MeasuredSample) -> Figures:
    def loss(rows: slice) -> np.ndarray:
        return np.square(sample.scores[rows].astype(float) - sample.truth[rows]).mean(axis=1)

    return _mean_loss(sample, loss)


multilabel_brier = replace(
    binary_brier, formula="mean of (probability − outcome)² over every label", compute=_label_brier
)


def _bins(stated: np.ndarray) -> np.ndarray:
    bins = np.zeros(stated.shape, np.int8)
    for edge in np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]:
        bins += stated > edge
    return bins


def _calibration_error(sample: MeasuredSample, stated: np.ndarray, happened: np.ndarray) -> Figures:
    def gap(rows: slice) -> np.ndarray:
        return stated[rows].astype(float) - happened[rows]

    sums = sample.totals.sum_by(_bins(stated).__getitem__, CALIBRATION_BINS, gap)
    return _summed_gaps(sample.totals, sums / sample.totals.weight)


def _label_calibration_error(sample: MeasuredSample) -> Figures:
    def gaps_by_bin(rows: slice) -> np.ndarray:
        stated = sample.scores[rows]
        cells = _bins(stated) + CALIBRATION_BINS * np.arange(len(stated))[:, None]
        gaps = (stated.astype(float) - sample.truth[rows]) / stated.shape[1]
        return np.bincount(cells.ravel(), gaps.ravel(), CALIBRATION_BINS * len(stated))

    return _summed_gaps(sample.totals, sample.totals.mean(gaps_by_bin, CALIBRATION_BINS))


def _summed_gaps(totals: Totals, gaps: np.ndarray) -> Figures:
    series = np.abs(gaps).sum(axis=1, keepdims=True)
    if not totals.resamples:
        return Figures(series)
    # Fang and Santos's bootstrap: where a bin's gap could be zero, noise of either sign adds to it.
    noise = gaps[-totals.resamples :] - gaps[0]
    unclear = np.abs(gaps[0]) < 3 * noise.std(axis=0)
    excess = np.where(unclear, np.abs(noise), np.sign(gaps[0]) * noise).sum(axis=1)
    return Figures(series, limits=(series[0] - np.quantile(excess, 0.975), series[0]))


@metric(
    "ece",
    "Calibration error",
    "How far stated probabilities are from how often things happen, on average.",
    "Σ share of rows × abs(mean probability − share positive) over ten equal-width bins",
    interval=Interval.GAPS,
    overstated=True,
    needs="probabilities",
    direction="lower",
)
def binary_ece(sample: MeasuredSample) -> Figures:
    return _calibration_error(sample, sample.scores, sample.truth == 1)


def _rank_of_truth(sample: MeasuredSample) -> np.ndarray:
    """For each row, how many classes come before the true one.

    As in scikit-learn, a tie goes to the label that sorts last, whatever the order of display.
    """
    width = sample.scores.shape[1]
    seniority = _seniority(sample)

    def counted(rows: slice) -> np.ndarray:
        scores, truth = _columns(sample, rows), sample.truth[rows]
        own = _of_truth(scores, truth, np.nan)[:, None]
        wins_ties = seniority > seniority[np.minimum(truth, width - 1)][:, None]
        before = (scores > own) | ((scores == own) & wins_ties)
        return np.where(truth < width, before.sum(axis=1), width)

    return _per_row(sample, counted)


def _seniority(sample: MeasuredSample) -> np.ndarray:
    labels = sample.predictions.labels()[: sample.scores.shape[1]].tolist()
    order = sorted(range(len(labels)), key=lambda at: (isinstance(labels[at], str), labels[at]))
    return np.argsort(order)


def _top_is_right(sample: MeasuredSample) -> np.ndarray:
    """Classes that tie for the top share the credit."""

    def credit(rows: slice) -> np.ndarray:
        scores = _columns(sample, rows)
        top = scores.max(axis=1)
        on_top = _of_truth(scores, sample.truth[rows], np.nan) == top
        return on_top / (scores == top[:, None]).sum(axis=1)

    return _per_row(sample, credit)


def _top_class_error(sample: MeasuredSample) -> Figures:
    return _calibration_error(sample, sample.scores.max(axis=1), _top_is_right(sample))


multiclass_ece = replace(
    binary_ece,
    formula="Σ share of rows × abs(mean top probability − share right) over ten equal-width bins",
    compute=_top_class_error,
)


multilabel_ece = replace(
    binary_ece,
    formula="as in a binary task, over every label of every row",
    compute=_label_calibration_error,
)


def top_k(classes: int) -> int:
    return 2 if classes < 6 else 3 if classes < 20 else 5


@metric(
    "top_k_accuracy",
    "Top-k accuracy",
    "The share of cases whose true class is among the model's first few choices.",
    "share with the true class in the k highest scores; k is 2, 3 from 6 classes, 5 from 20",
    interval=Interval.WILSON,
    needs="scores",
    unit="share",
)
def top_k_accuracy(sample: MeasuredSample) -> Figures:
    k = top_k(sample.scores.shape[1])
    if k >= sample.scores.shape[1]:
        raise Undefined(msg("undefined.few_classes"))
    sample.note(msg("note.top_k", k=k))
    among_top = (_rank_of_truth(sample) < k).astype(float)
    return proportion(sample.totals.sum(among_top.__getitem__), sample.totals.weight)
