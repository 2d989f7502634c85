"""Where predictions go wrong: row by row, and as a confusion matrix."""

import numpy as np

from reportgen.metrics.declaration import Sample
from reportgen.metrics.predictions import Predictions
from reportgen.record.sections.performance import Confusion


def wrong_share(predictions: Predictions) -> np.ndarray:
    """1 for a wrong row, or the share of its labels or outputs that are wrong."""
    return _by_row(predictions.truth != Sample(predictions).predicted)


def absolute_error(predictions: Predictions) -> np.ndarray:
    return _by_row(np.abs(Sample(predictions).predicted - predictions.truth))


def _by_row(cells: np.ndarray) -> np.ndarray:
    return cells.astype(float, copy=False) if cells.ndim == 1 else cells.mean(axis=1)


def class_confusion(predictions: Predictions) -> Confusion | None:
    if predictions.predicted is None:
        return None
    return _confusion(
        predictions.truth, predictions.predicted, predictions.classes, predictions.weights
    )


def label_confusion(predictions: Predictions, label: int) -> Confusion | None:
    return _column_confusion(predictions, label, ("no", "yes"))


def output_confusion(predictions: Predictions, output: int) -> Confusion | None:
    return _column_confusion(predictions, output, predictions.output_classes[output])


def _column_confusion(
    predictions: Predictions, column: int, labels: tuple[str, ...]
) -> Confusion | None:
    if predictions.predicted is None:
        return None
    truth, predicted = predictions.truth[:, column], predictions.predicted[:, column]
    if predicted.max(initial=0) >= len(labels):  # a baseline's class that these rows lack
        labels = (*labels, "other")
    return _confusion(truth, predicted, labels, predictions.weights)


def _confusion(
    truth: np.ndarray, predicted: np.ndarray, labels: tuple[str, ...], weights: np.ndarray | None
) -> Confusion:
    size = len(labels)
    counts = np.bincount(truth.astype(np.intp) * size + predicted, weights, size * size)
    return Confusion(labels=list(labels), counts=counts.reshape(size, size).tolist())
