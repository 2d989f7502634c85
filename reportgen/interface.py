"""The functions that Python users call."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec

from reportgen import api
from reportgen.config import OUTPUT_SETTINGS, overlay, read_settings
from reportgen.delivery.artefact import stored_report
from reportgen.errors import InputError
from reportgen.evaluation import Evaluation
from reportgen.metrics.custom import custom_metric
from reportgen.metrics.declaration import Metric
from reportgen.options import FilePath, Options, parse_options

P = ParamSpec("P")


def _evaluating(
    keywords: Callable[P, Options],
) -> tuple[
    Callable[Concatenate[Any, Any, P], Evaluation], Callable[Concatenate[Any, P], Evaluation]
]:
    """Both functions take the keywords of `Options`, for type checkers and help() alike."""

    def evaluate(model: Any, data: Any, *_: P.args, **options: P.kwargs) -> Evaluation:
        """Evaluate a model, as `reportgen build` does.

        `model` is a fitted object or a path. `data` is a path, a pandas or Polars frame, an
        array, or a pair (X, y); so are `train` and `validation`. The keywords are the command's
        options.
        """
        if model is None or _:
            raise InputError("Call evaluate(model, data), with any options as keywords.")
        return _run(model, data, options)

    def score(data: Any, *_: P.args, **options: P.kwargs) -> Evaluation:
        """Evaluate columns of predictions or scores, as `reportgen score` does."""
        if _:
            raise InputError("Call score(data), with any options as keywords.")
        return _run(None, data, options)

    for function in (evaluate, score):
        own = inspect.signature(function)
        positional = [*own.parameters.values()][:-2]
        parameters = [*positional, *inspect.signature(keywords).parameters.values()]
        function.__dict__["__signature__"] = own.replace(parameters=parameters)
    return evaluate, score


evaluate, score = _evaluating(Options)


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
    return Evaluation.of(api.run(model, data, options), options.templates)
