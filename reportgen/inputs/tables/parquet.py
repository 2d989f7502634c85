"""Parquet files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from reportgen.errors import InputError
from reportgen.inputs import limits
from reportgen.inputs.tables.source import Cells, Source, check_width, no_rows, rows_per_batch
from reportgen.inputs.tables.streams import check_expansion, damaged

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_BATCH_BYTES = 64 << 20


class ParquetSource(Source):
    def __init__(self, path: Path, name: str) -> None:
        super().__init__(name)
        self._path = path
        with self._open() as file:
            self._stored = [n for n in file.schema_arrow.names if not _UNNAMED_INDEX.fullmatch(n)]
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
        rows = 0
        with self._open() as file:
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                batch.validate(full=True)
                rows += batch.num_rows
                if batch.num_rows:
                    columns = zip(positions, map(batch.column, names), strict=True)
                    yield Cells(
                        batch.num_rows, dict(columns), rows / self._rows, rows == self._rows
                    )
        if rows != self._rows:
            raise InputError(
                f"{self.name} is damaged: it should have {self._rows:,} rows but has {rows:,}. "
                "Copy or export it again."
            )

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(
                self._path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            ) as file:
                yield file
        except (OSError, ValueError, pa.ArrowException) as error:
            raise damaged(self.name, error) from None
