import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from reportgen.errors import InputError
from reportgen.record.base import Estimate
from reportgen.record.sections.comparison import Comparison
from reportgen.record.sections.generalisation import Generalisation
from reportgen.record.sections.slices import Slices
from tests.policy.records import DEFINITIONS, estimate, model, record, rule, split, verdict

shares = st.floats(0.001, 0.999)


def wilson(hits, rows):
    return estimate(hits / rows, *proportion_confint(hits, rows, method="wilson"))


def with_recall(figure, rows=500):
    return record(model(split(recall=figure, rows=rows)))


def with_gap(key, train, test, gap):
    section = Generalisation.model_construct(answer="", gaps={key: gap})
    return record(model(split(**{key: test}), split(**{key: train})), generalisation=section)


def with_previous(key, before, after, difference):
    value, low, high = difference
    comparison = Comparison(
        candidate="model",
        baseline="previous",
        metric=key,
        difference=value,
        low=low,
        high=high,
        p_value=0.5,
        p_adjusted=0.5,
        test="paired bootstrap",
    )
    models = model(split(**{key: after})), model(split(**{key: before}), name="previous")
    return record(*models, comparisons=[comparison])


def with_regions(**figures):
    groups = [{"name": name, "rows": 99, "metrics": {"recall": f}} for name, f in figures.items()]
    return record(slices=Slices(answer="", columns=[{"column": "region", "groups": groups}]))


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("min = 0.78", "pass"),
        ("min = 0.780001", "inconclusive"),
        ("min = 0.85", "inconclusive"),
        ("min = 0.850001", "fail"),
        ("max = 0.90", "pass"),
        ("max = 0.89", "inconclusive"),
        ("max = 0.84", "fail"),
        ('min = 0.85\non = "value"', "pass"),
        ('min = 0.86\non = "value"', "fail"),
        ("min = 0.5\nmax = 0.8", "fail"),
    ],
)
def test_recall_of_85_from_78_to_90(lines, status):
    assert verdict(rule(lines)).status == status


@given(st.lists(shares, min_size=3, max_size=3), st.floats(0, 1))
def test_the_printed_figures_lead_a_reader_to_the_same_status(figures, nearness):
    low, value, high = sorted(figures)
    limit = round(low + nearness * (value - low), 3)
    (ruling,) = verdict(rule(f"min = {limit}"), with_recall(estimate(value, low, high))).rules
    words = ruling.observed.translate(str.maketrans("", "", "%()")).split()
    floor = float(ruling.requirement.split()[-1].rstrip("%"))
    read = "fail" if float(words[0]) < floor else "pass" if float(words[1]) >= floor else None
    assert ruling.status == (read or "inconclusive")


def test_a_near_miss_is_not_rounded_up_to_the_limit():
    (ruling,) = verdict(rule("min = 0.8"), with_recall(estimate(0.7996, 0.7, 0.9))).rules
    assert (ruling.status, ruling.observed) == ("fail", "79.96% (70.00% to 90.00%)")


@pytest.mark.parametrize(("share", "limit"), [(0.85, 0.8), (1.0, 0.99), (0.95, 0.93), (0.6, 0.55)])
def test_the_rows_said_to_be_needed_settle_the_rule_four_times_in_five(share, limit):
    ruling = verdict(rule(f"min = {limit}"), with_recall(wilson(share * 100, 100), 100)).rules[0]
    needed = ruling.rows_needed
    hits = np.arange(needed + 1)
    passes = proportion_confint(hits, needed, method="wilson")[0] >= limit
    power = binom.pmf(hits, needed, share)[passes].sum()
    assert f"about {needed:,} test rows" in ruling.reason
    assert 0.77 <= power <= 0.86 or share == power == 1


@pytest.mark.parametrize(
    ("text", "report", "hint"),
    [
        (rule("min = 0.1"), with_recall(Estimate.undefined("no positives")), "no positives"),
        (rule("min = 0.1"), with_recall(estimate(0.9)), "no interval"),
        (rule("max_gap = 0.9"), record(), "--train"),
        (rule('max_drop = 0.9\non = "value"'), record(), "--against"),
        (rule('min = 0.1\nslice = "region"'), record(), "--slice region"),
        ('forbid = ["train-test-overlap"]', record(checked=["drift"]), "--train"),
    ],
)
def test_missing_evidence_is_inconclusive(text, report, hint):
    result = verdict(text, report)
    assert result.status == "inconclusive"
    assert hint in result.rules[0].reason


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rule("min = 80"), "For 80%, write 0.8"),
        (rule("max_drop = 2"), "outside the possible range"),
        (rule("min = 0.8", "recal"), "Did you mean 'recall'"),
        (rule("max = 3", "bias"), "not a metric of a binary task"),
        (rule('min = 0.8\nclass = "yes"'), "has no classes"),
        (rule('min = 80\nwaiver = { reason = "Agreed", by = "Risk" }'), "outside"),
    ],
)
def test_a_rule_that_makes_no_sense_is_an_error(text, message):
    with pytest.raises(InputError, match=f"policy.toml, rule 1: .*{message}"):
        verdict(text)


