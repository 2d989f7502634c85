"""What the record says in words, kept as facts: a message id with typed arguments."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler
from pydantic_core import core_schema
from typing_extensions import TypeAliasType

Unit = Literal["share", "score", "target"]


class Record(BaseModel):
    """A part of report.json: immutable, with no unknown key and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Quantity(Record):
    """A metric's value and interval, with what is needed to round it.

    `perfect` is the metric's best possible value. `places` fixes the decimals that are shown.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    unit: Unit
    perfect: float | None = None
    places: int | None = Field(default=None, ge=-400, le=400)


class Term(Record):
    """A name that catalogues translate, such as a metric's label. `term` is its English."""

    term: str


class Day(Record):
    date: datetime.date


Argument = TypeAliasType(
    "Argument",
    "bool | int | float | str | Message | Quantity | Term | Day | list[Argument] | None",
)


class Message(Record):
    """`id` names an entry of the catalogues, and `args` fills its placeholders."""

    id: str
    args: dict[str, Argument] = Field(default_factory=dict)


class Text(str):
    """A message in one language, which keeps the facts that it was made from."""

    message: Message

    def __new__(cls, words: str, message: Message) -> Self:
        text = super().__new__(cls, words)
        text.message = message
        return text

    def __reduce__(self) -> tuple[type[Self], tuple[str, Message]]:
        return type(self), (str(self), self.message)

    @property
    def id(self) -> str:
        return self.message.id

    @property
    def args(self) -> dict[str, Argument]:
        return self.message.args


class Wording:
    """Marks a field of `Words`. Pydantic would otherwise make a plain string of a `Text`."""

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.no_info_wrap_validator_function(
            lambda given, plain: given if isinstance(given, Text) else plain(given),
            core_schema.str_schema(),
        )


class Terminology:
    """Marks a field of `TermName`."""


# A `Text`. It is a plain string only for a user's own name, or in a record of format version 1.
Words = Annotated[str, Wording()]
# An English name that catalogues translate as it stands.
TermName = Annotated[str, Terminology()]


def N_(english: str) -> str:
    """Mark a term for the catalogues. It is translated when it is shown."""
    return english
