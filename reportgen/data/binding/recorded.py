"""Predictions that another program wrote into a table, standing in for its model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.data.selection import called, column, columns, quoted
from reportgen.data.tables.table import Table
from reportgen.errors import InputError
from reportgen.models.protocol import Inputs, Model, Origin, Outputs, Prediction
from reportgen.options import Options, names, pairs
from reportgen.text.numbers import count

_PREDICTED = ("pred", "predict", "predicted", "prediction", "y_pred")
_SCORES = ("score", "scores", "probability", "probabilities", "proba", "probas", "prob", "probs")
PREDICTION_NAMES = (
    *("prediction", "predictions", "predicted", "pred", "preds", "predict"),
    *("y_pred", "y_preds", "ypred", "y_predicted", "y_prediction", "yhat", "y_hat"),
    *(f"{start}_{end}" for start in _PREDICTED for end in ("label", "class", "value")),
)
SCORE_NAMES = (
    *_SCORES,
    *(f"{start}_{end}" for start in ("y", "model", *_PREDICTED) for end in _SCORES),
    *(f"{start}_pred" for start in ("proba", "prob", "y_proba", "y_prob")),
)

# How a column relates to a score that rises with the positive class.
ScoreMeaning = Literal["as given", "negated", "complement", "confidence"]
_MEANINGS = {
    "negated": ", with the scores negated, as lower means positive",
    "complement": ", with the scores taken from 1, as lower means positive",
    "confidence": ", with the score as the confidence in the predicted label",
}


@dataclass(frozen=True)
class Columns:
    """One model's columns. `classes` names the class of each score, where the user did."""

    predictions: tuple[str, ...] = ()
    scores: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()


class Recorded(Model):
    """Its `prediction` has no columns of predictions where the table has none.

    Scores are one column per label, one per named class, or a single one for the positive class.
    """

    refit_obstacle = "a file of predictions holds no model to train again"

    def __init__(self, own: Columns, outputs: int) -> None:
        self.own = own
        self.meaning: ScoreMeaning = "as given"
        used = (*own.predictions, *own.scores)
        self.origin = Origin(
            name=used[0] if own.predictions or not own.classes else "probabilities"
        )
        self.description = f"Read from the {'column' if len(used) == 1 else 'columns'} " + quoted(
            used, 4
        )
        self.inputs = Inputs(
            tuple(ColumnSpec(name, ColumnKind.CATEGORY, label=True) for name in own.predictions)
            + tuple(ColumnSpec(name, ColumnKind.NUMBER) for name in own.scores),
            named=True,
        )
        self.outputs = Outputs(task=None, count=outputs)

    def read_as(self, meaning: ScoreMeaning) -> None:
        """Settle what its scores are, and say so in its description."""
        self.meaning = meaning
        self.description += _MEANINGS.get(meaning, "")

    def predict(self, features: pd.DataFrame, *, scores: bool = True) -> Prediction:
        split = len(self.own.predictions)
        predicted, numbers = features.iloc[:, :split], features.iloc[:, split:]
        return Prediction(
            predicted.to_numpy(), numbers.to_numpy(dtype=np.float64) if self.own.scores else None
        )


def recorded_models(table: Table, options: Options) -> list[Recorded]:
    """The models that --prediction, --score and --probability describe, the candidate first."""
    targets = columns(table, names(options.target), "--target")
    outputs = max(len(targets), 1)
    predictions = _chosen(table, names(options.prediction), outputs, "--prediction")
    scores = _chosen(table, names(options.score), outputs, "--score")
    by_class = _by_class(table, options)
    if not (predictions or scores or by_class):
        predictions, scores = _usual_columns(table, targets)
    if by_class and (scores or outputs > 1):
        raise InputError(
            "--probability is for the classes of a single target, and replaces --score. "
            "For several labels, give one --score for each --target."
        )
    if options.lower_is_positive and not scores:
        raise InputError("--lower-is-positive is for a column of scores. Name it with --score.")
    hard = _per_model(predictions, targets, "--prediction")
    soft = by_class or [Columns(scores=group) for group in _per_model(scores, targets, "--score")]
    if hard and soft and len(hard) != len(soft):
        raise InputError(
            f"There are predictions for {count(len(hard), 'model')} and scores for {len(soft)}, "
            "so they cannot be paired. Give both for every model, in the same order, or only one."
        )
    owns = [
        Columns(predicted, scored.scores, scored.classes)
        for predicted, scored in zip(
            hard or [()] * len(soft), soft or [Columns()] * len(hard), strict=True
        )
    ]
    return [Recorded(own, outputs) for own in owns]


def _chosen(table: Table, patterns: Sequence[str], outputs: int, option: str) -> list[str]:
    matched = [columns(table, [pattern], option) for pattern in patterns]
    for pattern, found in zip(patterns, matched, strict=True):
        if len(found) > outputs > 1:
            raise InputError(
                f"{option} {pattern!r} matches {len(found):,} columns of {table.name} for "
                f"{outputs:,} targets, so they cannot be paired. Give one glob for each model."
            )
    return [name for found in matched for name in found]


def _per_model(chosen: Sequence[str], targets: Sequence[str], option: str) -> list[tuple[str, ...]]:
    outputs = max(len(targets), 1)
    if len(chosen) % outputs:
        raise InputError(
            f"There are {outputs:,} targets, but {option} names {count(len(chosen), 'column')}. "
            "Give one for each target, in the same order."
        )
    groups = [chosen[start : start + outputs] for start in range(0, len(chosen), outputs)]
    return [_paired(group, targets) for group in groups]


def _paired(group: Sequence[str], targets: Sequence[str]) -> tuple[str, ...]:
    """In the targets' order, where the names say so: p_cat goes with y_cat, wherever it stands."""
    by_stem, wanted = dict(zip(_stems(group), group, strict=True)), _stems(targets)
    numbered = all(name.isdigit() for name in group)
    if len(by_stem) == len(group) and sorted(by_stem) == sorted(wanted) and not numbered:
        return tuple(by_stem[stem] for stem in wanted)
    return tuple(group)


def _stems(group: Sequence[str]) -> list[tuple[str, ...]]:
    """The words and numbers of each name, without those that all the names have."""
    words = [re.findall(r"[^\W\d_]+|\d+", name.casefold()) for name in group]
    shared = set.intersection(*map(set, words)) if words else set()
    return [tuple(word for word in own if word not in shared) for own in words]


def _by_class(table: Table, options: Options) -> list[Columns]:
    """Naming a class again starts the next model."""
    models: list[dict[str, str]] = []
    for label, name in pairs(options.probability, "--probability CLASS=COLUMN"):
        if not models or label in models[-1]:
            models.append({})
        models[-1][label] = column(table, name, "--probability")
    return [Columns(scores=tuple(found.values()), classes=tuple(found)) for found in models]


def _usual_columns(table: Table, targets: Sequence[str]) -> tuple[list[str], list[str]]:
    others = [name for name in table.columns if name not in targets]
    predictions, scores = (
        called(table, others, [name.replace("_", gap) for name in usual for gap in "_ -."])
        for usual in (PREDICTION_NAMES, SCORE_NAMES)
    )
    if len(predictions) > 1 or len(scores) > 1 or not (predictions or scores):
        raise InputError(
            f"Cannot tell which column of {table.name} holds the model's output. Name it with "
            f"--prediction, --score or --probability. The columns are {quoted(table.columns)}."
        )
    return predictions, scores
