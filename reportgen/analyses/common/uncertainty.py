"""How unsure a model is of each row, and the error that so much doubt leads one to expect."""

from collections.abc import Callable

import numpy as np

from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Task

_STEPS = 200


def uncertainty_of(rows: Predictions) -> np.ndarray | None:
    """Higher where the model is less sure. None for a classifier with no scores."""
    return _DOUBT[rows.task](rows)


def stated_errors(rows: Predictions) -> np.ndarray | None:
    """The chance that each prediction is wrong, by the model's own probabilities for one target.

    A yes or no that comes with no probability claims at least even odds.
    """
    if rows.task is Task.BINARY and not rows.probabilities:
        return np.full(len(rows), 0.5)
    if rows.scores is None or rows.predicted is None or not rows.probabilities:
        return None
    if rows.task is Task.BINARY:
        return np.where(rows.predicted == 1, 1 - rows.scores, rows.scores)
    return 1 - rows.scores.max(axis=1) if rows.task is Task.MULTICLASS else None


def expected_errors(
    rows: Predictions, doubt: np.ndarray | None, errors: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each row's error as its doubt alone foretells it.

    Error may only rise with doubt, so that confident mistakes cannot explain themselves away.
    """
    if doubt is None:
        return np.full(len(rows), errors @ weights / (weights.sum() or 1))
    expected = np.zeros(len(rows))
    # Either side of a threshold has an error rate of its own.
    sides = [rows.predicted == 1, rows.predicted != 1] if rows.task is Task.BINARY else [True]
    for side in sides:
        inside = side & (weights > 0)
        if inside.any():
            expected[inside] = isotonic_fit(doubt[inside], errors[inside], weights[inside])
    return expected


def isotonic_fit(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Isotonic regression over quantile steps of x, by its min-max formula."""
    edges = np.unique(np.sort(x)[np.arange(_STEPS) * len(x) // _STEPS])
    steps = np.searchsorted(edges, x, side="right") - 1
    mass, total = (np.append(0, np.bincount(steps, by).cumsum()) for by in (weights, weights * y))
    spanned = mass[1:] - mass[:-1, None]
    means = np.full(spanned.shape, np.inf)
    np.divide(total[1:] - total[:-1, None], spanned, out=means, where=spanned > 0)
    lowest_onwards = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.where(spanned > 0, lowest_onwards, -np.inf).max(axis=0)[steps].clip(y.min(), y.max())


def _score_against_own_call(rows: Predictions) -> np.ndarray | None:
    return None if rows.scores is None else np.where(rows.predicted == 1, -rows.scores, rows.scores)


def _closeness_of_runner_up(rows: Predictions) -> np.ndarray | None:
    if rows.scores is None or rows.scores.shape[1] < 2:
        return None
    if rows.probabilities:
        return -rows.scores.max(axis=1)
    second, first = np.partition(rows.scores, -2, axis=1)[:, -2:].T
    return second - first


def _closeness_of_labels(rows: Predictions) -> np.ndarray | None:
    if rows.scores is None:
        return None
    if rows.probabilities:
        return np.minimum(rows.scores, 1 - rows.scores).mean(axis=1)
    return np.exp(-np.abs(rows.scores)).mean(axis=1)


def _size_of_prediction(rows: Predictions) -> np.ndarray:
    """Dear houses are missed by more than cheap ones, and that is no weakness."""
    assert rows.predicted is not None
    return np.abs(rows.predicted).reshape(len(rows), -1).mean(axis=1)


_DOUBT: dict[Task, Callable[[Predictions], np.ndarray | None]] = {
    Task.BINARY: _score_against_own_call,
    Task.MULTICLASS: _closeness_of_runner_up,
    Task.MULTILABEL: _closeness_of_labels,
    Task.MULTIOUTPUT_CLASSIFICATION: lambda _: None,
    Task.REGRESSION: _size_of_prediction,
    Task.MULTIOUTPUT_REGRESSION: _size_of_prediction,
}
