"""Running the real command, in this process where that is enough."""

import io
import json
import pickle
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from reportgen.cli.app import main


@dataclass
class Run:
    status: int
    out: str
    err: str


def run(*arguments):
    out, err, status = io.StringIO(), io.StringIO(), 0
    argv = ["reportgen", *map(str, arguments)]
    with patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return Run(status, out.getvalue(), err.getvalue())


def record(*arguments, out="report"):
    result = run(*arguments, "--format", "json", "--out", out)
    assert result.status == 0, result.err
    return json.loads(Path(out, "report.json").read_text(encoding="utf-8"))


def saved(model, path="model.pkl"):
    Path(path).write_bytes(pickle.dumps(model))
    return path
