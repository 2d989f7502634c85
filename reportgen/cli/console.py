"""What the commands print while they work. Users' text is never read as markup."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from reportgen.progress import Progress, unwatched

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say_error(message: str) -> None:
    _say("Error: ", "bold red", message)


def say_warning(message: str) -> None:
    _say("Warning: ", "bold yellow", message)


@contextmanager
def progress_bar(*, quiet: bool) -> Iterator[Progress]:
    """A bar on stderr that vanishes when the work is done. Logs get none."""
    console = Console(stderr=True)
    if quiet or not console.is_terminal:
        yield unwatched
        return
    from rich import progress as bars

    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        steps = bar.add_task("Starting", total=None)
        shares = bar.add_task("", total=1, visible=False)

        def show(doing: str, done: float | None) -> None:
            bar.update(steps, description=_plain(doing), visible=done is None)
            bar.update(shares, description=_plain(doing), visible=done is not None)
            # A bar that reaches its end stops its clock for good.
            bar.update(shares, completed=min(done or 0, 0.99))

        yield show


def _say(prefix: str, style: str, message: str) -> None:
    Console(stderr=True, soft_wrap=True).print(Text.assemble((prefix, style), _plain(message)))


def _plain(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
