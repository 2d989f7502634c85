"""Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reportgen.data import limits
from reportgen.data.formats.pandas_index import Counted, lay_out
from reportgen.data.formats.streams import check_expansion, damaged
from reportgen.data.tables.source import (
    Cells,
    TableSource,
    is_text,
    no_rows,
    readable,
    rows_per_batch,
)
from reportgen.errors import InputError

_BATCH_BYTES = 64 << 20


class ParquetSource(TableSource):
    def __init__(self, path: Path, name: str) -> None:
        super().__init__(name)
        self._path = path
        with self._open() as file:
            self._stored = lay_out(self, file.schema_arrow, file.metadata.num_rows)
            self._texts = {
                field.name: field.type for field in file.schema_arrow if _is_string(field)
            }
            metadata = file.metadata
            groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
        self._rows = int(metadata.num_rows)
        if not self._rows:
            raise no_rows(name)
        self._bytes = sum(group.total_byte_size for group in groups)
        check_expansion(name, self._bytes, path.stat().st_size)
        # Runs of one value take almost no room in Parquet, however long they are.
        if self._rows * len(self._stored) > limits.MAX_DECOMPRESSED_BYTES // 8:
            check_expansion(name, self._rows * len(self._stored) * 8, path.stat().st_size)

    def count_rows(self) -> int:
        return self._rows

    def batches(self, positions: Sequence[int]) -> Iterator[Cells]:
        names = [name for at in positions if isinstance(name := self._stored[at], str)]
        size = min(rows_per_batch(len(names)), _BATCH_BYTES * self._rows // (self._bytes + 1) + 1)
        rows = expanded = 0
        # Text is read dictionary-encoded, as a long value that is stored once may fill every row.
        with self._open([name for name in names if name in self._texts]) as file:
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                batch.validate(full=True)
                text_bytes = sum(map(_decoded_bytes, batch.columns))
                expanded += text_bytes
                check_expansion(self.name, expanded, expanded)
                step = max(batch.num_rows // (text_bytes // _BATCH_BYTES + 1), 1)
                for start in range(0, batch.num_rows, step):
                    part = batch.slice(start, step)
                    columns = {p: self._column(part, self._stored[p], rows) for p in positions}
                    rows += part.num_rows
                    yield Cells(part.num_rows, columns, rows / self._rows, rows == self._rows)
        if rows != self._rows:
            raise InputError(
                f"{self.name} is damaged: it should have {self._rows:,} rows but has {rows:,}. "
                "Copy or export it again."
            )

    def _column(self, batch: pa.RecordBatch, name: str | Counted, row: int) -> pa.Array:
        if isinstance(name, Counted):
            return name.cells(row, batch.num_rows)
        cells = batch.column(name)
        return readable(cells.cast(self._texts[name]) if name in self._texts else cells)

    @contextmanager
    def _open(self, encoded: list[str] | None = None) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(
                self._path,
                read_dictionary=encoded,
                buffer_size=1 << 16,
                pre_buffer=False,
                page_checksum_verification=True,
            ) as file:
                yield file
        except (OSError, ValueError, pa.ArrowException) as error:
            raise damaged(self.name, error) from None


def _is_string(cells: pa.Array | pa.Field) -> bool:
    """Of characters or of bytes. Impala and older Spark store text as bytes."""
    return is_text(cells) or cells.type in (pa.binary(), pa.large_binary())


def _decoded_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type) or not _is_string(cells.dictionary):
        return 0
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
