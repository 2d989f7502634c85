"""Which row of a labels file belongs to each row of the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reportgen.data.dataset import Dataset
from reportgen.data.labels.identifiers import Keys, identifiers
from reportgen.data.selection import quoted
from reportgen.data.tables.source import as_text
from reportgen.errors import InputError
from reportgen.text.messages import msg


@dataclass(frozen=True)
class Pairing:
    """How a labels file is matched to the data.

    `rows` holds the labels' row for each of the data's. `how` ends a sentence for the report.
    """

    rows: np.ndarray
    how: str
    data_sizes: dict[int, int]
    label_sizes: dict[int, int]


def pair_rows(
    data: Dataset, labels: Dataset, keys: Sequence[str], shared: Sequence[str], *, stated: bool
) -> Pairing:
    """Pair by the `keys` columns, else by a pandas index that both have, else by position.

    `stated` says that --id named the key. The `shared` columns, which both files hold besides,
    must bear out a pairing by position.
    """
    if keys:
        own, other = Keys.read(data, keys), Keys.read(labels, keys)
        what = f"the identifier {quoted(keys)}"
        how = msg("read.by_identifier", columns=[msg("read.column_name", name=key) for key in keys])
        if stated or not own.values.equals(other.values):
            return _joined(own, other, what, how)
        return Pairing(np.arange(len(own.values)), how, own.sizes, other.sizes)

    data_sizes, label_sizes = (
        {index: table.count_rows() for index, table in side.tables()} for side in (data, labels)
    )
    rows = sum(data_sizes.values())
    _check_counts(data, rows, labels, sum(label_sizes.values()))
    if data.head.source.has_index and labels.head.source.has_index:
        own, other = Keys.read(data, ()), Keys.read(labels, ())
        # An index that was reset says nothing about rows that have other numbers elsewhere.
        reset = (own.only_counts or other.only_counts) and not _same_set(own, other)
        if not (reset or own.values.equals(other.values)):
            return _joined(own, other, "the pandas index", msg("read.by_index"))
    _check_no_other_order(data, labels, shared)
    return Pairing(np.arange(rows), msg("read.by_position"), data_sizes, label_sizes)


def _joined(own: Keys, other: Keys, what: str, how: str) -> Pairing:
    other.check_distinct(what)
    own.check_distinct(what)
    for one, two in ((own, other), (other, own)):
        if len(lone := np.flatnonzero(one.rows_in(two) < 0)):
            raise InputError(
                f"{one.place(lone[0])}: {what} is not in {two.data.name}. That goes for "
                f"{len(lone):,} of {len(one.values):,} rows, and {two.data.name} has "
                f"{len(two.values):,}. Give both files the same rows. If the identifiers are "
                "unrelated and the rows are in the same order, remove them from one file."
            )
    return Pairing(own.rows_in(other), how, own.sizes, other.sizes)


def _same_set(own: Keys, other: Keys) -> bool:
    return bool(own.rows_in(other).min() >= 0 and other.rows_in(own).min() >= 0)


def _check_counts(data: Dataset, rows: int, labels: Dataset, labelled: int) -> None:
    if rows == labelled:
        return
    remedy = "Give one label for each row, in the same order. Blank lines are not rows."
    longer = labels if labelled > rows else data
    if abs(labelled - rows) == 1 and not longer.head.has_header and longer.paths:
        first = next(longer.head.source.batches([0])).columns[0]
        if as_text(first[:1])[0].as_py() == "0":
            remedy = f"If the first line of {longer.name} is pandas' header 0, pass --header."
    raise InputError(f"{data.name} has {rows:,} rows, but {labels.name} has {labelled:,}. {remedy}")


def _check_no_other_order(data: Dataset, labels: Dataset, shared: Sequence[str]) -> None:
    """Refuse to pair by position where the files themselves show another order."""
    for name in shared[:5]:
        own, other = Keys.read(data, [name]), Keys.read(labels, [name])
        if _reordered(own, other):
            raise InputError(
                f"{data.name} and {labels.name} both have a column {name!r}, but in different "
                f"orders. If it identifies the rows, pass --id {name!r}. Otherwise save both "
                "files in the same order."
            )
    others = _marks(labels)
    for own_name, own in _marks(data) if others else ():
        for other_name, other in others:
            if _reordered(own, other) and len(own.values.unique()) == len(own.values):
                raise InputError(
                    f"{own_name} of {data.name} and {other_name} of {labels.name} hold the same "
                    "identifiers in different orders. To pair the rows by them, give both "
                    "columns the same name, such as id."
                )


def _reordered(own: Keys, other: Keys) -> bool:
    return not own.values.equals(other.values) and _same_set(own, other)


def _marks(side: Dataset) -> list[tuple[str, Keys]]:
    """Whatever may identify a file's rows, each after its name for a message."""
    marks = [(repr(name), Keys.read(side, [name])) for name in identifiers(side.head)[:5]]
    if side.head.source.has_index and not (index := Keys.read(side, ())).only_counts:
        marks.append(("The index", index))
    return marks
