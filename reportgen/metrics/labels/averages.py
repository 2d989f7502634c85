"""Precision, recall, F1 and the Jaccard index, averaged over classes, labels or rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from reportgen.metrics.declaration import (
    Figures,
    Hazard,
    Interval,
    MeasuredSample,
    Metric,
    Undefined,
)
from reportgen.metrics.labels import classification
from reportgen.metrics.labels.counts import ClassCounts, together
from reportgen.metrics.shape import part_names
from reportgen.record.message import Text
from reportgen.text.messages import msg
from reportgen.text.numbers import in_sentence

Fraction = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class _Base:
    """A metric as a fraction of TP, FP and FN. With no `lacks` label, its denominator is zero."""

    metric: Metric
    fraction: Fraction
    lacks: Text

    @property
    def name(self) -> str:
        return self.metric.info.label.removesuffix(" score").removesuffix(" index")

    def empty(self, counts: ClassCounts) -> np.ndarray:
        """Where the fraction is undefined. Raises `Undefined` if that is everywhere."""
        empty = self.fraction(counts.tp[0], counts.fp[0], counts.fn[0])[1] == 0
        if empty.all():
            raise Undefined(msg("undefined.no_label", kind=self.lacks))
        return empty

    def of(self, counts: ClassCounts, empty: np.ndarray) -> np.ndarray:
        """The fraction, as zero in the `empty` columns."""
        top, bottom = self.fraction(counts.tp, counts.fp, counts.fn)
        series = top / bottom
        series[:, empty] = 0
        return series

    def declare(
        self, average: str, meaning: str, formula: str, compute: Callable[[MeasuredSample], Figures]
    ) -> Metric:
        name = in_sentence(self.name)
        label = f"{self.name} per row" if average == "samples" else f"{average.title()} {name}"
        info = self.metric.info.model_copy(
            update={"label": label, "meaning": f"{self.name} {meaning}."}
        )
        key = f"{self.metric.key}_{average}"
        return Metric(key, info, formula.format(name), compute, interval=Interval.COUNTS)


_PREDICTED, _TRUE = msg("labels.predicted"), msg("labels.true")
_EITHER = msg("labels.true_or_predicted")
_BASES = (
    _Base(classification.precision, lambda tp, fp, fn: (tp, tp + fp), _PREDICTED),
    _Base(classification.recall, lambda tp, fp, fn: (tp, tp + fn), _TRUE),
    _Base(classification.f1, lambda tp, fp, fn: (2 * tp, 2 * tp + fp + fn), _EITHER),
    _Base(classification.jaccard, lambda tp, fp, fn: (tp, tp + fp + fn), _EITHER),
)


def _macro(base: _Base, noun: str) -> Metric:
    def compute(sample: MeasuredSample) -> Figures:
        counts = together(sample)
        # As in scikit-learn: every label counts, but only the classes present or predicted.
        kept = counts.seen | (sample.truth.ndim == 2)
        empty = base.empty(counts)
        if zeros := [part_names(sample.predictions)[i] for i in np.flatnonzero(empty & kept)]:
            sample.note(msg("note.macro_zeros", metric=declared.info, names=zeros, kind=base.lacks))

        def mean(some: ClassCounts) -> np.ndarray:
            series = base.of(some, empty)
            return (series if kept.all() else series[:, kept]).mean(axis=1, keepdims=True)

        reach = sample.totals.unseen(counts.rows[kept]).max(keepdims=True) / kept.sum()
        return Figures(counts.reduced(mean), reach=reach)

    meaning = f"averaged so that every {noun} counts equally, however rare"
    declared = base.declare("macro", meaning, f"mean of each {noun}'s {{}}", compute)
    return replace(declared, hazard=Hazard.RARE_CLASSES)


def _weighted(base: _Base, noun: str) -> Metric:
    def compute(sample: MeasuredSample) -> Figures:
        counts = together(sample)
        empty = base.empty(counts)

        def mean(some: ClassCounts) -> np.ndarray:
            support = some.actual * (some.rows > 0)
            total = support.sum(axis=1, keepdims=True)
            return (base.of(some, empty) * support).sum(axis=1, keepdims=True) / total

        no_support = np.array([not counts.rows.any()])
        reason = msg("undefined.no_label", kind=_TRUE)
        return Figures(counts.reduced(mean)).unless(no_support, reason)

    meaning = f"averaged so that each {noun} counts as often as it occurs"
    return base.declare("weighted", meaning, f"mean of each {noun}'s {{}}, by true rows", compute)


def _micro(base: _Base, noun: str) -> Metric:
    def compute(sample: MeasuredSample) -> Figures:
        counts = together(sample).pooled()
        return Figures(base.of(counts, base.empty(counts)), reach=sample.totals.unseen(counts.rows))

    meaning = f"over all decisions pooled, whatever their {noun}"
    return base.declare("micro", meaning, "{} of the summed TP, FP and FN", compute)


def _per_row(base: _Base) -> Metric:
    def compute(sample: MeasuredSample) -> Figures:
        top, bottom = base.fraction(*sample.shared(_row_counts))
        empty = int(np.count_nonzero(bottom == 0))
        if empty == len(bottom):
            raise Undefined(msg("undefined.no_label", kind=base.lacks))
        if empty:
            sample.note(msg("note.row_zeros", metric=declared.info, count=empty, kind=base.lacks))
        return Figures(sample.totals.mean(lambda rows: top[rows] / np.maximum(bottom[rows], 1)))

    meaning = "of each case's own set of labels, averaged over the cases"
    declared = base.declare("samples", meaning, "mean of each row's {}", compute)
    return replace(declared, interval=Interval.LOSS)


def _row_counts(sample: MeasuredSample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    truth, predicted = sample.truth, sample.predicted
    tp = np.count_nonzero(np.logical_and(truth, predicted), axis=1)
    return tp, np.count_nonzero(predicted, axis=1) - tp, np.count_nonzero(truth, axis=1) - tp


def _over_classes(base: _Base) -> tuple[Metric, ...]:
    micro = _micro(base, "class")
    if base.metric is not classification.jaccard:
        # With one class to a row these are accuracy, and so share its interval and test.
        micro = replace(classification.accuracy, key=micro.key, info=micro.info, formula="accuracy")
    return _macro(base, "class"), _weighted(base, "class"), micro


def _over_labels(base: _Base) -> tuple[Metric, ...]:
    return _macro(base, "label"), _weighted(base, "label"), _micro(base, "label"), _per_row(base)


OVER_CLASSES = tuple(metric for base in _BASES for metric in _over_classes(base))
OVER_LABELS = tuple(metric for base in _BASES for metric in _over_labels(base))
