"""When the rows hold too little of what matters for the intervals to be trusted.

The limits come from benchmarks/coverage.py.
"""

import numpy as np

from reportgen.metrics.predictions import Predictions
from reportgen.metrics.shape import part_names, true_rows
from reportgen.metrics.totals import chunks, effective_count
from reportgen.record.message import Text
from reportgen.text.messages import msg

FEWEST_OF_TWO_CLASSES = 20
FEWEST_OF_A_CLASS = 10
FEWEST_LARGE_ERRORS = 20
ENOUGH_LARGE_ERRORS = 50


def few_of_either_class(predictions: Predictions) -> Text | None:
    return _few_rows(predictions, true_rows(predictions)[:2], FEWEST_OF_TWO_CLASSES)


def few_of_a_class(predictions: Predictions) -> Text | None:
    rows = true_rows(predictions)
    known = rows[: len(rows) - predictions.unknown_classes]
    return _few_rows(predictions, known, FEWEST_OF_A_CLASS)


def few_of_an_output(predictions: Predictions) -> Text | None:
    counts = (np.bincount(column) for column in predictions.truth.T)
    rarest = np.array([rows[rows > 0].min() for rows in counts])
    names = [part_names(predictions)[i] for i in np.flatnonzero(rarest < FEWEST_OF_A_CLASS)]
    if not names:
        return None
    return msg("caution.output_class", names=names, fewest=FEWEST_OF_A_CLASS)


def _few_rows(predictions: Predictions, rows: np.ndarray, fewest: int) -> Text | None:
    scarce = np.flatnonzero((rows > 0) & (rows < fewest))
    names = [part_names(predictions)[i] for i in scarce]
    if len(names) == 1:
        return msg("caution.one_class", name=names[0], count=round(rows[scarce[0]]))
    return msg("caution.classes", names=names, fewest=fewest) if names else None


def few_large_errors(predictions: Predictions) -> Text | None:
    """Heavy tails: squared error rests on a few rows, and worse ones may not have turned up."""
    truth, predicted, weights = predictions.truth, predictions.predicted, predictions.weights
    if predicted is None:
        return None
    squares = np.empty(len(truth))
    with np.errstate(over="ignore"):
        for rows in chunks(len(truth), truth[:1].size):
            errors = np.square(predicted[rows] - truth[rows])
            squares[rows] = errors.reshape(len(errors), -1).sum(axis=1)
    carrying = effective_count(squares if weights is None else squares * weights)
    # Normal errors spread it over a third of the rows, and exponential ones over a ninth.
    if not 0 < carrying < np.clip(len(truth) / 20, FEWEST_LARGE_ERRORS, ENOUGH_LARGE_ERRORS):
        return None
    return msg("caution.large_errors", count=round(carrying))
