import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from reportgen.models.loading import load_model
from reportgen.record.base import Task
from tests.models.support import CHURN, NUMBERS, ROWS, TIER

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (OneVsOneClassifier(LinearSVC()), ("one-vs-one", 45)),
        (make_pipeline(StandardScaler(), SVC()), ("one-vs-one", 45)),
        (OneVsRestClassifier(SVC()), ("one-vs-rest", 10)),
        (SGDClassifier(), ("one-vs-rest", 10)),
        (LinearSVC(), ("one-vs-rest", 10)),
        (LinearSVC(multi_class="crammer_singer"), None),
        (LogisticRegression(max_iter=5), None),
    ],
)
def test_the_strategy_counts_its_classifiers(estimator, expected):
    x, y = load_digits(return_X_y=True)
    strategy = load_model(estimator.fit(x[:50], y[:50])).strategy
    assert (strategy and (strategy.name, strategy.classifiers)) == expected


@pytest.mark.parametrize(
    "wrap",
    [
        lambda svc: svc,
        lambda svc: GridSearchCV(make_pipeline(StandardScaler(), svc), {}, cv=2),
        lambda svc: ensemble.StackingClassifier([("a", LogisticRegression())], svc, cv=2),
    ],
)
def test_three_pairwise_scores_are_not_taken_for_three_classes(wrap):
    estimator = wrap(SVC(decision_function_shape="ovo")).fit(NUMBERS, TIER)
    assert estimator.decision_function(NUMBERS).shape == (ROWS, 3)
    assert load_model(estimator).predict(NUMBERS).scores is None


def test_a_margin_is_given_for_both_classes():
    estimator = SVC().fit(NUMBERS, CHURN)
    answer = load_model(estimator).predict(NUMBERS)
    margin = estimator.decision_function(NUMBERS)
    np.testing.assert_array_equal(answer.scores, np.column_stack([-margin, margin]))
    assert not answer.probabilities


def test_a_label_seen_with_one_value_still_has_a_score():
    labels = pd.DataFrame({"never": False, "churn": CHURN == 1, "always": True})
    estimator = KNeighborsClassifier().fit(NUMBERS, labels)
    model = load_model(estimator)
    assert (model.outputs.task, model.outputs.classes) == (Task.MULTILABEL, ((False, True),) * 3)
    expected = [np.zeros(ROWS), estimator.predict_proba(NUMBERS)[1][:, 1], np.ones(ROWS)]
    np.testing.assert_array_equal(model.predict(NUMBERS).scores, np.column_stack(expected))


def test_outputs_with_other_labels_are_not_multilabel():
    targets = np.column_stack([CHURN, TIER])
    model = load_model(DecisionTreeClassifier().fit(NUMBERS, targets))
    assert model.outputs.task == Task.MULTIOUTPUT_CLASSIFICATION
    assert model.outputs.classes == ((0, 1), (0, 1, 2))


class Rule:
    classes_ = ("young", "old")

    def __init__(self):
        self.calls = []

    def predict(self, x):
        self.calls.append("predict")
        return ["old" if age > 60 else "young" for age in x["age"]]

    def predict_proba(self, x):
        self.calls.append("predict_proba")
        return [[1 - age / 100, age / 100] for age in x["age"]]


def test_any_object_with_predict_is_called_once_for_each_output():
    rule = Rule()
    model = load_model(rule, name="rule")
    answer = model.predict(NUMBERS)
    model.predict(NUMBERS, scores=False)
    assert rule.calls == ["predict", "predict_proba", "predict"]
    assert (answer.predicted == "old").tolist() == (NUMBERS["age"] > 60).tolist()
    assert model.outputs.classes == (("young", "old"),)
    assert (model.origin.name, model.origin.sha256) == ("rule", None)
    assert "fit" in model.refit_obstacle


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (ensemble.RandomForestClassifier(3), True),
        (ensemble.RandomForestClassifier(3, max_depth=3), False),
        (KNeighborsClassifier(weights="distance"), True),
        (KNeighborsClassifier(), False),
        (DecisionTreeClassifier(), False),
    ],
)
def test_models_that_fit_their_training_rows_by_design(estimator, expected):
    assert load_model(estimator.fit(NUMBERS, CHURN)).fits_training_rows_by_design is expected


def test_a_refit_is_seeded_and_leaves_the_original_alone():
    forest = ensemble.RandomForestClassifier(3)
    estimator = CalibratedClassifierCV(forest, cv=KFold(2, shuffle=True)).fit(NUMBERS, CHURN)
    model = load_model(estimator)
    before = model.predict(NUMBERS).scores
    target = CHURN.to_numpy(dtype=object)
    first, again, other = (
        model.refit(NUMBERS, target, s).predict(NUMBERS).scores for s in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert np.array_equal(model.predict(NUMBERS).scores, before)
    assert forest.random_state is None


def test_folds_tied_to_the_training_rows_prevent_a_refit():
    search = GridSearchCV(LogisticRegression(), {}, cv=GroupKFold(2))
    assert "tied" in load_model(search.fit(NUMBERS, CHURN, groups=TIER)).refit_obstacle


def test_a_frozen_part_prevents_a_refit_that_would_leak():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator
    estimator = CalibratedClassifierCV(frozen(SVC().fit(NUMBERS, CHURN))).fit(NUMBERS, CHURN)
    model = load_model(estimator)
    assert "beforehand" in model.refit_obstacle
    np.testing.assert_allclose(model.predict(NUMBERS).scores, estimator.predict_proba(NUMBERS))
