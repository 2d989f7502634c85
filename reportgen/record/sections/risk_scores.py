"""What happened to the rows in each tenth of the candidate's score."""

from pydantic import Field

from reportgen.record.base import Estimate, Record, Section


class Tenth(Record):
    """The rows from `start` to `end`, as shares of all weight counted from the highest score.

    Equal scores stay together, so a tenth may be wider or narrower than 10%. `predicted` is None
    for scores that are no probabilities. `lift` and the cumulative `gain` are for a binary task.
    `breaks_order` says that `observed` exceeds that of a higher tenth by more than chance.
    """

    start: float
    end: float
    rows: int
    predicted: float | None
    observed: Estimate
    lift: Estimate | None = None
    gain: Estimate | None = None
    breaks_order: bool = False


class ScoreDistribution(Record):
    """Each class's share of its own weight between successive `edges`. The ends hold the tails."""

    edges: list[float]
    positive: list[float]
    negative: list[float]


class RiskScores(Section):
    """`tenths` runs from the highest scores down. `rate` is the observed mean of all rows.

    With `per_exposure`, every predicted and observed figure is for one unit of exposure.
    """

    tenths: list[Tenth]
    rate: float
    per_exposure: bool = False
    distribution: ScoreDistribution | None = None
    metrics: dict[str, Estimate] = Field(default_factory=dict)
