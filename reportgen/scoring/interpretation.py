"""Reading a model's output in the light of the target, where its file leaves the meaning open."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from reportgen.data.binding.roles import Binding, ModelBinding
from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.data.dataset import Dataset
from reportgen.data.tables.table import Table
from reportgen.models.formats import views
from reportgen.models.protocol import Model
from reportgen.options import ScoringOptions
from reportgen.record.base import Task
from reportgen.scoring.labels.labels import meaning, plain
from reportgen.scoring.predict import predict_checked

_ROWS = 2000
_FEWEST_PIXELS = 64


def interpreted(data: Dataset, binding: Binding, options: ScoringOptions) -> Binding:
    """The binding, with each model wrapped in the view that suits the target, if it needs one."""
    model_bindings: list[ModelBinding] = []
    for model_binding in binding.model_bindings:
        # Compared models follow the candidate.
        task = options.task or (model_bindings[0].model.outputs.task if model_bindings else None)
        model = _view(
            model_binding, data.head, binding.targets, Task(task) if task else None, options
        )
        model_bindings.append(replace(model_binding, model=model))
    return replace(binding, model_bindings=tuple(model_bindings))


def _view(
    model_binding: ModelBinding,
    table: Table,
    targets: tuple[str, ...],
    task: Task | None,
    options: ScoringOptions,
) -> Model:
    model, outputs = model_binding.model, model_binding.model.outputs
    if outputs.number == "log":
        return views.Exponential(model)
    if task in (None, Task.MULTIOUTPUT_REGRESSION) and _denoises(model_binding, options):
        return views.Quantities(model)
    if outputs.number is None or len(targets) != 1:
        return model

    @cache
    def sample() -> tuple[pd.DataFrame, np.ndarray, list[str]]:
        return _first_rows(table, model_binding, targets[0])

    if task is None and (options.positive is not None or options.threshold is not None):
        task = Task.BINARY
    if outputs.task is Task.BINARY:
        fractions = task is Task.REGRESSION or (task is None and _are_fractions(sample()[1]))
        return views.Fraction(model) if fractions else model
    if task is not Task.BINARY and not (task is None and set(sample()[1]) == {0, 1}):
        return model
    if outputs.number == "probability":
        return views.YesOrNo(model, 0.5)
    features, truth, places = sample()
    if len(truth):
        numbers = predict_checked(model_binding, features, 1, places.__getitem__).predicted[:, 0]
        if _are_margins(numbers, truth):
            return views.YesOrNo(model, 0)
    return views.YesOrNo(model, 0.5) if task is Task.BINARY else model


def _first_rows(
    table: Table, model_binding: ModelBinding, target: str
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """Inputs, true numbers (NaN for words) and places, read until the target has two values."""
    spec = ColumnSpec(target, ColumnKind.CATEGORY, label=True)
    truth: list[float | str] = []
    frames, places = [], []
    for batch in table.read([*model_binding.specs, spec]):
        labels = batch.columns[-1]
        kept = np.flatnonzero(labels.notna())
        kept = kept[:: len(kept) // _ROWS + 1]
        senses = [meaning(plain(label)) for label in labels.iloc[kept]]
        if set(senses) <= set(truth):
            continue
        frames.append(pd.concat(batch.columns[:-1], axis=1, ignore_index=True).iloc[kept])
        truth += senses
        places += [batch.place(int(row)) for row in kept]
        if len(set(truth)) > 1:
            break
    numbers = np.array([np.nan if isinstance(sense, str) else sense for sense in truth], float)
    return pd.concat(frames) if frames else pd.DataFrame(), numbers, places


def _are_fractions(truth: np.ndarray) -> bool:
    """One odd value among noes and yeses is a stray label, not a fraction."""
    between = truth[(truth > 0) & (truth < 1)]
    return len(set(between)) > 1 or len(between) > len(truth) / 20


def _are_margins(numbers: np.ndarray, truth: np.ndarray) -> bool:
    """Whether they stray further than a least-squares fit would, and fit better as log-odds."""
    beyond = np.mean(np.abs(numbers - 0.5) > 0.75)
    as_log_odds, as_they_are = (np.nanmean((p - truth) ** 2) for p in (expit(numbers), numbers))
    return bool(beyond > 0.05 and as_log_odds < as_they_are)


def _denoises(model_binding: ModelBinding, options: ScoringOptions) -> bool:
    """Whether a classifier gives a numeric level for each of its many inputs."""
    outputs, shape = model_binding.model.outputs, options.image_shape
    if outputs.task not in (Task.MULTIOUTPUT_CLASSIFICATION, Task.MULTILABEL):
        return False
    if outputs.count != len(model_binding.specs):
        return False
    if any(isinstance(label, str) for labels in outputs.classes for label in labels):
        return False
    if shape is not None:
        return math.prod(shape) == outputs.count
    return len(model_binding.specs) >= _FEWEST_PIXELS and max(map(len, outputs.classes)) > 10
