"""Placing millions of unordered values among edges, and counting them there."""

import numpy as np

from reportgen.metrics.threads import for_each
from reportgen.metrics.totals import RowValues, chunks

_FEWEST_SLOTS, _SLOTS_PER_EDGE = 1 << 15, 4
_FEWEST_VALUES = 100_000


def edges_reached(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As `np.searchsorted(edges, values, side="right")`, in 32 bits.

    A table over an even grid gives the edges below each value's slot, and only values past two
    more are searched for. Edges and values get their slots by one rising function, so it is exact.
    """
    reached = np.empty(len(values), np.int32)
    span = float(edges[-1]) - float(edges[0]) if len(edges) else 0.0
    if len(values) < _FEWEST_VALUES or edges.dtype.kind != "f" or not 1e-290 < span < 1e300:
        reached[:] = np.searchsorted(edges, values, side="right")
        return reached
    size = max(_FEWEST_SLOTS, _SLOTS_PER_EDGE * len(edges))

    def slots(numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (np.asarray(numbers, float) - float(edges[0])) * (size / span)
        np.fmin(scaled, size + 1, out=scaled)  # NaN goes last
        return np.maximum(scaled, 0, out=scaled).astype(np.intp)

    held = np.bincount(slots(edges), minlength=size + 2)
    below, following = held.cumsum() - held, np.append(edges, np.nan)

    def place(rows: slice) -> None:
        some = values[rows]
        found = below.take(slots(some))
        found += following.take(found) <= some
        unsure = np.flatnonzero(following.take(found) <= some)
        found[unsure] = np.searchsorted(edges, some[unsure], side="right")
        reached[rows] = found

    for_each(place, chunks(len(values)))
    return reached


def tally(cells: RowValues, rows: int, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """As `np.bincount` over `size` cells, with only some rows' cells held at once."""
    totals = np.zeros(size, np.intp if weights is None else float)
    for some in chunks(rows):
        if weights is None and size < some.stop - some.start:
            totals += np.bincount(cells(some), minlength=size)
        else:
            np.add.at(totals, cells(some), 1 if weights is None else weights[some])
    return totals
