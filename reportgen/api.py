"""The functions that Python users call."""

import inspect
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, Literal, ParamSpec, Protocol

import numpy as np

from reportgen import pipeline
from reportgen.config import OUTPUT_SETTINGS, overlay, read_settings
from reportgen.data.given_predictions import predictions_table
from reportgen.delivery.artefact import stored_report
from reportgen.errors import InputError
from reportgen.evaluation import Evaluation
from reportgen.metrics.custom import custom_metric
from reportgen.metrics.declaration import Metric
from reportgen.options import FilePath, Options, parse_options

P = ParamSpec("P")
# With any of these, y_pred is a table whose columns the caller has described.
_DESCRIBE_TABLE = ("prediction", "score", "probability", "id")


class _Evaluate(Protocol[P]):
    def __call__(
        self, model: Any, data: Any, y: Any = None, *_: P.args, **options: P.kwargs
    ) -> Evaluation: ...


class _Score(Protocol[P]):
    def __call__(
        self, data: Any, y_pred: Any = None, *_: P.args, **options: P.kwargs
    ) -> Evaluation: ...


def _evaluating(keywords: Callable[P, Options]) -> tuple[_Evaluate[P], _Score[P]]:
    """Both functions take the keywords of `Options`, for type checkers and help() alike."""

    def evaluate(
        model: Any, data: Any, y: Any = None, *_: P.args, **options: P.kwargs
    ) -> Evaluation:
        """Evaluate a model, as `reportgen build` does: evaluate(model, X, y).

        `model` is a fitted object or a path. `data` is a path, a pandas or Polars frame, an
        array, or a pair (X, y); so are `train` and `validation`. `y` holds the true values, or
        is their file, unless `data` has a column of them. The keywords are the command's options.
        """
        if model is None or _:
            raise InputError("Call evaluate(model, X, y), with any options as keywords.")
        return _run(model, data, _with_truth(y, options))

    def score(data: Any, y_pred: Any = None, *_: P.args, **options: P.kwargs) -> Evaluation:
        """Evaluate predictions, as `reportgen score` does: score(table) or score(y_true, y_pred).

        `y_pred` holds labels, quantities, the scores of the positive class, or one column of
        probabilities for each class.
        """
        if _:
            raise InputError(
                "Call score(table) or score(y_true, y_pred), with options as keywords."
            )
        if y_pred is None:
            return _run(None, data, options)
        given = _with_truth(data, options)
        described = any(given.get(name) is not None for name in _DESCRIBE_TABLE)
        if not (
            described or isinstance(data, str | PathLike) or isinstance(y_pred, str | PathLike)
        ):
            y_pred, parts = predictions_table(data, y_pred, given.get("task"))
            given |= parts
        return _run(None, y_pred, given)

    for function in (evaluate, score):
        own = inspect.signature(function)
        positional = [*own.parameters.values()][:-2]
        parameters = [*positional, *inspect.signature(keywords).parameters.values()]
        function.__dict__["__signature__"] = own.replace(parameters=parameters)
    return evaluate, score


evaluate, score = _evaluating(Options)


def _with_truth(truth: Any, options: dict[str, Any]) -> dict[str, Any]:
    if truth is None:
        return options
    if options.get("labels") is not None:
        raise InputError("The true values are given twice. Leave out labels.")
    # Options would take a list for so many values of the option.
    return options | {
        "labels": np.array(truth, dtype=object) if isinstance(truth, list | tuple) else truth
    }


def load(path: FilePath) -> Evaluation:
    """A stored report: its report.json, its PDF, or their folder."""
    return Evaluation.of(stored_report(Path(path)))


def metric(
    *,
    direction: Literal["higher", "lower"],
    needs: Literal["labels", "scores"] = "labels",
    label: str | None = None,
    meaning: str | None = None,
    lowest: float | None = None,
    highest: float | None = None,
) -> Callable[[Callable[..., float]], Metric]:
    """Declare `function(y_true, y_pred)` as a metric. Its name is its key in policy rules."""
    return lambda function: custom_metric(
        function,
        direction=direction,
        needs=needs,
        label=label,
        meaning=meaning,
        lowest=lowest,
        highest=highest,
    )


def _run(model: Any, data: Any, keywords: dict[str, Any]) -> Evaluation:
    given = {name: value for name, value in keywords.items() if value is not None}
    if "config" in given:
        settings = read_settings(Path(given["config"]), predictions=model is None)
        given = overlay({k: v for k, v in settings.items() if k not in OUTPUT_SETTINGS}, given)
    options = parse_options(given)
    return Evaluation.of(pipeline.run(model, data, options), options.templates)
