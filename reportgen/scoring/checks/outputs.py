"""Refusing outputs that contradict their names, each other or the truth, for every format."""

from collections.abc import Sequence

import numpy as np

from reportgen.data.selection import quoted
from reportgen.errors import InputError
from reportgen.metrics.predictions import Predictions
from reportgen.models.formats.views import takes_missing
from reportgen.models.protocol import Model
from reportgen.options import ScoringOptions
from reportgen.record.base import Task
from reportgen.scoring.checks.direction import check_direction, correlation, runs_backwards
from reportgen.scoring.checks.missing_marker import check_missing_marker
from reportgen.scoring.predictor import BoundModel
from reportgen.scoring.scored import Scored

_FEWEST_ROWS, _MOST_ROWS, _MOST_CLASSES = 20, 20_000, 500


def check_outputs(bound: Sequence[BoundModel], test: Scored, options: ScoringOptions) -> None:
    """Raise InputError where a model's outputs on the test rows would give a wrong figure."""
    models, scheme = [each.model_binding.model for each in bound], bound[0].scheme
    if scheme.task in (Task.BINARY, Task.MULTILABEL):
        check_direction(models, test.predictions, scheme.classes[0], options)
    _check_one_scale(models, test, options)
    if options.missing is not None and not any(map(takes_missing, models)):
        raise InputError("--missing is for XGBoost and ONNX models, and none is one. Leave it out.")
    for each, predictions in zip(bound, test.predictions, strict=True):
        _check_agreement(each.model_binding.model, predictions)
        if options.missing is None:
            check_missing_marker(each, predictions, test.sample)


def _check_one_scale(models: Sequence[Model], test: Scored, options: ScoringOptions) -> None:
    """One number cannot be a threshold for both probabilities and margins."""
    if options.threshold is None:
        return
    cut = zip(models, test.predictions, test.thresholds, strict=True)
    names = {own.probabilities: model.origin.name for model, own, at in cut if at is not None}
    if len(names) > 1:
        raise InputError(
            f"--threshold applies to every model, but {names[True]} gives probabilities and "
            f"{names[False]} gives scores on another scale. Leave it out, or state each model's "
            "own threshold in a model description."
        )


def _check_agreement(model: Model, own: Predictions) -> None:
    """Refuse scores that are for other classes than they claim, as the predicted labels show."""
    if own.scores is None or own.predicted is None or len(own) < _FEWEST_ROWS:
        return
    name = model.origin.name
    remedy = (
        "Check each CLASS=COLUMN of --probability."
        if not model.live
        else "Its classes_ must be in the order of its scores' columns."
    )
    if own.task is Task.BINARY:
        # Platt scaling can turn the scores of a useless model round, which is no mix-up.
        if correlation(own.scores, own.predicted) < -0.5 and runs_backwards(own):
            raise InputError(
                f"The scores of {name} for {own.classes[1]!r} are low where it predicts that "
                f"class, so they are for {own.classes[0]!r}. {remedy}"
            )
    elif own.task is Task.MULTICLASS and (order := _better_order(own)) is not None:
        raise InputError(
            f"The scores of {name} disagree with its predicted labels. Those for "
            f"{quoted(own.classes[: len(order)])} seem to be for "
            f"{quoted(own.classes[code] for code in order)}. {remedy}"
        )


def _better_order(own: Predictions) -> np.ndarray | None:
    """The class of each score column, if the labels follow that order and not the stated one."""
    rows = own.take(slice(None, None, len(own) // _MOST_ROWS + 1))
    assert rows.scores is not None and rows.predicted is not None
    width, highest = rows.scores.shape[1], rows.scores.argmax(axis=1)
    if width > _MOST_CLASSES or np.mean(highest == rows.predicted) > 0.95:
        return None
    from scipy.optimize import linear_sum_assignment

    known = rows.predicted < width
    counts = np.zeros((width, width))
    np.add.at(counts, (highest[known], rows.predicted[known]), 1)
    columns, order = linear_sum_assignment(counts, maximize=True)
    best = counts[columns, order].sum()
    right = np.mean(highest == rows.truth), np.mean(order[highest] == rows.truth)
    plain = best >= 0.95 * len(rows) and best - np.trace(counts) >= 10
    return order if plain and right[1] > right[0] else None
