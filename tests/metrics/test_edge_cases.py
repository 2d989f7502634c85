from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk

from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Task
from reportgen.stats.measure import measure
from tests.metrics.cases import amounts, binary, made

pytestmark = pytest.mark.filterwarnings("error")


def estimates(predictions):
    return measure(predictions, seed=0).estimates


def test_without_positives_ranking_is_undefined():
    found = estimates(binary([0, 0, 0], [0, 0, 0], [0.1, 0.2, 0.3]))
    for key in ("roc_auc", "average_precision", "ks", "recall"):
        assert found[key].reason == "No row is truly positive."
    assert {found[key].value for key in ("precision", "f1", "mcc", "kappa")} == {None}
    assert found["accuracy"].value == found["specificity"].value == 1


def test_low_scores_in_the_right_order_rank_perfectly():
    found = estimates(binary([0, 1], [0, 0], [0.1, 0.4]))
    assert found["roc_auc"].value == found["average_precision"].value == 1
    assert found["roc_auc"].low < 0.5


def test_each_kind_of_prediction_gives_what_it_can():
    p = made(Task.BINARY)
    full, labels = estimates(p), estimates(replace(p, scores=None))
    margins = estimates(replace(p, predicted=None, probabilities=False))
    assert labels["f1"] == full["f1"]
    assert "no scores" in labels["roc_auc"].reason
    ranking = {"roc_auc", "average_precision", "ks", "gini", "top_decile_lift"}
    assert {k for k, e in margins.items() if e.value} == ranking


def test_an_unknown_label_is_wrong_whatever_is_predicted():
    more = {"classes": ("a", "b", "z"), "unknown_classes": 1}
    found = measure(binary([0, 1, 2, 2], [0, 1, 0, 1], [0.1, 0.9, 0.2, 0.8], **more), seed=0)
    wanted = {"accuracy": 0.5, "precision": 0.5, "npv": 0.5, "recall": 1, "specificity": 1}
    wanted["mcc"] = sk.matthews_corrcoef([0, 1, 2, 2], [0, 1, 0, 1])
    assert {key: found.estimates[key].value for key in wanted} == pytest.approx(wanted)
    assert found.estimates["log_loss"].value > 18
    assert len(found.notes) == 2


def test_absent_and_unknown_classes():
    scores = np.array([[0.7, 0.2, 0.1], [0.2, 0.3, 0.5], [0.1, 0.8, 0.1], [0.6, 0.3, 0.1]])
    p = Predictions(
        Task.MULTICLASS, np.array([0, 1, 1, 3]), scores.argmax(axis=1), scores, True, tuple("abcz")
    )
    found = measure(replace(p, unknown_classes=1), seed=0)
    assert [part.support for part in found.parts] == [1, 2, 0, 1]
    assert found.estimates["top_k_accuracy"].value == 0.75
    assert "does not know" in found.parts[3].metrics["roc_auc"].reason
    assert "In macro recall, c counted as zero, having no true rows." in found.notes
    known = estimates(replace(p.take(slice(3)), classes=tuple("abc")))
    assert known["log_loss"].value == pytest.approx(-np.log([0.7, 0.3, 0.8]).mean())


def test_values_that_scikit_learn_makes_up_are_undefined():
    found = estimates(amounts([0, 1], [1, 1]))
    assert found["mape"].reason.startswith("1 target is zero")
    assert found["gamma_deviance"].value is found["pearson"].value is None
    assert estimates(amounts([0.1] * 3, [0.1, 0.2, 0.3]))["r2"].value is None


def test_rmsle_needs_values_above_minus_one():
    assert estimates(amounts([-0.5, 1], [0, 1]))["rmsle"].value == pytest.approx(np.log(2) / 2**0.5)
    assert estimates(amounts([0, 1], [-1, 1]))["rmsle"].value is None


def test_one_row_has_a_value_but_no_interval():
    found = estimates(amounts([3], [5]))["mae"]
    assert (found.value, found.low, found.high) == (2, None, None)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_intervals_scale_with_the_target(scale):
    p = made(Task.REGRESSION)
    usual, scaled = estimates(p), estimates(amounts(p.truth * scale, p.predicted * scale))
    for key, power in {"rmse": 1, "mse": 2, "mae": 1, "r2": 0, "pearson": 0}.items():
        assert scaled[key].high / scale**power == pytest.approx(usual[key].high)


def test_overflow_is_undefined():
    found = measure(amounts([1, 2, 3], [1e200, 2, 3]), seed=0)
    assert found.estimates["mse"].value is None
    assert found.estimates["mae"].value == pytest.approx(1e200 / 3)


def test_many_outputs_keep_a_few_metrics_each():
    parts = measure(made(Task.MULTIOUTPUT_REGRESSION, 60, width=120), seed=0).parts
    assert [list(part.metrics) for part in parts] == [["rmse", "mae", "r2"]] * 120


def test_a_perfectly_wrong_ranking_mirrors_a_perfectly_right_one():
    scores = [0.1, 0.2, 0.3, 0.4, 0.5]
    right = estimates(binary([0, 0, 0, 1, 1], None, scores))["roc_auc"]
    wrong = estimates(binary([1, 1, 0, 0, 0], None, scores))["roc_auc"]
    assert (wrong.low, wrong.high) == pytest.approx((0, 1 - right.low))
    assert wrong.high > 0.5


def test_a_binary_task_has_figures_for_both_classes():
    p = made(Task.BINARY, weighted=True)
    found = measure(p, seed=0)
    no, yes = found.parts
    assert yes.metrics == {key: found.estimates[key] for key in yes.metrics}
    assert (no.name, no.support) == ("no", (p.truth == 0).sum())
    assert no.metrics["recall"].low == pytest.approx(found.estimates["specificity"].low)
    options = {"pos_label": 0, "sample_weight": p.weights}
    assert no.metrics["f1"].value == pytest.approx(sk.f1_score(p.truth, p.predicted, **options))
    wanted = sk.average_precision_score(p.truth, -p.scores, **options)
    assert no.metrics["average_precision"].value == pytest.approx(wanted)


def test_errors_equal_but_for_rounding_leave_the_largest_a_real_interval():
    p = Predictions(Task.REGRESSION, np.array([0.1, 0.3]), np.array([0.2, 0.2]))
    largest = estimates(p)["max_error"]
    assert largest.high > 1.1 * largest.value
