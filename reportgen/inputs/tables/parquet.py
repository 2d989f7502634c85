"""Parquet files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reportgen.errors import InputError
from reportgen.inputs import limits
from reportgen.inputs.tables.source import (
    Cells,
    Source,
    check_width,
    is_text,
    no_rows,
    rows_per_batch,
)
from reportgen.inputs.tables.streams import check_expansion, damaged

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_BATCH_BYTES = 64 << 20


class ParquetSource(Source):
    def __init__(self, path: Path, name: str) -> None:
        super().__init__(name)
        self._path = path
        with self._open() as file:
            self._stored = [n for n in file.schema_arrow.names if not _UNNAMED_INDEX.fullmatch(n)]
            self._texts = {field.name: field.type for field in file.schema_arrow if is_text(field)}
            metadata = file.metadata
            groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
        check_width(name, len(self._stored))
        self._rows = int(metadata.num_rows)
        if not self._rows:
            raise no_rows(name)
        self._bytes = sum(group.total_byte_size for group in groups)
        check_expansion(name, self._bytes, path.stat().st_size)
        # Runs of one value take almost no room in Parquet, however long they are.
        if self._rows * len(self._stored) > limits.MAX_DECOMPRESSED_BYTES // 8:
            check_expansion(name, self._rows * len(self._stored) * 8, path.stat().st_size)
        self.columns = [column.strip() for column in self._stored]

    def count_rows(self) -> int:
        return self._rows

    def batches(self, positions: Sequence[int]) -> Iterator[Cells]:
        names = [self._stored[position] for position in positions]
        size = min(rows_per_batch(len(names)), _BATCH_BYTES * self._rows // (self._bytes + 1) + 1)
        rows = expanded = 0
        # Text is read still coded, as a long value that is stored once may fill every row.
        with self._open([name for name in names if name in self._texts]) as file:
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                batch.validate(full=True)
                text_bytes = sum(map(_decoded_bytes, batch.columns))
                expanded += text_bytes
                check_expansion(self.name, expanded, expanded)
                step = max(batch.num_rows // (text_bytes // _BATCH_BYTES + 1), 1)
                for start in range(0, batch.num_rows, step):
                    part = batch.slice(start, step)
                    rows += part.num_rows
                    columns = {p: self._column(part, self._stored[p]) for p in positions}
                    yield Cells(part.num_rows, columns, rows / self._rows, rows == self._rows)
        if rows != self._rows:
            raise InputError(
                f"{self.name} is damaged: it should have {self._rows:,} rows but has {rows:,}. "
                "Copy or export it again."
            )

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        cells = batch.column(name)
        return cells.cast(self._texts[name]) if name in self._texts else cells

    @contextmanager
    def _open(self, coded: list[str] | None = None) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(
                self._path,
                read_dictionary=coded,
                buffer_size=1 << 16,
                pre_buffer=False,
                page_checksum_verification=True,
            ) as file:
                yield file
        except (OSError, ValueError, pa.ArrowException) as error:
            raise damaged(self.name, error) from None


def _decoded_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type) or not is_text(cells.dictionary):
        return 0
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
