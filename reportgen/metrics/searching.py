"""Placing millions of unordered values among a few edges."""

import numpy as np

from reportgen.metrics.totals import chunks

_SLOTS = 1 << 15
_FEWEST_VALUES = 100_000


def edges_reached(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As `np.searchsorted(edges, values, side="right")`, in 32 bits.

    Most values are settled by a table over an even grid. Only those that share a slot with an
    edge are searched for. Edges and values get their slots by one rising function, so it is exact.
    """
    reached = np.empty(len(values), np.int32)
    span = float(edges[-1]) - float(edges[0]) if len(edges) else 0.0
    if len(values) < _FEWEST_VALUES or not 1e-300 < span < 1e300:
        reached[:] = np.searchsorted(edges, values, side="right")
        return reached

    def slots(numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (np.asarray(numbers, float) - float(edges[0])) * (_SLOTS / span)
        return np.maximum(np.fmin(scaled, _SLOTS + 1), 0).astype(np.intp)  # NaN goes last

    held = np.bincount(slots(edges), minlength=_SLOTS + 2)
    table = np.where(held > 0, -1, held.cumsum()).astype(np.int32)
    for rows in chunks(len(values)):
        found = table[slots(values[rows])]
        unsure = np.flatnonzero(found < 0)
        found[unsure] = np.searchsorted(edges, values[rows][unsure], side="right")
        reached[rows] = found
    return reached
