"""Where should the threshold be? A case is flagged when its score is at or above it."""

from typing import Literal

from pydantic import Field

from reportgen.record.base import Estimate, Record, Section
from reportgen.record.message import Words

Aim = Literal["own", "given", "best_f1", "min_precision", "min_recall", "min_cost"]
ChosenOn = Literal["model", "user", "validation", "cross-fitted"]
USEFUL_F1_GAIN = 0.01


class Counts(Record):
    """Test rows by outcome. With weights, counts are their sums."""

    tp: int | float
    fp: int | float
    fn: int | float
    tn: int | float

    @property
    def total(self) -> float:
        return self.tp + self.fp + self.fn + self.tn


class Costs(Record):
    false_positive: float
    false_negative: float


class OperatingPoint(Record):
    """One threshold, and what to expect of it on rows that did not choose it.

    `threshold` is None when the goal is not `reachable`, and when the model's own decisions
    follow no single threshold. `target` is the precision or recall that was asked for, and
    `best_possible` the most that any threshold gave when that was too much.

    `counts` lie behind `metrics`. For a cross-fitted point they come from thresholds chosen
    without each row, and `apparent` holds what `threshold` itself gives on the test rows.

    With a `confidence`, `threshold` meets the target on new rows that share of the time, and
    `in_sample` is the point that meets it on the choosing rows alone, if any does.
    """

    aim: Aim
    target: float | None = None
    threshold: float | None
    chosen_on: ChosenOn
    metrics: dict[str, Estimate]
    counts: Counts | None = None
    apparent: Counts | None = None
    cost_per_1000: Estimate | None = None
    reachable: bool = True
    best_possible: float | None = None
    confidence: float | None = None
    in_sample: "OperatingPoint | None" = None


class Band(Record):
    """A metric and its 95% interval at each threshold of a sweep; None where undefined."""

    value: list[float | None]
    low: list[float | None]
    high: list[float | None]


class Sweep(Record):
    """The test rows at a bounded number of rising thresholds, those of the points among them."""

    thresholds: list[float]
    tp: list[int] | list[float]
    fp: list[int] | list[float]
    fn: list[int] | list[float]
    tn: list[int] | list[float]
    bands: dict[str, Band]


class PartTradeOff(Record):
    """One class against the rest, or one label. `chosen` meets the goal, or else has the best F1.

    `own` is None where there are no hard predictions, or the user's threshold replaced them.
    """

    name: str
    support: int
    own: OperatingPoint | None
    chosen: OperatingPoint
    sweep: Sweep | None = None


class TradeOff(Section):
    """A binary task fills `points`, `chosen` and `sweep`; the others fill `parts`, weakest first.

    `chosen` is the point that the user's goal selects, or else the model's own.
    """

    points: list[OperatingPoint] = Field(default_factory=list)
    chosen: OperatingPoint | None = None
    sweep: Sweep | None = None
    parts: list[PartTradeOff] = Field(default_factory=list)
    costs: Costs | None = None
    notes: list[Words] = Field(default_factory=list)

    @property
    def is_notable(self) -> bool:
        """Whether summaries quote it. Thresholds per part must be asked for, or raise mean F1."""
        if not self.parts or self.parts[0].chosen.aim != "best_f1":
            return True
        gains = [
            (part.chosen.metrics["f1"].value or 0)
            - ((part.own.metrics["f1"].value or 0) if part.own else 0)
            for part in self.parts
            if part.chosen.counts
        ]
        return bool(gains) and sum(gains) / len(gains) >= USEFUL_F1_GAIN


def spell(threshold: float) -> str:
    """A threshold with every digit that it has, so that typing it back gives the same counts."""
    return repr(threshold + 0.0).removesuffix(".0")
