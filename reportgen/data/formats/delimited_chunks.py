"""Delimited text cut into chunks of whole rows, with its quoting checked on the way."""

import csv
import io
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from reportgen.data import limits

_ROWS_AT_ONCE = 64
_LIMIT_LOCK = threading.Lock()
_QUOTED = rb'"(?:[^"]++|"")*+"'
_UNCLOSED = (
    "a cell opens with a quote that is not closed properly, so it would swallow what follows. "
    'Close or remove the quote, and write a quote inside a cell twice ("").'
)


class LineError(Exception):
    """A fault at a line of the chunk being read, counted from 0."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class Dialect:
    """How the cells of a delimited file are separated.

    A space as `separator` stands for any run of blanks. `padded` files put spaces after it.
    """

    separator: str
    padded: bool = False

    def rows(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """Each row of plain text, after the number of lines that precede it."""
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=self.separator)
        line = 0
        while True:
            with _field_limit(len(text)):
                some = [(row, reader.line_num) for row in islice(reader, _ROWS_AT_ONCE)]
            if not some:
                return
            for row, end in some:
                yield line, row
                line = end

    def plain(self, chunk: bytes) -> bytes:
        """The same rows, on the same lines, without the spaces that only lay them out."""
        if self.separator == " ":
            if not any(gap in chunk for gap in (b"  ", b"\t", b"\n ", b" \n", b" \r", b"\r ")):
                return chunk.strip(b" ")
            if b'"' not in chunk:
                return b"\n".join(b" ".join(line.split()) for line in chunk.splitlines()) + b"\n"
        elif b'"' not in chunk and not self.padded:
            return chunk
        elif b'"' not in chunk and b"  " not in chunk:
            separator = self.separator.encode()
            return chunk.replace(separator + b" ", separator)
        elif not self.padded:
            return chunk
        return self._padding.sub(rb"\1", chunk)

    def chunks(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Plain chunks that each end where a row does."""
        rest = b""
        for block in blocks:
            text = rest + block
            # A final CR may be half of a CRLF.
            end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
            end = self._whole_rows(text, end)
            if end:
                yield self.plain(text[:end])
            rest = text[end:]
            if len(rest) > limits.MAX_ROW_BYTES:
                raise LineError(
                    0,
                    f"the row is over the limit of {limits.size(limits.MAX_ROW_BYTES)}. Check "
                    "for a quote that is never closed, or for missing line ends.",
                )
        if rest:
            if self._whole_rows(rest + b"\n", len(rest) + 1) <= len(rest):
                raise LineError(count_lines(rest[: self._sound(rest, len(rest))]), _UNCLOSED)
            yield self.plain(rest)

    def _whole_rows(self, text: bytes, end: int) -> int:
        """Where the last whole row before `end` stops."""
        if b'"' not in text:
            return end
        sound = self._sound(text, end)
        if sound == end:
            return end
        if re.compile(_QUOTED).match(text, sound, end):
            raise LineError(count_lines(text[:sound]), _UNCLOSED)
        # The row of the open quote may itself have begun some quoted line ends earlier.
        while True:
            end = max(text.rfind(b"\n", 0, sound), text.rfind(b"\r", 0, sound)) + 1
            sound = self._sound(text, end)
            if sound == end:
                return end

    def _sound(self, text: bytes, end: int) -> int:
        """How far the quoting is in order: to `end`, or to a quote that is not closed well."""
        match = self._quoting.match(text, 0, end)
        return match.end() if match else 0

    @cached_property
    def _quoting(self) -> re.Pattern[bytes]:
        edge = re.escape(self.separator.encode()) + rb"\r\n"
        if self.padded:
            cell = rb' *+(?:%s *+(?![^%s])|(?!")[^%s]*+)' % (_QUOTED, edge, edge)
            return re.compile(rb"(?:%s(?:[%s]|\Z))*+ *+" % (cell, edge))
        # A cell may run on after its closing quote, provided that the quotes swallowed nothing.
        closed = rb'%s *(?![^%s])|"(?:[^"%s]++|"")*+"' % (_QUOTED, edge, edge)
        quoted = rb"(?<![^%s])(?:%s)" % (edge, closed)
        return re.compile(rb'(?:[^"]++|%s|(?<=[^%s])")*+' % (quoted, edge))

    @cached_property
    def _padding(self) -> re.Pattern[bytes]:
        edge = re.escape(self.separator.encode()) + rb"\r\n"
        if self.separator == " ":
            return re.compile(rb"(?<![^%s])(?:(%s)| +)| +(?![^\r\n])" % (edge, _QUOTED))
        return re.compile(rb"(?<![^%s])(?: *(%s)| +)" % (edge, _QUOTED))


@contextmanager
def _field_limit(size: int) -> Iterator[None]:
    """Let the csv module read cells of this size. Its limit is global, so it is put back."""
    with _LIMIT_LOCK:
        before = csv.field_size_limit(max(csv.field_size_limit(), size))
        try:
            yield
        finally:
            csv.field_size_limit(before)


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
