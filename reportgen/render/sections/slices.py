"""Which metrics the tables of groups show, and to how many decimals."""

from typing import Any

from reportgen.record.report import Report
from reportgen.record.sections.slices import SELECTION_INFO, SELECTION_RATE, compared_metrics
from reportgen.render.filters import places


def context(report: Report) -> dict[str, Any]:
    columns = report.slices.columns if report.slices else []
    selects = any(column.groups[0].selection_rate for column in columns)
    definitions = report.definitions | {SELECTION_RATE: SELECTION_INFO}
    shown = {key: definitions[key] for key in compared_metrics(report.headline, selects=selects)}
    decimals = {
        column.column: {key: places(column.estimates(key), info) for key, info in shown.items()}
        for column in columns
    }
    return {"shown": shown, "decimals": decimals}


def answer(report: Report) -> str | None:
    """A weak slice heads the section, even where the chosen groups show no gap."""
    weak = report.weak_slices
    return weak.answer if weak and weak.slices else None
