"""A model tied to a table's columns and the report's classes, for asking again."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reportgen.inputs.binding import Feed
from reportgen.metrics.predictions import Predictions
from reportgen.scoring.asking import ask, model_frame
from reportgen.scoring.encoding import with_said
from reportgen.scoring.gather import as_said
from reportgen.scoring.scheme import Scheme


@dataclass(frozen=True)
class BoundModel:
    feed: Feed
    scheme: Scheme
    candidate: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return self.feed.columns

    @property
    def refit_obstacle(self) -> str | None:
        return self.feed.model.refit_obstacle

    @property
    def fits_training_rows_by_design(self) -> bool:
        return self.feed.model.fits_training_rows_by_design

    @property
    def runs_elsewhere(self) -> bool:
        return self.feed.model.origin.environment is not None

    def predict(
        self, features: pd.DataFrame, like: Predictions, *, scores: bool = True
    ) -> Predictions:
        scheme, model = self.scheme, self.feed.model
        scores = scores or scheme.threshold is not None
        answer = ask(self.feed, self._own(features), len(scheme.targets), _place, scores=scores)
        said = as_said(answer, bool(scheme.classes), model.origin.name, _place)
        return with_said(scheme, like, model, said, candidate=self.candidate)[0]

    def refit(self, features: pd.DataFrame, truth: Predictions, seed: int) -> "BoundModel":
        frame = model_frame(self.feed, self._own(features))
        try:
            model = self.feed.model.refit(frame, self._in_own_labels(truth.truth), seed)
        except SystemExit:
            raise RuntimeError("its fit method tried to end the program") from None
        return replace(self, feed=replace(self.feed, model=model))

    def _own(self, features: pd.DataFrame) -> pd.DataFrame:
        return features if tuple(features.columns) == self.columns else features[list(self.columns)]

    def _in_own_labels(self, truth: np.ndarray) -> np.ndarray:
        if not self.scheme.classes:
            return truth
        coded = zip(self.scheme.classes, truth.reshape(len(truth), -1).T, strict=True)
        labels = np.column_stack([np.array(each.values)[codes] for each, codes in coded])
        return labels.reshape(truth.shape)


def _place(row: int) -> str:
    return "On a sampled row"
