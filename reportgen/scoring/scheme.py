"""Settling the task and its classes, once every file has been read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reportgen.errors import InputError
from reportgen.inputs.binding import Binding
from reportgen.inputs.models.interface import Model
from reportgen.inputs.recorded import Recorded
from reportgen.inputs.selection import quoted
from reportgen.options import Options, pairs
from reportgen.record.base import Task
from reportgen.record.numbers import count
from reportgen.scoring import classes as settling
from reportgen.scoring.classes import Classes
from reportgen.scoring.coded import Coded, meaning, text
from reportgen.scoring.gathered import Gathered, Outputs


@dataclass(frozen=True)
class Scheme:
    """For each output, its classes: first the `known` that the candidate has, then any others."""

    task: Task
    targets: tuple[str, ...]
    classes: tuple[Classes, ...] = ()
    known: tuple[int, ...] = ()
    threshold: float | None = None


def settle(
    binding: Binding, files: Sequence[tuple[str, Gathered]], options: Options, classification: bool
) -> Scheme:
    """`files` holds each file's name and rows, the test file first."""
    targets, several = binding.targets, len(binding.targets) > 1
    known = [_known(binding, files, options, at) for at in range(len(targets)) if classification]
    if classification:
        task = _classification_task(binding.feeds[0].model, known, options)
    else:
        task = Task.MULTIOUTPUT_REGRESSION if several else Task.REGRESSION
    _check_options(task, binding, known, options)

    if task in (Task.BINARY, Task.MULTILABEL):
        known = [each.with_positive(options.positive) for each in known]
    if task is Task.MULTICLASS:
        known = [known[0].ordered(options.order)]
    classes = [_with_strangers(each, binding, files, at, task) for at, each in enumerate(known)]
    if display := pairs(options.class_name, "--class-name CLASS=NAME"):
        if len(classes) != 1:
            raise InputError(f"--class-name is for the classes of one target, not a {task} task.")
        classes = [classes[0].named(display)]
    return Scheme(task, targets, tuple(classes), tuple(map(len, known)), options.threshold)


def labels(outputs: Outputs | None, at: int) -> list[Coded]:
    """The labels of one output, if there are any."""
    return [outputs[at]] if isinstance(outputs, tuple) else []


def _known(
    binding: Binding, files: Sequence[tuple[str, Gathered]], options: Options, at: int
) -> Classes:
    model = binding.feeds[0].model
    sources = [f"{binding.targets[at]!r} in {name}" for name, _ in files]
    truths = [column for _, rows in files for column in labels(rows.truth, at)]
    if model.outputs.classes:
        known = settling.of_model(model.outputs.classes[at])
        for truth, source in zip(truths, sources, strict=True):
            settling.check_overlap(
                known, truth, source, model.origin.name, coded=model.outputs.coded
            )
        return settling.completed(known, options.positive) if len(known) == 1 else known

    said = [c for _, rows in files for each in rows.said for c in labels(each.predicted, at)]
    for (_, rows), truth, source in zip(files, truths, sources, strict=True):
        for feed, each in zip(binding.feeds, rows.said, strict=False):
            for column in labels(each.predicted, at):
                _check_same_coding(truth, column, source, feed.model.origin.name)
    known = settling.observed(truths, said, options.order, sources[0])
    scored = model.own.classes if isinstance(model, Recorded) else ()
    if len(scored) > 1 and all(known.find(label) is None for label in scored):
        known.require(scored[0], "--probability")
    known = known.including(scored)
    if len(known) == 1:
        return settling.completed(known, options.positive)
    if len(known) > 2 and said and _must_be_binary(model, options):
        predicted = settling.observed([], said, options.order, sources[0])
        return predicted if len(predicted) == 2 else known
    return known


def _must_be_binary(model: Model, options: Options) -> bool:
    one_score = isinstance(model, Recorded) and len(model.own.scores) == 1
    return one_score or options.positive is not None or options.task == Task.BINARY


def _check_same_coding(truth: Coded, said: Coded, source: str, model: str) -> None:
    true, predicted = ({meaning(value) for value in side.values} for side in (truth, said))
    # One row, predicted wrongly, shares no label with the truth either.
    one_each = len(true | predicted) == 2 and len({type(v) is str for v in true | predicted}) == 1
    shifted = len(true) == len(predicted) == 2 and true != predicted and len(truth.codes) >= 20
    if (not true & predicted and not one_each) or shifted:
        raise InputError(
            f"{source} holds {quoted(sorted(map(text, truth.values)))}, but {model} predicts "
            f"{quoted(sorted(map(text, said.values)))}. Write the labels alike in both or, if "
            "these are quantities, pass --task regression."
        )


def _classification_task(model: Model, known: Sequence[Classes], options: Options) -> Task:
    two_each = all(len(each) == 2 for each in known)
    if len(known) == 1:
        binary = two_each and options.task != Task.MULTICLASS
        return Task.BINARY if binary else Task.MULTICLASS
    asked = options.task or model.outputs.task
    flags = asked == Task.MULTILABEL or options.positive is not None
    flags = flags or (asked is None and all(map(settling.is_yes_or_no, known)))
    return Task.MULTILABEL if two_each and flags else Task.MULTIOUTPUT_CLASSIFICATION


def _check_options(
    task: Task, binding: Binding, known: Sequence[Classes], options: Options
) -> None:
    found = f"the target is {count(len(binding.targets), 'column')}"
    if known:
        widest = max(known, key=len)
        found += f" with the classes {quoted(map(text, widest.values))}"
    if options.task not in (None, task):
        raise InputError(
            f"--task {options.task} does not fit: {found}. Leave it out, or use {task}."
        )
    for flag, value in (("--positive", options.positive), ("--threshold", options.threshold)):
        if value is not None and task not in (Task.BINARY, Task.MULTILABEL):
            raise InputError(f"{flag} is for yes-or-no tasks, but {found}. Leave it out.")


def _with_strangers(
    known: Classes, binding: Binding, files: Sequence[tuple[str, Gathered]], at: int, task: Task
) -> Classes:
    """The known classes, then those of other models, then labels that no model knows."""
    classes = known
    for feed, said in zip(binding.feeds[1:], files[0][1].said[1:], strict=True):
        listed = feed.model.outputs.classes
        own = listed[at] if listed else [v for c in labels(said.predicted, at) for v in c.values]
        classes = classes.including(own)
        shared = np.array([known.find(label) is not None for label in own], dtype=bool)
        exact = task in (Task.BINARY, Task.MULTILABEL)
        if len(own) and not (shared.all() if exact else shared.any()):
            raise InputError(
                f"{feed.model.origin.name} predicts {quoted(map(text, own))}, but the candidate "
                f"predicts {quoted(map(text, known.values))}. Compare models of the same classes."
            )
    for name, rows in files:
        classes = classes.including(labels(rows.truth, at)[0].values)
        if task is Task.MULTILABEL and len(classes) > 2:
            raise InputError(
                f"{binding.targets[at]!r} in {name} holds {text(classes.values[2])!r}, but a label "
                f"is either {text(known.values[0])!r} or {text(known.values[1])!r}. Correct it."
            )
    return classes
