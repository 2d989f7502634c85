"""Finds and fills templates, a team's own before the built-in ones."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from reportgen.errors import InputError
from reportgen.render.filters import FILTERS


@cache
def environment(templates: Path | None) -> jinja2.Environment:
    """An override reaches the file that it replaces as "default/NAME"."""
    built_in = jinja2.PackageLoader("reportgen.templates", "")
    loaders: list[jinja2.BaseLoader] = [built_in, jinja2.PrefixLoader({"default": built_in})]
    if templates is not None:
        loaders.insert(0, jinja2.FileSystemLoader(templates, encoding="utf-8-sig"))
    # Sandboxed, since a settings file found by default may name the folder.
    result = SandboxedEnvironment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=jinja2.select_autoescape(["html", "xml"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    result.filters.update(FILTERS)
    return result


def compile_all(templates: Path | None) -> None:
    """Compile the page's templates now, rather than on first use."""
    for name in environment(None).list_templates(["html", "css", "js"]):
        if not name.startswith("default/"):
            environment(templates).get_template(name)


@contextmanager
def blaming(templates: Path | None) -> Iterator[None]:
    """Turn a failure inside a team's own template into an error that names file and line."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if templates and Path(f.filename).is_relative_to(templates)]
        if not own:
            raise
        problem = getattr(error, "message", None) or f"{type(error).__name__}: {error}"
        raise InputError(
            f"{own[-1].filename}, line {own[-1].lineno}: {problem.rstrip('.')}. "
            "Correct the template, or remove it to use the built-in one."
        ) from error
