"""How well does the candidate do on the test rows?"""

from collections.abc import Callable

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.performance import classification, regression
from reportgen.record.base import Task
from reportgen.record.sections.performance import Baseline, Performance, Split

_BY_TASK: dict[Task, Callable[[Evidence, Split, Baseline], Outcome[Performance]]] = {
    Task.BINARY: classification.binary,
    Task.MULTICLASS: classification.multiclass,
    Task.MULTILABEL: classification.multilabel,
    Task.MULTIOUTPUT_CLASSIFICATION: classification.multioutput,
    Task.REGRESSION: regression.single,
    Task.MULTIOUTPUT_REGRESSION: regression.multioutput,
}


def analyse(evidence: Evidence, test: Split, baseline: Baseline) -> Outcome[Performance]:
    return _BY_TASK[evidence.test.candidate.task](evidence, test, baseline)
