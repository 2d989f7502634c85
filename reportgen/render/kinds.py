"""How each kind of task is shown. Its partial is templates/performance/TASK.html."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reportgen.record.base import Code, Task
from reportgen.record.report import Report
from reportgen.render.figures import confusion, curves, residuals
from reportgen.render.figures.parts import Parts
from reportgen.render.plot import Plot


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
    part: tuple[str, str] = ("output", "outputs")
    part_metrics: tuple[str, ...] = ()
    moot: tuple[Code, ...] = ()


_OF_CLASSES = (Code.MISCALIBRATED, Code.IMBALANCE, Code.ABSENT_CLASS, Code.UNKNOWN_LABEL)
_BY_LABEL = ("f1", "precision", "recall", "roc_auc", "average_precision")

KINDS = {
    Task.BINARY: Kind(
        "Binary classification", curves.of_candidate, ("class", "classes"), _BY_LABEL
    ),
    Task.MULTICLASS: Kind(
        "Multiclass classification", _multiclass, ("class", "classes"), _BY_LABEL
    ),
    Task.MULTILABEL: Kind("Multilabel classification", _per_label, ("label", "labels"), _BY_LABEL),
    Task.MULTIOUTPUT_CLASSIFICATION: Kind(
        "Multi-output classification",
        _per_output,
        part_metrics=("accuracy", "balanced_accuracy", "f1_macro", "mcc"),
    ),
    Task.REGRESSION: Kind("Regression", _regression, moot=_OF_CLASSES),
    Task.MULTIOUTPUT_REGRESSION: Kind(
        "Multi-output regression",
        _regression,
        part_metrics=("rmse", "mae", "r2"),
        moot=_OF_CLASSES,
    ),
}


def parts(report: Report) -> Parts:
    kind = KINDS[report.task]
    return Parts(report, *kind.part, kind.part_metrics)
