"""Does the model generalise? Its training figures against its test figures, with no refit."""

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.generalisation.mix import comparable
from reportgen.analyses.generalisation.scale import GROWS_WITH_ROWS, advantage, yardstick
from reportgen.record import numbers
from reportgen.record.base import Code, Estimate, Finding, Severity, Skipped
from reportgen.record.generalisation import GapConclusion, Generalisation
from reportgen.stats.compare import holm, independent

TOPIC = "Overfitting"
# Strict, as every model does a little better on its own rows, and sound ones must stay quiet.
SIGNIFICANCE = 0.001
SIGNIFICANCE_BY_DESIGN = 0.01
MATERIAL_GAP = 0.05
MATERIAL_ERROR_RATIO = 0.2

_BY_DESIGN = (
    "A forest, like other models of this kind, fits its training rows by design, so a gap is "
    "expected."
)
_CAUSES = "Either it has learnt noise, or the two sets of rows differ in kind."
_TRUST = "The test figure is the one to trust."


def analyse(evidence: Evidence) -> Outcome[Generalisation] | Skipped:
    if evidence.train is None:
        return Skipped(
            topic=TOPIC,
            reason="No training rows were given to compare with the test rows.",
            option="--train FILE",
        )
    gaps, p_values = _gaps(evidence)
    directed = [key for key in p_values if evidence.definitions[key].direction != "zero"]
    judged, differing = comparable(evidence, directed)
    if not judged:
        return _incomparable(evidence, gaps, directed)
    notes: list[str] = []
    if differing:
        labels = [numbers.in_sentence(evidence.definitions[key].label) for key in judged]
        notes.append(
            f"The training and test rows differ in {differing}, which by itself moves most "
            f"metrics. So overfitting is judged on {numbers.listing(labels)}."
        )

    by_design = bool(evidence.probe and evidence.probe.predictors[0].fits_training_rows_by_design)
    significance = SIGNIFICANCE_BY_DESIGN if by_design else SIGNIFICANCE
    adjusted = holm([p_values[key] for key in judged])
    verdicts = {
        key: _judge(evidence, key, gaps[key], p_value < significance)
        for key, p_value in zip(judged, adjusted, strict=True)
    }
    metric = next((key for key in judged if verdicts[key] == "overfits"), judged[0])
    conclusion = verdicts[metric]
    figures, info = _figures(evidence, metric), evidence.definitions[metric]
    least, loss, most = advantage(gaps[metric], info)

    findings: tuple[Finding, ...] = ()
    if conclusion == "overfits":
        gap = numbers.change(Estimate(value=loss, low=least, high=most), info).replace("+", "")
        cause = _BY_DESIGN if by_design else _CAUSES
        message = (
            f"The model does worse on new rows: {figures}, a difference of {gap}. {cause} {_TRUST}"
        )
        findings = (Finding(code=Code.OVERFITTING, severity=Severity.WARNING, message=message),)
    elif by_design:
        notes.append(f"{_BY_DESIGN} {_TRUST}")
    if most < 0 and -loss >= _material(evidence, metric):
        notes.append(
            "The model does clearly better on the test rows than on its training rows. "
            "Check that the test rows are no easier than those it will meet in use."
        )
    section = Generalisation(
        answer=f"{_opening(evidence, metric, gaps[metric], conclusion)}: {figures}.",
        gaps=gaps,
        metric=metric,
        conclusion=conclusion,
        notes=notes,
    )
    # A large gap that the rows can neither confirm nor dismiss must not pass a policy.
    in_doubt = conclusion == "cannot tell" and loss >= _material(evidence, metric)
    return Outcome(section, findings, () if in_doubt else (Code.OVERFITTING,))


_OPENINGS: dict[GapConclusion, str] = {
    "overfits": "It overfits",
    "small gap": "It loses only a little on new rows",
    "no gap": "It holds up on new rows",
    "cannot tell": "There are too few rows to tell whether it overfits",
}


def _incomparable(
    evidence: Evidence, gaps: dict[str, Estimate], available: list[str]
) -> Outcome[Generalisation] | Skipped:
    """The gaps, with no judgement on them."""
    reason = "The training and test rows differ too much in their targets to tell if it overfits."
    skipped = Skipped(topic=TOPIC, reason=reason)
    metric = next((key for key in (*evidence.headline, *available) if key in available), None)
    if metric is None:
        return skipped
    section = Generalisation(answer=reason, gaps=gaps, metric=metric, conclusion="cannot tell")
    return Outcome(section, skipped=(skipped,))


def _opening(evidence: Evidence, key: str, gap: Estimate, conclusion: GapConclusion) -> str:
    if conclusion == "cannot tell":
        least, loss, _ = advantage(gap, evidence.definitions[key])
        if loss < _material(evidence, key):
            return "It seems to hold up, but the rows are too few to be sure"
        if least > 0:
            return "It may overfit, though the evidence is not firm"
    return _OPENINGS[conclusion]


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


def _material(evidence: Evidence, key: str) -> float:
    on_test = evidence.measured[0].estimates[key].value
    assert on_test is not None
    return yardstick(evidence.definitions[key], on_test, MATERIAL_GAP, MATERIAL_ERROR_RATIO)


def _judge(evidence: Evidence, key: str, gap: Estimate, significant: bool) -> GapConclusion:
    least, loss, most = advantage(gap, evidence.definitions[key])
    material = _material(evidence, key)
    if significant and least > 0:
        return "overfits" if loss >= material else "small gap"
    return "no gap" if most <= material else "cannot tell"


def _figures(evidence: Evidence, key: str) -> str:
    assert evidence.measured_train is not None
    info = evidence.definitions[key]
    train, test = evidence.measured_train.estimates[key], evidence.measured[0].estimates[key]
    assert train.value is not None and test.value is not None
    places = numbers.decimals(test, info)
    on_train, on_test = (numbers.number(value, info, places) for value in (train.value, test.value))
    label = numbers.in_sentence(info.label)
    return f"{label} is {on_train} on training rows and {on_test} on test rows"
