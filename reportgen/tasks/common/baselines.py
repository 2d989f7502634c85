"""The trivial models that any real one must beat."""

from dataclasses import replace

import numpy as np

from reportgen.metrics.predictions import Predictions
from reportgen.metrics.shape import class_shares
from reportgen.tasks.kind import TrivialModel
from reportgen.text.messages import msg

_STANDARD_ERRORS = 3


def majority_class(test: Predictions, train: Predictions | None = None) -> TrivialModel:
    known = len(test.classes) - test.unknown_classes
    source, rows = fitted_on(test, None if train and _rebalanced(test, train, known) else train)
    shares = class_shares(source)[:known]
    prior = shares / shares.sum() if shares.any() else np.full(known, 1 / known)
    commonest = int(prior.argmax())
    name = test.classes[commonest]
    trivial = constant(test, np.asarray(commonest), prior)
    return (
        msg("baseline.class", name=name),
        msg("baseline.class_described", name=name, rows=rows),
        trivial,
    )


def _rebalanced(test: Predictions, train: Predictions, known: int) -> bool:
    """Whether training's commonest class is plainly a lesser one here, and so too easy to beat."""
    rows = class_shares(test)[:known] * len(test)
    theirs, most = rows[class_shares(train)[:known].argmax()], rows.max()
    return bool(most - theirs > max(theirs, _STANDARD_ERRORS * np.sqrt(most + theirs)))


def fitted_on(test: Predictions, train: Predictions | None) -> tuple[Predictions, str]:
    """The rows that a baseline learns from, and a message that names them."""
    return (
        (test, msg("baseline.test_rows"))
        if train is None
        else (train, msg("baseline.training_rows"))
    )


def constant(
    test: Predictions, predicted: np.ndarray, prior: np.ndarray | None = None
) -> Predictions:
    """The test rows, each with the same prediction and, given a prior, the same scores."""

    def repeated(row: np.ndarray) -> np.ndarray:
        return np.broadcast_to(row, (len(test), *np.shape(row)))

    scores = None if prior is None else repeated(prior)
    return replace(
        test, predicted=repeated(predicted), scores=scores, probabilities=prior is not None
    )
