"""How the candidate does in groups of rows."""

from reportgen.record.base import Estimate, Record, Section


class SliceGroup(Record):
    name: str
    rows: int
    metrics: dict[str, Estimate]


class SlicedColumn(Record):
    column: str
    groups: list[SliceGroup]


class Slices(Section):
    columns: list[SlicedColumn]


class WeakSlices(Section):
    pass
