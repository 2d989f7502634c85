"""Does the model generalise? Its training figures against its test figures, with no refit."""

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.generalisation_mix import UNMOVED_BY_MIX, mix_difference
from reportgen.analyses.generalisation_scale import GROWS_WITH_ROWS, advantage, yardstick
from reportgen.record import numbers
from reportgen.record.base import Code, Estimate, Finding, Severity, Skipped
from reportgen.record.generalisation import GapConclusion, Generalisation
from reportgen.stats.compare import holm, independent

TOPIC = "Overfitting"
SIGNIFICANCE = 0.001
MATERIAL_GAP = 0.05
MATERIAL_ERROR_RATIO = 0.2

_BY_DESIGN = (
    "A forest, like other models of this kind, fits its training rows by design, so a gap is "
    "expected."
)
_TRUST = "The test figure is the one to trust."


def analyse(evidence: Evidence) -> Outcome[Generalisation] | Skipped:
    if evidence.train is None:
        return Skipped(
            topic=TOPIC,
            reason="No training rows were given to compare with the test rows.",
            option="--train FILE",
        )
    gaps, p_values = _gaps(evidence)
    judged, notes = _judged(evidence, p_values)
    if not judged:
        reason = "No metric that would show it is defined on both the training and the test rows."
        return Skipped(topic=TOPIC, reason=reason)

    adjusted = holm([p_values[key] for key in judged])
    verdicts = {
        key: _judge(evidence, key, gaps[key], p_value)
        for key, p_value in zip(judged, adjusted, strict=True)
    }
    metric = next((key for key in judged if verdicts[key] == "overfits"), judged[0])
    conclusion = verdicts[metric]
    figures = _figures(evidence, metric)
    by_design = bool(evidence.probe and evidence.probe.predictors[0].fits_training_rows_by_design)

    findings: tuple[Finding, ...] = ()
    if conclusion == "overfits":
        gap = numbers.change(gaps[metric], evidence.definitions[metric])
        cause = (
            _BY_DESIGN
            if by_design
            else ("Either it has learnt noise, or the two sets of rows differ in kind.")
        )
        message = f"The model does worse on new rows: {figures}, a gap of {gap}. {cause} {_TRUST}"
        findings = (Finding(code=Code.OVERFITTING, severity=Severity.WARNING, message=message),)
    elif by_design:
        notes.append(f"{_BY_DESIGN} {_TRUST}")
    if _test_clearly_better(evidence, metric, gaps[metric]):
        notes.append(
            "The model does clearly better on the test rows than on its training rows. "
            "Check that the test rows are no easier than those it will meet in use."
        )
    opening = _OPENINGS[conclusion]
    if conclusion == "cannot tell" and advantage(gaps[metric], evidence.definitions[metric])[0] > 0:
        opening = "It may overfit, though the evidence is not firm"
    section = Generalisation(
        answer=f"{opening}: {figures}.",
        gaps=gaps,
        metric=metric,
        conclusion=conclusion,
        notes=notes,
    )
    return Outcome(section, findings, checked=(Code.OVERFITTING,))


_OPENINGS: dict[GapConclusion, str] = {
    "overfits": "It overfits",
    "small gap": "It loses only a little on new rows",
    "no gap": "It holds up on new rows",
    "cannot tell": "There are too few rows to tell whether it overfits",
}


def _gaps(evidence: Evidence) -> tuple[dict[str, Estimate], dict[str, float]]:
    train, test = evidence.measured_train, evidence.measured[0]
    assert train is not None
    gaps, p_values = {}, {}
    for key, on_test in test.estimates.items():
        on_train = train.estimates[key]
        if key in GROWS_WITH_ROWS:
            gaps[key] = Estimate.undefined("It grows with the number of rows.")
        elif on_test.value is None:
            gaps[key] = Estimate.undefined(f"Undefined on the test rows. {on_test.reason}")
        elif on_train.value is None:
            gaps[key] = Estimate.undefined(f"Undefined on the training rows. {on_train.reason}")
        elif difference := independent(train, test, key):
            gaps[key], p_values[key] = difference.estimate, difference.p_value
        else:
            gaps[key] = Estimate(value=on_train.value - on_test.value)
    return gaps, p_values


def _judged(evidence: Evidence, p_values: dict[str, float]) -> tuple[list[str], list[str]]:
    """The metrics whose gaps speak of overfitting, and a note if the leading ones may not."""
    assert evidence.train is not None
    leading = [
        key
        for key in evidence.headline
        if key in p_values and evidence.definitions[key].direction != "zero"
    ]
    differing = mix_difference(
        evidence.train.candidate, evidence.test.candidate, evidence.kind.is_classification
    )
    if differing is None:
        return leading, []
    fair = [key for key in UNMOVED_BY_MIX if key in p_values]
    if not evidence.kind.is_classification:
        fair = [key for key in leading if key in fair]
    labels = [numbers.in_sentence(evidence.definitions[key].label) for key in fair]
    note = (
        f"The training rows and the test rows differ in {differing}, which by itself moves most "
        f"metrics. So overfitting is judged on {numbers.listing(labels)}."
    )
    return fair, [note]


def _material(evidence: Evidence, key: str) -> float:
    on_test = evidence.measured[0].estimates[key].value
    assert on_test is not None
    return yardstick(evidence.definitions[key], on_test, MATERIAL_GAP, MATERIAL_ERROR_RATIO)


def _judge(evidence: Evidence, key: str, gap: Estimate, p_value: float) -> GapConclusion:
    least, loss, most = advantage(gap, evidence.definitions[key])
    material = _material(evidence, key)
    if p_value < SIGNIFICANCE and least > 0:
        return "overfits" if loss >= material else "small gap"
    return "no gap" if most <= material else "cannot tell"


def _test_clearly_better(evidence: Evidence, key: str, gap: Estimate) -> bool:
    _, loss, most = advantage(gap, evidence.definitions[key])
    return most < 0 and -loss >= _material(evidence, key)


def _figures(evidence: Evidence, key: str) -> str:
    assert evidence.measured_train is not None
    info = evidence.definitions[key]
    train, test = evidence.measured_train.estimates[key], evidence.measured[0].estimates[key]
    assert train.value is not None and test.value is not None
    places = numbers.decimals(test, info)
    on_train, on_test = (numbers.number(value, info, places) for value in (train.value, test.value))
    label = numbers.in_sentence(info.label)
    return f"{label} is {on_train} on training rows and {on_test} on test rows"
