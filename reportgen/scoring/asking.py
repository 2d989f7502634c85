"""Calling a model, and checking what comes back."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.errors import InputError, ReportgenError
from reportgen.inputs.binding import Feed
from reportgen.inputs.columns import ColumnKind
from reportgen.inputs.models.interface import Answer
from reportgen.inputs.recorded import Recorded
from reportgen.record.numbers import count

Place = Callable[[int], str]


def model_frame(feed: Feed, features: pd.DataFrame) -> pd.DataFrame:
    """The feed's columns, under the names and in the order that the model knows."""
    return features.set_axis(feed.known_as, axis=1).reset_index(drop=True)


def ask(
    feed: Feed, features: pd.DataFrame, outputs: int, place: Place, *, scores: bool = True
) -> Answer:
    """The model's answer, with `predicted` as (rows, outputs). `place` says where a row is."""
    frame = model_frame(feed, features)
    try:
        answer = feed.model.answer(frame, scores=scores)
    except (MemoryError, ReportgenError):
        raise
    except SystemExit as error:
        raise InputError(
            f"{feed.model.origin.name} tried to end the program while predicting (SystemExit), so "
            "nothing was evaluated. Remove the call of sys.exit from its code."
        ) from error
    except Exception as error:
        raise InputError(_diagnose(feed, features, error, place)) from error

    name, predicted = feed.model.origin.name, np.asarray(answer.predicted)
    for output in (predicted, answer.scores):
        if output is not None and output.shape[:1] != (len(frame),):
            raise InputError(
                f"{name} returned {count(len(output) if output.ndim else 1, 'prediction')} for "
                f"{count(len(frame), 'row')}. It must return one per row: check that it takes a "
                "table, and that no step of it drops rows."
            )
    predicted = predicted.reshape(len(frame), predicted[:1].size)
    if predicted.shape[1] != outputs and not isinstance(feed.model, Recorded):
        raise InputError(
            f"{name} returns {count(predicted.shape[1], 'value')} per row, but the target is "
            f"{count(outputs, 'column')}. Give one --target for each output; if these are class "
            "probabilities, save them to a file and use reportgen score."
        )
    for output in (predicted, answer.scores):
        if output is not None and output.size:
            _check_finite(feed, features, output, place)
    _check_labels(feed, predicted, place)
    return replace(answer, predicted=predicted)


def _check_labels(feed: Feed, predicted: np.ndarray, place: Place) -> None:
    """Refuse a classifier whose predict gives probabilities or margins."""
    classes = feed.model.outputs.classes
    if not classes or predicted.dtype.kind != "f":
        return
    known = [label for labels in classes for label in labels if isinstance(label, float)]
    for row, output in np.argwhere((predicted % 1 != 0) & ~np.isin(predicted, known))[:1]:
        raise InputError(
            f"{place(int(row))}: {feed.model.origin.name} predicts {predicted[row, output]:.4g}, "
            "which is a score and not one of its classes. Make its predict return labels, or "
            "save its output to a file and give it to reportgen score as --score."
        )


def _check_finite(feed: Feed, features: pd.DataFrame, output: np.ndarray, place: Place) -> None:
    bad = ~np.isfinite(output) if output.dtype.kind == "f" else pd.isna(output)
    rows = np.flatnonzero(bad.reshape(len(output), -1).any(axis=1))
    if not len(rows):
        return
    row = int(rows[0])
    cause = _odd_cells(feed, features.iloc[row])
    if isinstance(feed.model, Recorded):
        raise InputError(f"{place(row)}: {cause}. Every row needs a prediction: fill it in.")
    raise InputError(
        f"{place(row)}: {feed.model.origin.name} returned NaN or infinity for this row"
        f"{f', where {cause}' if cause else ''}. Correct the row, or make the model handle it."
    )


def _diagnose(feed: Feed, features: pd.DataFrame, error: Exception, place: Place) -> str:
    """Say which row the model fails on, found by halving, and what is odd about it."""

    def fails(start: int, stop: int) -> bool:
        try:
            feed.model.answer(model_frame(feed, features.iloc[start:stop]))
        except (Exception, SystemExit):
            return True
        return False

    if stray := _word_among_numbers(feed, features, place):
        return stray
    start, stop = 0, len(features)
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (start, middle) if fails(start, middle) else (middle, stop)
    said = f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[0][:300]}"
    name = feed.model.origin.name
    cause = _odd_cells(feed, features.iloc[start]) if fails(start, stop) else ""
    if cause:
        return (
            f"{place(start)}: {cause}, and {name} fails on this row ({said}). "
            "Correct or remove the row, or make the model handle such values."
        )
    return (
        f"{place(start)}: {name} failed while predicting ({said}). Check that these are the "
        "columns, and the library versions, that it was trained with."
    )


def _word_among_numbers(feed: Feed, features: pd.DataFrame, place: Place) -> str | None:
    """One word makes text of a column whose type the model does not state."""
    for spec, (_, column) in zip(feed.specs, features.items(), strict=True):
        if spec.kind is not ColumnKind.UNKNOWN or column.dtype.kind != "O":
            continue
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        words = np.flatnonzero(numbers.isna() & column.notna())
        if 0 < len(words) < numbers.notna().sum() / 4:
            return (
                f"{place(int(words[0]))}: {spec.name!r} is {str(column.iloc[words[0]])[:40]!r}, "
                "among numbers, and the model fails on it. Correct the cell, or leave it blank."
            )
    return None


def _odd_cells(feed: Feed, row: pd.Series) -> str:
    remarks = []
    for spec, value in zip(feed.specs, row, strict=True):
        if pd.isna(value):
            remarks.append(f"{spec.name!r} is missing")
        elif isinstance(value, float) and np.isinf(value):
            remarks.append(f"{spec.name!r} is infinite")
        elif spec.categories and value not in spec.categories:
            remarks.append(f"{spec.name!r} is {str(value)[:40]!r}, which the model never saw")
    return " and ".join(remarks[:3])
