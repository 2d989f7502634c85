"""Seeded choices of rows, and means that allow for weights and groups."""

import math
import zlib
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Estimate
from reportgen.stats.intervals import wilson

Z95 = NormalDist().inv_cdf(0.975)


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that no analysis disturbs another's draws."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def choose_rows(total: int, most: int, random: np.random.Generator) -> np.ndarray:
    """Up to `most` positions out of `total`, in order."""
    if total <= most:
        return np.arange(total)
    return np.sort(random.choice(total, most, replace=False))


def weights_of(predictions: Predictions) -> np.ndarray:
    if predictions.weights is None:
        return np.ones(len(predictions))
    return predictions.weights.astype(float)


def groups_of(predictions: Predictions) -> np.ndarray | None:
    """The groups of these rows alone, numbered from 0 with no gaps."""
    if predictions.groups is None:
        return None
    return np.unique(predictions.groups, return_inverse=True)[1]


def independent_rows(weights: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Kish's effective number of rows or, with groups, of groups."""
    totals = weights if groups is None else np.bincount(groups, weights)
    squares = float(totals @ totals)
    return float(totals.sum()) ** 2 / squares if squares else 0.0


@dataclass(frozen=True)
class Mean:
    """A weighted mean, its standard error, and how many independent units it rests on."""

    value: float
    error: float
    units: float

    def estimate(self) -> Estimate:
        if self.units < 2 or not self.error:
            return Estimate(value=self.value)
        from scipy.special import stdtrit

        reach = float(stdtrit(self.units - 1, 0.975)) * self.error
        return Estimate(
            value=self.value, low=self.value - reach, high=self.value + reach, method="t"
        )

    def p_above_zero(self) -> float:
        """The one-sided p-value against a true mean of zero or less."""
        if self.units < 2 or self.value <= 0:
            return 1.0
        if not self.error:
            return 0.5**self.units
        from scipy.special import stdtr

        return float(stdtr(self.units - 1, -self.value / self.error))


def mean_of(values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None) -> Mean:
    """The mean with its sandwich standard error, which treats a group as one unit."""
    total = float(weights.sum())
    if not total:
        return Mean(0.0, 0.0, 0.0)
    value = float(values @ weights) / total
    pulls = weights * (values - value)
    if groups is not None:
        pulls = np.bincount(groups, pulls)
    units = independent_rows(weights, groups)
    variance = float(pulls @ pulls) * units / (units - 1) if units > 1 else 0.0
    return Mean(value, math.sqrt(variance) / total, units)


def share_of(values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """The mean of values from 0 to 1, with Wilson's interval on the effective number of rows."""
    mean = mean_of(values, weights, groups)
    if not mean.units:
        return Estimate.undefined("these rows have no weight")
    share = min(max(mean.value, 0.0), 1.0)
    rows = mean.units
    if groups is not None and mean.error:
        rows = min(share * (1 - share) / mean.error**2, independent_rows(weights))
    low, high = wilson(share * rows, rows)
    return Estimate(value=share, low=low, high=high, method="wilson")
