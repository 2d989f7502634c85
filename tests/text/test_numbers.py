import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen.record.base import Estimate, MetricInfo
from reportgen.render import filters
from reportgen.text import numbers

SHARE = MetricInfo(
    label="Recall", meaning="", direction="higher", unit="share", lowest=0, highest=1
)
SCORE = SHARE.model_copy(update={"label": "ROC AUC", "unit": "score"})
ERROR = MetricInfo(label="MAE", meaning="", direction="lower", unit="target", lowest=0)


@pytest.mark.parametrize(
    ("info", "figures", "text"),
    [
        (SHARE, (0.8512, 0.7812, 0.9034), "85% (78% to 90%)"),
        (SHARE, (0.85123, 0.8491, 0.8533), "85.1% (84.9% to 85.3%)"),
        (SHARE, (0.998, 0.95, 0.9999), "99.8% (95% to 99.99%)"),
        (SHARE, (1, 0.93, 1), "100% (93% to 100%)"),
        (SCORE, (0.93931, 0.9171, 0.9562), "0.94 (0.92 to 0.96)"),
        (ERROR, (15234.5, 13811.1, 17020.9), "15,000 (14,000 to 17,000)"),
        (ERROR, (50412.0, 31200.0, 128800.0), "50,000 (31,000 to 129,000)"),
        (ERROR, (788.8, 120.0, 4100.0), "790 (120 to 4,100)"),
        (SHARE, (0.0314, 0.011, 0.068), "3.1% (1.1% to 6.8%)"),
        (SCORE, (0.0234, 0.007, 0.042), "0.023 (0.007 to 0.042)"),
        (SCORE, (0.0234, -0.05, 0.09), "0.02 (−0.05 to 0.09)"),
        (ERROR, (2.34e12, 1.91e12, 3.05e12), "2.3e12 (1.9e12 to 3.0e12)"),
    ],
)
def test_rounding_follows_the_interval(info, figures, text):
    value, low, high = figures
    assert numbers.with_interval(Estimate(value=value, low=low, high=high), info) == text


@given(st.floats(0.9, 1 - 1e-13), st.sampled_from([SHARE, SCORE]))
def test_nothing_rounds_to_a_perfect_score(value, info):
    text = numbers.value(Estimate(value=value, low=0.5, high=1), info)
    assert float(text.strip(">%")) < (100 if info is SHARE else 1)


@given(st.floats(0, 0.01, exclude_min=True))
def test_no_error_rounds_to_zero(value):
    assert float(numbers.value(Estimate(value=value, low=0, high=50), ERROR).strip("<")) > 0


def test_a_difference_of_shares_is_in_points():
    estimate = Estimate(value=0.031, low=-0.004, high=0.059)
    assert numbers.change(estimate, SHARE) == "+3 points (−0.4 to +6)"


@given(st.floats(1e-3, 1e8), st.floats(0.01, 0.99), st.floats(1.01, 20))
def test_a_figure_with_a_clear_sign_keeps_two_significant_digits(value, below, above):
    text = numbers.value(Estimate(value=value, low=value * below, high=value * above), ERROR)
    assert float(text.replace(",", "")) == pytest.approx(value, rel=0.0501)


@pytest.mark.parametrize(
    ("figures", "column"),
    [
        ([(0.993, 0.991, 0.995), (0.99, 0.95, 0.999), (0.9, 0.8, 0.95)], "99.3% 99.0% 90.0%"),
        ([(0.997, 0.95, 1), (0.99, 0.95, 0.999), (1, 0.9, 1)], "99.7% 99.0% 100.0%"),
        ([(0.851, 0.8, 0.9), (0.62, 0.5, 0.7)], "85% 62%"),
    ],
)
def test_a_column_has_the_same_digits_all_the_way_down(figures, column):
    estimates = [Estimate(value=value, low=low, high=high) for value, low, high in figures]
    places = filters.places(estimates, SHARE)
    assert " ".join(filters.value(each, SHARE, places) for each in estimates) == column


def test_a_short_interval_has_no_dash_beside_a_minus_sign():
    assert numbers.short_interval(Estimate(value=0.85, low=0.78, high=0.9), SHARE) == "78–90"
    below = Estimate(value=0.1, low=-0.2, high=0.4)
    assert numbers.short_interval(below, SCORE) == "−0.20 to 0.40"


def test_wording_helpers():
    assert numbers.percent(0.9996) == "99.96%"
    assert numbers.count(1, "row") + numbers.count(1500, "class", "classes") == "1 row1,500 classes"
    assert numbers.listing(list("abc")) == "a, b and c"
    assert numbers.listing(list("abcdefg"), 3) == "a, b and 5 more"
    assert [numbers.in_sentence(t) for t in ("Recall", "ROC AUC")] == ["recall", "ROC AUC"]