class TestClasses:
    parts = {"Fraud": {"recall": wilson(20, 50)}, "0": {"recall": wilson(49, 50)}}  # noqa: RUF012
    report = record(
        model(split(parts, recall_macro=estimate(0.7, 0.6, 0.8))),
        task="multiclass",
        look={"class_names": {"1": "Fraud"}},
    )

    @pytest.mark.parametrize("name", ['"Fraud"', '"fraud"', '"1"', "1", "1.0"])
    def test_a_class_goes_by_its_label_or_its_name(self, name):
        (ruling,) = verdict(rule(f"min = 0.8\nclass = {name}"), self.report).rules
        assert (ruling.subject, ruling.status) == ("Recall for class Fraud", "fail")

    def test_class_zero_is_a_class(self):
        assert verdict(rule("min = 0.8\nclass = 0"), self.report).status == "pass"

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            (rule('min = 0.8\nclass = "Frauds"'), "no class 'Frauds'"),
            (rule("min = 0.8"), "or use recall_macro"),
            (rule("min = 0.8\nclass = 0", "recall_macro"), "measured overall"),
        ],
    )
    def test_mistakes(self, text, message):
        with pytest.raises(InputError, match=message):
            verdict(text, self.report)

    def test_a_name_that_is_another_class_s_label_is_not_guessed(self):
        report = record(model(split(self.parts)), look={"class_names": {"0": "Fraud", "1": "0"}})
        with pytest.raises(InputError, match="could mean"):
            verdict(rule("min = 0.8\nclass = 0"), report)

    def test_the_gap_for_a_class_has_newcombe_s_interval(self):
        test, train = (split({"a": {"recall": each}}) for each in (wilson(48, 80), wilson(56, 70)))
        section = Generalisation.model_construct(answer="", gaps={})
        report = record(model(test, train), generalisation=section)
        gap = verdict(rule('max_gap = 0.1\nclass = "a"'), report).rules[0].estimate
        expected = confint_proportions_2indep(56, 70, 48, 80, method="newcomb")
        assert (gap.value, gap.low, gap.high) == pytest.approx((0.2, *expected))


@pytest.mark.parametrize(
    ("key", "before", "after", "status"),
    [
        ("recall", 0.9, 0.6, "fail"),
        ("recall", 0.6, 0.9, "pass"),
        ("recall", 0.9, 0.81, "inconclusive"),
        ("log_loss", 0.2, 0.5, "fail"),
        ("log_loss", 0.5, 0.2, "pass"),
        ("log_loss", 0.2, 0.29, "inconclusive"),
        ("bias", 1, 2, "fail"),
        ("bias", -1, -2, "fail"),
        ("bias", 2, 1, "pass"),
        ("bias", -2, -1, "pass"),
        ("bias", 1, -2, "fail"),
        ("bias", -2, 1, "pass"),
        ("bias", 1, -1.09, "inconclusive"),
    ],
)
def test_gaps_and_drops_follow_the_metric_s_direction(key, before, after, status):
    def around(value):
        return value, value - 0.02, value + 0.02

    old, new = estimate(*around(before)), estimate(*around(after))
    gap = with_gap(key, old, new, estimate(*around(before - after)))
    drop = with_previous(key, old, new, around(after - before))
    assert verdict(rule("max_gap = 0.1", key), gap).status == status
    assert verdict(rule("max_drop = 0.1", key), drop).status == status


def test_binary_rounding_does_not_fail_a_drop_that_is_exactly_the_limit():
    report = with_previous("recall", estimate(0.8), estimate(0.75), (0.75 - 0.8, -0.1, 0))
    (ruling,) = verdict(rule('max_drop = 0.05\non = "value"'), report).rules
    assert (ruling.status, ruling.observed) == ("pass", "5.0 points (0.0 to 10.0)")


def test_a_negative_drop_is_called_a_gain():
    report = with_previous("recall", estimate(0.8), estimate(0.85), (0.05, 0.02, 0.08))
    (ruling,) = verdict(rule("max_drop = 0.01"), report).rules
    assert ruling.requirement == "at most 1 point"
    assert ruling.observed == "−5.0 points (−8.0 to −2.0), so a gain"


@pytest.mark.parametrize(
    ("south", "status"),
    [
        (estimate(0.88, 0.81, 0.9), "pass"),
        (estimate(0.95, 0.6, 1), "inconclusive"),
        (Estimate.undefined("no positives"), "inconclusive"),
        (estimate(0.7, 0.6, 0.8), "fail"),
    ],
)
def test_the_worst_group_decides_a_slice_rule(south, status):
    report = with_regions(north=estimate(0.9, 0.85, 0.95), south=south)
    (ruling,) = verdict(rule('min = 0.8\nslice = "Region"'), report).rules
    assert (ruling.status, ruling.group) == (status, "south")


