"""True positives, false positives and false negatives, for each class or label."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from reportgen.metrics.declaration import MeasuredSample
from reportgen.metrics.shape import true_rows
from reportgen.record.base import Task

_CELLS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class ClassCounts:
    """Each is (replicates, classes). `rows` holds the unweighted number of true rows."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    rows: np.ndarray

    @property
    def actual(self) -> np.ndarray:
        return self.tp + self.fn

    @property
    def called(self) -> np.ndarray:
        return self.tp + self.fp

    @property
    def seen(self) -> np.ndarray:
        """Which classes are present or predicted."""
        return self.tp[0] + self.fp[0] + self.fn[0] > 0

    def columns(self, which: np.ndarray | slice) -> "ClassCounts":
        return ClassCounts(
            self.tp[:, which], self.fp[:, which], self.fn[:, which], self.rows[which]
        )

    def reduced(self, figure: Callable[["ClassCounts"], np.ndarray]) -> np.ndarray:
        """A figure over all classes, a few replicates at a time so that its arrays stay small."""
        return np.concatenate([figure(some) for some in self._in_runs()])

    def _in_runs(self) -> Iterator["ClassCounts"]:
        runs = min(self.tp.size // _CELLS_AT_ONCE, len(self.tp) // 2) or 1
        cells = (np.array_split(cell, runs) for cell in (self.tp, self.fp, self.fn))
        return (ClassCounts(tp, fp, fn, self.rows) for tp, fp, fn in zip(*cells, strict=True))

    def pooled(self) -> "ClassCounts":
        tp, fp, fn = (cell.sum(axis=1, keepdims=True) for cell in (self.tp, self.fp, self.fn))
        return ClassCounts(tp, fp, fn, self.rows.sum(keepdims=True))


def each(sample: MeasuredSample) -> ClassCounts:
    """The counts behind a figure per class or label: of the positive class, in a binary task."""
    counts = sample.shared(_for_one_class)
    return counts.columns(slice(1, 2)) if sample.predictions.task is Task.BINARY else counts


def negative(sample: MeasuredSample) -> ClassCounts:
    """A binary task's counts with the negative class as the one to find."""
    return sample.shared(_for_one_class).columns(slice(0, 1))


def together(sample: MeasuredSample) -> ClassCounts:
    """The counts behind a figure over all classes or labels."""
    return sample.shared(_for_all_classes)


def _for_one_class(sample: MeasuredSample) -> ClassCounts:
    return _with_pseudo_counts(sample, 1.0)


def _for_all_classes(sample: MeasuredSample) -> ClassCounts:
    if sample.predictions.task is Task.BINARY:
        return sample.shared(_for_one_class)
    # A full pseudo-count for every class would swamp an average over many small ones.
    seen = sample.shared(_observed).seen
    return _with_pseudo_counts(sample, seen / np.sqrt(max(seen.sum(), 1)))


def _with_pseudo_counts(sample: MeasuredSample, amount: np.ndarray | float) -> ClassCounts:
    """Let resamples hold mistakes, and successes, of a kind that the rows happen to lack."""
    counts, totals = sample.shared(_observed), sample.totals
    typical = np.full(len(counts.rows), totals.weight[0, 0] / totals.rows)
    np.divide(counts.tp[0] + counts.fn[0], counts.rows, out=typical, where=counts.rows > 0)
    extra = totals.pseudo_counts()
    if sample.predictions.task is Task.BINARY:
        tp, fp, fn = np.zeros((3, *counts.tp.shape))
        tp[:, :2], fn[:, :2] = extra[:, :2] * typical[:2], extra[:, 2:] * typical[:2]
        fp[:, :2] = fn[:, 1::-1]
    else:
        # Every class gets the same draws, so that their order changes nothing.
        tp = extra[:, :1] * (typical * amount)
        fp = extra[:, 2:].mean(axis=1, keepdims=True) * (typical * amount)
        fn = fp.copy()
    tp += counts.tp
    fp += counts.fp
    fn += counts.fn
    return ClassCounts(tp, fp, fn, counts.rows)


def _observed(sample: MeasuredSample) -> ClassCounts:
    truth, predicted, totals = sample.truth, sample.predicted, sample.totals
    support = true_rows(sample.predictions)
    size = len(support)
    if truth.ndim == 2:
        tp = totals.sum(lambda rows: np.logical_and(truth[rows], predicted[rows]), size)
        fp = totals.sum(lambda rows: truth[rows] < predicted[rows], size)
        fn = totals.sum(lambda rows: truth[rows] > predicted[rows], size)
        return ClassCounts(tp, fp, fn, support)

    def right_then_wrong(codes: np.ndarray) -> np.ndarray:
        return totals.block_sums_by(
            lambda rows: codes[rows] + np.where(truth[rows] == predicted[rows], 0, size), 2 * size
        )

    by_truth = totals.replicates(right_then_wrong(truth))
    fp = totals.replicates(right_then_wrong(predicted)[:, size:])
    return ClassCounts(by_truth[:, :size], fp, by_truth[:, size:], support)
