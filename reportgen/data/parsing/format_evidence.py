"""Evidence from elsewhere in a file, for cells that can be read in two ways."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from reportgen.data.tables.options import ReadOptions
from reportgen.data.tables.source import FileColumns, TableSource, is_text

Detector = Callable[[pa.Array], set[str]]


class FormatEvidence:
    """Searches a file for cells that settle its decimal mark or date order.

    Each search is made once, and only when some cell calls for it.
    """

    def __init__(self, source: TableSource, options: ReadOptions, file: FileColumns) -> None:
        self.file = file
        self.source = source
        self.options = options
        self._found: dict[tuple[Detector, bool], dict[int, set[str]]] = {}

    def search(self, detector: Detector, *, whole: bool) -> dict[int, set[str]]:
        """What the detector finds in each text column: in every row, or in the first batch."""
        if (detector, whole) not in self._found:
            positions = self.file.positions
            found: dict[int, set[str]] = {position: set() for position in positions}
            for cells in self.source.batches(positions):
                for position, column in cells.columns.items():
                    if is_text(column):
                        found[position] |= detector(column)
                if not whole:
                    break
            self._found[detector, whole] = found
        return self._found[detector, whole]

    def anywhere(self, detector: Detector, *, whole: bool) -> set[str]:
        return set().union(*self.search(detector, whole=whole).values())

    def settle(self, detector: Detector, position: int) -> str | None:
        """The one reading that this column shows or, if it shows none, that the others do."""
        found = self.search(detector, whole=True)[position] or self.anywhere(detector, whole=True)
        return next(iter(found)) if len(found) == 1 else None

    def column(self, position: int) -> Iterator[pa.Array]:
        return (cells.columns[position] for cells in self.source.batches([position]))
