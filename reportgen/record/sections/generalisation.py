"""Does the model generalise beyond its training rows?"""

from typing import Literal

from pydantic import Field

from reportgen.record.base import Estimate, Record, Section
from reportgen.record.message import Words

GapConclusion = Literal["overfits", "small gap", "no gap", "cannot tell"]
DataConclusion = Literal["would help", "would not help", "cannot tell"]


class Generalisation(Section):
    """`gaps` holds training minus test for every metric of the candidate.

    A gap that has no meaning, such as that of a sum over rows, is undefined, with the reason.
    `metric` is the one that the answer quotes. `out_of_bag` holds a forest's figures on its
    training rows, each predicted by the trees that never saw it. They are then what is judged.
    """

    gaps: dict[str, Estimate]
    metric: str
    conclusion: GapConclusion
    notes: list[Words] = Field(default_factory=list)
    out_of_bag: dict[str, Estimate] = Field(default_factory=dict)


class LearningStep(Record):
    """Copies trained on about `rows` rows: their means over the folds."""

    rows: int
    train: Estimate
    held_out: Estimate


class LearningCurve(Section):
    """`gain` is the held-out figure with all of a fold's training rows, minus that with half."""

    steps: list[LearningStep]
    gain: Estimate
    more_data: DataConclusion


class CrossValidation(Section):
    """Copies of the model, trained on all folds but one and measured on that one.

    `metrics` holds means over the folds, and `by_fold` the values behind each defined mean.
    `metric` is the one that the answer and the learning curve use.
    """

    folds: int
    scheme: Literal["stratified", "grouped", "shuffled", "forward"]
    metric: str
    metrics: dict[str, Estimate]
    by_fold: dict[str, list[float]]
    learning_curve: LearningCurve | None = None
    notes: list[Words] = Field(default_factory=list)
