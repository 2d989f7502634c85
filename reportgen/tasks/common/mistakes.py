"""Where predictions go wrong: row by row, and as a confusion matrix."""

import numpy as np

from reportgen.metrics.declaration import MeasuredSample
from reportgen.metrics.predictions import Predictions
from reportgen.record.sections.performance import Confusion
from reportgen.text.messages import msg


def wrong_share(predictions: Predictions) -> np.ndarray:
    """1 for a wrong row, or the share of its labels or outputs that are wrong."""
    return _by_row(predictions.truth != MeasuredSample(predictions).predicted)


def absolute_error(predictions: Predictions) -> np.ndarray:
    return _by_row(np.abs(MeasuredSample(predictions).predicted - predictions.truth))


def _by_row(cells: np.ndarray) -> np.ndarray:
    return cells.astype(float, copy=False) if cells.ndim == 1 else cells.mean(axis=1)


def yes_or_no_confidence(rows: Predictions) -> np.ndarray:
    """The score for what was predicted, whether that was yes or no."""
    if rows.scores is None:
        return wrong_share(rows)
    against = 1 - rows.scores if rows.probabilities else -rows.scores
    return np.where(rows.predicted == 1, rows.scores, against)


def confusion(rows: Predictions, labels: tuple[str, ...], output: int = 0) -> Confusion | None:
    """The confusion matrix of one target, whose classes are `labels`."""
    if rows.predicted is None or not labels:
        return None
    truth, predicted = (a[:, output] if a.ndim > 1 else a for a in (rows.truth, rows.predicted))
    if predicted.max(initial=0) >= len(labels):  # a baseline's class that these rows lack
        labels = (*labels, msg("class.absent_here"))
    size = len(labels)
    counts = np.bincount(truth.astype(np.intp) * size + predicted, rows.weights, size * size)
    return Confusion(labels=list(labels), counts=counts.reshape(size, size).tolist())
