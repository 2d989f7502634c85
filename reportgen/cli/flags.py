"""The commands' flags, made from the options' declarations.

Each is None until given, so that settings can fill in.
"""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from reportgen.options import Options, OutputOptions, declared, flag
from reportgen.options.declaration import Command, Declared
from reportgen.options.groups import PANELS

Function = Callable[..., None]


def taking(command: Command, **helps: str) -> Callable[[Function], Function]:
    """Give a function the flags of `command`, which reach it through its **keywords.

    `helps` replaces the help of some flags.
    """
    known = declared(Options, OutputOptions).values()
    flags = [
        _parameter(each, helps.get(each.name, each.option.help))
        for panel in PANELS
        for each in known
        if each.option.panel == panel and command in each.option.commands
    ]

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [*list(signature.parameters.values())[:-1], *flags]
        function.__dict__["__signature__"] = signature.replace(parameters=parameters)
        function.__annotations__ = {each.name: each.annotation for each in parameters}
        return function

    return decorate


def _parameter(each: Declared, text: str) -> inspect.Parameter:
    spelling = flag(each.name)
    if each.option.negatable:
        spelling += "/" + flag(f"no_{each.name}")
    described = typer.Option(
        spelling,
        metavar=each.option.metavar,
        help=text,
        rich_help_panel=each.option.panel,
        show_default=False,
    )
    kind = _typed_as(each)
    return inspect.Parameter(
        each.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, described],
    )


def _typed_as(each: Declared) -> Any:
    """The type that Typer parses a flag's text into."""
    if each.takes_several and not each.option.commas:
        return list[str]
    return next((kind for kind in (bool, int, float) if each.type in (kind, kind | None)), str)