def test_forbidden_findings():
    drift = [{"code": "drift", "severity": "warning", "message": "Age has moved."}]
    text = 'forbid = ["drift", "target-leakage", "overfitting"]'
    result = verdict(text, record(findings=drift, checked=["drift", "target-leakage"]))
    assert [each.status for each in result.rules] == ["fail", "pass", "inconclusive"]
    assert (result.status, result.rules[0].reason) == ("fail", "Age has moved.")
    assert result.summary == "Of 3 rules, 1 fails, 1 is inconclusive and 1 passes."


def test_a_waiver_excuses_its_own_rule_alone():
    waiver = '\nwaiver = { reason = "Agreed for the pilot", by = "Head of risk" }'
    result = verdict(rule("min = 0.9" + waiver) + rule("min = 0.5" + waiver))
    assert (result.status, result.label) == ("pass", "PASS with 1 waiver")
    assert (result.rules[0].status, result.rules[0].waiver.by) == ("fail", "Head of risk")
    assert verdict(rule("min = 0.9" + waiver) + rule("min = 0.95")).status == "fail"


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("version-mismatch", "warning"),
        ("input-mismatch", "warning"),
        ("dependent-rows", "warning"),
        ("missing-target", "warning"),
        ("target-leakage", "critical"),
        ("train-test-overlap", "critical"),
        ("no-better-than-baseline", "critical"),
    ],
)
def test_a_finding_that_undermines_the_figures_blocks_a_pass_unless_waived(code, severity):
    report = record(findings=[{"code": code, "severity": severity, "message": "The reason."}])
    waiver = f'[[waiver]]\nfinding = "{code}"\nreason = "Compared"\nby = "Validator"'
    result = verdict(rule("min = 0.5"), report)
    assert (result.status, result.rules[-1].reason) == ("inconclusive", "The reason.")
    assert result.summary == (
        f"The policy's one rule passes. The finding {code} stands in the way of a pass."
    )
    assert verdict(rule("min = 0.9"), report).status == "fail"
    assert verdict(rule("min = 0.5") + waiver, report).label == "PASS with 1 waiver"
    assert verdict(f'forbid = ["{code}"]', report).status == "fail"


@pytest.mark.parametrize(("code", "severity"), [("missing-target", "info"), ("drift", "warning")])
def test_a_lesser_finding_that_the_policy_does_not_name_lets_it_pass(code, severity):
    report = record(findings=[{"code": code, "severity": severity, "message": "A remark."}])
    assert verdict(rule("min = 0.5"), report).status == "pass"


@pytest.mark.parametrize(
    ("severities", "status"),
    [([], "inconclusive"), (["info"], "inconclusive"), (["warning"], "fail")],
)
def test_a_finding_that_cannot_be_ruled_out_never_passes(severities, status):
    report = record(
        findings=[{"code": "drift", "severity": each, "message": "Moved."} for each in severities],
        checked=["drift"],
        undecided=[{"code": "drift", "reason": "Too few rows."}],
    )
    assert verdict('forbid = ["drift"]', report).status == status


def test_a_version_1_record_does_not_show_that_a_finding_was_ruled_out():
    report = record(checked=["miscalibrated"], format_version=1)
    assert verdict('forbid = ["miscalibrated"]', report).status == "inconclusive"


def test_an_unreliable_interval_passes_no_rule_and_a_metric_that_can_is_named():
    shaky = Estimate(value=0.9, low=0.8, high=0.95, unreliable="A class has 2 rows.")
    report = record(model(split(recall_macro=shaky, recall=estimate(0.9, 0.8, 0.95))))
    (ruling,) = verdict(rule("min = 0.5", "recall_macro"), report).rules
    assert (ruling.status, ruling.rows_needed) == ("inconclusive", None)
    assert ruling.reason.endswith("A class has 2 rows. A rule on recall can be judged.")
    assert verdict(rule("min = 0.95", "recall_macro"), report).status == "fail"
    drop = with_previous("recall", shaky, estimate(0.9, 0.8, 0.95), (0, -0.01, 0.01))
    assert verdict(rule("max_drop = 0.1"), drop).status == "inconclusive"


@pytest.mark.parametrize(("low", "status"), [(0.0, "inconclusive"), (0.06, "fail")])
def test_a_metric_that_noise_inflates_fails_only_on_its_whole_interval(low, status):
    info = DEFINITIONS["log_loss"].model_copy(update={"overstated": True})
    report = record(model(split(ece=estimate(0.07, low, 0.12))), definitions={"ece": info})
    assert verdict(rule("max = 0.05", "ece"), report).status == status


def test_a_drop_whose_interval_holds_zero_is_not_called_a_gain():
    report = with_previous("recall", estimate(0.8), estimate(0.81), (0.01, -0.02, 0.04))
    assert "gain" not in verdict(rule("max_drop = 0.05"), report).rules[0].observed
