"""The roles that a table's columns have in an evaluation."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from reportgen.data.columns import ColumnSpec
from reportgen.models.protocol import Model


@dataclass(frozen=True)
class ModelBinding:
    """A model, and the table's columns that it is given, in its order.

    `known_as` holds the model's own name for each. Columns that it drops unread are left out.
    """

    model: Model
    specs: tuple[ColumnSpec, ...]
    known_as: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.model.origin.name

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(spec.name for spec in self.specs)


@dataclass(frozen=True)
class Binding:
    """The role of each column. `model_bindings` has one entry per model, the candidate first.

    So has `intervals`, if it has any: the columns of the lower and upper ends of its predictions.
    """

    model_bindings: tuple[ModelBinding, ...]
    targets: tuple[str, ...]
    weight: str | None = None
    group: str | None = None
    slices: tuple[str, ...] = ()
    time: str | None = None
    exposure: str | None = None
    intervals: tuple[tuple[str, str], ...] = ()

    @property
    def bookkeeping(self) -> list[str]:
        """The columns of weights, groups, times, exposures and interval ends."""
        single = (self.weight, self.group, self.time, self.exposure)
        return [*filter(None, single), *(name for ends in self.intervals for name in ends)]

    def with_model_bindings(self, model_bindings: Iterable[ModelBinding]) -> "Binding":
        return replace(self, model_bindings=tuple(model_bindings))
