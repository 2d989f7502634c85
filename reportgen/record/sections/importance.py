"""Which inputs the candidate relies on."""

from typing import Literal

from reportgen.record.base import Estimate, MetricInfo, Section
from reportgen.record.message import Words
from reportgen.record.worded import Worded


class Reliance(Worded):
    """How much the loss rises when one column, or one region of an image, is shuffled."""

    name: Words
    rise: Estimate


class Importance(Section):
    """`inputs` runs from the largest rise down.

    `screened_from` is the number of columns, where only the most promising were measured.
    """

    loss: MetricInfo
    loss_unshuffled: float
    unit: Literal["column", "region"]
    inputs: list[Reliance]
    rows: int
    predictions: int
    screened_from: int | None = None
