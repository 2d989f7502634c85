"""What a whole column holds, for consumers that leave its type to the values."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from reportgen.data.parsing.numbers import plain_numbers, raw_bytes, spelt_with, tidy
from reportgen.data.parsing.spellings import BOOLEANS
from reportgen.data.tables.source import is_text

_SAMPLE = 64


@dataclass
class Survey:
    """What a column holds, gathered batch by batch. Its `values` are kept only if asked for."""

    values: dict[object, None] | None = None
    label: bool = False
    words: bool = False
    booleans: bool = False
    numbers: bool = False
    gaps: bool = False
    # Spellings that a label would lose as a number, such as 007 or None.
    codes: bool = False
    # The decimal marks under which every cell is a number, and under which one is a fraction.
    marks: set[str] = field(default_factory=lambda: {".", ","})
    fractions: set[str] = field(default_factory=set)
    _fixed: bool = False

    @property
    def is_text(self) -> bool:
        return self.words or (self.booleans and self.numbers)

    @property
    def settled(self) -> bool:
        """Whether further rows cannot change the type.

        A batch of fractions settles it too: a word among them later on is refused.
        """
        return self.values is None and (self.is_text or self._fixed)

    def add(self, cells: pa.Array) -> None:
        if self.values is not None:
            is_coded = pa.types.is_dictionary(cells.type)
            distinct = cells.dictionary if is_coded else pc.unique(cells)
            self.values.update(dict.fromkeys(distinct.to_pylist()))
        self.gaps |= cells.null_count > 0
        if not is_text(cells):
            self._fixed = self.gaps or not pa.types.is_integer(cells.type)
        elif not self.is_text:
            self._add_text(cells.slice(0, _SAMPLE))
            if not self.is_text and len(cells) > _SAMPLE:
                self._add_text(cells)

    def _add_text(self, cells: pa.Array) -> None:
        numbers = plain_numbers(cells)
        if numbers is None:
            self.codes |= b"None" in raw_bytes(cells)
            present = tidy(cells).drop_null()
            self.gaps |= len(present) < len(cells)
            cells, numbers = present, plain_numbers(present)
        if numbers is None:
            truths = pc.is_in(pc.ascii_lower(cells), pa.array(list(BOOLEANS), cells.type))
            self.booleans |= truths.true_count > 0
            cells = cells.filter(pc.invert(truths))
        if not len(cells):
            return
        self.numbers = True
        text = raw_bytes(cells)
        self.fractions.update(mark for mark in ".," if mark.encode() in text)
        if numbers is None:
            self.marks = {mark for mark in self.marks if pc.all(spelt_with(cells, mark)).as_py()}
            self.words |= not self.marks
        elif pa.types.is_floating(numbers.type) and b"." not in text:
            # Digits alone that are no integer are an identifier, too long for a number.
            self.words |= not text.translate(None, b"-0123456789")
            self.fractions.update(".,")
        self._fixed = len(cells) > _SAMPLE and any(mark.encode() in text for mark in self.marks)
        if not self._fixed:
            self.codes |= pc.match_substring_regex(cells, r"^0[0-9]").true_count > 0
        if self.label and b"." in text:
            self.codes |= _differ_only_in_zeros(cells)


def _differ_only_in_zeros(cells: pa.Array) -> bool:
    """Whether codes such as 1.1 and 1.10 are both there. As numbers they would become one."""
    padded = pc.unique(cells.filter(pc.match_substring_regex(cells, r"\.[0-9]*[1-9]0+$")))
    return len(padded) > 0 and pc.is_in(cells, pc.utf8_rtrim(padded, "0")).true_count > 0
