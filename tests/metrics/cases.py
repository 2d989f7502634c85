"""Seeded predictions of every kind of task."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, softmax

from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Task


def binary(truth, predicted=None, scores=None, **more):
    more = {"classes": ("no", "yes"), "probabilities": scores is not None} | more
    arrays = (None if array is None else np.asarray(array) for array in (truth, predicted, scores))
    return Predictions(Task.BINARY, *arrays, **more)


def amounts(truth, predicted, **more):
    truth, predicted = np.asarray(truth, float), np.asarray(predicted, float)
    task = Task.REGRESSION if truth.ndim == 1 else Task.MULTIOUTPUT_REGRESSION
    return Predictions(task, truth, predicted, **more)


def names(count):
    return tuple(f"c{number}" for number in range(count))


def made(task, rows=200, seed=0, *, model=0, width=4, ties=False, weighted=False, positives=0.4):
    """Models with different numbers share the truth and are equally good."""
    world, noise = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, model])
    shape = (rows,) if task in (Task.BINARY, Task.REGRESSION) else (rows, width)
    error = noise.normal(size=shape)
    error = error.round() if ties else error
    outputs = names(width) if len(shape) == 2 else ()
    if task in (Task.BINARY, Task.MULTILABEL):
        truth = (world.random(shape) < positives).astype(np.int8)
        scores = expit(2 * truth - 1.25 + error)
        classes = () if outputs else ("no", "yes")
        predicted = (scores > 0.5).astype(np.int8)
        result = Predictions(task, truth, predicted, scores, True, classes, outputs=outputs)
    elif task is Task.MULTICLASS:
        truth = world.integers(width, size=rows)
        scores = softmax(error + 2 * (truth[:, None] == np.arange(width)), axis=1)
        result = Predictions(task, truth, scores.argmax(axis=1), scores, True, names(width))
    elif task is Task.MULTIOUTPUT_CLASSIFICATION:
        truth = world.integers(3, size=shape)
        predicted = np.where(error > 0.7, (truth + 1) % 3, truth)
        classes = (names(3),) * width
        result = Predictions(task, truth, predicted, outputs=outputs, output_classes=classes)
    else:
        truth = world.uniform(10, 20, shape)
        truth = truth.round() if ties else truth
        result = Predictions(task, truth, truth + error, outputs=outputs)
    return replace(result, weights=world.uniform(0.2, 3, rows)) if weighted else result
