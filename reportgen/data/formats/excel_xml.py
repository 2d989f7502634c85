"""A look through a workbook's XML, for what the Excel library would not report or survive."""

import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

from reportgen.data import limits
from reportgen.data.formats.streams import check_expansion
from reportgen.errors import InputError

ARCHIVE_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    OSError,
    EOFError,
    KeyError,
    RuntimeError,
)

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})([0-9]+)"[^>]*(?<!/)>')
_UNCALCULATED = re.compile(rb"(?:</f>|<f [^>]*/>)(?:<v ?/>|<v></v>)?</c>")
_SCAN_BYTES = 1 << 22


@dataclass
class Flaws:
    """Cells that would be read as blank: a formula with no result, and errors such as #REF!."""

    uncalculated: str | None = None
    errors: bool = False


def inspect_sheets(path: Path, name: str) -> dict[str, Flaws]:
    """The flaws of each sheet. A workbook that would exhaust memory is refused."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_expansion(name, size, path.stat().st_size)
        if size > limits.MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{name} expands past the limit of {limits.size(limits.MAX_WORKBOOK_BYTES)} for "
                "a workbook. Save the sheet as CSV or Parquet."
            )
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        members = {link.get("Id"): PurePosixPath("/xl", link.get("Target", "")) for link in links}
        flaws = {}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            with archive.open(str(members[link]).lstrip("/")) as xml:
                flaws[sheet.get("name", "")] = _inspect(xml, name)
        return flaws


def _inspect(xml: IO[bytes], name: str) -> Flaws:
    flaws = Flaws()
    rows = columns = 0
    tail = b""
    while block := xml.read(_SCAN_BYTES):
        text, tail = tail + block, block[-1024:]
        cells = _FILLED_CELL.findall(text)
        rows = max([rows, *(int(row) for _, row in cells[-1:])])
        columns = max([columns, *map(_column_number, {letters for letters, _ in cells})])
        # The library fills in a sheet's whole rectangle, however few of its cells are used.
        if rows * columns > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"{name} has a sheet that spans {rows:,} rows and {columns:,} columns, over the "
                f"limit of {limits.MAX_SHEET_CELLS:,} cells. Clear any stray cell far from the "
                "table, or save the sheet as CSV or Parquet."
            )
        flaws.errors |= b' t="e"' in text
        flaws.uncalculated = flaws.uncalculated or _uncalculated(text)
    return flaws


def _uncalculated(text: bytes) -> str | None:
    for formula in _UNCALCULATED.finditer(text):
        cell = text[text.rfind(b"<c ", 0, formula.start()) : formula.start()]
        # A formula whose result is empty text is marked as a string.
        if b't="str"' not in cell and (found := _FILLED_CELL.match(cell)):
            return b"".join(found.groups()).decode()
    return None


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
