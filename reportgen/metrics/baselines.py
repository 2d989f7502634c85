"""The trivial models that any real one must beat."""

from dataclasses import replace

import numpy as np

from reportgen.metrics.predictions import Predictions
from reportgen.metrics.shape import class_shares
from reportgen.record.base import Task

Baseline = tuple[str, str, Predictions]
_STANDARD_ERRORS = 3


def majority_class(test: Predictions, train: Predictions | None = None) -> Baseline:
    known = len(test.classes) - test.unknown_classes
    source, where = _source(test, None if train and _rebalanced(test, train, known) else train)
    shares = class_shares(source)[:known]
    prior = shares / shares.sum() if shares.any() else np.full(known, 1 / known)
    commonest = int(prior.argmax())
    name = test.classes[commonest]
    scores = prior[1] if test.task is Task.BINARY else prior
    return (
        f"Always say {name}",
        f"Predicts {name}, the most common class in the {where} rows, for every case.",
        _constant(test, np.asarray(commonest), scores),
    )


def majority_labels(test: Predictions, train: Predictions | None = None) -> Baseline:
    source, where = _source(test, train)
    prior = _mean(source)
    return (
        "Always the usual labels" if (prior > 0.5).any() else "Never give a label",
        f"Gives every case just the labels that most {where} rows have.",
        _constant(test, (prior > 0.5).astype(test.truth.dtype), prior),
    )


def majority_outputs(test: Predictions, train: Predictions | None = None) -> Baseline:
    source, where = _source(test, train)
    commonest = []
    for output, names in enumerate(test.output_classes):
        weight = np.bincount(source.truth[:, output], source.weights)
        # The two files can code their classes differently, and one can lack a class.
        name = source.output_classes[output][weight.argmax()]
        commonest.append(names.index(name) if name in names else len(names))
    return (
        "Always the most common",
        f"Predicts each output's most common class in the {where} rows, for every case.",
        _constant(test, np.array(commonest)),
    )


def mean_target(test: Predictions, train: Predictions | None = None) -> Baseline:
    source, where = _source(test, train)
    return (
        "Always the mean",
        f"Predicts the mean of the {where} rows for every case.",
        _constant(test, _mean(source)),
    )


def _rebalanced(test: Predictions, train: Predictions, known: int) -> bool:
    """Whether training's commonest class is plainly a lesser one here, and so too easy to beat."""
    rows = class_shares(test)[:known] * len(test)
    theirs, most = rows[class_shares(train)[:known].argmax()], rows.max()
    return bool(most - theirs > max(theirs, _STANDARD_ERRORS * np.sqrt(most + theirs)))


def _source(test: Predictions, train: Predictions | None) -> tuple[Predictions, str]:
    return (test, "test") if train is None else (train, "training")


def _mean(source: Predictions) -> np.ndarray:
    return np.asarray(np.average(source.truth, axis=0, weights=source.weights))


def _constant(
    test: Predictions, predicted: np.ndarray, prior: np.ndarray | None = None
) -> Predictions:
    def repeated(row: np.ndarray) -> np.ndarray:
        return np.broadcast_to(row, (len(test), *np.shape(row)))

    scores = None if prior is None else repeated(prior)
    return replace(
        test, predicted=repeated(predicted), scores=scores, probabilities=prior is not None
    )
