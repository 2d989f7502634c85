"""The ordinary bootstrap, for a function whose insides are unknown."""

from collections.abc import Iterator

import numpy as np

from reportgen.metrics.declaration import MeasuredSample, Metric
from reportgen.metrics.predictions import Predictions
from reportgen.stats.resampling import Resampling, generator

_MOST_RESAMPLES = 400
_FEWEST_RESAMPLES = 40
_ROW_BUDGET = 4_000_000


def repeated(metric: Metric, predictions: Predictions, resampling: Resampling) -> np.ndarray:
    """The metric in each resample of the rows or groups, and NaN where it has no value."""
    values = (
        metric.value(MeasuredSample(predictions.take(rows))) for rows in _resamples(resampling)
    )
    return np.array(list(values), float)


def _resamples(resampling: Resampling) -> Iterator[np.ndarray]:
    random, units = generator(resampling.seed, 3), resampling.units
    rows = np.arange(resampling.rows)
    for _ in range(np.clip(_ROW_BUDGET // len(rows), _FEWEST_RESAMPLES, _MOST_RESAMPLES)):
        times = np.bincount(random.integers(units, size=units), minlength=units)
        yield np.repeat(rows, times if resampling.groups is None else times[resampling.groups])
