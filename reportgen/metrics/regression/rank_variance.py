"""The variance of Spearman's correlation, allowing for the ranks being estimates too."""

import numpy as np

_MOST_ROWS = 5000


def spearman_variance(actual: np.ndarray, predicted: np.ndarray) -> float:
    """The variance of one row's influence, on Fisher's scale. Divide it by the number of rows.

    The correlation is 12 E[F(x) G(y)] − 3, and a row also moves F and G at every row above it.
    """
    step = -(-len(actual) // _MOST_ROWS)
    x, y = actual[::step], predicted[::step]
    ones = np.ones(len(x))
    f, g = 1 - _mean_above(x, ones), 1 - _mean_above(y, ones)
    scale = f.std() * g.std()
    rho = (np.mean(f * g) - 0.25) / scale if scale else 1
    if abs(rho) > 1 - 1e-9:
        return 0.0
    influence = 12 * (f * g + _mean_above(x, g) + _mean_above(y, f))
    return float(influence.var() / (1 - rho**2) ** 2)


def _mean_above(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the mean of `values` counting only higher keys, and ties by half."""
    _, level = np.unique(keys, return_inverse=True)
    sums = np.bincount(level, values)
    return (sums.sum() - sums.cumsum() + sums / 2)[level] / len(keys)
