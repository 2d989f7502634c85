"""An estimator's steps, with the settings that differ from their defaults.

The report is mailed, so a setting that holds data is counted, and one that may be a path or a
secret is named without its value.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sized
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from reportgen.models.inspection.structure import attribute, is_a, is_custom, members, module_for
from reportgen.models.quiet import QUIET
from reportgen.record.report import Step

WITHHELD = "…"
_MOST_STEPS, _MAX_DEPTH, _MOST_NUMBERS = 40, 6, 6
# These change how training runs or is logged, or are listed as steps themselves.
_UNTOLD = re.compile(
    r"verbos.*|silent|logging_level|n_jobs|nthread|num_threads|thread_count|memory|copy(_X)?"
    r"|allow_writing_files|.*_(dir|file|filename|path)|steps|transformers|transformer_list|estimators"
)
# Collections that say how a model is built. Any other may hold data.
_SHAPES = re.compile(r".*_(range|sizes)|alphas|Cs|l1_ratios|degree|weights")
_WORD = re.compile(r"[\w:=;+-]{1,40}|[A-Za-z]+:\w+=[\d.]+")


def estimator_steps(estimator: Any) -> list[Step]:
    """The estimator and all that it is made of, in the order in which they act."""
    found: list[Step] = []
    with QUIET:
        for part in _parts(estimator, _MAX_DEPTH):
            step = _step(part)
            if step not in found[-1:]:  # An ensemble's members are often alike.
                found.append(step)
    return found[-_MOST_STEPS:]


def changed_numbers(settings: Mapping[str, str], defaults: Mapping[str, float]) -> dict[str, str]:
    """Those of a booster's numeric `settings` that are not their `defaults`."""
    given = {name: float(settings[name]) for name in defaults if settings.get(name)}
    return {
        name: f"{value:g}"
        for name, value in given.items()
        if not math.isclose(value, defaults[name], rel_tol=1e-6)
    }


def _parts(estimator: Any, depth: int) -> Iterator[Any]:
    if estimator is None or isinstance(estimator, str) or not depth:
        return
    if is_a(estimator, "Pipeline"):
        inside = [step for _, step in estimator.steps]
    else:
        yield estimator
        inside = _inside(estimator)
    for part in inside:
        yield from _parts(part, depth - 1)


def _inside(estimator: Any) -> list[Any]:
    if is_a(estimator, "ColumnTransformer"):
        return [part for name, part, _ in estimator.transformers_ if not _passes(part)]
    if is_a(estimator, "FeatureUnion"):
        return [part for _, part in estimator.transformer_list]
    if inside := members(estimator)[:_MOST_STEPS]:
        return [*inside, attribute(estimator, "final_estimator_")]
    return [value for value in _settings(estimator).values() if _is_estimator(value)]


def _passes(part: Any) -> bool:
    return is_a(part, "FunctionTransformer") and part.func is None


def _is_estimator(value: Any) -> bool:
    return not isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "get_params")


def _settings(estimator: Any) -> dict[str, Any]:
    try:
        settings = dict(estimator.get_params(deep=False))
    except Exception:  # A custom class need have none, and an old pickle may lack some.
        return {}
    if is_a(estimator, "CatBoost") and "loss_function" not in settings:  # Read from its own format.
        trained = estimator.get_all_params()
        kept = ("loss_function", "iterations", "learning_rate", "depth")
        settings |= {name: trained[name] for name in kept if name in trained}
    return settings


def _defaults(estimator: Any) -> dict[str, Any]:
    """The defaults of its class and of its bases, to which boosters pass their keywords."""
    inspect = module_for(estimator, "inspect")
    defaults: dict[str, Any] = {}
    for base in reversed(inspect.getmro(type(estimator))):
        with suppress(TypeError, ValueError):
            for name, parameter in inspect.signature(base).parameters.items():
                defaults[name] = parameter.default
    return defaults


def _step(estimator: Any) -> Step:
    shown: dict[str, str] = {}
    counted: dict[str, int] = {}
    settings = _settings(estimator)
    defaults = _defaults(estimator) if settings else {}
    for name, value in settings.items():
        if _UNTOLD.fullmatch(name) or _is_estimator(value) or _same(value, defaults.get(name)):
            continue
        if isinstance(value, str):
            plain = _WORD.fullmatch(value) and not is_custom(estimator)
            shown[name] = value if plain else WITHHELD
        elif isinstance(value, Sized) and not _is_shape(name, value):
            counted[name] = _size(value)
        else:
            shown[name] = _spelt(value)
    return Step(name=type(estimator).__name__, settings=shown, counted=counted)


def _same(value: Any, default: Any) -> bool:
    if value is default:
        return True
    if isinstance(value, Real) and isinstance(default, Real):
        return value == default or (math.isnan(value) and math.isnan(default))
    if isinstance(value, tuple | list) and isinstance(default, tuple | list):
        return len(value) == len(default) and all(map(_same, value, default))
    return isinstance(value, str) and isinstance(default, str) and value == default


def _is_shape(name: str, value: Any) -> bool:
    short = isinstance(value, tuple | list) and len(value) <= _MOST_NUMBERS
    return short and bool(_SHAPES.fullmatch(name)) and all(isinstance(n, Real) for n in value)


def _size(value: Any) -> int:
    """An encoder's categories are a list for each column."""
    nested = isinstance(value, list) and all(isinstance(v, list | np.ndarray) for v in value)
    return sum(map(len, value)) if nested else int(getattr(value, "size", 0) or len(value))


def _spelt(value: Any) -> str:
    """As in Python. An object is given by name alone, as its repr may hold anything."""
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_spelt, value))})"
    if isinstance(value, float | np.floating):
        return f"{value:g}"
    if value is None or isinstance(value, Real | np.bool_):
        return str(value)
    return str(attribute(value, "__name__") or type(value).__name__)
