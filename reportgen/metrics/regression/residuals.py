"""The sums, ranks and quantiles that regression metrics share, for every output at once."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import bdtrik

from reportgen.metrics.declaration import MeasuredSample
from reportgen.metrics.totals import Totals, chunks

Pairwise = Callable[[np.ndarray, np.ndarray], np.ndarray]
_COLUMNS_AT_ONCE = 16


class Pairs:
    """Actual and predicted values as (rows, outputs). Means are (replicates, outputs)."""

    def __init__(self, actual: np.ndarray, predicted: np.ndarray, totals: Totals) -> None:
        self.actual = np.asarray(actual, float).reshape(len(actual), -1)
        self.predicted = predicted.reshape(self.actual.shape)
        self.totals = totals
        self.width = self.actual.shape[1]

    def mean(self, term: Pairwise) -> np.ndarray:
        return self.totals.mean(
            lambda rows: term(self.actual[rows], np.asarray(self.predicted[rows], float)),
            self.width,
        )

    def columns(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each output's actual and predicted values, contiguous."""
        for start in range(0, self.width, _COLUMNS_AT_ONCE):
            batch = slice(start, start + _COLUMNS_AT_ONCE)
            actual, predicted = self.actual[:, batch], self.predicted[:, batch]
            if self.width > _COLUMNS_AT_ONCE:
                actual, predicted = actual.copy(), predicted.copy()
            for first, second in zip(actual.T, predicted.T, strict=True):
                yield np.ascontiguousarray(first), np.ascontiguousarray(second)

    @cached_property
    def least_actual(self) -> np.ndarray:
        return self.actual.min(axis=0)

    @cached_property
    def least_predicted(self) -> np.ndarray:
        return self.predicted.min(axis=0)

    @cached_property
    def constant_actual(self) -> np.ndarray:
        return self.least_actual == self.actual.max(axis=0)

    @cached_property
    def constant_predicted(self) -> np.ndarray:
        return self.least_predicted == self.predicted.max(axis=0)

    @cached_property
    def squared_error(self) -> np.ndarray:
        return self.mean(lambda y, p: np.square(p - y))

    @cached_property
    def absolute_error(self) -> np.ndarray:
        return self.mean(lambda y, p: np.abs(p - y))

    @cached_property
    def error(self) -> np.ndarray:
        return self.mean(lambda y, p: p - y)

    @cached_property
    def _actual_shift(self) -> tuple[np.ndarray, np.ndarray]:
        return self._shift(lambda y, p: y - self.actual[0])

    @cached_property
    def actual_variance(self) -> np.ndarray:
        centre, drift = self._actual_shift
        centre = centre + self.actual[0]
        return self.mean(lambda y, p: np.square(y - centre)) - drift**2

    @cached_property
    def error_variance(self) -> np.ndarray:
        centre = self.error[0]
        return self.mean(lambda y, p: np.square(p - y - centre)) - (self.error - centre) ** 2

    def correlation(self) -> np.ndarray:
        y_centre, y_drift = self._actual_shift
        p_centre, p_drift = self._shift(lambda y, p: p - self.predicted[0])
        y_centre, p_centre = y_centre + self.actual[0], p_centre + self.predicted[0]
        covariance = self.mean(lambda y, p: (y - y_centre) * (p - p_centre)) - y_drift * p_drift
        p_variance = self.mean(lambda y, p: np.square(p - p_centre)) - p_drift**2
        return covariance / (np.sqrt(self.actual_variance) * np.sqrt(p_variance))

    @cached_property
    def scale(self) -> np.ndarray:
        """The size of a trivial model's error, as a yardstick where this one's never varies."""
        spread = np.sqrt(np.maximum(self.actual_variance[0], 0))
        level = np.where(self.least_actual == 0, 1, np.abs(self.least_actual))
        return np.where(self.constant_actual, level, spread)

    def _shift(self, term: Pairwise) -> tuple[np.ndarray, np.ndarray]:
        """A term's exact mean, and how far each replicate's is from it."""
        means = self.mean(term)
        return means[0], means - means[0]


def pairs(sample: MeasuredSample) -> Pairs:
    return sample.shared(_pairs)


def _pairs(sample: MeasuredSample) -> Pairs:
    return Pairs(sample.truth, sample.predicted, sample.totals)


def ranked(values: Pairs) -> Pairs:
    """The same pairs as mid-ranks."""
    actual, predicted = np.empty((2, values.width, len(values.actual)))
    for output, (first, second) in enumerate(values.columns()):
        _rank(first, values.totals.weights, actual[output])
        _rank(second, values.totals.weights, predicted[output])
    return Pairs(actual.T, predicted.T, values.totals)


def _rank(values: np.ndarray, weights: np.ndarray | None, out: np.ndarray) -> None:
    order = np.argsort(values)
    ordered = np.sort(values)
    below = None if weights is None else np.concatenate([[0], np.cumsum(weights[order])])
    for rows in chunks(len(values)):
        run = ordered[rows]
        # Runs of ties, the first and last of which may reach beyond this chunk.
        edges = np.concatenate([[0], np.flatnonzero(run[1:] != run[:-1]) + 1, [len(run)]])
        lengths = np.diff(edges)
        edges += rows.start
        edges[0], edges[-1] = ordered.searchsorted(run[0]), ordered.searchsorted(run[-1], "right")
        ends = edges if below is None else below[edges]
        middles = (ends[:-1] + ends[1:]) / 2
        out[order[rows]] = middles if len(middles) == len(run) else np.repeat(middles, lengths)


def median_errors(values: Pairs) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The median absolute error, and the order statistics that bound it.

    In a replicate it moves by the change in the share below it, over the density there.
    """
    totals = values.totals
    rows = max(round(totals.effective_rows), 1)
    outside = np.floor(bdtrik(0.025, rows, 0.5)) if 0.5**rows <= 0.025 else 0
    step = max(0.5 - (outside + 0.5) / rows, 0.25 / rows)
    shares = np.array([0.5 - step, 0.5, 0.5 + step])
    lower, median, upper = np.transpose(
        [quantiles(np.abs(p - y), totals.weights, shares) for y, p in values.columns()]
    )
    below = values.mean(lambda y, p: np.abs(p - y) <= median)
    return median - (below - below[0]) * (upper - lower) / (2 * step), (lower, upper)


def quantiles(values: np.ndarray, weights: np.ndarray | None, shares: np.ndarray) -> np.ndarray:
    """Weighted quantiles, and the mean where a share falls between two values. May sort them."""
    if weights is None:
        values.sort()
        wanted = shares * len(values)
        places = np.array([np.ceil(wanted) - 1, np.floor(wanted)], np.intp)
        return values.take(places, mode="clip").mean(axis=0)
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    places = reached.searchsorted(np.outer([1 - 1e-13, 1 + 1e-13], shares * reached[-1]))
    return values[order.take(places, mode="clip")].mean(axis=0)


def largest_errors(values: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """The largest absolute error, and the mean excess of the largest few over the next."""
    few = min(10, len(values.actual) - 1)
    largest, excess = np.zeros((2, values.width))
    for output, (actual, predicted) in enumerate(values.columns()):
        errors = np.abs(predicted - actual)
        errors.sort()
        largest[output] = errors[-1]
        excess[output] = errors[-few:].mean() - errors[-few - 1]
    return largest, excess
