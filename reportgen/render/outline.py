"""The report's sections, in order. Each is a partial and, where it needs one, a module."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from reportgen.record.report import Report
from reportgen.render.charts.plot import Plot
from reportgen.text.messages import N_
from reportgen.text.messages import gettext as _


@dataclass(frozen=True)
class Section:
    """templates/sections/NAME.html, shown if the record holds any of `fields`, or always."""

    name: str
    english_title: str
    fields: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return _(self.english_title)

    def answer(self, report: Report) -> str | None:
        """The result that heads the section: its module's choice, or else the first field's."""
        choose = getattr(_module(self.name), "answer", None)
        if chosen := choose and choose(report):
            return chosen
        parts = (getattr(report, field) for field in self.fields)
        return next((part.answer for part in parts if part is not None), None)

    def context(self, report: Report) -> dict[str, Any]:
        provide = getattr(_module(self.name), "context", None)
        return provide(report) if provide else {}

    def plots(self, report: Report) -> list[Plot]:
        provide = getattr(_module(self.name), "plots", None)
        return list(provide(report)) if provide else []


SECTIONS = (
    Section("performance", N_("Performance"), ("performance",)),
    Section("comparison", N_("Comparison"), ("leaderboard",)),
    Section("generalisation", N_("Generalisation"), ("generalisation",)),
    Section("threshold", N_("Threshold"), ("trade_off",)),
    Section("calibration", N_("Calibration"), ("calibration",)),
    Section("slices", N_("Groups of rows"), ("slices", "weak_slices")),
    Section("soundness", N_("Soundness of the test"), ("soundness",)),
    Section("importance", N_("What the model relies on"), ("importance",)),
    Section("images", N_("Images"), ("robustness",)),
    Section("examples", N_("Examples"), ("examples",)),
    Section("policy", N_("The policy in full")),
    Section("findings", N_("Checks and findings")),
    Section("reference", N_("Reference tables")),
    Section("reading", N_("How the files were read")),
    Section("provenance", N_("Provenance")),
)


def sections(report: Report) -> list[Section]:
    return [s for s in SECTIONS if not s.fields or s.answer(report) is not None]


def plots(report: Report) -> dict[str, Plot]:
    return {plot.name: plot for section in sections(report) for plot in section.plots(report)}


def load() -> None:
    """Import every section's module now, rather than on first use."""
    for section in SECTIONS:
        _module(section.name)


@cache
def _module(name: str) -> ModuleType | None:
    path = f"reportgen.render.sections.{name}"
    return import_module(path) if find_spec(path) else None
