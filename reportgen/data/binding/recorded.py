"""Predictions that another program wrote into a table, standing in for its model."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.data.selection import called, column, columns, quoted
from reportgen.data.tables.table import Table
from reportgen.errors import InputError
from reportgen.models.protocol import (
    Inputs,
    Model,
    Origin,
    OutputColumns,
    Outputs,
    Prediction,
    ScoreMeaning,
)
from reportgen.options import TableOptions, names, pairs
from reportgen.text.messages import msg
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


class Recorded(Model):
    """A model whose `predict` gives back the columns that hold its output.

    Scores are one column per label, one per named class, or a single one for the positive class.
    With scores alone, its predictions have no columns.
    """

    live = False

    def __init__(self, columns: OutputColumns, outputs: int, name: str | None = None) -> None:
        self.output_columns = columns
        used = (*columns.predictions, *columns.scores)
        named = columns.predictions or not columns.classes
        self.origin = Origin(name=name or (used[0] if named else "probabilities"))
        self.description = msg("recorded.columns", count=len(used), columns=used)
        self.refit_obstacle = msg("recorded.no_refit")
        self.inputs = Inputs(
            tuple(ColumnSpec(name, ColumnKind.CATEGORY, label=True) for name in columns.predictions)
            + tuple(ColumnSpec(name, ColumnKind.NUMBER) for name in columns.scores),
            named=True,
        )
        self.outputs = Outputs(task=None, count=outputs)

    def read_scores_as(self, meaning: ScoreMeaning) -> None:
        super().read_scores_as(meaning)
        if meaning == "negated":
            self.description = msg("recorded.negated", model=self.description)
        elif meaning == "complement":
            self.description = msg("recorded.complement", model=self.description)
        elif meaning == "confidence":
            self.description = msg("recorded.confidence", model=self.description)

    def predict(self, features: pd.DataFrame, *, scores: bool = True) -> Prediction:
        columns = self.output_columns
        predicted = features.iloc[:, : len(columns.predictions)]
        numbers = features.iloc[:, len(columns.predictions) :]
        return Prediction(
            predicted.to_numpy(), numbers.to_numpy(dtype=np.float64) if columns.scores else None
        )


def recorded_models(table: Table, options: TableOptions, name: str | None) -> list[Recorded]:
    """The models that --prediction, --score and --probability describe.

    The candidate is first, and is called `name` if there is one.
    """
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
    soft = by_class or [
        OutputColumns(scores=group) for group in _per_model(scores, targets, "--score")
    ]
    if hard and soft and len(hard) != len(soft):
        raise InputError(
            f"There are predictions for {count(len(hard), 'model')} and scores for {len(soft)}, "
            "so they cannot be paired. Give both for every model, in the same order, or only one."
        )
    owns = [
        OutputColumns(predicted, scored.scores, scored.classes)
        for predicted, scored in zip(
            hard or [()] * len(soft), soft or [OutputColumns()] * len(hard), strict=True
        )
    ]
    return [Recorded(own, outputs, None if at else name) for at, own in enumerate(owns)]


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


def _by_class(table: Table, options: TableOptions) -> list[OutputColumns]:
    """Naming a class again starts the next model."""
    models: list[dict[str, str]] = []
    for label, name in pairs(options.probability, "--probability CLASS=COLUMN"):
        if not models or label in models[-1]:
            models.append({})
        models[-1][label] = column(table, name, "--probability")
    return [OutputColumns(scores=tuple(found.values()), classes=tuple(found)) for found in models]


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
