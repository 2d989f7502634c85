"""Small real reports of every task, each built once per test process."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from reportgen.samples.train import SAMPLES, write_sample

import reportgen

TASKS = tuple(SAMPLES)


@cache
def sample(task):
    """The folder of a demo's models and data, and the options that the demo uses. Read only."""
    folder = Path(tempfile.mkdtemp(prefix="reportgen-sample-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder, write_sample(task, folder)


@cache
def report(task="binary"):
    """The demo's report: with training rows and a previous model and, for binary, a policy."""
    folder, options = sample(task)
    return reportgen.evaluate(folder / "model.pkl", folder / "test.csv", **options)


@cache
def plain_report(task="binary"):
    """The report that the model and the test rows alone give."""
    folder, _ = sample(task)
    return reportgen.evaluate(folder / "model.pkl", folder / "test.csv")
