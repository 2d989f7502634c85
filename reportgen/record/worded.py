"""Parts of the record that hold words, and how the facts behind those are stored."""

from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from reportgen.record.message import Message, Record, Text, Wording

_FACTS_SCHEMA = {
    "type": "object",
    "description": "For each field that holds words, the message id and arguments behind them.",
}


def _allow_facts(schema: dict[str, Any]) -> None:
    schema["properties"]["facts"] = _FACTS_SCHEMA


class Worded(Record):
    """In JSON, each field of `Words` holds English, and `facts` holds its message by field name."""

    model_config = ConfigDict(json_schema_extra=_allow_facts)

    @model_validator(mode="before")
    @classmethod
    def _read_facts(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("facts"), dict):
            return data
        fields = dict(data)
        for name, facts in fields.pop("facts").items():
            fields[name] = _joined(fields.get(name), facts)
        return fields

    @model_serializer(mode="wrap")
    def _write_facts(self, plain: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # A return type would replace the fields in the JSON Schema.
        content = plain(self)
        names = (name for name in fields_marked(type(self), Wording) if name in content)
        if facts := {name: found for name in names if (found := _facts(getattr(self, name)))}:
            content["facts"] = facts
        return content


@cache
def fields_marked(model: type[BaseModel], mark: type) -> tuple[str, ...]:
    """The names of a model's fields whose type holds an instance of `mark`, at any depth."""
    return tuple(
        name
        for name, field in model.model_fields.items()
        if any(isinstance(each, mark) for each in (*field.metadata, *_parts(field.annotation)))
    )


def _parts(annotation: object) -> Iterator[object]:
    for part in get_args(annotation):
        yield part
        yield from _parts(part)


def _facts(words: object) -> object:
    if isinstance(words, Text):
        return words.message.model_dump(mode="json", exclude_defaults=True)
    if isinstance(words, list) and any(isinstance(each, Text) for each in words):
        return [_facts(each) for each in words]
    return None


def _joined(words: object, facts: object) -> object:
    if facts is None:
        return words
    if isinstance(words, list) and isinstance(facts, list):
        return [_joined(*pair) for pair in zip(words, facts, strict=True)]
    if not isinstance(words, str):
        raise ValueError("its facts belong to no words")
    return Text(words, Message.model_validate(facts))
