"""Trying models on the first rows, to learn what they do not say about themselves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.errors import InputError
from reportgen.inputs.binding import Binding, Feed
from reportgen.inputs.columns import ColumnKind, ColumnSpec
from reportgen.inputs.recorded import Recorded
from reportgen.inputs.tables import Table
from reportgen.metrics.kinds import kind_of
from reportgen.options import Options
from reportgen.record.base import Task
from reportgen.scoring.asking import ask, model_frame
from reportgen.scoring.coded import meaning, plain

_ROWS = 2000
_FEW_CLASSES = 20
_LOOKS_LIKE_DATE = r"\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d{1,4}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}"


def rehearsed(table: Table, feed: Feed) -> Feed:
    """The feed, with types for the columns that a model's own first step keeps to itself."""
    return _with_dates(table, _with_hints(table, feed))


def _with_hints(table: Table, feed: Feed) -> Feed:
    """A later step's categories apply to the column of that name, if its cells spell them."""
    hints = {hint.name: hint for hint in feed.model.inputs.hints}
    offered = {
        spec.name: replace(hints[name], name=spec.name)
        for spec, name in zip(feed.specs, feed.known_as, strict=True)
        if spec.kind is ColumnKind.UNKNOWN and name in hints
    }
    if not offered:
        return feed
    batch = next(iter(table.read(list(offered.values()))))
    fitting = {
        name: hint
        for (name, hint), column, unseen in zip(
            offered.items(), batch.columns, batch.unseen, strict=True
        )
        if unseen <= column.notna().sum() / 2
    }
    return replace(feed, specs=tuple(fitting.get(spec.name, spec) for spec in feed.specs))


def _with_dates(table: Table, feed: Feed) -> Feed:
    """The feed, with dates parsed if the model fails on them as text and works on them parsed."""
    if all(spec.kind is not ColumnKind.UNKNOWN for spec in feed.specs):
        return feed
    frame = _head(table, feed.specs).head(50)
    dates = [
        spec.name
        for spec in feed.specs
        if spec.kind is ColumnKind.UNKNOWN and _looks_like_dates(frame[spec.name])
    ]
    if not dates or _works(feed, frame):
        return feed
    for attempt in _with_some_parsed(feed, dates):
        if _works(attempt, _head(table, attempt.specs).head(50)):
            return attempt
    return feed


def predicts_classes(table: Table, binding: Binding, options: Options) -> bool:
    """Whether the task is a classification: as the user, the model or the first rows say."""
    feed = binding.feeds[0]
    task = Task(options.task) if options.task else feed.model.outputs.task
    if task is not None:
        return kind_of(task).is_classification
    if options.positive is not None or (isinstance(feed.model, Recorded) and feed.model.own.scores):
        return True

    targets = [ColumnSpec(name, ColumnKind.CATEGORY, label=True) for name in binding.targets]
    batch = next(iter(table.read([*feed.specs, *targets])))
    frame = pd.concat(batch.columns, axis=1, ignore_index=True).head(_ROWS)
    width = len(feed.specs)
    labelled = np.flatnonzero(frame.iloc[:, width:].notna().all(axis=1))
    rows = frame.iloc[labelled[: max(_ROWS * 10 // len(targets), 20)]]
    verdict = None
    if len(rows):
        answer = ask(feed, rows.iloc[:, :width], len(targets), lambda i: batch.place(labelled[i]))
        verdict = _are_classes(rows.iloc[:, width:].to_numpy().ravel(), answer.predicted.ravel())
    if verdict is None:
        raise InputError(
            f"Cannot tell whether {binding.targets[0]!r} in {table.name} holds classes or "
            f"quantities. Pass --task ({', '.join(Task)}). If the predictions are the "
            "probabilities of a class, give them to reportgen score as --score."
        )
    return verdict


def _are_classes(truth: np.ndarray, predicted: np.ndarray) -> bool | None:
    """None where the values leave it open."""
    senses = [[meaning(plain(label)) for label in side] for side in (truth, predicted)]
    distinct = {sense for side in senses for sense in side}
    words = {sense for sense in distinct if isinstance(sense, str)}
    if 2 * len(words) >= len(distinct):
        return True
    numeric = [pair for pair in zip(*senses, strict=True) if not words.intersection(pair)]
    if not numeric:
        return True
    true, said = np.array(numeric, dtype=float).T
    if (true % 1).any() or (said % 1).any():
        probabilities = set(true) <= {0, 1} and said.min() >= 0 and said.max() <= 1
        return None if probabilities else False
    if len(distinct) > 4 and np.isin(said, true).mean() < 0.3:
        return False
    if len(distinct) <= _FEW_CLASSES:
        return True
    # A wrong quantity is near the right one. A wrong class number need not be.
    wrong = true != said
    if wrong.sum() < 10 or not true[wrong].std() or not said[wrong].std():
        return True if len(distinct) <= len(true) / 2 else None
    nearness = np.corrcoef(true[wrong], said[wrong])[0, 1]
    if nearness < 0.3 and wrong.mean() < 0.8:
        return True
    return False if nearness > 0.5 and wrong.mean() > 0.7 else None


def _head(table: Table, specs: tuple[ColumnSpec, ...]) -> pd.DataFrame:
    batch = next(iter(table.read(specs)))
    return pd.concat(batch.columns, axis=1, keys=[spec.name for spec in specs])


def _looks_like_dates(column: pd.Series) -> bool:
    present = column.dropna()
    if column.dtype.kind in "iufbM" or present.empty:
        return False
    return bool(present.astype(str).str.strip().str.match(_LOOKS_LIKE_DATE).all())


def _with_some_parsed(feed: Feed, dates: list[str]) -> Iterator[Feed]:
    for parsed in [dates] if len(dates) == 1 else [*([name] for name in dates), dates]:
        specs = tuple(
            replace(spec, kind=ColumnKind.DATETIME) if spec.name in parsed else spec
            for spec in feed.specs
        )
        yield replace(feed, specs=specs)


def _works(feed: Feed, frame: pd.DataFrame) -> bool:
    try:
        feed.model.answer(model_frame(feed, frame), scores=False)
    except Exception:
        return False
    return True
