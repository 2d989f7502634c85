"""Features of the test rows that decide which metrics and plots lead."""

from dataclasses import replace

import numpy as np

from reportgen.metrics.predictions import Predictions
from reportgen.metrics.totals import chunks

RARE = 0.2
_SPAN = 100
_MOST_VALUES = 200_000
_MOSTLY = 0.9
_FEWEST_SAMPLED_ROWS = 500


def informative(predictions: Predictions) -> Predictions:
    """The rows that carry weight, with weights as doubles."""
    weights = predictions.weights
    if weights is None:
        return predictions
    kept = predictions if weights.all() else predictions.take(weights > 0)
    assert kept.weights is not None
    return replace(kept, weights=np.asarray(kept.weights, float))


def class_shares(predictions: Predictions) -> np.ndarray:
    """Each class's share of the weight, where a row has one class."""
    weight = _by_class(predictions, predictions.weights)
    return weight / (weight.sum() or 1)


def part_names(predictions: Predictions) -> tuple[str, ...]:
    """The classes where a row has one target, else the labels or outputs."""
    if predictions.truth.ndim == 1:
        return predictions.classes
    return predictions.outputs or tuple(map(str, range(predictions.truth.shape[1])))


def true_rows(predictions: Predictions) -> np.ndarray:
    """How many rows truly have each class or label."""
    if predictions.truth.ndim == 1:
        return _by_class(predictions, None)
    return np.count_nonzero(predictions.truth, axis=0)


def all_rows(predictions: Predictions) -> np.ndarray:
    """The number of rows, once for each output."""
    return np.full(predictions.truth.shape[1], len(predictions))


def _by_class(predictions: Predictions, weights: np.ndarray | None) -> np.ndarray:
    """The rows or weight of each class. Counted in chunks, as bincount copies to 64 bits."""
    truth, size = predictions.truth, len(predictions.classes)
    if weights is None and size == 2:
        return np.array([np.count_nonzero(truth == code) for code in range(size)], np.intp)
    counts = (
        np.bincount(truth[rows], None if weights is None else weights[rows], size)
        for rows in chunks(len(truth))
    )
    return sum(counts, np.zeros(size, np.intp))


def spans_magnitudes(predictions: Predictions) -> bool:
    """Whether no target is negative, and large ones are a hundred times the small ones.

    Both are taken as 1 + target, as RMSLE does, at the 1st and 99th percentiles. Targets that
    are merely close to zero at one end, as uniform ones are, do not count: the large must
    also be five times the median.
    """
    truth = predictions.truth
    if truth.dtype.kind != "f" or not truth.size or truth.min() < 0:
        return False
    values = truth[:: max(truth.size // _MOST_VALUES, 1)]
    small, middle, large = 1 + np.quantile(values, [0.01, 0.5, 0.99])
    mostly_zero = middle == 1
    return bool(large >= _SPAN * small and large >= 5 * middle and not mostly_zero)


def hardly_varying(predictions: Predictions) -> np.ndarray:
    """Which outputs have one value in nine rows of ten, as an image's edge pixels do."""
    truth = predictions.truth
    sampled = truth[
        :: max(len(truth) // max(_MOST_VALUES // truth.shape[1], _FEWEST_SAMPLED_ROWS), 1)
    ]
    if not len(sampled):
        return np.zeros(truth.shape[1], bool)
    # Such an output seldom changes from one row to the next, which spares the others a median.
    found = np.count_nonzero(sampled[1:] != sampled[:-1], axis=0) <= len(sampled) / 4
    steady = sampled[:, found]
    found[found.copy()] = (steady == np.median(steady, axis=0)).mean(axis=0) >= _MOSTLY
    return found
