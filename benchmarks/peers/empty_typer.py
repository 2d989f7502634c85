"""The least that a Typer program's --help costs."""

import typer

typer.run(lambda: None)
