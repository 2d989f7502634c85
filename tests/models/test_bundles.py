import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, MinMaxScaler, StandardScaler

from reportgen.errors import InputError
from tests.models.support import CHURN, NUMBERS, assert_same, reload

ARRAY = NUMBERS.to_numpy()
WORDS = np.where(CHURN, "stays", "goes")
SCALED = make_pipeline(StandardScaler(), LogisticRegression()).fit(ARRAY, CHURN)
SCALER, MODEL = SCALED[0], SCALED[1]


@pytest.mark.parametrize(
    "bundle",
    [
        {"model": SCALED, "features": list(NUMBERS), "version": "2", "metrics": {"auc": 0.9}},
        {"clf": MODEL, "scaler": SCALER, "Feature Names": NUMBERS.columns},
        {"pipeline": SCALED, "scaler": SCALER, "metadata": {"columns": NUMBERS.columns.to_numpy()}},
        (MODEL, SCALER, list(NUMBERS)),
    ],
)
def test_features_and_a_scaler_are_used(bundle, tmp_path):
    model = reload(tmp_path, bundle)
    assert_same(tmp_path, model, SCALED, NUMBERS.iloc[:, ::-1], ARRAY)
    assert_same(tmp_path, model.refit(NUMBERS, CHURN.to_numpy(), 0), SCALED, NUMBERS, ARRAY)


def test_labels_threshold_and_target_are_used(tmp_path):
    extras = {"label_encoder": LabelEncoder().fit(WORDS), "best_threshold": 0.3, "target": "fate"}
    model = reload(tmp_path, {"model": SCALED, **extras})
    expected = np.where(SCALED.predict_proba(ARRAY)[:, 1] >= 0.3, "stays", "goes").tolist()
    for each in (model, model.refit(NUMBERS, WORDS, seed=0)):
        assert each.predict(NUMBERS, scores=False).predicted.tolist() == expected
        assert (each.outputs.classes, each.outputs.names) == ((("goes", "stays"),), ("fate",))
    assert model.description.endswith("at a threshold of 0.3")


@pytest.mark.parametrize(
    ("extras", "message"),
    [
        ({"other": SCALED}, r"several models \(model, other\)"),
        ({"a": SCALER, "b": MinMaxScaler().fit(ARRAY)}, "in which order"),
        ({"y_scaler": SCALER}, "'y_scaler'"),
        ({"scaler": StandardScaler().fit(ARRAY[:, :1])}, "'scaler'"),
        ({"encoders": {"region": LabelEncoder().fit(WORDS)}}, "'encoders'"),
        ({"le_region": LabelEncoder().fit(WORDS)}, "'le_region'"),
        ({"label_encoder": LabelEncoder().fit(list("abc"))}, "3 labels"),
        ({"mean": SCALER.mean_, "std": SCALER.scale_}, "'mean'"),
        ({"inverse": np.expm1}, "'inverse'"),
        ({"thresholds": [0.2, 0.4]}, "'thresholds'"),
        ({"threshold": 0.2, "cutoff": 0.4}, "several thresholds"),
        ({"correlation_threshold": 0.9}, "may or may not"),
        ({"settings": {"threshold": 0.9}}, "may or may not"),
        ({"model": LogisticRegression().fit(NUMBERS, CHURN), "scaler": SCALER}, "'scaler'"),
        ({"features": ["a", "b", "c"]}, "lists 3 features, but its model takes 2"),
        ({"model": LogisticRegression().fit(ARRAY, WORDS), "threshold": 0.3}, "which class"),
        ({"model": None}, "no fitted model"),
    ],
)
def test_a_part_of_unclear_use_is_refused(extras, message, tmp_path):
    with pytest.raises(InputError, match=message):
        reload(tmp_path, {"model": MODEL, **extras})


def test_a_bare_number_in_a_tuple_could_be_a_score_or_a_threshold(tmp_path):
    with pytest.raises(InputError, match="may or may not"):
        reload(tmp_path, (MODEL, 0.93))
