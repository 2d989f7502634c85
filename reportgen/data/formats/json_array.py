"""One JSON array of records, as to_json(orient="records") writes, read a record at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from reportgen.data import limits
from reportgen.data.formats.json_lines import BLOCK_BYTES, JsonLinesSource, without_repeats
from reportgen.errors import InputError

_SPACE = re.compile(r"\s*")
_AFTER_VALUE = re.compile(r"\s*([,\]])")
_NO_RECORDS = re.compile(r"\s*\]\s*")


class JsonArraySource(JsonLinesSource):
    """An array of plain values, or of arrays, is a table with no header."""

    def place(self, row: int) -> str:
        return f"{self.name}, record {row + 1}"

    def _records(self) -> Iterator[tuple[int, dict[str, Any], int]]:
        shape = None
        for number, (value, length) in enumerate(self._values(), 1):
            cells = value if isinstance(value, list) else [value]
            own = (isinstance(value, dict), len(cells))
            if own != (shape := shape or own):
                raise self._fault(number, "it has another shape than the first record")
            self.has_header = isinstance(value, dict)
            numbered = {str(at): cell for at, cell in enumerate(cells, 1)}
            yield number, value if self.has_header else numbered, length

    def _values(self) -> Iterator[tuple[Any, int]]:
        """Each value of the array, and the length of its text."""
        decode = json.JSONDecoder(object_pairs_hook=without_repeats).raw_decode
        blocks = (block.decode() for block in self._file.utf8(self.note, BLOCK_BYTES))
        text, at, number = next(blocks, "").lstrip().removeprefix("["), 0, 1
        if _NO_RECORDS.fullmatch(text):
            return
        while True:
            try:
                value, end = decode(text, _SPACE.match(text, at).end())  # type: ignore[union-attr]
                if (after := _AFTER_VALUE.match(text, end)) is None:
                    raise ValueError("no comma or closing bracket follows it")
            except (ValueError, RecursionError) as error:
                # The record may only have been cut by the end of a block.
                more = next(blocks, None)
                if more is None or len(text) - at > limits.MAX_ROW_BYTES:
                    raise self._fault(number, str(getattr(error, "msg", error))) from None
                text, at = text[at:] + more, 0
                continue
            yield value, end - at
            if after[1] == "]":
                break
            at, number = after.end(), number + 1
        if text[after.end() :].strip() or any(block.strip() for block in blocks):
            raise self._fault(number, "more text follows the end of the array")

    def _fault(self, number: int, problem: str) -> InputError:
        return InputError(
            f"{self.name}, record {number}: this is not one array of JSON records ({problem}). "
            "Check that the file is whole, or write it again with to_json(orient='records')."
        )
