"""How wrong a model is about each row, in a unit that has a name."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reportgen.analyses.evidence import Evidence
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import MetricInfo
from reportgen.text.messages import N_

_ERROR_RATE = MetricInfo(
    label=N_("Error rate"),
    meaning=N_("The share of predictions that are wrong."),
    direction="lower",
    unit="share",
    lowest=0,
    highest=1,
)
_BRIER = MetricInfo(
    label=N_("Brier score"),
    meaning=N_("The mean squared error of the probabilities."),
    direction="lower",
    lowest=0,
)


@dataclass(frozen=True)
class ErrorScale:
    info: MetricInfo
    of: Callable[[Predictions], np.ndarray]
    needs_scores: bool = False

    @property
    def is_share(self) -> bool:
        return self.info.unit == "share"


def error_scale(evidence: Evidence) -> ErrorScale:
    """The plain error of the model's predictions."""
    kind = evidence.kind
    if not kind.is_classification:
        return ErrorScale(evidence.definitions["mae"], kind.row_errors)
    return ErrorScale(_ERROR_RATE, lambda rows: kind.row_errors(rows).astype(float))


def loss_scale(evidence: Evidence) -> ErrorScale:
    """The Brier score if there are probabilities, which moves even if no prediction flips."""
    if not evidence.test.candidate.probabilities:
        return error_scale(evidence)
    return ErrorScale(_BRIER, brier_by_row, needs_scores=True)


def brier_by_row(rows: Predictions) -> np.ndarray:
    scores = rows.scores
    assert scores is not None
    if scores.shape == rows.truth.shape:
        return ((scores - (rows.truth == 1)) ** 2).reshape(len(rows), -1).mean(axis=1)
    known = rows.truth < scores.shape[1]
    of_truth = scores[np.arange(len(rows)), np.where(known, rows.truth, 0)] * known
    return np.einsum("ij,ij->i", scores, scores, dtype=float) - 2 * of_truth + 1
