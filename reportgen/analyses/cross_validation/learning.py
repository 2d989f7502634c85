"""The learning curve: would more training rows help?"""

from dataclasses import dataclass

from reportgen.analyses.cross_validation.spread import fold_mean
from reportgen.analyses.generalisation.scale import advantage, yardstick
from reportgen.record.base import Estimate, MetricInfo
from reportgen.record.sections.generalisation import DataConclusion, LearningCurve, LearningStep
from reportgen.text.messages import msg, quantity

SHARES = (0.125, 0.25, 0.5, 1.0)
USEFUL_GAIN = 0.01
USEFUL_ERROR_RATIO = 0.03


@dataclass(frozen=True)
class FoldScores:
    """The metric in each fold, for copies trained on `rows` rows."""

    rows: int
    train: list[float]
    held_out: list[float]


def learning_curve(
    by_share: dict[float, FoldScores], info: MetricInfo, overall: Estimate
) -> LearningCurve | None:
    """The curve, from the scores for each share of the rows. `overall` is the mean at share 1."""
    if 0.5 not in by_share or 1.0 not in by_share:
        return None
    half, whole = by_share[0.5], by_share[1.0]
    gain = fold_mean([a - b for a, b in zip(whole.held_out, half.held_out, strict=True)])
    more_data = _judge(gain, info, overall.value or 0)
    steps = [
        LearningStep(
            rows=scores.rows,
            train=fold_mean(scores.train, info),
            held_out=overall if scores is whole else fold_mean(scores.held_out, info),
        )
        for scores in by_share.values()
    ]
    facts = {"half": half.rows, "whole": whole.rows, "metric": info, "gain": quantity(gain, info)}
    answer = {
        "would help": msg("learning.would_help", **facts),
        "would not help": msg("learning.would_not_help", **facts),
        "cannot tell": msg("learning.cannot_tell", **facts),
    }[more_data]
    return LearningCurve(answer=answer, steps=steps, gain=gain, more_data=more_data)


def _judge(gain: Estimate, info: MetricInfo, level: float) -> DataConclusion:
    if gain.low is None:  # Every fold gained the very same amount.
        gain = Estimate(value=gain.value, low=gain.value, high=gain.value)
    least, estimate, most = advantage(gain, info)
    useful = yardstick(info, level, USEFUL_GAIN, USEFUL_ERROR_RATIO)
    if least > 0:
        return "would help" if estimate >= useful else "would not help"
    return "would not help" if most <= useful else "cannot tell"
