"""An estimator's name for the report. It holds class names alone, as settings may hold data."""

from typing import Any

from reportgen.models.inspection.structure import is_a, members
from reportgen.text.messages import msg


def describe(estimator: Any) -> str:
    """Its class, with those of its steps or members."""
    name = type(estimator).__name__
    if is_a(estimator, "Pipeline"):
        parts = [
            step for _, step in estimator.steps if step is not None and not isinstance(step, str)
        ]
        return msg("model.pipeline", name=name, steps=map(describe_part, parts))
    inside = list(dict.fromkeys(map(describe_part, members(estimator))))
    return msg("model.ensemble", name=name, members=inside) if inside else name


def describe_part(estimator: Any) -> str:
    """As `describe`, in brackets if it is a list itself."""
    text = describe(estimator)
    return msg("model.bracketed", model=text) if "," in text else text
