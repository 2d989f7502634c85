"""Catching a column of scores that is for the other class than the positive one."""

from collections.abc import Sequence

import numpy as np

from reportgen.errors import InputError
from reportgen.inputs.models.interface import Model
from reportgen.inputs.recorded import Recorded
from reportgen.metrics.predictions import Predictions
from reportgen.options import Options
from reportgen.scoring.classes import Classes, is_yes_or_no
from reportgen.scoring.coded import text


def check_direction(
    models: Sequence[Model], found: Sequence[Predictions], classes: Classes, options: Options
) -> None:
    """A bare --score does not say which class it is for, so the positive one is assumed.

    Scores that run against the truth are a bad model, not a mix-up, where the user or a plain no
    and yes settle the positive class.
    """
    negative, positive = map(text, classes.values[:2])
    assumed = options.positive is None and not is_yes_or_no(Classes(classes.values[:2]))
    for model, own in zip(models, found, strict=True):
        if not isinstance(model, Recorded) or model.own.classes or own.scores is None:
            continue
        name, candidate = model.own.scores[0], model is models[0]
        against_truth = candidate and _correlation(own.scores, own.truth) < 0
        if model.own.predictions and _correlation(own.scores, own.predicted) < -0.5:
            raise InputError(
                f"{name!r} is low where {model.own.predictions[0]!r} says {positive!r}, so it is "
                f"a score for {negative!r}. Give it as --probability '{negative}={name}', or "
                f"pass --positive '{negative}'."
            )
        if against_truth and assumed:
            raise InputError(
                f"Cannot tell which class {name!r} is a score for: it runs higher for "
                f"{negative!r} than for {positive!r}. Name its class with --positive."
            )
        others = [other.scores for other in found[1:] if other.scores is not None]
        if against_truth and any(np.allclose(own.scores + s, 1, atol=1e-3) for s in others):
            raise InputError(
                f"{name!r} and another --score add up to 1, so they are one model's two classes. "
                f"Give only the score for {positive!r}."
            )


def _correlation(scores: np.ndarray, codes: np.ndarray | None) -> float:
    """With being the positive class. Zero where either is constant."""
    if codes is None:
        return 0
    flags = codes == 1
    return float(np.corrcoef(scores, flags)[0, 1]) if flags.std() and np.ptp(scores) else 0
