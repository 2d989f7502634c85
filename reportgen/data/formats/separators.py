"""Choosing the separator under which the first rows of a file form a table."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, islice

from reportgen.data.formats.delimited_chunks import Dialect
from reportgen.data.formats.header import HEAD_ROWS, Row, is_comment, is_value
from reportgen.data.parsing.column_names import loosen
from reportgen.data.parsing.spellings import NUMBER, is_missing

# Of equally good ones the first wins: commas turn up inside cells far more than the others do.
_CANDIDATES = "\t;|,"
# For a single column whose numbers have decimal commas.
_ABSENT = "\x1f"


def head_rows(dialect: Dialect, head: bytes) -> list[tuple[int, Row]]:
    """The first rows, each after the number of lines that precede it."""
    rows = dialect.rows(dialect.plain(head).decode())
    return list(islice((entry for entry in rows if any(map(str.strip, entry[1]))), HEAD_ROWS))


def choose_dialect(head: bytes, separator: str | None, expected: Sequence[str]) -> Dialect:
    if separator is None:
        separator = _separator(head, {loosen(name) for name in expected})
    rows = [row for row in _rows(separator, head) if len(row) > 1]
    bare = [cell for row in rows for cell in row[1:20] if cell]
    spaced = sum(cell.startswith(" ") for cell in bare)
    # Some writers leave out the space before a quoted cell, but none before a name.
    named = any(all(cell.startswith(" ") for cell in row[1:]) for row in rows[:1])
    quoted = sum(cell.startswith(' "') for cell in bare)
    padded = 2 * spaced > len(bare) or (spaced > 1 and named) or 4 * quoted > len(bare)
    return Dialect(separator, padded and separator != " ")


def _rows(separator: str, head: bytes) -> list[Row]:
    return [row for _, row in head_rows(Dialect(separator), head)]


def _separator(head: bytes, wanted: set[str]) -> str:
    best, best_fit = ",", (False, 0.0, 0.0)
    for separator in _CANDIDATES:
        if separator.encode() in head:
            fit = _fit(separator, head, wanted)
            if fit > best_fit:
                best, best_fit = separator, fit
    if best == "," and b"," in head and b'"' not in head and _is_one_column_of_numbers(head):
        return _ABSENT
    if best_fit[:2] < (False, 0.5) and _is_spaced_table(head, wanted):
        return " "
    return best


def _fit(separator: str, head: bytes, wanted: set[str]) -> tuple[bool, float, float]:
    """Whether it splits out expected names, and the shares of even rows and of numbers it gives."""
    rows = [row for _, row in head_rows(Dialect(separator, padded=b' "' in head), head)]
    named = any(len(wanted.intersection(map(loosen, row))) > 1 for row in rows[:5] if wanted)
    rows = [row for row in rows if len(row) > 1 or not is_comment(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    # Only a title may stand undivided above a table, so most rows from there on must divide.
    table = list(dropwhile(lambda row: len(row) == 1, rows))
    if not widths or (len(rows[0]) == 1 and 2 * widths.total() <= max(len(table), 2)):
        return named, 0.0, 0.0
    last = rows[-1][:50]
    return named, widths.most_common(1)[0][1] / len(rows), sum(map(is_value, last)) / len(last)


def _is_one_column_of_numbers(head: bytes) -> bool:
    name, *cells = [row[0].strip() for row in _rows(_ABSENT, head)] or [""]
    if "," in name or is_value(name) or not cells:
        return False
    number = re.compile(NUMBER[","])
    return not name.startswith("#") and all(number.match(c) or is_missing(c) for c in cells)


def _is_spaced_table(head: bytes, wanted: set[str]) -> bool:
    """Whether blanks separate columns, as opposed to the words of a single column."""
    if any(loosen(row[0]) in wanted for row in _rows(_ABSENT, head)[:1]):
        return False
    rows = [row for row in _rows(" ", head) if not is_comment(row)]
    if not rows or len(rows[0]) < 2:
        return False
    alike = [row for row in rows if len(row) == len(rows[0])]
    body = alike[1:] or alike
    return 2 * len(alike) > len(rows) and any(
        all(is_value(row[field]) or is_missing(row[field]) for row in body)
        for field in range(len(rows[0]))
    )
