"""What was evaluated, how it was read, and with what."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from reportgen.record.base import Record

Role = Literal["model", "against", "test", "train", "validation", "code", "policy"]


class InputFile(Record):
    """`name` is never a path. An object passed from Python has no checksum."""

    role: Role
    name: str
    sha256: str | None = None
    size_bytes: int | None = None


class Provenance(Record):
    """`options` holds the settings that were given, by their Python names, less any file."""

    command: Literal["build", "score"]
    created: datetime
    seed: int
    files: list[InputFile]
    options: dict[str, JsonValue]
    versions: dict[str, str]


class ColumnReading(Record):
    """`unseen` counts rows with a category that the model never met."""

    name: str
    role: str
    kind: str
    missing: int = 0
    unseen: int = 0


class Reading(Record):
    """How one data file was read. `notes` are sentences, such as on its separator."""

    role: Role
    file: str
    rows: int
    rows_without_target: int = 0
    columns: list[ColumnReading]
    ignored: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
