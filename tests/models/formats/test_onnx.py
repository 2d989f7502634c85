import cloudpickle
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.special import softmax
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from reportgen.errors import InputError
from reportgen.models.loading import load_model
from tests.models.support import AMOUNT, CHURN, CUSTOMERS, NUMBERS, TIER, assert_same, saved

pytestmark = pytest.mark.filterwarnings("ignore")

ARRAY = NUMBERS.to_numpy(np.float32)
WORDS = TIER.map({0: "low", 1: "mid", 2: "high"})


def export(folder, estimator, sample=ARRAY[:1], **options):
    graph = to_onnx(
        estimator, sample, options=options or None, target_opset={"": 17, "ai.onnx.ml": 3}
    )
    return saved(folder, graph.SerializeToString(), "model.onnx", bytes)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("target", [CHURN * 2 - 1, WORDS], ids=["two", "three"])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        GaussianNB(),
        RandomForestClassifier(3, max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=3),
    ],
)
def test_a_classifier_keeps_its_labels_and_probabilities(estimator, target, zipmap, tmp_path):
    model = load_model(export(tmp_path, estimator.fit(ARRAY, target), zipmap=zipmap))
    assert model.outputs.classes == (tuple(estimator.classes_),)
    sent = cloudpickle.loads(cloudpickle.dumps(model))
    assert assert_same(tmp_path, sent, estimator, NUMBERS, ARRAY, tolerance=1e-4).probabilities


@pytest.mark.parametrize("target", [AMOUNT, np.column_stack([AMOUNT, TIER])], ids=["one", "two"])
def test_a_regressor(target, tmp_path):
    estimator = Ridge().fit(ARRAY, target)
    model = load_model(export(tmp_path, estimator))
    assert model.outputs.count == target.ndim
    assert_same(tmp_path, model, estimator, NUMBERS, ARRAY, tolerance=1e-4)


def test_one_input_for_each_column(tmp_path):
    rows = CUSTOMERS.astype({"zip": object, "region": object, **dict.fromkeys(NUMBERS, "float32")})
    rows = rows.rename(columns={"monthly spend": "spend"})
    prepare = make_column_transformer(
        (OneHotEncoder(), ["zip", "region"]),
        (OneHotEncoder(), ["store"]),
        (StandardScaler(), ["spend", "age"]),
    )
    estimator = make_pipeline(prepare, LogisticRegression()).fit(rows, CHURN)
    model = load_model(export(tmp_path, estimator, rows[:1]))
    assert_same(tmp_path, model, estimator, rows.iloc[:, ::-1], rows, tolerance=1e-4)
    with pytest.raises(ValueError, match="'store' takes whole numbers"):
        model.predict(rows.assign(store=np.nan))


def test_raw_scores_are_used_only_where_their_meaning_is_known(tmp_path):
    linear = LinearSVC().fit(ARRAY, CHURN)
    answer = load_model(export(tmp_path, linear)).predict(NUMBERS)
    np.testing.assert_allclose(answer.scores[:, 1], linear.decision_function(ARRAY), atol=1e-4)
    assert not answer.probabilities
    pairwise = SVC(decision_function_shape="ovo").fit(ARRAY, TIER)
    assert load_model(export(tmp_path, pairwise)).predict(NUMBERS).scores is None


def test_a_network_that_takes_one_row_at_a_time(tmp_path):
    weights = np.array([[0.1, 0, -0.1], [-0.1, 0, 0.1]], dtype=np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["z"]), helper.make_node("Softmax", ["z"], ["p"])],
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2])],
        [helper.make_tensor_value_info("p", TensorProto.FLOAT, [1, 3])],
        [numpy_helper.from_array(weights, "w")],
    )
    proto = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    model = load_model(saved(tmp_path, proto.SerializeToString(), "model.onnx", bytes))
    np.testing.assert_allclose(
        model.predict(NUMBERS).scores, softmax(ARRAY @ weights, 1), atol=1e-5
    )


def test_a_cut_off_file_is_refused(tmp_path):
    path = export(tmp_path, Ridge().fit(ARRAY, AMOUNT))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="cut off"):
        load_model(path)


@pytest.mark.parametrize("target", [CHURN, WORDS], ids=["two", "three"])
@pytest.mark.parametrize("layout", ["columns", "labels last", "only a map", "class labels"])
def test_other_layouts_of_outputs(layout, target, tmp_path):
    estimator = LogisticRegression().fit(ARRAY, target)
    options = {
        "columns": {"zipmap": "columns"},
        "class labels": {"zipmap": False, "output_class_labels": True},
    }
    proto = to_onnx(estimator, ARRAY[:1], options=options.get(layout))
    if layout == "labels last":
        proto.graph.output.reverse()
    if layout == "only a map":
        del proto.graph.output[0]
    model = load_model(saved(tmp_path, proto.SerializeToString(), "model.onnx", bytes))
    assert assert_same(tmp_path, model, estimator, NUMBERS, ARRAY, tolerance=1e-4).probabilities


def test_an_mlflow_folder_with_its_weights_in_another_file(tmp_path):
    weights = np.float32([[0.5], [-2]])
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "sum",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 2])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, 1])],
        [numpy_helper.from_array(weights, "w")],
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = {"save_as_external_data": True, "location": "model.onnx.data", "size_threshold": 0}
    onnx.save_model(proto, tmp_path / "model.onnx", **options)
    (tmp_path / "MLmodel").write_text("flavors:\n  onnx:\n    data: model.onnx\n")
    found = load_model(tmp_path).predict(NUMBERS).predicted
    np.testing.assert_allclose(found, ARRAY @ weights[:, 0], rtol=1e-5)
    (tmp_path / "model.onnx.data").write_bytes(b"1")
    with pytest.raises(InputError, match="cut off"):
        load_model(tmp_path)
    (tmp_path / "model.onnx.data").unlink()
    with pytest.raises(InputError, match=r"lacks model\.onnx\.data"):
        load_model(tmp_path)
