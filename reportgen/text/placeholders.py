"""Filling a catalogue entry's placeholders. docs/translating.md lists their formats."""

import re
from collections.abc import Callable, Iterator, Mapping
from string import Formatter
from typing import Any

from babel.dates import format_date, format_skeleton

from reportgen.record.message import Argument, Day, Message, Quantity, Term
from reportgen.text import numbers
from reportgen.text.catalogue import current

_LIST = re.compile(r"(and|or)(\d*)")
_PERCENT = re.compile(r"percent(\d?)")
_JOINERS = {"commas": "list.comma", "semicolons": "list.semicolon"}


def words(message: Message) -> str:
    """A message in the current language. KeyError if its catalogue has no such entry."""
    count = message.args.get("count", 1)
    pattern = current().find(message.id, count if isinstance(count, int | float) else 1)
    if pattern is None:
        raise KeyError(message.id)
    return fill(pattern, message.args)


def fill(pattern: str, args: Mapping[str, Argument]) -> str:
    """`pattern` with each {name} or {name:format|format} replaced by its argument."""
    return "".join(literal + filled for literal, _, filled in pieces(pattern, args))


def pieces(pattern: str, args: Mapping[str, Argument]) -> Iterator[tuple[str, str, str]]:
    """Each stretch of a pattern's own words, the next placeholder's name, and what fills that."""
    for literal, name, spec, _ in Formatter().parse(pattern):
        value: Any = "" if name is None else args[name]
        for step in filter(None, (spec or "").split("|")):
            value = _apply(step, value)
        yield literal, name or "", _default(value)


def inflect(label: str, form: str) -> str:
    """A term in the middle of a sentence, with its article where the language wants one."""
    language = current()
    return language.inflect(label, form) or numbers.in_sentence(language.find(label) or label)


def capitalise(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    """With a capital and a full stop."""
    return capitalise(text) + "." * (not text.endswith((".", "?", "!")))


def _default(value: Argument) -> str:
    match value:
        case str():
            return value
        case None:
            return numbers.undefined()
        case bool():
            return str(value)
        case int():
            return numbers.plain(value)
        case float():
            return numbers.plain(value, ",.6g")
        case Message():
            return words(value)
        case Quantity():
            return numbers.value(value, value)
        case Term():
            return current().find(value.term) or value.term
        case Day():
            return format_date(value.date, "long", current().locale)
    return numbers.listing([_default(each) for each in value])


def _apply(step: str, value: Any) -> Any:
    if isinstance(value, list):
        return _apply_to_list(step, value)
    if value is None:
        return numbers.undefined()
    if step in _OF_WORDS:
        return _OF_WORDS[step](_default(value))
    if isinstance(value, Quantity):
        return _OF_QUANTITIES[step](value)
    if isinstance(value, Term):
        return inflect(value.term, step)
    if isinstance(value, Day):
        return format_skeleton(step, value.date, locale=current().locale)
    if step.startswith("count."):
        return numbers.count(value, step.removeprefix("count."))
    if percent := _PERCENT.fullmatch(step):
        return numbers.percent(value, int(percent[1] or 0))
    if step == "repr":  # It may be typed back as an option, so its minus is a hyphen.
        return numbers.plain(value, "").replace("−", "-")
    return numbers.plain(value, step)


def _apply_to_list(step: str, values: list[Any]) -> Any:
    if listed := _LIST.fullmatch(step):
        names = [_default(each) for each in values]
        most = int(listed[2] or 5) or len(names)
        return numbers.listing(names, most, either=listed[1] == "or")
    if step == "sentences":
        return " ".join(map(_default, values))
    if step in _JOINERS:
        return words(Message(id=_JOINERS[step])).join(map(_default, values))
    return [_apply(step, each) for each in values]


_OF_WORDS: dict[str, Callable[[str], str]] = {
    "quote": lambda text: words(Message(id="text.quoted", args={"text": text})),
    "lower": numbers.in_sentence,
    "cap": capitalise,
    "sentence": sentence,
    "clause": lambda text: text.rstrip("."),
    "points": numbers.in_points,
    # A plus sign on a loss would read as a gain.
    "unsigned": lambda text: text.replace("+", ""),
}
_OF_QUANTITIES: dict[str, Callable[[Quantity], str]] = {
    "interval": lambda each: numbers.interval(each, each),
    "with_interval": lambda each: numbers.with_interval(each, each),
    "change": lambda each: numbers.change(each, each),
    "exact": lambda each: numbers.exact(each.value or 0, each),
}
