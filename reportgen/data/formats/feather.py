"""Feather files, which are Arrow's own file format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from reportgen.data.formats.pandas_index import Counted, lay_out
from reportgen.data.formats.streams import check_expansion, damaged
from reportgen.data.tables.source import Cells, TableSource, no_rows, readable, rows_per_batch


class FeatherSource(TableSource):
    def __init__(self, path: Path, name: str) -> None:
        super().__init__(name)
        self._path = path
        with self._open([]) as file:
            schema = file.schema
        self._rows = sum(batch.num_rows for batch in self._stored_batches([0]))
        if not self._rows or not schema.names:
            raise no_rows(name)
        self._stored = lay_out(self, schema, self._rows)
        self._fields = {field: at for at, field in enumerate(schema.names)}

    def count_rows(self) -> int:
        return self._rows

    def batches(self, positions: Sequence[int]) -> Iterator[Cells]:
        wanted = {position: self._stored[position] for position in positions}
        fields = sorted({self._fields[n] for n in wanted.values() if isinstance(n, str)})
        size, row = rows_per_batch(len(positions)), 0
        for batch in self._stored_batches(fields or [0]):
            for start in range(0, batch.num_rows, size):
                part = batch.slice(start, size)
                rows = part.num_rows
                columns = {
                    at: own.cells(row, rows) if isinstance(own, Counted) else readable(part[own])
                    for at, own in wanted.items()
                }
                row += rows
                yield Cells(rows, columns, row / self._rows, row == self._rows)

    def _stored_batches(self, fields: list[int]) -> Iterator[pa.RecordBatch]:
        expanded = 0
        with self._open(fields) as file:
            for index in range(file.num_record_batches):
                batch = file.get_batch(index)
                batch.validate(full=True)
                expanded += sum(
                    (cells.indices if pa.types.is_dictionary(cells.type) else cells).nbytes
                    for cells in batch.columns
                )
                check_expansion(self.name, expanded, self._path.stat().st_size)
                yield batch

    @contextmanager
    def _open(self, fields: list[int]) -> Iterator[pa.ipc.RecordBatchFileReader]:
        # Not mapped into memory: a mapped file that is rewritten ends the process.
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        try:
            with pa.OSFile(str(self._path)) as file:
                yield pa.ipc.open_file(file, options=options)
        except (OSError, ValueError, pa.ArrowException) as error:
            raise damaged(self.name, error) from None
