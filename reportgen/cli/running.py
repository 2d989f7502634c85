"""Running a command that makes a report: settings in, files and a summary out."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reportgen.cli.console import progress_bar, say_warning
from reportgen.errors import ReportgenError
from reportgen.formats import DEFAULT_FORMATS, parse_formats
from reportgen.progress import Progress

if TYPE_CHECKING:
    from reportgen.record.report import Report

_FOR_DOCUMENTS = ("out", "format", "quiet")


def evaluate_and_write(
    model: Path | None, data: Path, flags: Mapping[str, Any], *, settings: bool = True
) -> int:
    """The exit status: 1 if a policy was set and not met."""
    from reportgen.options import parse_options

    given = _given(flags)
    if settings:
        given = _with_settings(given, predictions=model is None)
    options = parse_options({k: v for k, v in given.items() if k not in _FOR_DOCUMENTS})

    def evaluate(progress: Progress) -> "Report":
        from reportgen import api

        return api.run(model, data, options, progress)

    return int(_publish(evaluate, given).verdict.status not in ("pass", "none"))


def render_and_write(stored: Path, flags: Mapping[str, Any]) -> None:
    from reportgen.delivery.artefact import stored_report

    _publish(lambda progress: stored_report(stored), _given(flags))


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value != []}


def _with_settings(given: dict[str, Any], *, predictions: bool) -> dict[str, Any]:
    from reportgen.config import NEVER_BY_DEFAULT, find_settings, overlay, read_settings

    if "config" in given:
        return overlay(read_settings(Path(given["config"]), predictions=predictions), given)
    found = find_settings(Path())
    settings = read_settings(found, predictions=predictions) if found else {}
    for name in NEVER_BY_DEFAULT:
        if settings.pop(name, None) and name not in given:
            say_warning(f"'{name}' in {found} is ignored. Pass --{name}, or --config {found}.")
    return overlay(settings, given)


def _publish(make: Callable[[Progress], "Report"], given: Mapping[str, Any]) -> "Report":
    from reportgen.delivery import outputs
    from reportgen.render.press import Press

    folder, quiet = Path(given.get("out", "report")), given.get("quiet", False)
    formats = parse_formats(given.get("format", DEFAULT_FORMATS))
    templates = Path(given["templates"]) if "templates" in given else None
    outputs.check_writable(folder)
    with Press(formats, templates) as press, progress_bar(quiet=quiet) as progress:
        report = make(progress)
        progress("Laying out the report", None)
        made = press.documents(report)
    written = outputs.write(folder, made.files, report, say_warning)
    for warning in made.warnings:
        say_warning(warning)
    if not quiet:
        _summarise(report, written)
    if made.failure:
        raise ReportgenError(made.failure)
    return report


def _summarise(report: "Report", written: list[Path]) -> None:
    from rich.console import Console
    from rich.text import Text

    from reportgen.render.terminal import summary

    console = Console()
    console.print(summary(report))
    if written:
        console.print(Text("\nWrote " + ", ".join(map(str, written))), soft_wrap=True)
