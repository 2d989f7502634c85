"""Rounding one figure to match another."""

import math

from reportgen.record.base import Estimate, MetricInfo
from reportgen.text.numbers import decimals


def decimals_beside(figure: Estimate, other: Estimate, info: MetricInfo) -> int:
    """The decimals of `other`, or more where a figure in the target's unit needs two digits."""
    places = decimals(figure if other.value is None else other, info)
    if info.unit != "target" or not figure.value:
        return places
    # The rounding error of an exact fit is no figure to show.
    if abs(figure.value) < 1e-9 * abs(other.value or 0):
        return places
    return max(places, 1 - math.floor(math.log10(abs(figure.value))))
