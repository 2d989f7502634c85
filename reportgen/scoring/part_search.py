"""Trying the transformers that lie beside a model on a few rows, to learn if it needs them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reportgen.errors import InputError
from reportgen.inputs.binding import Binding, UnknownTargetError, bind
from reportgen.inputs.column_search import value_counts
from reportgen.inputs.columns import ColumnKind, ColumnSpec
from reportgen.inputs.dataset import Dataset
from reportgen.inputs.models.adjusted import unwrapped
from reportgen.inputs.models.interface import Model
from reportgen.inputs.models.parts.dummies import WithDummies
from reportgen.inputs.models.parts.matching import columns_coded_by, lacks_column, matched
from reportgen.inputs.models.parts.prepared import Prepared, passed_on, taken_by
from reportgen.inputs.models.parts.ranges import estimator_of, fit_to_ranges
from reportgen.inputs.models.parts.rawness import SCALERS, holds_scaler, looks_raw
from reportgen.inputs.models.parts.steps import Kind, Step, steps_of
from reportgen.inputs.models.quiet import QUIET
from reportgen.inputs.models.structure import chain, is_a
from reportgen.options import Options
from reportgen.scoring.asking import model_frame
from reportgen.scoring.labelling import with_target_labels
from reportgen.scoring.rehearsal import rehearsed

_ROWS = 1000
_MOST_PLANS, _MOST_TRIALS = 2000, 40
_MOST_TARGETS = 3
# The order in which steps are nearly always applied. Codes come first and column names last.
_USUAL_ORDER = (
    ("_BaseImputer",),
    ("_BaseEncoder", "ColumnTransformer", "CountVectorizer", "HashingVectorizer", "DictVectorizer"),
    ("TfidfTransformer", "PolynomialFeatures"),
    SCALERS,
)


@dataclass(frozen=True, eq=False)
class Trial:
    """A model that ran on some rows. `features` are as it takes them; arrays are 2-D."""

    binding: Binding
    features: pd.DataFrame
    truth: np.ndarray
    predicted: np.ndarray
    guessed_target: bool

    @property
    def model(self) -> Model:
        return self.binding.feeds[0].model


def find_steps(
    model: Model,
    neighbours: dict[Path, Any],
    test: Dataset,
    options: Options,
    slices: Sequence[str],
) -> tuple[list[Path], Trial, list[Path]] | None:
    """The neighbours that the rows still need, in order; their trial; and others that fit too."""
    with QUIET:
        steps = _steps_among(neighbours, test)
        if not steps:
            return None
        direct = _try(model, test, options, slices)
        if direct is not None and _scales_itself(model):
            return None
        found = []
        for paths, prepared in islice(_chains(model, steps), _MOST_TRIALS):
            if found and len(paths) < len(found[0][0]):
                break
            trial = _try(prepared, test, options, slices)
            if trial is not None and _is_needed(trial, direct, paths):
                found.append((paths, trial))
    if not found:
        return None
    paths, trial = max(found, key=lambda each: (not each[1].guessed_target, _agreement(each[1])))
    return paths, trial, sorted({path for other, _ in found for path in other} - set(paths))


def _steps_among(neighbours: dict[Path, Any], test: Dataset) -> dict[Path, list[Step]]:
    """The steps in each neighbour that has any, in the usual order of applying them."""
    found: dict[Path, list[Step]] = {}
    for path, part in neighbours.items():
        with suppress(Exception):  # Most files are not steps, and they may hold anything.
            steps = steps_of(part, path.name)
            if all(step.kind is not Kind.FUNCTION for step in steps):
                found[path] = steps
    if loose := [path for path, steps in found.items() if lacks_column(steps[0])]:
        values = value_counts(test.head, test.head.columns)
        for path in loose:
            if not columns_coded_by(found[path][0], values):
                del found[path]
    return dict(sorted(found.items(), key=lambda item: _rank(item[1][0])))


def _rank(step: Step) -> int:
    if step.kind is not Kind.TRANSFORMER:
        return -1 if step.kind is Kind.CODES else len(_USUAL_ORDER) + 1
    first = chain(step.part)[0]
    places = (place for place, names in enumerate(_USUAL_ORDER) if is_a(first, *names))
    return next(places, len(_USUAL_ORDER))


def _chains(model: Model, steps: dict[Path, list[Step]]) -> Iterator[tuple[list[Path], Model]]:
    """The model behind each selection of the steps whose columns join up, the longest first."""
    coders = [path for path, own in steps.items() if own[0].kind is Kind.CODES]
    lists = [path for path, own in steps.items() if own[0].kind is Kind.NAMES]
    others = [path for path in steps if path not in {*coders, *lists}]
    sizes = range(min(len(others), 4), -1, -1)
    selections = [
        [*coded, *listed, *chosen]
        for chosen in islice((c for size in sizes for c in combinations(others, size)), _MOST_PLANS)
        for coded in ([coders, []] if coders else [[]])
        for listed in [*([path] for path in lists), []]
    ]
    for paths in sorted(filter(None, selections), key=len, reverse=True):
        chained = [step for path in paths for step in steps[path]]
        with suppress(InputError):
            prepared = Prepared(model, chained)
            if _adds_nothing(prepared):
                continue
            yield paths, prepared


def _adds_nothing(model: Prepared) -> bool:
    """Whether a list of columns only repeats names that are known, or two scalers overlap."""
    scaled: list[str] = []
    for stage in model.stages:
        if stage.step.kind is Kind.NAMES and stage.then.named:
            return True
        if is_a(stage.step.part, *SCALERS):
            scaled += stage.step.takes if stage.partial and stage.step.inputs.named else ["", "*"]
    return len(set(scaled)) < len(scaled) or ("*" in scaled and len(scaled) > 2)


def _scales_itself(model: Model) -> bool:
    estimator = estimator_of(model)
    return estimator is not None and holds_scaler(estimator)


def _try(model: Model, test: Dataset, options: Options, slices: Sequence[str]) -> Trial | None:
    try:
        return _run(model, test, options, slices, guessed=False)
    except UnknownTargetError as error:
        guesses = error.candidates[:_MOST_TARGETS]
    except Exception:
        return None
    for guess in guesses:
        with suppress(Exception):
            guessing = options.model_copy(update={"target": guess})
            return _run(model, test, guessing, slices, guessed=True)
    return None


def _run(
    model: Model, test: Dataset, options: Options, slices: Sequence[str], *, guessed: bool
) -> Trial:
    table = test.head
    binding = bind(table, [matched(model, table, options)], options, slices)
    binding = binding.with_feeds([rehearsed(table, binding.feeds[0])])
    binding = with_target_labels(binding, test, options)
    feed = binding.feeds[0]
    kind = ColumnKind.CATEGORY if feed.model.outputs.classes else ColumnKind.UNKNOWN
    targets = [ColumnSpec(name, kind, label=True) for name in binding.targets]
    batch = next(iter(table.read([*feed.specs, *targets])))
    rows = pd.concat(batch.columns, axis=1, ignore_index=True)
    width = len(feed.specs)
    rows = rows[rows.iloc[:, width:].notna().all(axis=1)]
    rows = rows.iloc[:: -(-len(rows) // _ROWS)]
    try:
        features = model_frame(feed, rows.iloc[:, :width])
        predicted = feed.model.answer(features, scores=False).predicted
    except ValueError:  # A few blank cells are another matter, with a message of its own.
        rows = rows.dropna()
        features = model_frame(feed, rows.iloc[:, :width])
        predicted = feed.model.answer(features, scores=False).predicted
    truth = rows.iloc[:, width:].to_numpy(dtype=object)
    return Trial(binding, features, truth, np.reshape(predicted, truth.shape), guessed)


def _is_needed(trial: Trial, direct: Trial | None, paths: Sequence[Path]) -> bool:
    """Whether each file has a use, the rows are raw, and the model was not fitted to raw rows."""
    try:
        verdicts = _verdicts(trial)
    except Exception:
        return False
    if False in verdicts.values() or not {path.name for path in paths} <= set(verdicts):
        return False
    if direct is None:
        return True
    if True not in verdicts.values():
        return False
    bare, prepared = (fit_to_ranges(each.model, each.features) for each in (direct, trial))
    return bare is None or prepared is None or prepared.share <= bare.share


def _verdicts(trial: Trial) -> dict[str, bool | None]:
    """For each file whose steps acted on the rows, whether they looked raw to it."""
    verdicts: dict[str, bool | None] = {}
    rows: Any = trial.features
    for layer in unwrapped(trial.model):
        if isinstance(layer, WithDummies):
            rows = layer.rebuild(rows)
        if not isinstance(layer, Prepared):
            continue
        for stage in layer.stages:
            step = stage.step
            if (taken := taken_by(stage, rows)) is None:
                continue
            verdicts[step.file] = None
            if step.kind is Kind.TRANSFORMER:
                given = step.containers[0](taken) if isinstance(taken, pd.DataFrame) else taken
                if isinstance(given, pd.DataFrame | np.ndarray):
                    verdicts[step.file] = looks_raw(step.part, given)
            rows = passed_on(stage, rows, step.transform(taken))
        break
    return verdicts


def _agreement(trial: Trial) -> float:
    """How well the predictions follow the target, to choose between rival files."""
    truth, predicted = trial.truth[:, 0], trial.predicted[:, 0]
    if trial.model.outputs.classes:
        return float(pd.crosstab(predicted, truth).max(axis=1).sum() / len(truth))
    with suppress(TypeError, ValueError):
        return -float(np.abs(truth.astype(float) - predicted.astype(float)).mean())
    return 0.0
