"""Where a regression's errors lie, binned so that the report holds no row."""

import numpy as np

from reportgen.metrics.shape import spans_magnitudes
from reportgen.record.sections.performance import Density, Histogram, Residuals
from reportgen.tasks.kind import Results

_MOST_VALUES = 2_000_000
_GRID = 64
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def residuals(results: Results) -> Residuals:
    whole = results.predictions
    predictions = results.sample(max(_MOST_VALUES // whole.truth[0].size, 1))
    actual, predicted = predictions.truth.ravel(), np.asarray(predictions.predicted).ravel()
    weights = None
    if predictions.weights is not None and predictions.weights.any():
        weights = np.repeat(predictions.weights, len(actual) // len(predictions))

    # Where there are zeros, one is added to both sides, as RMSLE does.
    logarithmic = spans_magnitudes(whole) and min(actual.min(), predicted.min()) >= 0
    shift = int(logarithmic and min(actual.min(), predicted.min()) == 0)
    if logarithmic:
        actual, predicted = np.log(actual + shift), np.log(predicted + shift)
    residual = predicted - actual
    undo = np.exp if logarithmic else np.positive
    return Residuals(
        logarithmic=logarithmic,
        shift=shift,
        predicted_by_actual=_density(actual, predicted, weights, undo),
        residual_by_predicted=_density(predicted, residual, weights, undo),
        histogram=_histogram(residual, weights, undo),
        quantiles=_rounded(undo(_quantiles(residual, weights, _QUANTILES))),
        sampled_values=None if predictions is whole else len(actual),
    )


def _density(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None, undo: np.ufunc) -> Density:
    (x_cell, x_centres), (y_cell, y_centres) = _cells(x), _cells(y)
    mass = np.bincount(x_cell * _GRID + y_cell, weights, minlength=_GRID**2)
    occupied = np.flatnonzero(mass)
    return Density(
        x=_rounded(undo(x_centres[occupied // _GRID])),
        y=_rounded(undo(y_centres[occupied % _GRID])),
        weight=_rounded(mass[occupied]),
    )


def _cells(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, step = values.min(), np.ptp(values) / _GRID
    cells = np.minimum((values - low) / (step or 1), _GRID - 1).astype(np.intp)
    return cells, low + step * (np.arange(_GRID) + 0.5)


def _histogram(residual: np.ndarray, weights: np.ndarray | None, undo: np.ufunc) -> Histogram:
    """A few wild errors would squeeze the rest into one bar, so they are counted apart."""
    first, last = _quantiles(residual, weights, (0.005, 0.995))
    reach = (last - first) / 4
    low, high = max(first - reach, residual.min()), min(last + reach, residual.max())
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-290):
        low, high = low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    bins = int(np.clip(np.sqrt(len(residual)), 9, 41))
    mass, edges = np.histogram(residual, bins, (low, high), weights=weights)
    shares = mass / (len(residual) if weights is None else weights.sum())
    return Histogram(
        edges=undo(edges).tolist(),
        shares=_rounded(shares),
        share_outside=max(round(1 - float(shares.sum()), 9), 0),
    )


def _quantiles(values: np.ndarray, weights: np.ndarray | None, at: tuple[float, ...]) -> np.ndarray:
    if weights is None:
        # The inverted CDF. One sort is several times quicker than np.quantile's partitions.
        return np.sort(values)[np.ceil(np.multiply(at, len(values)) - 1).astype(np.intp)]
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return values[order[np.searchsorted(running, np.multiply(at, running[-1]))]]


def _rounded(values: np.ndarray) -> list[float]:
    """Short in JSON, with enough digits to tell apart values that are large and close."""
    spread = np.ptp(values) if len(values) else 0
    extra = int(np.log10(np.abs(values).max() / spread)) if spread else 0
    return [float(f"{value:.{5 + max(extra, 0)}g}") for value in values]
