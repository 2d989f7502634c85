"""Models whose answers are changed by a threshold or labels that were saved beside them."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.inputs.models.files import ModelError
from reportgen.inputs.models.interface import Answer, Model
from reportgen.record.base import Task

# Classes of which the second is plainly the positive one.
_PLAIN_PAIRS = ((0, 1), (-1, 1), ("no", "yes"), ("false", "true"), ("negative", "positive"))


class _Adjusted(Model):
    """Another model, with a change to its answers."""

    def __init__(self, inner: Model) -> None:
        self._inner = inner
        self.inputs, self.outputs = inner.inputs, inner.outputs
        self.description, self.strategy = inner.description, inner.strategy
        self.refit_obstacle = inner.refit_obstacle
        self.fits_training_rows_by_design = inner.fits_training_rows_by_design

    def refit(self, features: pd.DataFrame, target: np.ndarray, seed: int) -> Model:
        twin = copy.copy(self)
        twin._inner = self._inner.refit(features, target, seed)
        twin.outputs = twin._inner.outputs
        return twin


class Thresholded(_Adjusted):
    def __init__(self, inner: Model, threshold: float) -> None:
        super().__init__(inner)
        classes = inner.outputs.classes[0] if inner.outputs.task == Task.BINARY else ()
        pair = tuple(label.lower() if isinstance(label, str) else label for label in classes)
        if pair not in _PLAIN_PAIRS or not 0 <= threshold <= 1:
            raise ModelError(
                f"holds a threshold of {threshold:g}, and does not say which class's probability "
                "it applies to. Save the model alone, and pass --positive and --threshold."
            )
        self._threshold = float(threshold)
        self.description += f", at a threshold of {threshold:g}"

    def answer(self, features: pd.DataFrame, *, scores: bool = True) -> Answer:
        answer = self._inner.answer(features)
        if answer.scores is None or not answer.probabilities:
            raise ValueError("it was saved with a threshold, but gives no probabilities")
        positive = answer.scores[:, 1] >= self._threshold
        predicted = np.asarray(self.outputs.classes[0])[positive.astype(int)]
        return replace(answer, predicted=predicted) if scores else Answer(predicted)


class Relabelled(_Adjusted):
    def __init__(self, inner: Model, labels: tuple[object, ...]) -> None:
        super().__init__(inner)
        if inner.outputs.classes != (tuple(range(len(labels))),):
            raise ModelError(
                f"holds a label encoder whose {len(labels)} labels are not the model's classes. "
                "Save the model with the encoder that it was trained with."
            )
        self._labels = pd.Index(labels)
        self.outputs = replace(inner.outputs, classes=(labels,), coded=False)

    def answer(self, features: pd.DataFrame, *, scores: bool = True) -> Answer:
        answer = self._inner.answer(features, scores=scores)
        return replace(answer, predicted=self._labels.to_numpy()[answer.predicted.astype(int)])

    def refit(self, features: pd.DataFrame, target: np.ndarray, seed: int) -> Model:
        twin = super().refit(features, self._labels.get_indexer(pd.Index(target)), seed)
        seen = self._labels[list(twin.outputs.classes[0])]
        twin.outputs = replace(twin.outputs, classes=(tuple(seen.tolist()),))
        return twin
