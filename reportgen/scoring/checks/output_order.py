"""Catching target columns that are not in the order of the model's outputs."""

import numpy as np

from reportgen.data.selection import quoted
from reportgen.errors import InputError
from reportgen.metrics.predictions import Predictions

_FEWEST_ROWS, _MOST_ROWS, _MOST_OUTPUTS = 20, 2000, 2000


def check_output_order(predictions: Predictions, file: str, model: str, remedy: str) -> None:
    """Refuse where another order of the targets fits the predictions far better.

    Models do not record their outputs' names, so the file's order is an assumption.
    """
    outputs = predictions.outputs
    output = predictions.scores if predictions.predicted is None else predictions.predicted
    if output is None or len(predictions) < _FEWEST_ROWS:
        return
    if not 2 <= len(outputs) <= _MOST_OUTPUTS:
        return
    from scipy.optimize import linear_sum_assignment

    rows = slice(None, None, len(predictions) // _MOST_ROWS + 1)
    model_output, true = _standardised(output[rows]), _standardised(predictions.truth[rows])
    correlation = model_output.T @ true / len(true)
    own, best = linear_sum_assignment(correlation, maximize=True)
    moved = own[own != best]
    if not len(moved):
        return
    matched, assumed = correlation[moved, best[moved]].mean(), correlation[moved, moved].mean()
    gain = np.arctanh(np.clip(matched, 0, 0.999)) - np.arctanh(np.clip(assumed, 0, 0.999))
    if matched > 0.3 and gain > max(0.25, 4 / np.sqrt(len(true))):
        raise InputError(
            f"The targets in {file} do not seem to be in the order of the outputs of {model}, "
            f"which fit {quoted(outputs[index] for index in best)} far better. {remedy}"
        )


def _standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1)
