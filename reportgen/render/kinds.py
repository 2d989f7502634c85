"""How each kind of task is shown. Its partial is templates/performance/TASK.html."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reportgen.record.base import Code, Task
from reportgen.record.report import Report
from reportgen.render.charts import confusion, curves, residuals
from reportgen.render.charts.parts import Parts
from reportgen.render.charts.plot import Plot
from reportgen.text.messages import N_
from reportgen.text.messages import gettext as _


def _per_label(report: Report) -> Iterator[Plot]:
    yield from curves.of_parts(report, parts(report).ranked)
    yield from parts(report).plots()


def _multiclass(report: Report) -> Iterator[Plot]:
    matrix = report.candidate.splits.test.confusion
    if matrix and not confusion.Matrix(matrix).fits_table:
        yield confusion.picture(matrix)
    yield from _per_label(report)


def _per_output(report: Report) -> Iterator[Plot]:
    return parts(report).plots()


def _regression(report: Report) -> Iterator[Plot]:
    if report.performance.residuals:
        yield from residuals.plots(report.performance.residuals)
    yield from _per_output(report)


@dataclass(frozen=True)
class Kind:
    """`part` is what the task has several of, and `part_metrics` what their table shows.

    `moot` lists the findings that cannot arise.
    """

    name: str
    plots: Callable[[Report], Iterator[Plot]]
    part: tuple[str, str] = (N_("output"), N_("outputs"))
    part_metrics: tuple[str, ...] = ()
    moot: tuple[Code, ...] = ()


_OF_CLASSES = (Code.MISCALIBRATED, Code.IMBALANCE, Code.ABSENT_CLASS, Code.UNKNOWN_LABEL)
_BY_LABEL = ("f1", "precision", "recall", "roc_auc", "average_precision")

KINDS = {
    Task.BINARY: Kind(
        N_("Binary classification"), curves.of_candidate, (N_("class"), N_("classes")), _BY_LABEL
    ),
    Task.MULTICLASS: Kind(
        N_("Multiclass classification"), _multiclass, (N_("class"), N_("classes")), _BY_LABEL
    ),
    Task.MULTILABEL: Kind(
        N_("Multilabel classification"), _per_label, (N_("label"), N_("labels")), _BY_LABEL
    ),
    Task.MULTIOUTPUT_CLASSIFICATION: Kind(
        N_("Multi-output classification"),
        _per_output,
        part_metrics=("accuracy", "balanced_accuracy", "f1_macro", "mcc"),
    ),
    Task.REGRESSION: Kind(N_("Regression"), _regression, moot=_OF_CLASSES),
    Task.MULTIOUTPUT_REGRESSION: Kind(
        N_("Multi-output regression"),
        _regression,
        part_metrics=("rmse", "mae", "r2"),
        moot=_OF_CLASSES,
    ),
}


def parts(report: Report) -> Parts:
    kind = KINDS[report.task]
    return Parts(report, _(kind.part[0]), _(kind.part[1]), kind.part_metrics)
