"""Which way a change in a metric points, and how large it must be to matter."""

from reportgen.record.base import Estimate, MetricInfo

# A sum or a maximum says nothing when compared between sets of rows of different sizes.
GROWS_WITH_ROWS = frozenset({"rss", "max_error"})


def span(estimate: Estimate) -> tuple[float, float, float]:
    """The low end, value and high end of an estimate that has all three."""
    low, value, high = estimate.low, estimate.value, estimate.high
    assert low is not None and value is not None and high is not None
    return low, value, high


def advantage(difference: Estimate, info: MetricInfo) -> tuple[float, float, float]:
    """The least, estimated and greatest amount by which the first of two figures is better."""
    low, value, high = span(difference)
    return (low, value, high) if info.direction == "higher" else (-high, -value, -low)


def yardstick(info: MetricInfo, level: float, points: float, ratio: float) -> float:
    """The least change that matters: `points` if the metric ends at 1, else `ratio` of `level`."""
    return points if info.highest == 1 else ratio * abs(level)
