"""Every metric of every model, with its interval, meaning and baseline."""

from dataclasses import dataclass
from typing import Any

from reportgen.record.base import Estimate, MetricInfo
from reportgen.record.report import Report
from reportgen.render import kinds
from reportgen.render.charts import confusion
from reportgen.text import numbers

_BESIDE_MEANINGS = 2
_PER_TABLE = 5


@dataclass(frozen=True)
class Column:
    """`model` is an index into the report's models; the baseline has none."""

    model: int | None
    metrics: dict[str, Estimate]


def context(report: Report) -> dict[str, Any]:
    own, *others = (Column(i, model.splits.test.metrics) for i, model in enumerate(report.models))
    beside = others if len(others) <= _BESIDE_MEANINGS else []
    rest = others[len(beside) :]
    tables = [[own, *beside, Column(None, report.baseline.metrics)]]
    tables += [rest[start : start + _PER_TABLE] for start in range(0, len(rest), _PER_TABLE)]
    return {
        "tables": tables,
        "methods": _methods(report),
        "parts": kinds.parts(report),
        "confusion": confusion,
        "arrow": _arrow,
        "has_targets": any(info.target is not None for info in report.definitions.values()),
    }


def _arrow(info: MetricInfo) -> str:
    """Which values are better, in a sign."""
    if info.target is not None:
        return f"→ {numbers.exact(info.target, info)}"
    return {"higher": "↑", "lower": "↓", "zero": "→ 0"}.get(info.direction, "")


def _methods(report: Report) -> dict[str, list[str]]:
    """The metrics that each method of interval served, the most used method last."""
    methods: dict[str, list[str]] = {}
    for key, estimate in report.candidate.splits.test.metrics.items():
        if estimate.method and estimate.low is not None:
            methods.setdefault(estimate.method, []).append(key)
    return dict(sorted(methods.items(), key=lambda item: len(item[1])))
