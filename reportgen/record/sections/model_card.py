"""What the model is for, and the data that it was tested on."""

import datetime

from reportgen.record.base import Section
from reportgen.record.message import Record
from reportgen.record.provenance import Role


class Card(Record):
    """The owner's own account of a model, in their words."""

    owner: str | None = None
    version: str | None = None
    intended_use: str | None = None
    data: str | None = None
    limitations: str | None = None
    out_of_scope: str | None = None


class TimeSpan(Record):
    """The first and last value of --time: days, or numbers such as years."""

    first: datetime.date | float
    last: datetime.date | float


class FileSummary(Record):
    """The rows of one file that were evaluated.

    `outcome` is the positive class's share, the commonest class's share among several, or the
    mean of a numeric target. It is weighted as the metrics are, and per unit of any exposure.
    `missing` is the share of the model's input cells that are blank, in `incomplete` columns.
    """

    role: Role
    file: str
    rows: int
    rows_without_target: int = 0
    period: TimeSpan | None = None
    outcome: float | None = None
    missing: float | None = None
    incomplete: int = 0


class ModelCard(Section):
    card: Card | None = None
    files: list[FileSummary]
    per_exposure: bool = False
