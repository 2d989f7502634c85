"""Metrics of predicted quantiles, prediction intervals and forecasts in time."""

from collections.abc import Callable

import numpy as np

from reportgen.metrics import parameters
from reportgen.metrics.declaration import (
    Figures,
    Hazard,
    Interval,
    MeasuredSample,
    metric,
    proportion,
)
from reportgen.metrics.regression.errors import error_metric, in_target_units, mae
from reportgen.metrics.regression.residuals import pairs
from reportgen.text.messages import msg


def pinball(actual: np.ndarray, predicted: np.ndarray, quantile: float) -> np.ndarray:
    """Each row's pinball loss."""
    shortfall = actual - predicted
    return np.maximum(quantile * shortfall, (quantile - 1) * shortfall)


@error_metric(
    "pinball_loss",
    "Pinball loss",
    "The mean error, with misses above and below weighted so that the true quantile does best.",
    "mean of max(q (y − ŷ), (q − 1)(y − ŷ))",
    hazard=Hazard.QUANTILE,
    parameter=parameters.QUANTILE,
)
def pinball_loss(sample: MeasuredSample) -> Figures:
    quantile = sample.parameter(parameters.QUANTILE)
    return in_target_units(sample, pairs(sample).mean(lambda y, p: pinball(y, p, quantile)))


@metric(
    "quantile_coverage",
    "Quantile coverage",
    "The share of true values at or below the prediction, which should match the quantile.",
    "share of rows with y ≤ ŷ",
    interval=Interval.WILSON,
    direction="target",
    unit="share",
    parameter=parameters.QUANTILE,
)
def quantile_coverage(sample: MeasuredSample) -> Figures:
    below = sample.totals.sum(lambda rows: sample.truth[rows] <= sample.predicted[rows])
    return proportion(below, sample.totals.weight)


def _summed(
    sample: MeasuredSample, term: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """The weighted sum of `term(actual, lower, upper)`."""
    lower, upper = sample.predictions.lower, sample.predictions.upper
    assert lower is not None and upper is not None
    columns = sample.truth, lower, upper
    return sample.totals.sum(lambda rows: term(*(each[rows].astype(float) for each in columns)))


@metric(
    "interval_coverage",
    "Interval coverage",
    "The share of true values inside their prediction interval, which should match its level.",
    "share of rows with l ≤ y ≤ u",
    interval=Interval.WILSON,
    direction="target",
    unit="share",
    parameter=parameters.LEVEL,
)
def interval_coverage(sample: MeasuredSample) -> Figures:
    inside = _summed(sample, lambda y, lower, upper: (lower <= y) & (y <= upper))
    return proportion(inside, sample.totals.weight)


@error_metric(
    "interval_width",
    "Interval width",
    "The mean width of the prediction intervals. Narrow is good only if they also cover.",
    "mean of (u − l)",
    hazard=None,
    parameter=parameters.LEVEL,
)
def interval_width(sample: MeasuredSample) -> Figures:
    widths = _summed(sample, lambda y, lower, upper: upper - lower)
    return in_target_units(sample, widths / sample.totals.weight)


@error_metric(
    "interval_score",
    "Interval score",
    "The width of the prediction intervals, plus a penalty for true values outside them.",
    "mean of (u − l) + 2 (distance of y outside l to u) / (1 − level)",
    hazard=Hazard.MISSES,
    parameter=parameters.LEVEL,
)
def interval_score(sample: MeasuredSample) -> Figures:
    penalty = 2 / (1 - sample.parameter(parameters.LEVEL))

    def score(y: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return upper - lower + penalty * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0))

    return in_target_units(sample, _summed(sample, score) / sample.totals.weight)


@error_metric(
    "mase",
    "MASE",
    "The mean error over that of the naive forecast; under 1 is better than that forecast.",
    "MAE / the naive forecast's MAE",
    "score",
    parameter=parameters.NAIVE_ERROR,
)
def mase(sample: MeasuredSample) -> Figures:
    scale, errors = sample.parameter(parameters.NAIVE_ERROR), mae.figures(sample)
    assert errors.reach is not None
    figures = Figures(errors.series / scale, reach=errors.reach / scale)
    return figures.unless(np.array([scale == 0]), msg("undefined.naive_is_exact"))


OF_INTERVALS = (interval_coverage, interval_width, interval_score)
