"""One file that holds the training, validation and test rows, told apart by a column."""

import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os.path import commonpath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.data.dataset import Dataset
from reportgen.data.parsing.column_names import fold
from reportgen.data.selection import column
from reportgen.data.tables.source import as_text, shown
from reportgen.data.tables.table import Table
from reportgen.data.tables.views import Subset
from reportgen.errors import InputError
from reportgen.record.provenance import Role
from reportgen.text.messages import msg

_ROLES: tuple[Role, ...] = ("test", "train", "validation")
_TEST, _TRAIN, _VALIDATION, _BLANK, _OTHER = range(5)
_WORDS = {
    **dict.fromkeys(("test", "testing", "tst", "holdout", "heldout"), _TEST),
    **dict.fromkeys(("train", "training", "trn"), _TRAIN),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev"), _VALIDATION),
    "": _BLANK,
}
_SPLIT_NAME = re.compile(r"(data|traintest)?(split|set|subset|partition|fold|sample|usage)")
# Columns such as is_test, which say yes or no.
_FLAG_NAME = re.compile(r"(?:is|in)?(train|test|holdout|heldout)(?:ing)?(?:set|flag)?")
_SURE_FLAGS = ("istrain", "istest", "isholdout", "isheldout")
_YES, _NO = ("1", "1.0", "true", "yes", "y"), ("0", "0.0", "false", "no", "n")


def divide(data: Dataset, name: str) -> dict[Role, Dataset]:
    """The test rows of `data` and, where it has any, its training and validation rows."""
    found = column(data.head, name, "--split")
    codes = {}
    for index, table in data.tables():
        codes[index] = np.concatenate(list(_codes(table, column(table, name, "--split"))))
        for row in np.flatnonzero(codes[index] >= _BLANK)[:1]:
            raise InputError(
                f"{table.source.place_of(int(row), table.position(name))}: the split {found!r} is "
                f"{_cell(table, name, int(row))}. Write train, validation or test in every row."
            )
    whole = np.concatenate(list(codes.values()))
    if _TEST not in whole:
        raise InputError(
            f"No row of {data.name} is marked test in {found!r}. Mark those to evaluate as test."
        )
    return {
        role: replace(
            data.through(partial(_only, name=name, role=role, codes=codes)),
            kept=whole == code if role == "test" else None,
            borrowed=role != "test",
        )
        for code, role in enumerate(_ROLES)
        if code in whole
    }


def _only(
    table: Table, index: int, *, name: str, role: Role, codes: dict[int, np.ndarray]
) -> Table:
    found = column(table, name, "--split")
    source = Subset(table.source, codes.get(index, np.zeros(0)) == _ROLES.index(role))
    source.aside |= {found}
    notes = {
        "test": msg("read.test_rows", column=found),
        "train": msg("read.train_rows", column=found),
        "validation": msg("read.validation_rows", column=found),
    }
    source.note(notes[role])
    return table.over(source)


def check_undivided(data: Dataset, used: Collection[str]) -> None:
    """Refuse test data that says that some of it is for training. `used` columns are no split."""
    _check_part_names(data)
    source = data.head.source
    candidates = [n for n in source.columns if n not in used and n != source.identifier]
    suspects = []
    # A fault in the file is for the reading proper to report.
    with suppress(InputError, StopIteration):
        positions = {name: data.head.position(name) for name in candidates}
        first = next(source.batches(list(positions.values()))).columns if positions else {}
        suspects = [name for name, at in positions.items() if _may_divide(name, first[at])]
    for name in suspects:
        counts = np.zeros(5, dtype=int)
        for _, table in data.tables():
            for codes in _codes(table, name) if table.find(name) else ():
                counts += np.bincount(codes, minlength=5)
        certain = bool(_SPLIT_NAME.fullmatch(_letters(name)))
        kinds = np.count_nonzero(counts[:_BLANK])
        typed = shlex.quote(name)
        if certain and counts[_TRAIN] and kinds == 1:
            raise InputError(
                f"The column {name!r} of {data.name} marks {counts[_TRAIN]:,} rows as training "
                f"rows, and none as test. Write test in the rows to evaluate and pass --split "
                f"{typed} or, if it means something else, --ignore {typed}."
            )
        if (kinds > 1 and certain) or (kinds > 1 and counts[_TRAIN] and not counts[_OTHER]):
            others = counts[_TRAIN] + counts[_VALIDATION]
            raise InputError(
                f"The column {name!r} of {data.name} marks {others:,} rows as training or "
                f"validation rows, which would be scored as test rows. Pass --split {typed} or, "
                f"if it means something else, --ignore {typed}."
            )


def _check_part_names(data: Dataset) -> None:
    """Parts such as train-0.parquet and test-0.parquet, or in folders such as split=train."""
    if data.parts < 2:
        return
    root = commonpath(data.paths)
    words = [re.split("[^a-z]+", str(path.relative_to(root)).lower()) for path in data.paths]
    marks = [{_WORDS.get(word) for word in own} & {_TEST, _TRAIN} for own in words]
    if {_TRAIN} in marks and {_TEST} in marks:
        raise InputError(
            f"{data.name} holds parts for training, such as "
            f"{data.paths[marks.index({_TRAIN})].relative_to(root)}, beside those for testing. "
            "Give the test parts alone, and the others with --train."
        )


def _may_divide(name: str, cells: pa.Array) -> bool:
    if _SPLIT_NAME.fullmatch(_letters(name)):
        return True
    if pa.types.is_nested(cells.type):
        return False
    # Yes or no under "train" or "in_training" may as well be about travel, or about staff.
    words = _words(name) if _letters(name) in _SURE_FLAGS else _WORDS
    head = [_code(text, words) for text in as_text(cells[:20]).to_pylist()]
    return _OTHER not in head and min(head) < _BLANK


def _codes(table: Table, name: str) -> Iterator[np.ndarray]:
    position, words = table.position(name), _words(name)
    for cells in table.source.batches([position]):
        encoded = pc.dictionary_encode(as_text(cells.columns[position]))
        known = np.array([_code(text, words) for text in encoded.dictionary.to_pylist()], np.int8)
        yield known[np.asarray(encoded.indices)]


def _words(name: str) -> dict[str, int]:
    """What each cell of a column with this name would mean."""
    if (flag := _FLAG_NAME.fullmatch(_letters(name))) is None:
        return _WORDS
    yes, no = (_TRAIN, _TEST) if flag[1] == "train" else (_TEST, _TRAIN)
    return _WORDS | dict.fromkeys(_YES, yes) | dict.fromkeys(_NO, no)


def _code(text: str, words: dict[str, int]) -> int:
    bare = re.sub(r"(?<=.)(set|data)$", "", _letters(text[:40]))
    return words.get(bare, _OTHER) if bare or not text else _OTHER


def _letters(text: str) -> str:
    return re.sub(r"[\s_-]+", "", fold(text))


def _cell(table: Table, name: str, row: int) -> str:
    for cells in table.source.batches([position := table.position(name)]):
        if row < cells.rows:
            text = as_text(cells.columns[position][row : row + 1])[0].as_py()
            return shown(text) if text else "blank"
        row -= cells.rows
    return "unknown"
