"""Comparing a report's figures with those of a fresh evaluation."""

import math
from collections.abc import Iterator
from itertools import product

from reportgen.delivery.verification import Check
from reportgen.record import numbers
from reportgen.record.performance import Part, Split
from reportgen.record.report import Report

# Room for another processor's rounding, and far below the last digit that a report prints.
_TOLERANCE = 1e-6
# A seed gives the same resamples only with the same code.
_RESAMPLERS = ("reportgen", "numpy")

Figures = dict[tuple[str, str], float | None]


def compare_figures(recorded: Report, fresh: Report) -> Iterator[Check]:
    """The candidate's test figures: overall and for each class, label or output."""
    before, after = recorded.candidate.splits.test, fresh.candidate.splits.test
    custom = [key for key in before.metrics if key not in after.metrics]
    versions = recorded.provenance.versions, fresh.provenance.versions
    changed = [name for name in _RESAMPLERS if versions[0].get(name) != versions[1].get(name)]
    old, new = (_figures(split, custom, intervals=not changed) for split in (before, after))

    differing = [key for key in old if key not in new or not _same(old[key], new[key])]
    if differing:
        examples = "; ".join(
            f"{''.join(key)} was {_spell(old[key])} and is now {_spell(new.get(key))}"
            for key in differing[:3]
        )
        yield Check(
            "failed", f"{len(differing):,} of {len(old):,} test figures differ: {examples}."
        )
    else:
        what = "metrics and counts" if changed else "metrics, intervals and counts"
        yield Check("ok", f"Evaluated again, all {len(old):,} test figures agree ({what}).")
    if custom:
        yield Check("not checked", f"Custom metrics ({numbers.listing(custom)}). Give --metric.")
    if changed:
        yield Check(
            "not checked", f"Intervals: the report used another {numbers.listing(changed)}."
        )
    yield Check(
        "not checked",
        "Figures other than the candidate's on the test rows, such as training figures, "
        "comparisons, slices and findings, and the verdict drawn from them.",
    )


def _figures(split: Split, leave_out: list[str], intervals: bool) -> Figures:
    figures: Figures = {("rows", ""): split.rows}
    scopes: list[tuple[str, Split | Part]] = [(f" for {part.name}", part) for part in split.parts]
    for scope, measured in [("", split), *scopes]:
        for key, estimate in measured.metrics.items():
            if key in leave_out:
                continue
            figures[key, scope] = estimate.value
            if intervals and estimate.low is not None:
                figures[f"the low end of {key}", scope] = estimate.low
                figures[f"the high end of {key}", scope] = estimate.high
        if confusion := measured.confusion:
            for (row, actual), (column, called) in product(enumerate(confusion.labels), repeat=2):
                figures[f"the count of {actual} called {called}", scope] = confusion.counts[row][
                    column
                ]
    return figures


def _same(old: float | None, new: float | None) -> bool:
    if old is None or new is None or (isinstance(old, int) and isinstance(new, int)):
        return old == new
    return math.isclose(old, new, rel_tol=_TOLERANCE, abs_tol=1e-12)


def _spell(figure: float | None) -> str:
    return numbers.UNDEFINED if figure is None else f"{figure:.9g}"
