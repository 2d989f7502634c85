"""Harmless substitutes for parts of ordinary models that could be made to do harm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


class StandIn:
    """Takes on no saved state. As it is, it replaces a pipeline's disk cache."""

    def __setstate__(self, state: object) -> None:
        pass


class FormulaicPart(StandIn):
    """Any part of formulaic's record of a design, which is rebuilt from the checked formula."""

    def __init__(self, *arguments: object) -> None:
        pass


def plain_matrix(values: object, design: object = None) -> object:
    """For formulaic's ModelMatrix, which only ties a design to a frame."""
    return values


def distribution(name: str) -> type[StandIn]:
    """For a SciPy distribution in a search's settings, whose saved state includes source code.

    It turns into a copy of SciPy's own. The parameters are kept by the frozen one around it.
    """
    from scipy import stats

    own = getattr(stats, name[: -len("_gen")])

    class Distribution(StandIn):
        def __setstate__(self: Any, state: object) -> None:
            self.__class__ = type(own)
            if hasattr(own, "_attach_methods"):
                self.__setstate__(own.__getstate__())
            else:  # Before SciPy 1.6 the state is the constructor's arguments.
                self.__init__(**own._updated_ctor_param())

    return Distribution


@dataclass(frozen=True)
class Sealed:
    """A class that may be filled in but not called, as its constructor can open files."""

    kind: type


def unsealed(kind: Any) -> Any:
    return kind.kind if isinstance(kind, Sealed) else kind
