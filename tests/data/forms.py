"""One table, and the forms in which people save it."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from dataclasses import dataclass
from datetime import datetime

import pandas as pd
import pyarrow as pa

from reportgen.data.columns import ColumnSpec
from tests.data.reading import category, date, number, text

CITIES = ("Zürich", "São Paulo", "NA", "None")
CODES = ("02134", "00501", "10001")
SPECS = (
    number("monthly spend"),
    number("income"),
    ColumnSpec("age"),
    category("city", *CITIES),
    category("zip", *CODES),
    date("joined"),
    category("member", False, True),
    text("note"),
    category("churn", "no", "yes", label=True),
)
NAMES = [spec.name for spec in SPECS]
ROWS = [
    (1910.25, 1234, 44, "Zürich", "02134", datetime(2024, 6, 25), True, 'said "no", twice', "yes"),
    (None, 1250000, 18, "NA", "00501", datetime(2024, 3, 4), False, "two\nlines", "no"),
    (-0.5, 900, 71, "São Paulo", "10001", datetime(2023, 12, 1), True, "a; b | c", None),
    (12.125, 56000, 30, "None", "02134", datetime(2025, 1, 31), False, None, "no"),
]


def columns_of(rows):
    return {name: list(column) for name, column in zip(NAMES, zip(*rows, strict=True), strict=True)}


def _zip(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/test.csv", data)
        archive.writestr("__MACOSX/._test.csv", b"\0")
    return buffer.getvalue()


COMPRESSORS = {
    "none": bytes,
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zip": _zip,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}
CHOICES = {
    "separator": (",", ";", "\t", "|"),
    "decimal": (".", ","),
    "thousands": (False, True, " ", "\u00a0", "'"),
    "padded": (False, True),
    "quote_all": (False, True),
    "encoding": ("utf-8", "utf-8-sig", "utf-16", "cp1252"),
    "line_end": ("\n", "\r\n", "\r", "\r\r\n"),
    "final_line_end": (True, False),
    "title": ((), ("Churn export",), ("Churn export, March 2025", "", "Confidential"), ("# note",)),
    "empty_rows": (False, True),
    "empty_columns": (0, 2),
    "index": (False, True),
    "shouting": (False, True),
    "stray_spaces": (False, True),
    "stripped_zeros": (False, True),
    "missing": ("", " ", "NA", "#N/A", "NaN", "null"),
    "truth": (("False", "True"), ("FALSE", "TRUE"), ("0", "1"), ("0.0", "1.0")),
    "dates": (
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%a %d %b %Y",
        "%Y%m%d",
        "%Y-%m-%dT%H:%M:%S",
        "%m/%d/%y %I:%M %p",
    ),
    "compression": tuple(COMPRESSORS),
}


@dataclass
class Form:
    """A way of saving delimited text. Whatever is not given takes its first choice."""

    changes: dict

    def __getitem__(self, key):
        return self.changes.get(key, CHOICES[key][0])

    def save(self, rows):
        return COMPRESSORS[self["compression"]](self.text(rows).encode(self["encoding"]))

    def text(self, rows):
        table = [[self._word(name) for name in NAMES], *map(self._cells, rows)]
        if self["index"]:
            table = [[str(place - 1) if place else "", *row] for place, row in enumerate(table)]
        lines = [self._line(row + [""] * self["empty_columns"]) for row in table]
        if self["empty_rows"]:
            lines[2:2] = ["", self["separator"] * (len(table[0]) - 1), "  "]
            lines += [self["separator"] * (len(table[0]) - 1 + self["empty_columns"]), ""]
        ending = self["line_end"] if self["final_line_end"] else ""
        return self["line_end"].join([*self["title"], *lines]) + ending

    def _line(self, row):
        cells = []
        for cell in row:
            buffer = io.StringIO()
            quoting = csv.QUOTE_ALL if self["quote_all"] else csv.QUOTE_MINIMAL
            csv.writer(buffer, delimiter=self["separator"], quoting=quoting).writerow([cell])
            cells.append(buffer.getvalue()[:-2] if cell else "")
        return (self["separator"] + " " * self["padded"]).join(cells)

    def _cells(self, row):
        spend, income, age, city, code, joined, member, note, churn = row
        return [
            self["missing"] if spend is None else self._number(spend),
            self._number(income),
            str(age),
            city if city in ("NA", "None") else self._word(city),
            code.lstrip("0") if self["stripped_zeros"] else code,
            joined.strftime(self["dates"]),
            self["truth"][member].replace(".", self["decimal"]),
            note or "",
            self._word(churn or ""),
        ]

    def _number(self, value):
        group = self["thousands"]
        if group is True:
            group = "," if self["decimal"] == "." else "."
        return f"{value:,}".translate({ord(","): group or "", ord("."): self["decimal"]})

    def _word(self, word):
        word = word.upper() if self["shouting"] else word
        return f" {word} " if self["stray_spaces"] else word


def frame_of(rows):
    return pd.DataFrame(columns_of(rows))


def _saved(name, write):
    def make(frame, folder):
        write(frame, folder / name)
        return folder / name

    return make


def _polars(frame, folder):
    import polars

    return polars.from_pandas(frame)


def _lines(frame, path, **options):
    frame.to_json(path, orient="records", lines=True, double_precision=15, **options)


TYPED = {
    "pandas": lambda frame, folder: frame.set_axis(range(10, 10 + len(frame))),
    "pandas objects": lambda frame, folder: frame.astype(object),
    "pandas nullable": lambda frame, folder: frame.convert_dtypes(),
    "polars": _polars,
    "parquet": _saved("t.parquet", lambda f, path: f.to_parquet(path, row_group_size=2)),
    "parquet with index": _saved("t.pq", lambda f, path: f.to_parquet(path, index=True)),
    "parquet categorical": _saved(
        "t.parquet", lambda f, path: f.astype({"city": "category"}).to_parquet(path)
    ),
    "xlsx": _saved("t.xlsx", lambda f, path: f.to_excel(path, index=False)),
    "xlsx with index": _saved("t.xlsx", lambda f, path: f.to_excel(path, startrow=2, startcol=1)),
    "json lines": _saved("t.jsonl", lambda f, path: _lines(f, path, date_format="iso")),
    "json lines gz": _saved("t.jsonl.gz", lambda f, path: _lines(f, path, date_format="iso")),
}
