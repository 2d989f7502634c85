"""Metrics of predicted labels, for one class against the rest or for all at once."""

import numpy as np

from reportgen.metrics.declaration import (
    Declare,
    Figures,
    Hazard,
    Interval,
    MeasuredSample,
    Metric,
    metric,
    proportion,
)
from reportgen.metrics.labels.counts import ClassCounts, each, negative, together
from reportgen.record.base import Direction
from reportgen.record.message import Text
from reportgen.text.messages import msg

_NO_POSITIVE = msg("undefined.no_positive")
_NO_NEGATIVE = msg("undefined.no_negative")
_NEVER_SEEN = msg("undefined.never_positive")


def _rate(key: str, label: str, meaning: str, formula: str, *, lower: bool = False) -> Declare:
    direction: Direction = "lower" if lower else "higher"
    return metric(
        key, label, meaning, formula, interval=Interval.WILSON, unit="share", direction=direction
    )


@metric(
    "accuracy",
    "Accuracy",
    "The share of cases that the model gets right.",
    "right / all",
    interval=Interval.WILSON,
    unit="share",
    counts_right_rows=True,
)
def accuracy(sample: MeasuredSample) -> Figures:
    counts = together(sample).pooled()
    return proportion(counts.tp, counts.actual)


@metric(
    "balanced_accuracy",
    "Balanced accuracy",
    "The share of each class that the model gets right, with every class counting equally.",
    "mean of recall over the classes present",
    interval=Interval.COUNTS,
    unit="share",
    hazard=Hazard.RARE_CLASSES,
)
def balanced_accuracy(sample: MeasuredSample) -> Figures:
    counts = together(sample)
    present = counts.rows > 0
    if np.count_nonzero(present) == 1:
        sample.note(msg("note.one_class"))

    def mean(some: ClassCounts) -> np.ndarray:
        recalls = some.tp / some.actual
        return (recalls if present.all() else recalls[:, present]).mean(axis=1, keepdims=True)

    reach = sample.totals.unseen(counts.rows[present]).max(keepdims=True) / present.sum()
    return Figures(counts.reduced(mean), reach=reach)


@_rate(
    "precision",
    "Precision",
    "Of the cases that the model calls positive, the share that truly are.",
    "TP / (TP + FP)",
)
def precision(sample: MeasuredSample) -> Figures:
    counts = each(sample)
    return proportion(counts.tp, counts.called, msg("undefined.none_predicted_positive"))


@_rate(
    "recall",
    "Recall",
    "Of the truly positive cases, the share that the model catches.",
    "TP / (TP + FN)",
)
def recall(sample: MeasuredSample) -> Figures:
    counts = each(sample)
    return proportion(counts.tp, counts.actual, _NO_POSITIVE)


@_rate(
    "specificity",
    "Specificity",
    "Of the truly negative cases, the share that the model clears.",
    "TN / (TN + FP)",
)
def specificity(sample: MeasuredSample) -> Figures:
    counts = negative(sample)
    return proportion(counts.tp, counts.actual, _NO_NEGATIVE)


@_rate(
    "npv",
    "Negative predictive value",
    "Of the cases that the model calls negative, the share that truly are.",
    "TN / (TN + FN)",
)
def npv(sample: MeasuredSample) -> Figures:
    counts = negative(sample)
    return proportion(counts.tp, counts.called, msg("undefined.none_predicted_negative"))


@_rate(
    "fpr",
    "False-positive rate",
    "Of the truly negative cases, the share that raise a false alarm.",
    "FP / (FP + TN)",
    lower=True,
)
def fpr(sample: MeasuredSample) -> Figures:
    counts = negative(sample)
    return proportion(counts.fn, counts.actual, _NO_NEGATIVE)


@_rate(
    "fnr",
    "False-negative rate",
    "Of the truly positive cases, the share that the model misses.",
    "FN / (FN + TP)",
    lower=True,
)
def fnr(sample: MeasuredSample) -> Figures:
    counts = each(sample)
    return proportion(counts.fn, counts.actual, _NO_POSITIVE)


@metric(
    "selection_rate",
    "Selection rate",
    "The share of cases that the model calls positive.",
    "(TP + FP) / all",
    interval=Interval.WILSON,
    direction="none",
    unit="share",
)
def selection_rate(sample: MeasuredSample) -> Figures:
    return proportion(each(sample).called, together(sample).pooled().actual)


