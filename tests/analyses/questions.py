"""Small simulated evaluations, for the tests of the three questions."""

import numpy as np
import pandas as pd

from reportgen.analyses.evidence import Evidence, Goal
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Task
from reportgen.scoring.scored import Sample, Scored


def binary(truth, scores, cut=0.5, probabilities=True, **more):
    scores = np.asarray(scores)
    return Predictions(
        Task.BINARY,
        np.asarray(truth, dtype=np.int8),
        None if cut is None else (scores >= cut).astype(np.int8),
        scores,
        probabilities,
        classes=("no", "yes"),
        class_values=("no", "yes"),
        **more,
    )


def noisy(rows, strength=1.5, seed=0, truth=None, prevalence=0.3, **more):
    """A binary model whose scores lie `strength` standard deviations apart by class."""
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < prevalence if truth is None else truth
    margins = rng.normal(size=rows) + strength * (truth - 0.5)
    return binary(truth, 1 / (1 + np.exp(-margins)), **more)


def multiclass(rows, classes=3, strength=2.0, seed=0, truth=None):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows) if truth is None else truth
    odds = np.exp(rng.normal(size=(rows, classes)) + strength * np.eye(classes)[truth])
    scores = odds / odds.sum(axis=1, keepdims=True)
    names = tuple(f"c{index}" for index in range(classes))
    return Predictions(Task.MULTICLASS, truth, scores.argmax(axis=1), scores, True, names, names)


def multilabel(rows, strength=1.5, seed=0, truth=None):
    rng = np.random.default_rng(seed)
    truth = (rng.random((rows, 3)) < 0.3).astype(np.int8) if truth is None else truth
    scores = 1 / (1 + np.exp(-rng.normal(size=truth.shape) - strength * (truth - 0.5)))
    flags = (scores >= 0.5).astype(np.int8)
    return Predictions(Task.MULTILABEL, truth, flags, scores, True, outputs=("a", "b", "c"))


def regression(rows, noise=1.0, seed=0, truth=None):
    rng = np.random.default_rng(seed)
    truth = rng.normal(20, 3, rows) if truth is None else truth
    return Predictions(Task.REGRESSION, truth, truth + rng.normal(0, noise, rows))


def scored(*predictions):
    rows = np.arange(len(predictions[0]))
    return Scored(predictions, rows + 1, Sample(rows, pd.DataFrame(index=rows)))


def evidence(*test, train=None, validation=None, seed=0, custom=(), **goal):
    return Evidence(
        names=("new", *(f"old{index}" for index in range(1, len(test)))),
        test=scored(*test),
        train=None if train is None else scored(train),
        validation=None if validation is None else scored(validation),
        seed=seed,
        goal=Goal(**goal),
        custom=custom,
    )
