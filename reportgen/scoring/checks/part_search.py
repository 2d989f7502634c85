"""Trying the transformers that lie beside a model on a few rows, to learn if it needs them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from reportgen.data.binding.column_search import value_counts
from reportgen.data.dataset import Dataset
from reportgen.errors import InputError
from reportgen.models.adjusted import unwrapped
from reportgen.models.inspection.structure import chain, is_a
from reportgen.models.parts.dummies import WithDummies
from reportgen.models.parts.labels import codes_fit
from reportgen.models.parts.matching import columns_coded_by, lacks_column
from reportgen.models.parts.prepared import Prepared, passed_on, taken_by
from reportgen.models.parts.ranges import estimator_of, fit_to_ranges
from reportgen.models.parts.rawness import SCALERS, follows_a_scaler, holds_scaler, looks_raw
from reportgen.models.parts.steps import PreprocessingStep, StepKind, steps_of
from reportgen.models.protocol import Model
from reportgen.models.quiet import QUIET
from reportgen.options import TableOptions
from reportgen.scoring.checks.trials import DryRun, try_on_rows

_MOST_PLANS, _MOST_TRIALS = 2000, 40
_MOST_STEPS = 4
# The order in which steps are nearly always applied. Codes come before them all.
_USUAL_ORDER = (
    ("_BaseImputer",),
    ("_BaseEncoder", "ColumnTransformer", "CountVectorizer", "HashingVectorizer", "DictVectorizer"),
    ("TfidfTransformer", "PolynomialFeatures"),
    SCALERS,
)


@dataclass(frozen=True, eq=False)
class FoundSteps:
    """`paths` are the neighbours that the rows still need, in order, and `rivals` fit too.

    With no `trial`, they suit a model that cannot take the rows, and yet `failure` stops them.
    """

    paths: list[Path]
    trial: DryRun | None = None
    rivals: Sequence[Path] = ()
    failure: InputError | None = None


def find_steps(
    model: Model,
    neighbours: dict[Path, Any],
    test: Dataset,
    options: TableOptions,
    slices: Sequence[str],
) -> FoundSteps | None:
    """None if no neighbour is needed, as far as the rows show."""
    with QUIET:
        steps = steps_among(neighbours, test)
        if not steps:
            return None
        tried = try_on_rows(model, test, options, slices)
        direct = tried if isinstance(tried, DryRun) else None
        if direct is not None and scales_itself(model):
            return None
        found: list[tuple[list[Path], DryRun]] = []
        near, longest = None, 0
        for size, paths, prepared in islice(_chains(model, steps), _MOST_TRIALS):
            if size < longest:
                break
            tried = try_on_rows(prepared, test, options, slices)
            if isinstance(tried, DryRun) and is_needed(tried, direct, paths):
                found.append((paths, tried))
                longest = size
            elif isinstance(tried, InputError) and size and not direct:
                near = near or FoundSteps(paths, failure=tried)
    if not found:
        return near
    paths, trial = max(found, key=lambda each: (not each[1].guesses, agreement(each[1])))
    others = {path for other, _ in found for path in other if _is_transformer(steps[path])}
    return FoundSteps(paths, trial, sorted(others - set(paths)))


def _is_transformer(steps: Sequence[PreprocessingStep]) -> bool:
    return steps[0].kind is StepKind.TRANSFORMER


def steps_among(neighbours: dict[Path, Any], test: Dataset) -> dict[Path, list[PreprocessingStep]]:
    """The steps in each neighbour that has any, in the usual order of applying them."""
    found: dict[Path, list[PreprocessingStep]] = {}
    for path, part in neighbours.items():
        with suppress(Exception):  # Most files are not steps, and they may hold anything.
            steps = steps_of(part, path.name)
            if all(step.kind is not StepKind.FUNCTION for step in steps):
                found[path] = steps
    if loose := [path for path, steps in found.items() if lacks_column(steps[0])]:
        values = value_counts(test.head, test.head.columns)
        for path in loose:
            if not columns_coded_by(found[path][0], values):
                del found[path]
    ranks = {path: _rank(own[0]) for path, own in found.items()}
    # A selector or PCA that alone knows the columns' names saw them before any scaler did.
    named = [path for path, own in found.items() if _is_transformer(own) and own[0].inputs.named]
    if len(named) == 1 and ranks[named[0]][0] == len(_USUAL_ORDER):
        ranks[named[0]] = (len(_USUAL_ORDER) - 2, True)
    return {path: found[path] for path in sorted(found, key=ranks.__getitem__)}


def _rank(step: PreprocessingStep) -> tuple[int, bool]:
    if step.kind is not StepKind.TRANSFORMER:
        return (-1 if step.kind is StepKind.CODES else len(_USUAL_ORDER) + 1), False
    first = chain(step.part)[0]
    places = (place for place, names in enumerate(_USUAL_ORDER) if is_a(first, *names))
    return next(places, len(_USUAL_ORDER)), follows_a_scaler(first)


def _chains(
    model: Model, steps: dict[Path, list[PreprocessingStep]]
) -> Iterator[tuple[int, list[Path], Model]]:
    """The model behind each selection of the files whose columns join up.

    Each comes after its number of transformers, and those with the most come first.
    """
    coders = [path for path, own in steps.items() if own[0].kind is StepKind.CODES]
    lists = [path for path, own in steps.items() if own[0].kind is StepKind.NAMES]
    others = [path for path, own in steps.items() if _is_transformer(own)]
    # Any one of the encoders may be the target's.
    spare = [p for p in coders if lacks_column(steps[p][0]) and codes_fit(model, steps[p][0].part)]
    codings = [coders, *([path for path in coders if path != left] for left in spare), []]
    sizes = range(min(len(others), _MOST_STEPS), -1, -1)
    for chosen in islice((c for size in sizes for c in combinations(others, size)), _MOST_PLANS):
        for coded, listed in product(dict.fromkeys(map(tuple, codings)), [None, *lists]):
            paths = [*coded, *filter(None, [listed]), *chosen]
            with suppress(InputError):
                prepared = Prepared(model, [step for path in paths for step in steps[path]])
                if paths and not _adds_nothing(prepared):
                    yield len(chosen), paths, prepared


def _adds_nothing(model: Prepared) -> bool:
    """Whether a list of columns only repeats names that are known, or rival scalers overlap."""
    scaled: list[str] = []
    for stage in model.stages:
        if stage.step.kind is StepKind.NAMES and stage.then.named:
            return True
        if is_a(stage.step.part, *SCALERS) and not follows_a_scaler(stage.step.part):
            scaled += stage.step.takes if stage.partial and stage.step.inputs.named else ["", "*"]
    return len(set(scaled)) < len(scaled) or ("*" in scaled and len(scaled) > 2)


def scales_itself(model: Model) -> bool:
    estimator = estimator_of(model)
    return estimator is not None and holds_scaler(estimator)


def is_needed(trial: DryRun, direct: DryRun | None, paths: Sequence[Path]) -> bool:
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


def _verdicts(trial: DryRun) -> dict[str, bool | None]:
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
            if step.kind is StepKind.TRANSFORMER:
                given = step.containers[0](taken) if isinstance(taken, pd.DataFrame) else taken
                if isinstance(given, pd.DataFrame | np.ndarray):
                    verdicts[step.file] = looks_raw(step.part, given)
            rows = passed_on(stage, rows, step.transform(taken))
        break
    return verdicts


def agreement(trial: DryRun) -> float:
    """How well the predictions follow the target, to choose between rival files."""
    truth, predicted = trial.truth[:, 0], trial.predicted[:, 0]
    if trial.model.outputs.classes:
        # Mutual information needs no pairing of codes and labels, and sees a rare class.
        joint = pd.crosstab(predicted, truth).to_numpy() / len(truth)
        return float(rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum())
    with suppress(TypeError, ValueError):
        return -float(np.abs(truth.astype(float) - predicted.astype(float)).mean())
    return 0.0
