"""Hashes under which a row equals a copy of itself that was saved with fewer digits."""

import numpy as np
import pandas as pd

from reportgen.analyses.common.levels import as_numbers, is_number
from reportgen.scoring.batches.hashing import row_hashes

STEPS_PER_DEVIATION = 100
MOST_COLUMNS = 24


def rounded_hashes(test: pd.DataFrame, train: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    """Each frame's row hashes, from evenly spaced columns; None if none of those has fractions."""
    ours, theirs, rounded = {}, {}, False
    for name in test.columns[:: -(-test.shape[1] // MOST_COLUMNS)]:
        ours[name], theirs[name] = test[name].to_numpy(), train[name].to_numpy()
        if is_number(test[name]) and is_number(train[name]):
            new, old = as_numbers(test[name]), as_numbers(train[name])
            finite = old[np.isfinite(old)]
            if (finite % 1).any() and (step := finite.std() / STEPS_PER_DEVIATION):
                ours[name], theirs[name], rounded = np.rint(new / step), np.rint(old / step), True
    return (row_hashes(pd.DataFrame(ours)), row_hashes(pd.DataFrame(theirs))) if rounded else None
