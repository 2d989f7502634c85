"""Models whose predictions are changed by a threshold or labels that were saved beside them."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.models.files import ModelError
from reportgen.models.formats.views import ModelView
from reportgen.models.protocol import Model, Prediction
from reportgen.record.base import Task
from reportgen.record.report import Step
from reportgen.text.messages import msg

# Classes of which the second is plainly the positive one.
_PLAIN_PAIRS = ((0, 1), (-1, 1), ("no", "yes"), ("false", "true"), ("negative", "positive"))


class Adjusted(Model):
    """The model `inner`, with a change to what it is given or to its predictions."""

    def __init__(self, inner: Model) -> None:
        self.inner = inner
        self.inputs, self.outputs = inner.inputs, inner.outputs
        self.description, self.strategy = inner.description, inner.strategy
        self.threshold, self.refit_obstacle = inner.threshold, inner.refit_obstacle
        self.fits_training_rows_by_design = inner.fits_training_rows_by_design
        self.path, self.per_exposure = inner.path, inner.per_exposure
        if hasattr(inner, "origin"):  # A file's model gets its origin once it is whole.
            self.origin = inner.origin

    def around(self, inner: Model) -> "Adjusted":
        """The same change, made to a model that takes other columns."""
        twin = copy.copy(self)
        twin.inner, twin.inputs = inner, inner.inputs
        return twin

    def recorded_steps(self) -> list[Step]:
        return self.inner.recorded_steps()

    def refit(self, features: pd.DataFrame, target: np.ndarray, seed: int) -> Model:
        twin = copy.copy(self)
        twin.inner = self.inner.refit(features, target, seed)
        twin.outputs = twin.inner.outputs
        return twin


def unwrapped(model: Model) -> Iterator[Model]:
    """The model, then each one inside it."""
    yield model
    if isinstance(model, Adjusted | ModelView):
        yield from unwrapped(model.inner)


def innermost(model: Model) -> Model:
    return list(unwrapped(model))[-1]


def says_yes_or_no(model: Model) -> bool:
    """Whether it has two classes, of which the second plainly means yes."""
    classes = model.outputs.classes[0] if model.outputs.task == Task.BINARY else ()
    pair = tuple(label.lower() if isinstance(label, str) else label for label in classes)
    return pair in _PLAIN_PAIRS


class Thresholded(Adjusted):
    """A binary classifier whose labels follow a threshold on its probability.

    `positive` is the place, among the two classes, of the one that the threshold is for.
    """

    def __init__(self, inner: Model, threshold: float, positive: int | None = None) -> None:
        super().__init__(inner)
        if (positive is None and not says_yes_or_no(inner)) or not 0 <= threshold <= 1:
            raise ModelError(
                f"holds a threshold of {threshold:g}, and does not say which class's probability "
                "it applies to. Save the model alone, and pass --positive and --threshold."
            )
        self.threshold = float(threshold)
        self._positive = 1 if positive is None else positive
        self.description = msg("model.thresholded", model=self.description, threshold=threshold)

    def predict(self, features: pd.DataFrame, *, scores: bool = True) -> Prediction:
        prediction = self.inner.predict(features)
        if prediction.scores is None or not prediction.probabilities:
            raise ValueError("it was saved with a threshold, but gives no probabilities")
        flagged = prediction.scores[:, self._positive] >= np.float64(self.threshold)
        places = np.where(flagged, self._positive, 1 - self._positive)
        predicted = np.asarray(self.outputs.classes[0])[places]
        return replace(prediction, predicted=predicted) if scores else Prediction(predicted)


class Relabelled(Adjusted):
    """A classifier that predicts labels in place of its codes.

    `labels` stand for the model's `codes`, which by default count from 0.
    """

    def __init__(
        self, inner: Model, labels: Sequence[object], codes: Sequence[object] | None = None
    ) -> None:
        super().__init__(inner)
        if codes is None:
            codes = tuple(range(len(labels)))
            if inner.outputs.classes != (codes,):
                raise ModelError(
                    f"holds a label encoder whose {len(labels)} labels are not the model's "
                    "classes. Save the model with the encoder that it was trained with."
                )
        self._labels = pd.Index(list(labels))
        self._codes = pd.Index(list(codes), dtype=object)
        self._name_classes()

    def predict(self, features: pd.DataFrame, *, scores: bool = True) -> Prediction:
        prediction = self.inner.predict(features, scores=scores)
        return replace(prediction, predicted=self._label(prediction.predicted))

    def refit(self, features: pd.DataFrame, target: np.ndarray, seed: int) -> Model:
        places = self._labels.get_indexer(pd.Index(target))
        if (places < 0).any():
            raise ValueError("the training rows hold a label that has no code")
        twin = copy.copy(self)
        twin.inner = self.inner.refit(features, np.array(self._codes.tolist())[places], seed)
        twin._name_classes()
        return twin

    def _name_classes(self) -> None:
        own = self.inner.outputs
        labels = self._label(np.array(own.classes[0])) if own.classes else self._labels
        task = own.task or (Task.MULTICLASS if len(labels) > 2 else Task.BINARY)
        classes = (tuple(labels.tolist()),)
        self.outputs = replace(
            own, task=task, count=1, classes=classes, unlabelled=False, number=None
        )

    def _label(self, codes: np.ndarray) -> np.ndarray:
        rows, distinct = pd.factorize(codes.ravel(), use_na_sentinel=False)
        places = {code: place for place, code in enumerate(self._codes)}
        if strange := [code for code in distinct.tolist() if code not in places]:
            raise ValueError(f"it predicts {strange[0]!r}, a code that was given no label")
        found = np.array([places[code] for code in distinct.tolist()], dtype=int)
        return self._labels.to_numpy()[found[rows]].reshape(codes.shape)
