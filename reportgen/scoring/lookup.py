"""Reading again the cells of a data file that scoring does not keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.data.dataset import Dataset
from reportgen.scoring.batches.sampling import join_columns


@dataclass(frozen=True, eq=False)
class Lookup:
    """`positions` are those of the scored rows in `dataset`.

    `identifier` names the --id column, and `text` the first text that the candidate takes.
    """

    dataset: Dataset
    positions: np.ndarray
    identifier: str | None = None
    text: str | None = None

    def read(self, column: str, rows: np.ndarray | slice = slice(None)) -> pd.Series:
        """The column's cells as text, for these of the scored rows, in the order asked for."""
        return self.frame([ColumnSpec(column, ColumnKind.TEXT)], rows).iloc[:, 0]

    def frame(self, specs: Sequence[ColumnSpec], rows: np.ndarray | slice) -> pd.DataFrame:
        """The same for several columns, each as its spec asks."""
        wanted, order = np.unique(self.positions[rows], return_inverse=True)
        pieces, start = [], 0
        try:
            for _, table in self.dataset.tables():
                for batch in table.read(specs):
                    first, last = np.searchsorted(wanted, [start, start + len(batch)])
                    pieces.append(
                        [cells.iloc[wanted[first:last] - start] for cells in batch.columns]
                    )
                    start += len(batch)
                    if last == len(wanted):
                        columns = map(join_columns, zip(*pieces, strict=True))
                        whole = pd.concat(columns, axis=1, keys=[spec.name for spec in specs])
                        return whole.iloc[order].reset_index(drop=True)
        finally:
            self.dataset.check_unchanged()
        raise AssertionError("An unchanged file holds every row that was scored.")
