"""Means over folds, with intervals that allow for the folds' shared training rows."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from reportgen.record.base import Estimate, MetricInfo
from reportgen.text.messages import N_

METHOD = N_("corrected t over folds")


def fold_mean(
    values: Sequence[float], info: MetricInfo | None = None, pooled: Estimate | None = None
) -> Estimate:
    """Nadeau and Bengio's interval, kept within the metric's range.

    A few folds can agree by luck, so it is never narrower than the interval of `pooled`, the
    metric over all the held-out rows together.
    """
    from scipy.special import stdtrit

    folds, mean = len(values), fmean(values)
    error = math.sqrt(variance(values) * (1 / folds + 1 / (folds - 1)))
    below = above = float(stdtrit(folds - 1, 0.975)) * error
    if pooled and pooled.value is not None and pooled.low is not None and pooled.high is not None:
        below, above = max(below, pooled.value - pooled.low), max(above, pooled.high - pooled.value)
    if not below + above:
        return Estimate(value=mean)
    low, high = mean - below, mean + above
    if info and info.lowest is not None:
        low = max(low, info.lowest)
    if info and info.highest is not None:
        high = min(high, info.highest)
    return Estimate(value=mean, low=low, high=high, method=METHOD)
