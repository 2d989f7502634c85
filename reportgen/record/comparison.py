"""Is the candidate better than the other models?"""

from reportgen.record.base import Record, Section


class Comparison(Record):
    """A paired difference on one metric: candidate minus baseline."""

    candidate: str
    baseline: str
    metric: str
    difference: float
    low: float
    high: float
    p_value: float
    p_adjusted: float
    test: str


class Leaderboard(Section):
    metric: str
