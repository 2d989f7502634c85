"""Can the candidate's probabilities be taken at their word?"""

from typing import Literal

from reportgen.record.base import Estimate, Record, Section


class CalibrationBin(Record):
    """Probabilities from `start` to `end`: their mean, and how often they came true."""

    start: float
    end: float
    count: int
    stated: float
    observed: Estimate


class Calibration(Section):
    """`subject` says which probabilities are judged. `metrics` cover every test row.

    `binning` says whether the bins hold equal shares of the rows, or have fixed edges.
    """

    subject: Literal["positive class", "likeliest class", "every label"]
    bins: list[CalibrationBin]
    metrics: dict[str, Estimate]
    sampled_rows: int | None = None
    binning: Literal["quantile", "fixed"] = "fixed"
