"""Frequency weights, which count identical cases, and the sizes of number that can be measured."""

from dataclasses import replace

import numpy as np

from reportgen.errors import InputError
from reportgen.metrics.predictions import Predictions

MOST_CELLS = 5_000_000
# Squares of such numbers, and their sums over many rows, stay within a double's range.
SMALLEST, LARGEST = 1e-100, 1e100
_MOST_CASES = 2.0**53


def as_cases(predictions: Predictions) -> Predictions:
    """With frequency weights, a row for each case. Any other predictions come back as they are.

    Past `MOST_CELLS`, a row stands for several cases and keeps their number as its weight.
    Values stay exact, and intervals are those of the rows that there is room for.
    """
    counts = predictions.weights
    if counts is None or not predictions.counted:
        return predictions
    # Not from the scores' width, which differs between models that must get the same rows.
    width = max(predictions.truth[:1].size, len(predictions.classes) // 2, 1)
    room = max(MOST_CELLS // width, len(counts))
    cases_per_row = max(float(counts.sum()) / room, 1)
    copies = np.ceil(counts / cases_per_row).astype(np.intp)
    rows = np.repeat(np.arange(len(counts)), copies)
    weights = None if np.array_equal(copies, counts) else counts[rows] / copies[rows]
    return replace(predictions.take(rows), weights=weights, counted=False)


def check_measurable(predictions: Predictions, weight: str | None, file: str) -> None:
    """Refuse weights and amounts whose squares a double cannot hold, and fractional counts."""
    if predictions.weights is not None:
        _check_weights(predictions.weights, predictions.counted, f"{weight!r} of {file}")
    if predictions.truth.dtype.kind != "f" or predictions.predicted is None:
        return
    truth = predictions.truth.reshape(len(predictions), -1)
    sizes = np.maximum(truth.max(axis=0), -truth.min(axis=0)).astype(float)
    for size in sizes[(sizes > 0) & (sizes < SMALLEST)][:1]:
        raise InputError(
            f"A target in {file} is never larger than {size:.3g}, which is too small to square. "
            f"Put the target and the predictions in a unit that lifts them above {SMALLEST:g}."
        )


def _check_weights(weights: np.ndarray, counted: bool, column: str) -> None:
    largest = float(weights.max(initial=0))
    if largest and not SMALLEST <= largest <= LARGEST:
        raise InputError(
            f"The largest weight in {column} is {largest:.3g}, and it must lie between "
            f"{SMALLEST:g} and {LARGEST:g}. Divide every weight by the largest."
        )
    if counted and (weights.sum() > _MOST_CASES or (weights != np.round(weights)).any()):
        raise InputError(
            f"--frequency-weights says that the weights in {column} count cases, so they must be "
            f"whole numbers that sum to under {_MOST_CASES:.0e}. Leave it out for weights that "
            "say how much each row matters."
        )
