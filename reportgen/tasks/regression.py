"""Regression: one target, which is a quantity."""

import numpy as np

from reportgen.metrics import small_sample
from reportgen.metrics.predictions import Predictions
from reportgen.metrics.regression import errors
from reportgen.metrics.shape import spans_magnitudes
from reportgen.record.message import Quantity
from reportgen.record.sections.performance import Performance
from reportgen.tasks.common import baselines, mistakes
from reportgen.tasks.common.residuals import residuals
from reportgen.tasks.kind import Order, Results, Scores, Summary, TaskKind, TrivialModel
from reportgen.text.messages import msg, quantity


def order(rows: Predictions, explained: str = "r2") -> Order:
    first = ("rmse", "mae", explained)
    return (("rmsle", *first) if spans_magnitudes(rows) else first), ("median_ae", "bias")


def _baseline(test: Predictions, train: Predictions | None = None) -> TrivialModel:
    source, rows = baselines.fitted_on(test, train)
    trivial = baselines.constant(test, np.average(source.truth, axis=0, weights=source.weights))
    return msg("baseline.mean"), msg("baseline.mean_described", rows=rows), trivial


def _size_of_prediction(rows: Predictions) -> np.ndarray:
    """Large values are missed by more than small ones, and that is no weakness."""
    return np.abs(np.asarray(rows.predicted)).reshape(len(rows), -1).mean(axis=1)


def _summarise(results: Results) -> Summary:
    found = residuals(results)
    if found.logarithmic:
        low, *_, high = map(_ratio, found.quantiles)
        error = msg("performance.ratios", low=low, high=high)
    else:
        error = msg("performance.off_by", mae=typical_error(results))
    return Performance(answer=answer(results, error), residuals=found), ()


def _ratio(ratio: float) -> Quantity:
    """With two decimals, or as many as it takes not to read as 0 or 1."""
    places = next((p for p in range(2, 9) if round(ratio, p) not in (0, 1)), 2)
    return Quantity(value=ratio, unit="target", places=places)


def typical_error(results: Results) -> Quantity:
    return quantity(results.test.metrics["mae"], results.definitions["mae"])


def answer(results: Results, error: str) -> str:
    """The clause `error`, then how much of the variation is explained."""
    r2 = results.test.metrics["r2_weighted" if "r2_weighted" in results.headline else "r2"].value
    if r2 is None:
        return msg("performance.error_alone", error=error)
    if r2 <= 0:
        return msg("performance.explains_none", error=error)
    return msg("performance.explains", error=error, share=r2)


KIND = TaskKind(
    is_classification=False,
    several_targets=False,
    scores=Scores.NONE,
    metrics=errors.METRICS,
    parts=None,
    order=order,
    baseline=_baseline,
    skill_keys=(),
    robustness_key="rmse",
    small_sample=small_sample.few_large_errors,
    row_errors=mistakes.absolute_error,
    uncertainty=_size_of_prediction,
    mistake_size=lambda rows: np.abs(rows.predicted - rows.truth),
    summarise=_summarise,
)
