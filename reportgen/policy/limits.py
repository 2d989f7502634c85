"""One limit on one metric: which side an estimate is on, and how to show that."""

import math
from dataclasses import dataclass
from typing import Literal

from reportgen.errors import InputError
from reportgen.record.base import Estimate, MetricInfo
from reportgen.record.message import Text
from reportgen.record.verdict import BETWEEN_GROUPS, Bound, Status
from reportgen.text import numbers
from reportgen.text.messages import msg, quantity

_MOST_EXTRA_DECIMALS = 8
# Normal quantiles for a two-sided 95% interval, and for 80% power.
_Z_INTERVAL, _Z_POWER = 1.959964, 0.841621
_RATIO = MetricInfo(label="", meaning="", direction="higher", lowest=0, highest=1)


@dataclass(frozen=True)
class Limit:
    bound: Bound
    value: float
    info: MetricInfo
    on: Literal["interval", "value"] = "interval"

    @property
    def is_change(self) -> bool:
        return self.bound in ("max_gap", "max_drop", "max_spread")

    @property
    def is_floor(self) -> bool:
        return self.bound in ("min", "min_ratio")

    @property
    def scale(self) -> MetricInfo:
        """The unit and range of what is limited: those of the metric, or of a ratio."""
        return _RATIO if self.bound == "min_ratio" else self.info

    def check_range(self) -> None:
        """Refuse a limit that the metric can never reach, such as a recall of 80."""
        lowest = -math.inf if self.scale.lowest is None else self.scale.lowest
        highest = math.inf if self.scale.highest is None else self.scale.highest
        if self.is_change:
            lowest, highest = (
                0 if self.bound == "max_spread" else lowest - highest,
                highest - lowest,
            )
        if not lowest <= self.value <= highest:
            as_share = lowest <= self.value / 100 <= highest and highest == 1
            raise InputError(
                f"{self.bound} = {self.value:g} is outside the possible range, "
                f"{lowest:g} to {highest:g}."
                + (f" For {self.value:g}%, write {self.value / 100:g}." if as_share else "")
            )

    def margin(self, number: float) -> float:
        """How far a number is on the right side; negative on the wrong one."""
        # 0.85 - 0.80 is not quite 0.05 in binary, which must not decide a release.
        if math.isclose(number, self.value, rel_tol=1e-12):
            return 0.0
        return number - self.value if self.is_floor else self.value - number

    def worst_end(self, estimate: Estimate) -> float | None:
        return estimate.low if self.is_floor else estimate.high

    def status(self, estimate: Estimate) -> Status:
        if estimate.value is None:
            return Status.INCONCLUSIVE
        if self.margin(estimate.value) < 0:
            return Status.INCONCLUSIVE if self._may_be_noise(estimate) else Status.FAIL
        if self.on == "value":
            return Status.PASS
        end = self.worst_end(estimate)
        meets = end is not None and self.margin(end) >= 0 and not estimate.unreliable
        return Status.PASS if meets else Status.INCONCLUSIVE

    def _may_be_noise(self, estimate: Estimate) -> bool:
        """Whether an estimate that noise alone inflates could hide a truth within the limit."""
        if self.bound in BETWEEN_GROUPS and self.on == "interval":
            # Even equal groups have a lowest and a highest, so a failure needs a real difference.
            return estimate.high == 1 if self.is_floor else estimate.low == 0
        if not self.scale.overstated or self.on == "value" or self.bound not in ("max", "max_gap"):
            return False
        return estimate.low is not None and self.margin(estimate.low) >= 0

    def rows_needed(self, estimate: Estimate, rows: int) -> int | None:
        """The rows that would settle the rule 80% of the time, if the estimate is the truth."""
        value, end = estimate.value, self.worst_end(estimate)
        if value is None or end is None or self.margin(value) <= 0 or estimate.unreliable:
            return None
        at_limit, at_value, at_end = self._relative_spreads(self.value, value, end)
        power = (_Z_INTERVAL * at_limit + _Z_POWER * at_value) / (_Z_INTERVAL * at_end)
        needed = max(
            math.ceil(rows * (power * (value - end) / (value - self.value)) ** 2), rows + 1
        )
        step = 10 ** max(len(str(needed)) - 2, 0)
        return -(-needed // step) * step

    def _relative_spreads(self, limit: float, value: float, end: float) -> list[float]:
        """A bounded score varies less near its bounds, as a binomial share does."""
        lowest, highest = self.scale.lowest, self.scale.highest
        if self.is_change or self.bound == "min_ratio" or lowest is None or highest is None:
            return [1, 1, 1]
        spreads = [math.sqrt(max((x - lowest) * (highest - x), 0)) for x in (limit, value, end)]
        return spreads if spreads[0] and spreads[2] else [1, 1, 1]

    @property
    def requirement(self) -> Text:
        """The limit exactly as it was set: "at least 80%", "at most 2.5 points"."""
        limit = quantity(self.value, self.scale)
        if self.is_change:
            stated = msg("rule.at_most_change", limit=limit)
        elif self.is_floor:
            stated = msg("rule.at_least", limit=limit)
        else:
            stated = msg("rule.at_most", limit=limit)
        return msg("rule.on_value", requirement=stated) if self.on == "value" else stated

    def observed(self, estimate: Estimate) -> Text:
        """The estimate and its interval, with the digits to show their side of the limit."""
        if estimate.value is None:
            return msg("rule.not_assessed")
        figures = [
            each for each in (estimate.value, estimate.low, estimate.high) if each is not None
        ]
        places = numbers.decimals(estimate, self.scale)
        for _ in range(_MOST_EXTRA_DECIMALS):
            if not any(self._misleads(figure, places) for figure in figures):
                break
            places += 1
        figure = quantity(estimate, self.scale, places)
        if not self.is_change:
            return msg("rule.level", figure=figure)
        if self.bound == "max_drop" and estimate.high is not None and estimate.high < 0:
            return msg("rule.gain", loss=figure)
        return msg("rule.loss", loss=figure)

    @property
    def _factor(self) -> int:
        return 100 if self.scale.unit == "share" else 1

    def _misleads(self, number: float, places: int) -> bool:
        rounded = round(number * self._factor, places) / self._factor
        return (self.margin(rounded) < 0) != (self.margin(number) < 0)
