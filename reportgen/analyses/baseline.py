"""Does the candidate beat a model that knows nothing?"""

import numpy as np

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.record import numbers
from reportgen.record.base import Code, Finding, Severity, Task
from reportgen.record.performance import Baseline
from reportgen.stats.compare import paired
from reportgen.stats.measure import Measurement

# Guessing at random beats "always say no" on F1, so skill is judged on metrics that luck cannot
# raise. The first that is defined counts; for regression, the leading metric does.
_PROOF_OF_SKILL = {
    Task.BINARY: ("roc_auc", "balanced_accuracy"),
    Task.MULTICLASS: ("balanced_accuracy",),
    Task.MULTILABEL: ("roc_auc_macro", "hamming_loss"),
    Task.MULTIOUTPUT_CLASSIFICATION: ("hamming_loss",),
}
_CODE = Code.NO_BETTER_THAN_BASELINE


def analyse(evidence: Evidence) -> Outcome[Baseline]:
    test = evidence.test.candidate
    name, description, trivial = evidence.kind.baseline(
        test, evidence.train.candidate if evidence.train else None
    )
    measured = evidence.measure(trivial, keys=tuple(evidence.measured[0].estimates))
    section = Baseline(name=name, description=description, metrics=measured.estimates)
    one_class = evidence.kind.is_classification and bool((test.truth == test.truth[0]).all())
    keys = () if one_class else _PROOF_OF_SKILL.get(test.task, evidence.headline)
    for key in keys:
        difference = paired(evidence.measured[0], measured, key)
        if difference is None or difference.estimate.value is None:
            continue
        sign = 1 if evidence.definitions[key].direction == "higher" else -1
        gain = sign * difference.estimate.value
        ends = (difference.estimate.low, difference.estimate.high)
        proven = all(end is not None and sign * end > 0 for end in ends)
        finding = (
            _never_varies(evidence, name)
            if proven
            else _unproven(evidence, measured, name, key, gain)
        )
        return Outcome(section, (finding,) if finding else (), (_CODE,))
    return Outcome(section)


def _unproven(
    evidence: Evidence, trivial: Measurement, name: str, key: str, gain: float
) -> Finding:
    info = evidence.definitions[key]
    figures = (
        f"its {numbers.in_sentence(info.label)} is "
        f"{numbers.with_interval(evidence.measured[0].estimates[key], info)}, against "
        f"{numbers.value(trivial.estimates[key], info)}"
    )
    if gain > 0:
        message = f"These rows do not show that the model beats “{name}”: {figures}."
        return Finding(code=_CODE, severity=Severity.WARNING, message=message)
    message = f"The model is no better than “{name}”: {figures}."
    return Finding(code=_CODE, severity=Severity.CRITICAL, message=message)


def _never_varies(evidence: Evidence, name: str) -> Finding | None:
    """Good scores are of no use if the threshold turns them all into one answer."""
    test = evidence.test.candidate
    if test.scores is None or test.predicted is None or np.any(test.predicted != test.predicted[0]):
        return None
    message = (
        f"The model gives the same answer for every test row, so as it stands it is no better than "
        f"“{name}”. Its scores do carry information: another threshold would use it."
    )
    return Finding(code=_CODE, severity=Severity.WARNING, message=message)
