"""Can a weak slice of material size be ruled out?

Every condition on one column must pass a one-sided test of its own, so no correction for their
number is needed (an intersection-union test).
"""

from dataclasses import dataclass

import numpy as np

from reportgen.analyses.outcomes import Z_ONE_SIDED
from reportgen.analyses.sampling import mean_of
from reportgen.analyses.weak_slices.search import Column

TIMES_EXPECTED = 1.5
POINTS_OVER_EXPECTED = 0.05
SMALLEST_SHARE = 0.05
LARGEST_SHARE = 0.8
# A smaller slice has to be weaker, in proportion, to do the same harm.
FULL_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Bounds:
    """Each row's error, the error that its prediction foretells, its weight and its group."""

    errors: np.ndarray
    expected: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    is_share: bool

    def unsettled(self, columns: list[Column]) -> list[str]:
        """The columns in which a weak slice is not ruled out."""
        weights = self.weights / self.weights.sum()
        excess = self.errors - self.expected
        plain, grouped = (mean_of(excess, weights, by).error for by in (None, self.groups))
        effect = max((grouped / plain) ** 2, 1) if plain else 1
        if self.groups is not None and not plain:
            effect = len(weights) / (self.groups.max() + 1)
        terms = [weights * by for by in (1, weights, self.errors, self.expected, excess**2)]
        coin = self.is_share and bool(np.isin(self.errors, (0, 1)).all())
        return [each.name for each in columns if not _ruled_out(each, terms, effect, self, coin)]


def _ruled_out(
    column: Column, terms: list[np.ndarray], effect: float, rows: Bounds, coin: bool
) -> bool:
    codes, size = column.levels.codes.astype(np.intp) + 1, column.levels.count + 2
    running = np.cumsum([np.bincount(codes, term, size) for term in terms], axis=1)
    inside = running[:, column.spans[:, 1]] - running[:, column.spans[:, 0]]
    inside = inside[:, (inside[0] >= SMALLEST_SHARE) & (inside[0] <= LARGEST_SHARE)]
    outside = running[:, -1:] - inside
    share = inside[0]
    (error, expected, square), (elsewhere, foretold, square_elsewhere) = (
        side[2:] / side[0] for side in (inside, outside)
    )
    # The expected errors were fitted to the slice too, so the other rows set the level.
    expected = np.maximum(expected + elsewhere - foretold, 0)
    weak = TIMES_EXPECTED * np.maximum(expected, elsewhere)
    if rows.is_share:
        weak = np.maximum(weak, expected + POINTS_OVER_EXPECTED)
    weak = expected + (weak - expected) * np.maximum(FULL_SHARE / share, 1)
    variance = np.maximum(square, square_elsewhere)
    if coin:
        weak = np.minimum(weak, 1)
        variance = weak * (1 - weak)
    spread = variance * inside[1] / share**2 + square_elsewhere * outside[1] / outside[0] ** 2
    return bool((error + Z_ONE_SIDED * np.sqrt(effect * spread) <= weak).all())
