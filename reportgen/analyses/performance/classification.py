"""What a classifier's test figures say, in words."""

import numpy as np

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.metrics.shape import rare_positive
from reportgen.record.base import Code, Finding, Severity
from reportgen.record.sections.performance import (
    Baseline,
    ConfusedPair,
    Confusion,
    Performance,
    Split,
)
from reportgen.text import numbers

_PAIRS = 10
_LOPSIDED = 10


def binary(evidence: Evidence, test: Split, baseline: Baseline) -> Outcome[Performance]:
    predictions = evidence.test.candidate
    positive = predictions.classes[1]
    prevalence = float(np.average(predictions.truth == 1, weights=predictions.weights))
    rare = rare_positive(predictions)
    note, findings = None, []
    if 0 < prevalence < 1 and (rare or prevalence > 0.9):
        note = _why_accuracy_misleads(evidence, test, baseline, prevalence)
        findings.append(Finding(code=Code.IMBALANCE, severity=Severity.INFO, message=note))
    section = Performance(
        answer=_binary_answer(test, _cases(evidence, positive)),
        rare_positive=rare,
        prevalence=prevalence,
        accuracy_note=note,
    )
    return Outcome(section, tuple(findings), (Code.IMBALANCE,))


def multiclass(evidence: Evidence, test: Split, baseline: Baseline) -> Outcome[Performance]:
    answer = f"Names the right class in {_of_100(test.metrics['accuracy'].value)} cases"
    recalls = [(p.metrics["recall"].value, p.name) for p in test.parts if p.support]
    scored = [(recall, name) for recall, name in recalls if recall is not None]
    if len(scored) > 1 and min(scored)[0] < max(scored)[0]:
        recall, name = min(scored)
        answer += f"; it does worst on class {name}, with {_of_100(recall)}"
    present = sorted((part.support, part.name) for part in test.parts if part.support)
    findings = []
    if present[-1][0] >= _LOPSIDED * present[0][0]:
        (fewest, rarest), (most, commonest) = present[0], present[-1]
        message = (
            f"Class {commonest} has {numbers.count(most, 'test row')} and class {rarest} only "
            f"{fewest:,}, so accuracy mostly reflects the large classes. Macro averages count "
            "every class alike."
        )
        findings.append(Finding(code=Code.IMBALANCE, severity=Severity.INFO, message=message))
    pairs = _confused_pairs(test.confusion) if test.confusion else []
    section = Performance(answer=answer + ".", confused_pairs=pairs)
    return Outcome(section, tuple(findings), (Code.IMBALANCE,))


def multilabel(evidence: Evidence, test: Split, baseline: Baseline) -> Outcome[Performance]:
    return Outcome(Performance(answer=_exact_and_each(evidence, test, "label")))


def multioutput(evidence: Evidence, test: Split, baseline: Baseline) -> Outcome[Performance]:
    return Outcome(Performance(answer=_exact_and_each(evidence, test, "output")))


def _exact_and_each(evidence: Evidence, test: Split, noun: str) -> str:
    wrong = test.metrics["hamming_loss"].value
    if wrong is None:
        return _ranking_answer(test.metrics["roc_auc_macro"].value, "a label that applies")
    outputs = len(evidence.test.candidate.outputs)
    every = "both" if outputs == 2 else f"all {outputs:,}"
    return (
        f"Gets {_of_100(1 - wrong)} {noun}s right, and {every} at once in "
        f"{_of_100(test.metrics['subset_accuracy'].value)} cases."
    )


def _cases(evidence: Evidence, positive: str) -> str:
    """A bare 1 or "yes" says little without the target's name."""
    bare = positive.casefold() in ("1", "true", "yes", "y") and evidence.targets
    return f"“{evidence.targets[0]} = {positive}” cases" if bare else f"“{positive}” cases"


def _binary_answer(test: Split, cases: str) -> str:
    recall, precision = test.metrics["recall"].value, test.metrics["precision"].value
    if test.metrics["accuracy"].value is None:
        return _ranking_answer(test.metrics["roc_auc"].value, f"one of the {cases}")
    if recall is None:
        cleared = _of_100(test.metrics["accuracy"].value)
        return f"The test rows hold no {cases}; it rightly clears {cleared} others."
    if precision is None:
        return f"Catches none of the {cases}: it never raises a flag."
    return f"Catches {_of_100(recall)} {cases}; {_of_100(precision)} that it flags are right."


def _ranking_answer(auc: float | None, subject: str) -> str:
    if auc is None:
        return "The test rows hold one class only, so the ranking cannot be judged."
    return f"Scores {subject} above another case in {_of_100(auc)} pairs."


def _why_accuracy_misleads(
    evidence: Evidence, test: Split, baseline: Baseline, prevalence: float
) -> str:
    negative, positive = evidence.test.candidate.classes[:2]
    rarer, share = (positive, prevalence) if prevalence < 0.5 else (negative, 1 - prevalence)
    info = evidence.definitions["accuracy"]
    opening = f"Only {numbers.percent(share, 1)} of the test rows are “{rarer}”"
    if test.metrics["accuracy"].value is None:
        return f"{opening}, so precision and recall say more than ROC AUC does."
    instead = "precision and recall" if prevalence < 0.5 else "specificity and balanced accuracy"
    return (
        f"{opening}, so accuracy misleads: “{baseline.name}” scores "
        f"{numbers.value(baseline.metrics['accuracy'], info)} with no skill, beside the model’s "
        f"{numbers.value(test.metrics['accuracy'], info)}. Judge by {instead}."
    )


def _confused_pairs(confusion: Confusion) -> list[ConfusedPair]:
    counts = np.array(confusion.counts, dtype=float)
    totals = counts.sum(axis=1)
    np.fill_diagonal(counts, 0)
    actual, predicted = np.nonzero(counts)
    worst = np.argsort(-counts[actual, predicted], kind="stable")[:_PAIRS]
    return [
        ConfusedPair(
            actual=confusion.labels[row],
            predicted=confusion.labels[column],
            count=counts[row, column],
            share=counts[row, column] / totals[row],
        )
        for row, column in zip(actual[worst], predicted[worst], strict=True)
    ]


def _of_100(share: float | None) -> str:
    return f"{numbers.percent(share or 0).removesuffix('%')} of every 100"
