"""Rows that find their way into a table but are no examples: empty ones, totals, headers."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.data.parsing.spellings import is_number
from reportgen.data.tables.source import first_true

TOTALS = "this looks like a row of totals, which would be scored as an example. Remove it."
HEADER_AGAIN = "the header appears again, as when files are joined. Remove this row."
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)


def blank_cells(cells: pa.Array) -> np.ndarray:
    return np.asarray(pc.equal(pc.binary_length(pc.utf8_trim_whitespace(cells)), 0))


def empty_rows(columns: Sequence[pa.Array]) -> np.ndarray:
    """The positions of the rows in which every cell is blank."""
    rows = np.flatnonzero(blank_cells(columns[0]))
    for cells in columns[1:]:
        if not len(rows):
            break
        rows = rows[blank_cells(cells.take(rows))]
    return rows


def repeated_header(columns: Sequence[pa.Array], names: Sequence[str]) -> int:
    """The position of the first row that spells out the header again, or -1."""
    same = pc.equal(columns[0], names[0])
    for cells, name in zip(columns[1:], names[1:], strict=True):
        if not pc.any(same).as_py():
            break
        same = pc.and_(same, pc.equal(cells, name))
    return first_true(same)


def ends_in_totals(columns: Sequence[pa.Array]) -> bool:
    """Whether the last row is the word "Total", found nowhere above it, and then numbers."""
    filled = ((cells, cell) for cells in columns if (cell := cells[-1].as_py().strip()))
    cells, label = next(filled, (columns[0], ""))
    if not _TOTAL.fullmatch(label) or pc.index(cells, cells[-1]).as_py() < len(cells) - 1:
        return False
    others = [cell for _, cell in filled]
    return bool(others) and all(map(is_number, others))
