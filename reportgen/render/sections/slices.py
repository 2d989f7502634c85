"""What the tables of groups and weak slices are formatted with."""

from typing import Any

from reportgen.record.base import Task
from reportgen.record.report import Report
from reportgen.record.slices import SELECTION_INFO, SELECTION_RATE
from reportgen.render.filters import places

MOST_METRICS = 4


def context(report: Report) -> dict[str, Any]:
    fairness = [SELECTION_RATE, "recall", "fpr"] if report.task is Task.BINARY else []
    keys = list(dict.fromkeys([*report.headline[:1], *fairness, *report.headline]))
    columns = report.slices.columns if report.slices else []
    if not any(column.groups[0].selection_rate for column in columns):
        keys = report.headline
    definitions = report.definitions | {SELECTION_RATE: SELECTION_INFO}
    shown = {key: definitions[key] for key in keys[:MOST_METRICS]}
    decimals = {
        column.column: {key: places(column.estimates(key), info) for key, info in shown.items()}
        for column in columns
    }
    return {"shown": shown, "decimals": decimals}
