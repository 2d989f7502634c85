"""Finding, beside a model, the step that a --preprocess chain leaves out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import Any

from reportgen.data.dataset import Dataset
from reportgen.errors import InputError
from reportgen.models.adjusted import unwrapped
from reportgen.models.parts.matching import with_preparation
from reportgen.models.parts.prepared import Prepared
from reportgen.models.parts.steps import PreprocessingStep, StepKind
from reportgen.models.protocol import Model
from reportgen.models.quiet import QUIET
from reportgen.options import TableOptions
from reportgen.scoring.checks.part_search import agreement, is_needed, scales_itself, steps_among
from reportgen.scoring.checks.trials import DryRun, try_on_rows

_MOST_TRIALS = 40
_LEAST_GAIN, _CHANCE_GAIN = 0.02, 3


def find_gap(
    model: Model,
    neighbours: Callable[[], dict[Path, Any]],
    test: Dataset,
    options: TableOptions,
    slices: Sequence[str],
) -> tuple[Path, str | None] | None:
    """A file that the named steps lack, and the step that it must precede, if any."""
    named = next((each.steps for each in unwrapped(model) if isinstance(each, Prepared)), ())
    if not named:
        return None
    with QUIET:
        steps = steps_among(neighbours(), test)
        spare = [path for path, own in steps.items() if own[0].kind is not StepKind.NAMES]
        if not spare:
            return None
        tried = try_on_rows(model, test, options, slices)
        direct = tried if isinstance(tried, DryRun) else None
        if direct is not None and scales_itself(model):
            return None
        found = []
        for path, at in islice(product(spare, _gaps(named)), _MOST_TRIALS):
            if at and not _may_follow(steps[path][0], named[at - 1]):
                continue
            with suppress(InputError):
                longer = _with_steps(model, [*named[:at], *steps[path], *named[at:]])
                trial = try_on_rows(longer, test, options, slices)
                if not isinstance(trial, DryRun):
                    continue
                if is_needed(trial, direct, [path]) and _improves(trial, direct):
                    found.append((agreement(trial), at, path))
    if not found:
        return None
    at, path = max(found)[1:]
    return path, named[at].file if at < len(named) else None


def _gaps(named: Sequence[PreprocessingStep]) -> Iterator[int]:
    """The places between files, last first. A function may apply anything that precedes it."""
    yield len(named)
    for at in reversed(range(len(named))):
        if named[at].kind is StepKind.FUNCTION:
            return
        if not at or named[at - 1].file != named[at].file:
            yield at


def _may_follow(step: PreprocessingStep, before: PreprocessingStep) -> bool:
    """A step that was fitted on named columns does not follow one that makes others of them."""
    if before.kind is not StepKind.TRANSFORMER or before.in_place or not step.inputs.named:
        return True
    return not set(step.takes) <= set(before.takes) and (
        before.inputs.named or bool(set(step.takes) & set(before.gives or ()))
    )


def _with_steps(model: Model, steps: Sequence[PreprocessingStep]) -> Model:
    return with_preparation(model, lambda prepared: Prepared(prepared.inner, steps))


def _improves(trial: DryRun, direct: DryRun | None) -> bool:
    """Whether the predictions follow the target more closely, and by more than a few rows do."""
    if direct is None:
        return True
    before = agreement(direct)
    chance = _CHANCE_GAIN / len(trial.truth) if trial.model.outputs.classes else 0
    return agreement(trial) - before > max(_LEAST_GAIN * abs(before), chance)
