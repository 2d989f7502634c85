"""How the candidate does on the test rows."""

from collections.abc import Iterator
from typing import Any

from reportgen.record.report import Report
from reportgen.render import kinds
from reportgen.render.charts import confusion, residuals
from reportgen.render.charts.plot import Plot


def plots(report: Report) -> Iterator[Plot]:
    return kinds.KINDS[report.task].plots(report)


def context(report: Report) -> dict[str, Any]:
    return {
        "parts": kinds.parts(report),
        "confusion": confusion,
        "residual": residuals.residual,
    }
