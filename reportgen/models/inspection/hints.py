"""The categories that a model seems to expect in columns that only custom code reads."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd

from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.models.files import ModelError
from reportgen.models.inspection.probing import selected_by
from reportgen.models.inspection.specs import category
from reportgen.models.inspection.structure import chain, chains, is_a, is_custom
from reportgen.models.inspection.tracing import Trace, recorded_names
from reportgen.models.protocol import Inputs

_MAX_DEPTH = 4
_MAX_ENTRIES = 5000  # A larger collection is a vocabulary or data, not a table for each column.


def find_hints(estimator: Any, inputs: Inputs) -> tuple[ColumnSpec, ...]:
    if inputs.columns and all(spec.kind != ColumnKind.UNKNOWN for spec in inputs.columns):
        return ()
    custom = [step for steps in chains(estimator) for step in steps if is_custom(step)]
    # Where both name a column, a custom step's own table meets the file's values first.
    found = [*_from_later_steps(estimator, inputs), *_from_lookup_tables(custom, _MAX_DEPTH)]
    return tuple({spec.name: spec for spec in found if spec.categories}.values())


def _from_later_steps(estimator: Any, inputs: Inputs) -> Iterator[ColumnSpec]:
    """What the columns would be if custom steps passed them on, by position or by name."""
    routes = [
        (steps[start:], recorded_names(step) or selected_by(step))
        for steps in chains(estimator)
        for start, step in enumerate(steps)
    ]
    if inputs.named:
        routes.insert(0, (chain(estimator), [spec.name for spec in inputs.columns or ()]))
    for steps, names in routes:
        if names:
            with suppress(ModelError):  # The custom step may supply what a booster lacks.
                read = Trace(steps, len(names), names, see_through=True).specs
                yield from (replace(spec, name=names[at]) for at, spec in read.items())


def _from_lookup_tables(holder: Any, depth: int) -> Iterator[ColumnSpec]:
    """Encoders outside scikit-learn keep a table of values under each column's name."""
    if isinstance(holder, Mapping):
        tables = dict(holder) if len(holder) <= _MAX_ENTRIES else {}
        if isinstance(tables.get("col"), str) and "mapping" in tables:  # category_encoders
            tables = {tables["col"]: tables["mapping"]}
        for name, table in tables.items():
            values = _keys(table)
            if isinstance(name, str) and any(isinstance(value, str) for value in values):
                yield replace(category(values), name=name)
    elif depth and (
        isinstance(holder, list) or hasattr(holder, "predict") or hasattr(holder, "fit")
    ):
        inside = holder if isinstance(holder, list) else getattr(holder, "__dict__", {}).values()
        for part in islice(inside, _MAX_ENTRIES):
            yield from _from_lookup_tables(part, depth - 1)


def _keys(table: object) -> list[object]:
    if is_a(table, "LabelEncoder"):
        table = list(getattr(table, "classes_", ()))
    if isinstance(table, pd.Series):
        table = table.index
    if not isinstance(table, Mapping | list | pd.Index):
        return []
    return [value for value in table if pd.api.types.is_scalar(value)]
