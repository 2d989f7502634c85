"""From a metric's figures to estimates, by the method that its declaration names."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reportgen.metrics.declaration import Figures, Interval, Metric, Sample, Undefined
from reportgen.metrics.totals import Z, rows_behind
from reportgen.record.base import Estimate
from reportgen.stats import confidence_intervals
from reportgen.stats.plain_bootstrap import repeated
from reportgen.stats.reliability import unreliable
from reportgen.stats.resampling import Resampling

ROUNDING = 1e-10  # spread below this share of a value is rounding error
NO_INTERVAL = "One row or group cannot show how much the value varies."
UNSEEN = "bound on unseen cases"
_FEWEST_DEFINED = 0.8
# DeLong's interval stands alone from 30 rows of each class, and ten rows' worth of misordering.
_ENOUGH_OF_A_CLASS = 29.5
_ENOUGH_MISORDERED = 10
_THROUGH_INFLUENCES = (Interval.STUDENTISED, Interval.ROOT, Interval.FISHER, Interval.ORDER)


@dataclass(frozen=True, eq=False)
class Spread:
    """What a paired test needs of one model's figure."""

    resampled: np.ndarray
    influence: np.ndarray | None
    reach: float


@dataclass(frozen=True, eq=False)
class Reading:
    """One metric on one sample, with a column for each part."""

    metric: Metric
    figures: Figures
    sample: Sample
    resampling: Resampling

    @cached_property
    def value(self) -> np.ndarray:
        return self.metric.within_range(self.figures.series[0])

    @cached_property
    def influence(self) -> np.ndarray:
        return self.resampling.influence(self.figures.series)

    @cached_property
    def resampled(self) -> np.ndarray:
        if self.metric.interval is Interval.REPEATED:
            return repeated(self.metric, self.sample.predictions, self.resampling)[:, None]
        if self.metric.interval in _THROUGH_INFLUENCES:
            # Through influences: a ratio explodes in resamples that nearly lose its denominator.
            return self.resampling.resampled(self.resampling.linear(self.value, self.influence))
        return self.resampling.resampled(self.figures.series)

    @cached_property
    def reach(self) -> np.ndarray:
        reach = self.figures.reach
        if self.figures.among is not None:
            rows = self.figures.among[0] / self.resampling.weight[0] * self.resampling.rows
            reach = self.resampling.unseen(rows)
        if reach is None:
            reach = self.resampling.unseen(self.resampling.rows) * np.fmax(np.abs(self.value), 1)
        return np.broadcast_to(reach, self.value.shape)

    def spread(self) -> Spread | None:
        """Copied out of the figures, so that they can be freed."""
        if self.metric.interval is Interval.TAIL:
            return None
        opaque = self.metric.interval is Interval.REPEATED
        influence = None if opaque else self.influence[:, 0].copy()
        return Spread(self.resampled[:, 0].copy(), influence, float(self.reach[0]))

    def estimates(self) -> list[Estimate]:
        undefined = self.figures.undefined
        if len(undefined) == len(self.value):
            return [Estimate.undefined(undefined[i]) for i in range(len(undefined))]
        opaque = self.metric.interval is Interval.REPEATED
        if opaque and np.isfinite(self.resampled).mean() < _FEWEST_DEFINED:
            reason = "The function has no value in many resamples, so it has no interval."
            return [Estimate(value=self.value[0], reason=reason)]
        with np.errstate(all="ignore"):
            low, high, method = _METHODS[self.metric.interval](self)
            low = self.metric.within_range(np.minimum(low - self.figures.optimism, self.value))
            high = self.metric.within_range(np.maximum(high, self.value))
            flat = ~(high - low > ROUNDING * np.abs(self.value))
            reach = np.maximum(self.reach, ROUNDING * np.abs(self.value))
            low = np.where(flat, self.metric.within_range(self.value - reach), low)
            high = np.where(flat, self.metric.within_range(self.value + reach), high)
        methods = np.where(flat, UNSEEN, method).tolist()
        numbers = self.value.tolist(), low.tolist(), high.tolist()
        columns = zip(*numbers, methods, unreliable(self), strict=True)
        return [
            Estimate.undefined(undefined[i]) if i in undefined else self._estimate(*column)
            for i, column in enumerate(columns)
        ]

    def _estimate(
        self, value: float, low: float, high: float, method: str, why: str | None
    ) -> Estimate:
        if self.resampling.units < 2 and self.metric.interval is not Interval.WILSON:
            return Estimate(value=value, reason=NO_INTERVAL)
        if not 0 < high - low < math.inf:
            return Estimate(value=value, reason="The numbers are too extreme for an interval.")
        return Estimate(value=value, low=low, high=high, method=method, unreliable=why)

    def named(self, method: str) -> str:
        """The method, with what was resampled where that is not simply the rows."""
        grouped = self.resampling.groups is not None
        if self.resampling.is_blocked:
            units = "groups" if grouped else "rows"
            return f"{method}, {units} in {self.resampling.block_count:,} blocks"
        return f"{method}, by group" if grouped else method

    def allowing_for_unseen(
        self, low: np.ndarray, high: np.ndarray
    ) -> confidence_intervals.Interval95:
        """The interval, reaching at least as far to the worse side as unseen cases could."""
        if self.metric.info.direction == "higher":
            return np.fmin(low, self.value - self.reach), np.fmax(high, self.value)
        return np.fmin(low, self.value), np.fmax(high, self.value + self.reach)


