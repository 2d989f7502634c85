"""The learning curve: would more training rows help?"""

from dataclasses import dataclass

from reportgen.analyses.cross_validation.spread import fold_mean
from reportgen.analyses.generalisation.scale import advantage, yardstick
from reportgen.record.base import Estimate, MetricInfo
from reportgen.record.sections.generalisation import DataConclusion, LearningCurve, LearningStep
from reportgen.text import numbers

SHARES = (0.125, 0.25, 0.5, 1.0)
USEFUL_GAIN = 0.01
USEFUL_ERROR_RATIO = 0.03

_OPENINGS: dict[DataConclusion, str] = {
    "would help": "More data would probably help",
    "would not help": "More data would add little",
    "cannot tell": "These folds cannot tell whether more data would help",
}


@dataclass(frozen=True)
class Trial:
    """One share of the training rows: how many they are, and the metric in each fold."""

    rows: int
    train: list[float]
    held_out: list[float]


def learning_curve(
    trials: dict[float, Trial], info: MetricInfo, overall: Estimate
) -> LearningCurve | None:
    """`trials` holds the shares that worked in every fold. `overall` is that of all the rows."""
    if 0.5 not in trials or 1.0 not in trials:
        return None
    half, whole = trials[0.5], trials[1.0]
    gain = fold_mean([a - b for a, b in zip(whole.held_out, half.held_out, strict=True)])
    more_data = _judge(gain, info, overall.value or 0)
    steps = [
        LearningStep(
            rows=trial.rows,
            train=fold_mean(trial.train, info),
            held_out=overall if trial is whole else fold_mean(trial.held_out, info),
        )
        for trial in trials.values()
    ]
    answer = (
        f"{_OPENINGS[more_data]}: going from {half.rows:,} to {whole.rows:,} rows changes "
        f"{numbers.in_sentence(info.label)} by {numbers.change(gain, info)}."
    )
    return LearningCurve(answer=answer, steps=steps, gain=gain, more_data=more_data)


def _judge(gain: Estimate, info: MetricInfo, level: float) -> DataConclusion:
    if gain.low is None:  # Every fold gained the very same amount.
        gain = Estimate(value=gain.value, low=gain.value, high=gain.value)
    least, estimate, most = advantage(gain, info)
    useful = yardstick(info, level, USEFUL_GAIN, USEFUL_ERROR_RATIO)
    if least > 0:
        return "would help" if estimate >= useful else "would not help"
    return "would not help" if most <= useful else "cannot tell"
