"""Can the test itself be trusted?"""

import numpy as np

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.soundness.dependence import check_dependence
from reportgen.analyses.soundness.drift import check_drift
from reportgen.analyses.soundness.leakage import check_leakage
from reportgen.analyses.soundness.overlap import check_groups, check_rows
from reportgen.analyses.soundness.part import Checked
from reportgen.metrics.frequency_weights import as_cases
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Code, Severity, Skipped, Task, Undecided
from reportgen.record.sections.soundness import SmallClass, Soundness
from reportgen.text import numbers

FEWEST_CLASS_ROWS = 10
_NO_TRAINING_ROWS = Skipped(
    topic="Overlap and drift", reason="No training rows were given.", option="--train FILE"
)


def analyse(evidence: Evidence) -> Outcome[Soundness]:
    train = evidence.train
    results: list[Checked | Skipped | None] = (
        [check_rows(evidence, train), check_groups(evidence, train), *check_drift(evidence, train)]
        if train is not None
        else [_NO_TRAINING_ROWS]
    )
    results += [check_leakage(evidence), check_dependence(evidence), _check_classes(evidence)]
    made = [each for each in results if isinstance(each, Checked)]
    skipped = tuple(each for each in results if isinstance(each, Skipped))
    fields = {name: value for each in made for name, value in each.fields.items()}
    section = Soundness(
        answer=_answer(made, skipped), checks=[each.record for each in made], **fields
    )
    # One warning of a small sample is enough, and the intervals may already have given it.
    said = Code.SMALL_SAMPLE if evidence.measured[0].caution else None
    raised = {each.code for each in made if each.severity}
    doubts = {each.code: each.result for each in made if each.undecided and each.code not in raised}
    settled = (each.code for each in made if each.complete and each.code not in {*raised, *doubts})
    return Outcome(
        section,
        findings=tuple(found for each in made if each.code != said and (found := each.finding)),
        checked=tuple(dict.fromkeys(settled)),
        skipped=skipped,
        undecided=tuple(Undecided(code=code, reason=reason) for code, reason in doubts.items()),
    )


def _answer(made: list[Checked], skipped: tuple[Skipped, ...]) -> str:
    doubts = [each for each in made if each.severity in (Severity.WARNING, Severity.CRITICAL)]
    if doubts:
        grave = any(each.severity is Severity.CRITICAL for each in doubts)
        opening = "The test cannot be taken at face value" if grave else "The test calls for care"
        return f"{opening}: {numbers.listing([each.topic.lower() for each in doubts])}."
    if not made:
        return "Nothing could be checked with these inputs."
    if unsure := [each.topic.lower() for each in made if each.undecided]:
        return f"No fault was found, but these are not ruled out: {numbers.listing(unsure)}."
    if skipped:
        return "No fault found in the checks that these inputs allow."
    return "The test looks sound."


def _check_classes(evidence: Evidence) -> Checked | None:
    test = as_cases(evidence.test.candidate)
    members = _class_members(test, evidence.known_classes)
    if members is None:
        return None
    unit = "row" if test.groups is None else "group"
    small = [
        SmallClass(name=name, rows=rows)
        for name, (rows, units) in members.items()
        if 0 < units < FEWEST_CLASS_ROWS
    ]
    enough = numbers.count(FEWEST_CLASS_ROWS, f"test {unit}")
    if not small:
        return Checked(
            "Small classes", Code.SMALL_SAMPLE, f"Each class present has {enough} or more."
        )
    names = numbers.listing([f"“{each.name}”" for each in small])
    verb = "has" if len(small) == 1 else "have"
    result = f"{names} {verb} fewer than {enough}, too few to judge."
    fields = {"small_classes": small}
    return Checked("Small classes", Code.SMALL_SAMPLE, result, Severity.WARNING, fields=fields)


def _class_members(
    test: Predictions, known_classes: tuple[int, ...]
) -> dict[str, tuple[int, int]] | None:
    """The rows, and the independent units, of each class or label that the model knows."""
    if test.task is Task.MULTILABEL:
        return {
            label: _count(test.truth[:, place], test.groups, 2)[1]
            for place, label in enumerate(test.outputs)
        }
    named = {
        f"{output}: {name}": found
        for place, (output, names) in enumerate(
            zip(test.outputs, test.output_classes, strict=False)
        )
        for name, found in zip(
            names[: known_classes[place] if known_classes else None],
            _count(test.truth[:, place], test.groups, len(names)),
            strict=False,
        )
    }
    if named or not test.classes:
        return named or None
    known = test.classes[: len(test.classes) - test.unknown_classes]
    return dict(zip(known, _count(test.truth, test.groups, len(known)), strict=False))


def _count(codes: np.ndarray, groups: np.ndarray | None, classes: int) -> list[tuple[int, int]]:
    rows = units = np.bincount(codes, minlength=classes)
    if groups is not None:
        pairs = np.sort(groups.astype(np.int64) * len(rows) + codes)
        first = np.append(True, pairs[1:] != pairs[:-1])
        units = np.bincount(pairs[first] % len(rows), minlength=len(rows))
    return list(zip(rows.tolist(), units.tolist(), strict=True))
