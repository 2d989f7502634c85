"""Trying models on the first rows, to infer the types of their inputs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.data.binding.roles import ModelBinding
from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.data.tables.table import Table
from reportgen.errors import InputError
from reportgen.models.adjusted import unwrapped
from reportgen.models.parts.prepared import Prepared
from reportgen.models.parts.steps import StepKind
from reportgen.scoring.predict import model_frame
from reportgen.text.numbers import listing

_FEW_DATES = 31
_TRIED_ROWS = 2000
_LOOKS_LIKE_DATE = r"\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d{1,4}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}"


def with_inferred_dtypes(table: Table, model_binding: ModelBinding) -> ModelBinding:
    """The binding, with types for the columns whose type the model does not state."""
    return _with_dates(table, _with_hints(table, model_binding))


def check_row_by_row(table: Table, model_binding: ModelBinding) -> None:
    """Refuse a function whose result for a row depends on the rows that it comes with.

    Rows are scored in batches and in samples, so such a model has no one prediction for a row.
    """
    layers = [layer for layer in unwrapped(model_binding.model) if isinstance(layer, Prepared)]
    files = [step.file for each in layers for step in each.steps if step.kind is StepKind.FUNCTION]
    if not files:
        return
    frame = _head(table, model_binding.specs).head(_TRIED_ROWS)
    try:
        whole = _output(model_binding, frame)
    except Exception:  # Scoring says which row fails, and why.
        return
    for start in range(min(2, len(frame))):
        try:
            half = _output(model_binding, frame.iloc[start::2])
        except Exception:
            continue
        if not _alike(half, whole[start::2]):
            raise InputError(
                f"{listing(files)} prepares a row differently among other rows, as a mean, a rank, "
                "a lag or codes taken from the rows themselves would. Write in the values from "
                "training, or prepare the whole file first and leave the function out."
            )


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    if first.dtype.kind != "f":
        return np.array_equal(first, second)
    return np.allclose(first, second, rtol=1e-4, atol=1e-5, equal_nan=True)


def _output(model_binding: ModelBinding, frame: pd.DataFrame) -> np.ndarray:
    prediction = model_binding.model.predict(model_frame(model_binding, frame))
    return np.asarray(prediction.predicted if prediction.scores is None else prediction.scores)


def _with_hints(table: Table, model_binding: ModelBinding) -> ModelBinding:
    """A later step's categories apply to the column of that name, if its cells spell them."""
    hints = {hint.name: hint for hint in model_binding.model.inputs.hints}
    offered = {
        spec.name: replace(hints[name], name=spec.name)
        for spec, name in zip(model_binding.specs, model_binding.known_as, strict=True)
        if spec.kind is ColumnKind.UNKNOWN and name in hints
    }
    if not offered:
        return model_binding
    batch = next(iter(table.read(list(offered.values()))))
    fitting = {
        name: hint
        for (name, hint), column, unseen in zip(
            offered.items(), batch.columns, batch.unseen, strict=True
        )
        if unseen <= column.notna().sum() / 2
    }
    return replace(
        model_binding, specs=tuple(fitting.get(spec.name, spec) for spec in model_binding.specs)
    )


def _with_dates(table: Table, model_binding: ModelBinding) -> ModelBinding:
    """The binding, with dates parsed if the model fails on them as text and works on dates."""
    if all(spec.kind is not ColumnKind.UNKNOWN for spec in model_binding.specs):
        return model_binding
    frame = _head(table, model_binding.specs).head(50)
    dates = [
        spec.name
        for spec in model_binding.specs
        if spec.kind is ColumnKind.UNKNOWN and _looks_like_dates(frame[spec.name])
    ]
    if not dates or _works(model_binding, frame):
        return model_binding
    for attempt in _with_some_parsed(model_binding, dates):
        if _works(attempt, _head(table, attempt.specs).head(50)):
            return attempt
    return model_binding


def holds_many_dates(table: Table, name: str) -> bool:
    """Whether a column has too many dates to be groups, and so must be cut into periods."""
    column = _head(table, (ColumnSpec(name, ColumnKind.CATEGORY, label=True),))[name]
    distinct = column.drop_duplicates()
    if len(distinct) <= _FEW_DATES or not _looks_like_dates(distinct):
        return False
    try:
        _head(table, (ColumnSpec(name, ColumnKind.DATETIME),))
    except InputError:  # Codes such as 12-345-67 stay codes.
        return False
    return True


def _head(table: Table, specs: tuple[ColumnSpec, ...]) -> pd.DataFrame:
    batch = next(iter(table.read(specs)))
    return pd.concat(batch.columns, axis=1, keys=[spec.name for spec in specs])


def _looks_like_dates(column: pd.Series) -> bool:
    present = column.dropna()
    if column.dtype.kind in "iufbM" or present.empty:
        return False
    return bool(present.astype(str).str.strip().str.match(_LOOKS_LIKE_DATE).all())


def _with_some_parsed(model_binding: ModelBinding, dates: list[str]) -> Iterator[ModelBinding]:
    for parsed in [dates] if len(dates) == 1 else [*([name] for name in dates), dates]:
        specs = tuple(
            replace(spec, kind=ColumnKind.DATETIME) if spec.name in parsed else spec
            for spec in model_binding.specs
        )
        yield replace(model_binding, specs=specs)


def _works(model_binding: ModelBinding, frame: pd.DataFrame) -> bool:
    try:
        model_binding.model.predict(model_frame(model_binding, frame), scores=False)
    except Exception:
        return False
    return True
