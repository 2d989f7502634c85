"""Models that give only numbers: values to be used as they are, or probabilities of classes."""

from abc import abstractmethod

import numpy as np
import pandas as pd

from reportgen.models.protocol import Model, Prediction
from reportgen.models.quiet import QUIET
from reportgen.record.base import Task


class NumericModel(Model):
    """Predicts the likeliest class, as these libraries' own classifier wrappers do."""

    # Whether a classifier's numbers are raw sums, with 0 between two classes.
    _margins = False

    @abstractmethod
    def _compute(self, features: pd.DataFrame) -> np.ndarray:
        """The raw output. For two classes, the second one's probability is enough."""

    def predict(self, features: pd.DataFrame, *, scores: bool = True) -> Prediction:
        with QUIET:
            values = np.asarray(self._compute(features), dtype=float).reshape(len(features), -1)
        if not self.outputs.classes:
            return Prediction(values[:, 0] if values.shape[1] == 1 else values)
        if np.isnan(values).any():
            raise ValueError("it gives NaN as a probability, as for rows with missing values")
        if self.outputs.task == Task.MULTILABEL:
            predicted = (values > 0.5).astype(int)
        else:
            if values.shape[1] == 1:
                values = np.hstack([-values if self._margins else 1 - values, values])
            predicted = np.asarray(self.outputs.classes[0])[values.argmax(axis=1)]
        return Prediction(predicted, values, not self._margins) if scores else Prediction(predicted)
