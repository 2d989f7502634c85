"""Excel workbooks."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from reportgen.errors import InputError, missing_extra
from reportgen.inputs import limits
from reportgen.inputs.tables import grid
from reportgen.inputs.tables.header import HEAD_ROWS, find_layout
from reportgen.inputs.tables.names import fold
from reportgen.inputs.tables.numbers import spell
from reportgen.inputs.tables.options import ReadOptions
from reportgen.inputs.tables.source import Cells, Source, empty, rows_per_batch, shown
from reportgen.inputs.tables.streams import check_expansion, damaged

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})([0-9]+)"[^>]*(?<!/)>')
_UNCALCULATED = re.compile(rb"(?:</f>|<f [^>]*/>)(?:<v ?/>|<v></v>)?</c>")
_SCAN_BYTES = 1 << 22


class WorkbookSource(Source):
    def __init__(
        self, path: Path, name: str, options: ReadOptions, expected: Sequence[str]
    ) -> None:
        super().__init__(name)
        self._sheet, values = self._load(path, options.sheet)
        numbered = [
            (number, [_spell(value, options.decimal) for value in row], row)
            for number, row in enumerate(values, 1)
            if any(value != "" and not str(value).isspace() for value in row)
        ]
        head = [row for _, row, _ in numbered[:HEAD_ROWS]]
        layout = find_layout(name, head, options.header, expected)
        body = numbered[layout.first :]
        self._numbers = [number for number, _, _ in body]
        self._arrays = [pa.array([row[f] for _, row, _ in body]) for f in layout.columns]
        if grid.ends_in_totals(self._arrays):
            raise InputError(f"{self.place(len(body) - 1)}: {grid.TOTALS}")
        for position, field in enumerate(layout.columns):
            if {type(row[field]) for _, _, row in body if row[field] != ""} in _DATE_TYPES:
                dates = [text or None for text in self._arrays[position].to_pylist()]
                self._arrays[position] = pa.array(dates).cast(pa.timestamp("us"))
        self.columns = list(layout.columns.values())
        self.has_header = layout.has_header
        for note in layout.notes:
            self.note(note)

    def count_rows(self) -> int:
        return len(self._numbers)

    def declares_text(self, position: int) -> bool:
        return False

    def place(self, row: int) -> str:
        return f"{self.name}, sheet {shown(self._sheet)}, row {self._numbers[row]}"

    def batches(self, positions: Sequence[int]) -> Iterator[Cells]:
        size = rows_per_batch(len(positions))
        for start in range(0, len(self._numbers), size):
            columns = {p: self._arrays[p].slice(start, size) for p in positions}
            rows = min(size, len(self._numbers) - start)
            yield Cells(rows, columns, (start + rows) / len(self._numbers))

    def _load(self, path: Path, wanted: str | None) -> tuple[str, list[list[Any]]]:
        try:
            import python_calamine as calamine
        except ImportError:
            raise missing_extra(f"Reading {self.name}", "excel") from None
        try:
            _check_archive(path, self.name)
            with path.open("rb") as file:
                book = calamine.CalamineWorkbook.from_filelike(file)
            sheets = [
                sheet
                for sheet in book.sheets_metadata
                if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            names = [sheet.name for sheet in sheets]
            if wanted is None:
                visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
                name = self._only_sheet([n for n in visible if book.get_sheet_by_name(n).height])
            else:
                name = self._named_sheet(wanted, names)
            if len(names) > 1:
                self.note(f"Sheet {names.index(name) + 1} of {len(names)} was read.")
            return name, book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError) as error:
            raise damaged(self.name, error) from None

    def _only_sheet(self, names: list[str]) -> str:
        if not names:
            raise empty(self.name)
        if len(names) > 1:
            raise InputError(
                f"{self.name} has several sheets with data: {', '.join(map(shown, names))}. "
                "Choose one with --sheet."
            )
        return names[0]

    def _named_sheet(self, wanted: str, names: list[str]) -> str:
        for name in names:
            if fold(name) == fold(wanted):
                return name
        raise InputError(
            f"{self.name} has no sheet {shown(wanted)}. Give --sheet one of: "
            f"{', '.join(map(shown, names))}."
        )


_DATE_TYPES = ({datetime.date}, {datetime.datetime}, {datetime.date, datetime.datetime})


def _spell(value: object, decimal: str | None) -> str:
    # Excel stores every number as a float.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return spell(value, decimal)


def _check_archive(path: Path, name: str) -> None:
    """Refuse what would exhaust memory: the reader fills in a sheet's whole rectangle."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_expansion(name, size, path.stat().st_size)
        if size > limits.MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{name} expands past the limit of {limits.size(limits.MAX_WORKBOOK_BYTES)} for "
                "a workbook. Save the sheet as CSV or Parquet."
            )
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                with archive.open(member) as sheet:
                    _check_sheet(iter(lambda: sheet.read(_SCAN_BYTES), b""), name)


def _check_sheet(blocks: Iterator[bytes], name: str) -> None:
    rows = columns = 0
    tail = b""
    for block in blocks:
        text, tail = tail + block, block[-256:]
        cells = _FILLED_CELL.findall(text)
        rows = max([rows, *(int(row) for _, row in cells[-1:])])
        columns = max([columns, *map(_column_number, {letters for letters, _ in cells})])
        if rows * columns > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"{name} has a sheet that spans {rows:,} rows and {columns:,} columns, over the "
                f"limit of {limits.MAX_SHEET_CELLS:,} cells. Clear any stray cell far from the "
                "table, or save the sheet as CSV or Parquet."
            )
        for formula in _UNCALCULATED.finditer(text):
            cell = text[text.rfind(b"<c ", 0, formula.start()) : formula.start()]
            # A formula whose result is empty text is marked as a string.
            if b't="str"' not in cell and (found := _FILLED_CELL.match(cell)):
                raise InputError(
                    f"{name}, cell {b''.join(found.groups()).decode()}: the formula has never "
                    "been calculated. Open the workbook in a spreadsheet program and save it."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
