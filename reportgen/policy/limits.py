"""One limit on one metric: which side an estimate is on, and how to show that."""

import math
from dataclasses import dataclass
from typing import Literal

from reportgen.errors import InputError
from reportgen.record import numbers
from reportgen.record.base import Estimate, MetricInfo
from reportgen.record.verdict import Bound, Status

_MOST_EXTRA_DECIMALS = 8


@dataclass(frozen=True)
class Limit:
    bound: Bound
    value: float
    info: MetricInfo
    on: Literal["interval", "value"] = "interval"

    @property
    def is_change(self) -> bool:
        return self.bound in ("max_gap", "max_drop")

    def check_range(self) -> None:
        """Refuse a limit that the metric can never reach, such as a recall of 80."""
        lowest = -math.inf if self.info.lowest is None else self.info.lowest
        highest = math.inf if self.info.highest is None else self.info.highest
        if self.is_change:
            lowest, highest = lowest - highest, highest - lowest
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
        return number - self.value if self.bound == "min" else self.value - number

    def worst_end(self, estimate: Estimate) -> float | None:
        return estimate.low if self.bound == "min" else estimate.high

    def status(self, estimate: Estimate) -> Status:
        if estimate.value is None:
            return Status.INCONCLUSIVE
        if self.margin(estimate.value) < 0:
            return Status.FAIL
        end = estimate.value if self.on == "value" else self.worst_end(estimate)
        return Status.PASS if end is not None and self.margin(end) >= 0 else Status.INCONCLUSIVE

    def rows_needed(self, estimate: Estimate, rows: int) -> int | None:
        """The rows at which the interval of an inconclusive estimate would clear the limit."""
        value, end = estimate.value, self.worst_end(estimate)
        if value is None or end is None or self.margin(value) <= 0:
            return None
        growth = ((value - end) / (value - self.value)) ** 2
        lowest, highest = self.info.lowest, self.info.highest
        if not self.is_change and lowest is not None and highest is not None:
            # A bounded score varies less near its bounds. This inverts Wilson's interval exactly.
            at_limit, at_end = ((x - lowest) * (highest - x) for x in (self.value, end))
            if at_limit > 0 and at_end > 0:
                growth *= at_limit / at_end
        needed = max(math.ceil(rows * growth), rows + 1)
        step = 10 ** max(len(str(needed)) - 2, 0)
        return -(-needed // step) * step

    @property
    def requirement(self) -> str:
        """The limit exactly as it was set: "at least 80%", "at most 2.5 points"."""
        shown = f"{self.value * self._scale:,.12g}".replace("-", "−")
        shown += "%" if self.info.unit == "share" else ""
        side = "at least" if self.bound == "min" else "at most"
        return f"{side} {_in_points(shown) if self.is_change else shown}"

    def observed(self, estimate: Estimate) -> str:
        """The estimate and its interval, with the digits to show their side of the limit."""
        if estimate.value is None:
            return "not assessed"
        ends = (
            [] if estimate.low is None or estimate.high is None else [estimate.low, estimate.high]
        )
        figures = [estimate.value, *ends]
        places = numbers.decimals(estimate, self.info)
        for _ in range(_MOST_EXTRA_DECIMALS):
            if not any(self._misleads(figure, places) for figure in figures):
                break
            places += 1
        # A plus sign on a loss would read as a gain.
        value, *shown = (
            numbers.number(figure, self.info, places, signed=self.is_change).removeprefix("+")
            for figure in figures
        )
        interval = f" ({shown[0]} to {shown[1]})" if shown else ""
        if self.is_change:
            return _in_points(value) + interval.replace("%", "")
        return value + interval

    @property
    def _scale(self) -> int:
        return 100 if self.info.unit == "share" else 1

    def _misleads(self, number: float, places: int) -> bool:
        rounded = round(number * self._scale, places) / self._scale
        return (self.margin(rounded) < 0) != (self.margin(number) < 0)


def _in_points(percentage: str) -> str:
    return percentage.replace("%", " point" if percentage.lstrip("−") == "1%" else " points")
