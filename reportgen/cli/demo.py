"""The command that trains a sample model and reports on it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from reportgen.cli import flags
from reportgen.errors import InputError

_NAMES = (
    "binary, multiclass, multilabel, multioutput_classification, regression or "
    "multioutput_regression"
)


@flags.taking(
    flags.option("out", str, "DIR", flags.OUTPUT, "The folder to write to. Default: demo/NAME."),
    *flags.DOCUMENTS[1:],
)
def demo(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of {_NAMES}.")] = "binary",
    **given: Any,
) -> None:
    """Train a sample model, offline, and report on it.

    \b
    Examples:
      reportgen demo
      reportgen demo regression --out tryout
    """
    from reportgen.cli.running import evaluate_and_write
    from reportgen.delivery.outputs import check_writable
    from reportgen.samples.train import MARKER, SAMPLES, write_sample

    sample = name.replace("-", "_")
    if sample not in SAMPLES:
        raise InputError(f"There is no demo called {name!r}. Use {_NAMES}.")
    folder = Path(given["out"] or Path("demo", sample))
    check_writable(folder)
    holds_work = (
        any(folder.glob("*.pkl")) or any(folder.glob("*.csv")) or any(folder.glob("*.toml"))
    )
    if holds_work and not (folder / MARKER).exists():
        raise InputError(
            f"{folder} holds files that the demo could replace. Give --out a new folder."
        )
    options = write_sample(sample, folder) | given | {"out": folder}
    evaluate_and_write(folder / "model.pkl", folder / "test.csv", options, settings=False)
