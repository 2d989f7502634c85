"""The gettext catalogues, one for each language, and which of them is in use."""

import gettext
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path

from babel import Locale

from reportgen.errors import InputError
from reportgen.text.po_files import read_entries

ENGLISH = "en"
FOLDER = Path(__file__).with_name("locales")

_language = ContextVar("language", default=ENGLISH)


class Catalogue:
    """One language. An entry is named by a message id or, for the page's own words, by English."""

    def __init__(self, language: str) -> None:
        if language not in languages():
            raise InputError(
                f"This reportgen cannot write the language '{language}'. Upgrade it, or render "
                "the report with --language en."
            )
        self.entries: dict[tuple[str | None, str], tuple[str, ...]] = {}
        for path in sorted(FOLDER.glob(f"{language}*.po"), key=lambda each: -len(each.name)):
            for context, name, forms in read_entries(path):
                if all(forms):
                    self.entries[context, name] = forms
        (header,) = self.entries.pop((None, ""))
        fields = dict(line.split(": ", 1) for line in header.splitlines())
        self.locale = Locale.parse(fields["Language"])
        self.plural_forms = fields["Plural-Forms"]
        self._plural_form = gettext.c2py(self.plural_forms.partition("plural=")[2].rstrip("; "))

    @property
    def tag(self) -> str:
        """The language as HTML and PDF name it: "en-GB"."""
        return str(self.locale).replace("_", "-")

    def find(self, name: str, count: float = 1, context: str | None = None) -> str | None:
        """An entry's text, in the plural form for `count`."""
        forms = self.entries.get((context, name))
        if forms is None or len(forms) == 1:
            return (forms and forms[0]) or None
        return forms[self._plural_form(round(abs(count)))]

    def inflect(self, term: str, form: str) -> str | None:
        """A term, in English or translated, in a grammatical form such as "the" or "of"."""
        return self.find(self._english.get(term, term), context=form)

    @cached_property
    def _english(self) -> dict[str, str]:
        inflected = (name for context, name in self.entries if context)
        return {self.find(name) or name: name for name in inflected}


def languages() -> list[str]:
    return sorted({path.name.partition(".")[0] for path in FOLDER.glob("*.po")})


def find_language(given: str) -> str:
    """The catalogue for what a user typed, such as "fr", "FR" or "fr-CA"."""
    language = given.strip().replace("_", "-").partition("-")[0].lower()
    if language not in languages():
        raise InputError(f"There is no language '{given}'. Use one of: {', '.join(languages())}.")
    return language


@cache
def catalogue(language: str) -> Catalogue:
    return Catalogue(language)


def current() -> Catalogue:
    return catalogue(_language.get())


@contextmanager
def in_language(language: str) -> Iterator[None]:
    """Format and translate in this language, in this thread, until the block ends."""
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)
