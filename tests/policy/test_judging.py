import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from reportgen.errors import InputError
from reportgen.record.base import Estimate
from reportgen.record.comparison import Comparison
from reportgen.record.generalisation import Generalisation
from reportgen.record.slices import Slices
from tests.policy.records import estimate, model, record, rule, split, verdict

MISMATCH = [{"code": "version-mismatch", "severity": "warning", "message": "Saved by 1.5."}]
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
def test_the_rows_said_to_be_needed_settle_the_rule_and_far_fewer_do_not(share, limit):
    def at(rows):
        report = with_recall(wilson(share * rows, rows), rows)
        return verdict(rule(f"min = {limit}"), report).rules[0]

    needed = at(100).rows_needed
    assert f"about {needed:,} test rows" in at(100).reason
    assert (at(needed).status, at(int(needed * 0.88)).status) == ("pass", "inconclusive")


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
    assert (ruling.status, ruling.observed) == ("pass", "5 points (0 to 10)")


def test_a_negative_drop_is_called_a_gain():
    report = with_previous("recall", estimate(0.8), estimate(0.85), (0.05, 0.02, 0.08))
    (ruling,) = verdict(rule("max_drop = 0.01"), report).rules
    assert ruling.requirement == "at most 1 point"
    assert ruling.observed == "−5 points (−8 to −2), so a gain"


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


def test_another_library_version_leaves_the_verdict_in_doubt_unless_waived():
    report = record(findings=MISMATCH)
    waiver = '[[waiver]]\nfinding = "version-mismatch"\nreason = "Compared"\nby = "Validator"'
    assert verdict(rule("min = 0.5"), report).status == "inconclusive"
    assert verdict(rule("min = 0.9"), report).status == "inconclusive"
    assert verdict(rule("min = 0.5") + waiver, report).label == "PASS with 1 waiver"
    assert verdict(rule("min = 0.9") + waiver, report).status == "fail"
    assert verdict('forbid = ["version-mismatch"]', report).status == "fail"