def read(metric: Metric, sample: Sample, resampling: Resampling) -> Reading | Estimate:
    """The metric's reading, or the undefined estimate that stands for all its columns."""
    try:
        return Reading(metric, metric.figures(sample), sample, resampling)
    except Undefined as reason:
        return Estimate.undefined(str(reason))


_Result = tuple[np.ndarray, np.ndarray, np.ndarray | str]


def _wilson(reading: Reading) -> _Result:
    among, resampling = reading.figures.among, reading.resampling
    assert among is not None
    if resampling.is_plain:
        low, high = confidence_intervals.modified_wilson(reading.value, among[0])
        usual = np.equal((low, high), confidence_intervals.wilson(reading.value, among[0])).all(
            axis=0
        )
        return low, high, np.where(usual, "Wilson", "modified Wilson")
    rows = among[0]
    if resampling.weights is not None:
        squared = reading.metric.figures(reading.sample.shared(_with_squared_weights)).among
        assert squared is not None
        rows = (among[0] / resampling.weights.max()) ** 2 / squared[0]
    grouped = resampling.groups is not None
    units = rows
    if grouped:
        blocks = 1 / np.square(resampling.influence(among) / among[0]).sum(axis=0)
        # Blocks that nearly all hold some of the denominator are counting several groups each.
        filled = blocks > resampling.block_count / 2
        units = blocks * np.where(
            filled, resampling.effective_units / resampling.block_count, 1
        ).clip(1)
    count = confidence_intervals.design_count(
        reading.value, reading.influence, rows, units, grouped
    )
    return *confidence_intervals.wilson(reading.value, count), reading.named(
        "Wilson on the effective count"
    )


def _with_squared_weights(sample: Sample) -> Sample:
    weights = sample.totals.weights
    assert weights is not None
    return Sample(replace(sample.predictions, weights=np.square(weights / weights.max())))


def _delong(reading: Reading) -> _Result:
    method = "DeLong on the logit scale"
    if reading.figures.variance is not None:
        margin = Z * np.sqrt(reading.figures.variance)
    else:
        margin, method = _margin(reading), reading.named(method)
    value = reading.value
    low, high = confidence_intervals.on_logit_scale(value, margin)
    # The variance comes from misordered rows, and a sample with few of them understates it.
    nearer = np.minimum(value, 1 - value)
    scarcer = rows_behind(reading.reach / (1 - nearer))
    few = (scarcer < _ENOUGH_OF_A_CLASS) | (scarcer * nearer < _ENOUGH_MISORDERED)
    if not few.any():
        return low, high, method
    other = np.maximum(reading.resampling.effective_units - scarcer, scarcer)
    lowest, highest = confidence_intervals.newcombe(value, scarcer, other)
    low, high = np.where(few, [np.fmin(low, lowest), np.fmax(high, highest)], [low, high])
    return low, high, np.where(few, f"{method}, with Newcombe's score interval", method)


def _margin(reading: Reading) -> np.ndarray:
    return confidence_intervals.student(
        confidence_intervals.degrees_of_freedom(reading.influence)
    ) * confidence_intervals.standard_error(reading.influence)