def _f_score(key: str, beta: float, meaning: str) -> Metric:
    ratio = beta**2
    formula = f"{1 + ratio:g} TP / ({1 + ratio:g} TP + {ratio:g} FN + FP)".replace(" 1 FN", " FN")

    @metric(
        key, f"F{beta:g} score", meaning, formula, interval=Interval.COUNTS, hazard=Hazard.ONE_CLASS
    )
    def score(sample: MeasuredSample) -> Figures:
        counts = each(sample)
        found = (1 + ratio) * counts.tp
        series = found / (found + ratio * counts.fn + counts.fp)
        reach = sample.totals.unseen(2 * counts.rows)
        return Figures(series, reach=reach).unless(~counts.seen, _NEVER_SEEN)

    return score


f1 = _f_score("f1", 1, "Precision and recall in one figure, which is high only when both are.")
f2 = _f_score("f2", 2, "Like F1, with recall counting twice as much as precision.")
f0_5 = _f_score("f0_5", 0.5, "Like F1, with precision counting twice as much as recall.")


@metric(
    "jaccard",
    "Jaccard index",
    "Of the cases that are positive or called so, the share that are both.",
    "TP / (TP + FP + FN)",
    interval=Interval.WILSON,
)
def jaccard(sample: MeasuredSample) -> Figures:
    counts = each(sample)
    return proportion(counts.tp, counts.called + counts.fn, _NEVER_SEEN)


def _agreement(sample: MeasuredSample) -> list[np.ndarray]:
    """The shares wrong and wrong by chance, and `_differ` within truths and within predictions."""

    def shares(counts: ClassCounts) -> np.ndarray:
        actual, called = counts.actual, counts.called
        total = actual.sum(axis=1, keepdims=True)
        actual, called = actual / total, called / called.sum(axis=1, keepdims=True)
        wrong = counts.fn.sum(axis=1, keepdims=True) / total
        sides = (actual, called), (actual, actual), (called, called)
        return np.hstack([wrong, *(_differ(*pair) for pair in sides)])

    return np.hsplit(together(sample).reduced(shares), 4)


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chance that classes drawn from two sets of shares differ."""
    return (first * (1 - second)).sum(axis=1, keepdims=True)


def _outside_commonest(sample: MeasuredSample) -> np.ndarray:
    rows = together(sample).rows
    return sample.totals.unseen(2 * (rows.sum() - rows.max()))


@metric(
    "mcc",
    "Matthews correlation",
    "How closely predictions follow the truth: 1 is perfect and 0 is guessing.",
    "(accuracy − Σ tₖ pₖ) / √((1 − Σ tₖ²)(1 − Σ pₖ²))",
    interval=Interval.COUNTS,
    lowest=-1,
)
def mcc(sample: MeasuredSample) -> Figures:
    wrong, by_chance, truths, predictions = sample.shared(_agreement)
    series = (by_chance - wrong) / np.sqrt(truths * predictions)
    counts = together(sample)
    actual, called = np.count_nonzero(
        counts.tp[:1] + np.stack([counts.fn[:1], counts.fp[:1]]), axis=2
    )
    return (
        Figures(series, reach=_outside_commonest(sample))
        .unless(actual < 2, msg("undefined.same_class"))
        .unless(called < 2, msg("undefined.same_predicted_class"))
    )


@metric(
    "kappa",
    "Cohen's kappa",
    "How much of the way from chance agreement to perfect agreement the model gets.",
    "(accuracy − Σ tₖ pₖ) / (1 − Σ tₖ pₖ)",
    interval=Interval.COUNTS,
    lowest=-1,
)
def kappa(sample: MeasuredSample) -> Figures:
    wrong, by_chance, _, _ = sample.shared(_agreement)
    figures = Figures(1 - wrong / by_chance, reach=_outside_commonest(sample))
    return figures.unless(by_chance[0] == 0, msg("undefined.all_one_class"))


def _likelihood_ratio(
    sample: MeasuredSample, above: Metric, below: Metric, reason: Text
) -> Figures:
    top, bottom = above.figures(sample), below.figures(sample)
    figures = Figures(top.series / bottom.series, top.undefined | bottom.undefined)
    return figures.unless(bottom.series[0] == 0, reason)


@metric(
    "lr_plus",
    "Positive likelihood ratio",
    "How many times a positive prediction multiplies the odds that a case is positive.",
    "recall / false-positive rate",
    interval=Interval.COUNTS,
    highest=None,
    hazard=Hazard.ONE_CLASS,
)
def lr_plus(sample: MeasuredSample) -> Figures:
    return _likelihood_ratio(sample, recall, fpr, msg("undefined.no_false_positive"))


@metric(
    "lr_minus",
    "Negative likelihood ratio",
    "What a negative prediction multiplies the odds that a case is positive by.",
    "false-negative rate / specificity",
    interval=Interval.COUNTS,
    direction="lower",
    highest=None,
    hazard=Hazard.ONE_CLASS,
)
def lr_minus(sample: MeasuredSample) -> Figures:
    return _likelihood_ratio(sample, fnr, specificity, msg("undefined.no_true_negative"))
