"""What a page needs of its kind of task, read from the record. Its partial is performance/TASK."""

from reportgen.record.base import Code, Task
from reportgen.record.message import Message
from reportgen.record.report import Report
from reportgen.render.charts.parts import Parts
from reportgen.text.messages import gettext as _
from reportgen.text.placeholders import words

# Of a part's metrics, these come first. The first that it has ranks the parts.
LEADING_PART_METRICS = (
    *("f1", "precision", "recall", "roc_auc", "average_precision"),
    *("accuracy", "balanced_accuracy", "rmse", "mae", "r2"),
)
_OF_CLASSES = (Code.MISCALIBRATED, Code.IMBALANCE, Code.ABSENT_CLASS, Code.UNKNOWN_LABEL)


def task_name(task: Task) -> str:
    """The catalogue's entry `task.TASK`, in the current language."""
    return words(Message(id=f"task.{task}"))


def moot_findings(report: Report) -> tuple[Code, ...]:
    """The findings that cannot arise: those about classes, where the target is a quantity."""
    return _OF_CLASSES if report.performance.residuals else ()


def parts(report: Report) -> Parts:
    """A lone target's classes; else labels, which have a recall; else outputs."""
    nouns = _("output"), _("outputs")
    if report.classes:
        nouns = _("class"), _("classes")
    elif any("recall" in part.metrics for part in report.candidate.splits.test.parts):
        nouns = _("label"), _("labels")
    return Parts(report, *nouns, LEADING_PART_METRICS)


class _Kind:  # Goes, with KINDS, once its callers use the functions above.
    def __init__(self, task: Task) -> None:
        self.task, self.moot = task, _OF_CLASSES if "regression" in task else ()

    @property
    def name(self) -> str:
        return task_name(self.task)


KINDS = {task: _Kind(task) for task in Task}