def _logit(reading: Reading) -> _Result:
    margin, method = _margin(reading), "jackknife on the logit scale"
    if reading.figures.variance is not None:
        margin = np.maximum(margin, Z * np.sqrt(reading.figures.variance))
        method = "jackknife or binomial on the logit scale"
    low, high = confidence_intervals.on_logit_scale(reading.value, margin)
    high = np.where(reading.value > 0, high, reading.reach)
    return *reading.allowing_for_unseen(low, high), reading.named(method)


def _counts(reading: Reading) -> _Result:
    value, resampled, resampling = reading.value, reading.resampled, reading.resampling
    low, high = confidence_intervals.tails(resampled)
    if np.isfinite(reading.metric.bounds).all():
        # Resamples are as biased against the value as the value is against the truth.
        bias = resampled.mean(axis=0) - reading.figures.series[1]
        low, high = low - 2 * np.maximum(bias, 0), high - 2 * np.minimum(bias, 0)
    if resampling.groups is not None:
        groups = min(resampling.effective_units, resampling.block_count)
        stretch = (
            confidence_intervals.student(groups - 1) / Z * np.sqrt(groups / max(groups - 1, 1))
        )
        low, high = value - (value - low) * stretch, value + (high - value) * stretch
        # Pseudo-counts are single rows, but an unseen mistake could be a whole group's.
        flat = confidence_intervals.standard_error(reading.influence) <= ROUNDING
        low = np.where(flat, np.minimum(low, value - reading.reach), low)
        high = np.where(flat, np.maximum(high, value + reading.reach), high)
    return low, high, reading.named("bootstrap with pseudo-counts")


def _studentised(reading: Reading, power: int = 1) -> _Result:
    value = reading.value
    influence = reading.influence * power * value ** (power - 1)
    low, high = confidence_intervals.studentised(
        value**power, influence, reading.resampling, reading.metric.bounds
    )
    return low ** (1 / power), high ** (1 / power), reading.named("studentised bootstrap")


def _loss(reading: Reading) -> _Result:
    low, high, method = _studentised(reading)
    return *reading.allowing_for_unseen(low, high), method


def _gaps(reading: Reading) -> _Result:
    assert reading.figures.ends is not None
    low, high, _ = _loss(reading)
    low = np.fmin(low, reading.figures.ends[0])
    return low, high, reading.named("bootstrap allowing for bias")


def _fisher(reading: Reading) -> _Result:
    value, variance = reading.value, reading.figures.variance
    margin = _margin(reading) / (1 - value**2)
    if variance is not None:
        margin = np.maximum(margin, Z * np.sqrt(variance))
    low, high = np.tanh(np.arctanh(value) - margin), np.tanh(np.arctanh(value) + margin)
    return low, high, reading.named("jackknife on Fisher's scale")


def _order(reading: Reading) -> _Result:
    if reading.figures.ends is None:  # a mean of medians
        return _studentised(reading)
    low, high = reading.figures.ends
    if reading.resampling.is_plain:
        return low, high, "order statistics"
    lowest, highest, method = _studentised(reading)
    return np.fmin(low, lowest), np.fmax(high, highest), f"order statistics, with a {method}"


def _tail(reading: Reading) -> _Result:
    return reading.value, reading.value + reading.reach, "exponential tail"


def _repeated(reading: Reading) -> _Result:
    resampled = reading.resampled[np.isfinite(reading.resampled[:, 0])]
    units = reading.resampling.effective_units
    stretch = confidence_intervals.student(min(units, len(resampled)) - 1) * np.sqrt(
        units / max(units - 1, 1)
    )
    margin = stretch * resampled.std(axis=0, ddof=1)
    # Percentiles show the skew, but there are too few resamples to rest on them alone.
    low, high = confidence_intervals.tails(resampled)
    low, high = np.minimum(low, reading.value - margin), np.maximum(high, reading.value + margin)
    return low, high, f"bootstrap, {len(resampled)} resamples"


_METHODS: dict[Interval, Callable[[Reading], _Result]] = {
    Interval.WILSON: _wilson,
    Interval.DELONG: _delong,
    Interval.COUNTS: _counts,
    Interval.LOGIT: _logit,
    Interval.LOSS: _loss,
    Interval.STUDENTISED: _studentised,
    Interval.ROOT: lambda reading: _studentised(reading, power=2),
    Interval.FISHER: _fisher,
    Interval.ORDER: _order,
    Interval.GAPS: _gaps,
    Interval.TAIL: _tail,
    Interval.REPEATED: _repeated,
}
