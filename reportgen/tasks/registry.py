"""Finding the kind of a task."""

from dataclasses import replace
from functools import cache
from importlib import import_module

from reportgen.metrics.declaration import Metric
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Task
from reportgen.tasks.kind import TaskKind


@cache
def kind_of(task: Task) -> TaskKind:
    """The kind as its module declares it, with no setting applied."""
    kind: TaskKind = import_module(f"reportgen.tasks.{Task(task)}").KIND
    return kind


def kind_for(predictions: Predictions) -> TaskKind:
    """Their kind, with each setting that applies to them. A later setting overrides an earlier."""
    kind = kind_of(predictions.task)
    for setting in kind.settings:
        if setting.applies(predictions):
            kind = replace(
                kind,
                metrics=kind.metrics + tuple(m.bound_to(predictions) for m in setting.metrics),
                order=setting.order or kind.order,
                baseline=setting.baseline or kind.baseline,
                skill_keys=kind.skill_keys if setting.skill_keys is None else setting.skill_keys,
            )
    return kind


def built_in_metrics() -> tuple[Metric, ...]:
    kinds = [kind_of(task) for task in Task]
    always = [metric for kind in kinds for metric in kind.metrics + kind.part_metrics]
    return (*always, *(m for kind in kinds for each in kind.settings for m in each.metrics))


def built_in_keys() -> frozenset[str]:
    return frozenset(metric.key for metric in built_in_metrics())
