"""Where should the threshold be?"""

from reportgen.record.base import Estimate, Record, Section


class OperatingPoint(Record):
    threshold: float | None
    chosen_on: str
    metrics: dict[str, Estimate]


class TradeOff(Section):
    points: list[OperatingPoint]
