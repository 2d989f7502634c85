"""Rebuilding the columns that get_dummies made, from the names that a model recorded."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.data.parsing.categories import Vocabulary, numbers_spelt
from reportgen.data.parsing.column_names import loosen
from reportgen.data.parsing.spellings import MISSING
from reportgen.data.selection import quoted, value_counts
from reportgen.data.tables.table import Table
from reportgen.errors import InputError
from reportgen.models.adjusted import Adjusted
from reportgen.models.protocol import Model, Prediction
from reportgen.text.messages import msg

_SEPARATORS = "_ =.-:"
# What columns such as region_mean_price are called, which are worked out from a category.
_STATISTIC = re.compile(
    r"(?i)(^|[^a-z])(mean|median|avg|average|sum|std|count|cnt|freq|frequency|rate|ratio|share|pct"
    r"|enc|encoded|encoding|woe|code|idx|index|num|rank|score|len|length|days|(?-i:te|id))([^a-z]|$)"
)


@dataclass(frozen=True)
class DummySource:
    """A column of the file. `dummies` gives the value that each dummy marks: None for a blank."""

    spec: ColumnSpec
    dummies: dict[str, object]


class WithDummies(Adjusted):
    def __init__(self, inner: Model, sources: Sequence[DummySource]) -> None:
        super().__init__(inner)
        self._sources = tuple(sources)
        made = {name: source.spec for source in sources for name in source.dummies}
        specs = {s.name: s for s in (made.get(c.name, c) for c in inner.inputs.columns or ())}
        self.inputs = replace(inner.inputs, columns=tuple(specs.values()))
        self.description = msg("model.on_dummies", model=self.description)

    def predict(self, features: pd.DataFrame, *, scores: bool = True) -> Prediction:
        return self.inner.predict(self.rebuild(features), scores=scores)

    def refit(self, features: pd.DataFrame, target: np.ndarray, seed: int) -> Model:
        return super().refit(self.rebuild(features), target, seed)

    def rebuild(self, features: pd.DataFrame) -> pd.DataFrame:
        """The frame that the model takes."""
        columns = {name: column.array for name, column in features.items()}
        for source in self._sources:
            cells = features[source.spec.name].to_numpy(dtype=object)
            values = pd.Index([v for v in source.dummies.values() if v is not None], dtype=object)
            codes = values.get_indexer(pd.Index(cells, dtype=object))
            for name, value in source.dummies.items():
                marked = pd.isna(cells) if value is None else codes == values.get_loc(value)
                columns[name] = marked.astype(np.int8)
        names = [spec.name for spec in self.inner.inputs.columns or ()]
        return pd.DataFrame({name: columns[name] for name in names if name in columns})


def with_dummies(
    model: Model,
    table: Table,
    missing: Sequence[str],
    spare: Sequence[str],
    measured: Collection[str],
) -> Model:
    """The model, on the columns among `spare` that its `missing` inputs were made from.

    It knows the `measured` inputs as more than flags, so none is taken for a level that is absent.
    """
    suffixes: dict[str, dict[str, str]] = defaultdict(dict)
    longest_first = sorted(spare, key=len, reverse=True)
    bare = []
    for name in missing:
        column = next((column for column in longest_first if _starts(name, column)), None)
        if column is None:
            bare.append(name)
        else:
            suffixes[column][name] = name[len(column) + 1 :]
    others = [name for name in spare if name not in suffixes] if bare else []
    values = value_counts(table, [*suffixes, *others])
    # The dummies of a Series have no prefix.
    spellings = {
        column: {loosen(str(value)) for value in values[column] or ()} for column in others
    }
    holding = {name: [c for c in others if loosen(name) in spellings[c]] for name in bare}
    sure = {holders[0] for holders in holding.values() if len(holders) == 1}
    for name, holders in holding.items():
        holders = [column for column in holders if column in sure]
        if len(holders) == 1 and not name.isdigit():
            suffixes[holders[0]][name] = name
    found = (_source(c, made, values[c], model, table, measured) for c, made in suffixes.items())
    sources = [source for source in found if source is not None]
    return WithDummies(model, sources) if sources else model


def _starts(name: str, column: str) -> bool:
    width = len(column)
    fits = len(name) > width and name[width] in _SEPARATORS
    return fits and loosen(name[:width]) == loosen(column)


def _source(
    column: str,
    suffixes: dict[str, str],
    held: Counter[str] | None,
    model: Model,
    table: Table,
    measured: Collection[str],
) -> DummySource | None:
    """None where the names only look like dummies, as age_squared does."""
    if not held:
        return None
    dummies = _levels(suffixes, held, measured)
    levels = [value for value in dummies.values() if value is not None]
    if not levels or len(set(levels)) < len(levels):
        return None
    known = Vocabulary(ColumnSpec(column, ColumnKind.CATEGORY, tuple(levels)), None)
    unmatched = [value for value in held if known.code(value) < 0]
    if len(unmatched) == len(held):
        if len(levels) == 1:
            return None
        guessed = table.source.guessed_encoding(table.position(column))
        if guessed and not "".join(held).isascii():
            raise InputError(
                f"{model.origin.name} does not know {quoted(held, 6)} in {column!r}, which may be "
                f"garbled, as {table.name} is not UTF-8. Save it as UTF-8, or pass --encoding."
            )
        raise InputError(
            f"{model.origin.name} takes {quoted(suffixes, 4)}, which look made from {column!r}, "
            f"but in {table.name} that holds {quoted(held, 6)}. Write its values as in training, "
            "or make the columns in a function: --preprocess FILE.py:FUNCTION."
        )
    set_somewhere = {known.code(value) for value in held}
    if unset := [
        n for n, v in dummies.items() if v is not None and known.code(v) not in set_somewhere
    ]:
        table.source.note(
            msg("read.unset_dummies", count=len(unset), names=unset[:5], column=column)
        )
    # drop_first leaves out the level that sorts first. Any other without a dummy is unseen.
    first = min([*levels, *(v for v in unmatched if v not in MISSING)], key=_order)
    categories = tuple(dict.fromkeys([first, *levels]))
    return DummySource(ColumnSpec(column, ColumnKind.CATEGORY, categories), dummies)


def _levels(
    suffixes: dict[str, str], held: Counter[str], measured: Collection[str]
) -> dict[str, object]:
    """The value that each dummy marks, as the file spells it. Other inputs are left out."""
    # LightGBM writes the spaces in a name as underscores.
    spelt = {loosen(value): value for value in held}
    wordy = any(map(_STATISTIC.search, held))  # such as levels of "30 days" and "60 days"
    dummies: dict[str, object] = {
        name: suffix if suffix in held else spelt.get(loosen(suffix)) or _as_number(suffix, held)
        for name, suffix in suffixes.items()
    }
    for name, suffix in suffixes.items():
        worked_out = name in measured or (_STATISTIC.search(suffix) and not wordy)
        if worked_out and dummies[name] not in held:
            del dummies[name]
    dummies.update({name: None for name, suffix in suffixes.items() if suffix == "nan"})
    return dummies


def _as_number(suffix: str, held: Counter[str]) -> str:
    """The file's spelling of a level that pandas read as a number, as 030 is of 30."""
    number = numbers_spelt(suffix, ".") if not re.match(r"0\d", suffix) else set()
    alike = [value for value in held if number & numbers_spelt(value, ".")] if number else []
    return alike[0] if len(alike) == 1 else suffix


def _order(value: object) -> tuple[float, str]:
    try:
        return float(str(value)), ""
    except ValueError:
        return np.inf, str(value)
