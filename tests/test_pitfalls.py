"""Faults that users of similar tools have reported, each with its smallest input."""

import io

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import reportgen
from reportgen import InputError
from reportgen.render import documents


def fitted(labels):
    """A model that gives each label to the rows whose x is near that label's position."""
    x = pd.DataFrame({"x": np.repeat(np.arange(len(labels), dtype=float), 20)})
    return LogisticRegression(C=100, max_iter=1000).fit(x, np.repeat(labels, 20))


def from_csv(tmp_path, text):
    path = tmp_path / "rows.csv"
    path.write_text(text, encoding="utf-8")
    return path


def findings(report):
    return {finding.code: finding.message for finding in report.findings}


def test_the_positive_class_reaches_every_metric_curve_and_sentence():
    rows = pd.DataFrame({"x": [0, 0.1, 0.6, 0.9, 1], "y": ["fraud"] * 3 + ["ok"] * 2})
    report = reportgen.evaluate(fitted(["fraud", "ok"]), rows, positive="fraud")
    test = report.candidate.splits.test
    assert report.positive == "fraud"
    assert report.metrics["average_precision"].value == 1
    assert report.metrics["recall"].value == pytest.approx(2 / 3)
    assert (test.confusion.labels, test.confusion.counts) == (["ok", "fraud"], [[2, 0], [1, 2]])
    assert test.curves.prevalence == pytest.approx(0.6)
    assert "67 of every 100 “fraud”" in report.performance.answer


def test_only_negative_rows_still_give_a_binary_report():
    report = reportgen.evaluate(fitted([0, 1]), pd.DataFrame({"x": [0, 0.1, 0.9], "y": 0}))
    assert report.task == "binary"
    assert report.metrics["accuracy"].value == pytest.approx(2 / 3)
    for key in ("roc_auc", "average_precision"):
        assert report.metrics[key].value is None
        assert report.metrics[key].reason


def test_scores_do_not_change_accuracy_or_f1():
    rows = pd.DataFrame(
        {"y": [0, 1, 1, 0, 1], "p": [0, 1, 0, 0, 1], "s": [0.6, 0.2, 0.9, 0.1, 0.3]}
    )
    without = reportgen.score(rows, target="y", prediction="p")
    with_scores = reportgen.score(rows, target="y", prediction="p", score="s")
    for key, wanted in (("accuracy", 0.8), ("f1", 0.8)):
        assert without.metrics[key].value == with_scores.metrics[key].value == pytest.approx(wanted)


def test_a_class_absent_from_the_file_has_support_zero():
    model, rows = fitted(["a", "b", "c"]), pd.DataFrame({"x": [0, 0.7, 1], "y": ["a", "a", "b"]})
    report = reportgen.evaluate(model, rows)
    supports = {part.name: part.support for part in report.candidate.splits.test.parts}
    assert supports == {"a": 2, "b": 1, "c": 0}
    wanted = metrics.log_loss(rows.y, model.predict_proba(rows[["x"]]), labels=model.classes_)
    assert report.metrics["log_loss"].value == pytest.approx(wanted)
    assert "“c”" in findings(report)["absent-class"]


@pytest.mark.parametrize("x", [0, 1])
@pytest.mark.parametrize("stranger", ["z", "NA"])
def test_an_unknown_label_is_an_error_and_is_counted(tmp_path, x, stranger):
    rows = from_csv(tmp_path, f"x,y\n0,a\n1,b\n1,b\n{x},{stranger}\n")
    report = reportgen.evaluate(fitted(["a", "b"]), rows)
    assert (report.task, report.candidate.splits.test.rows) == ("binary", 4)
    assert report.metrics["accuracy"].value == 0.75
    assert "1 test row" in findings(report)["unknown-label"]


def test_no_matching_label_is_refused_with_both_sets():
    with pytest.raises(InputError, match=r"'no' and 'yes'.*'0' and '1'"):
        reportgen.evaluate(fitted([0, 1]), pd.DataFrame({"x": [0, 1], "y": ["no", "yes"]}))


class Backwards:
    classes_ = np.array(["b", "a"])

    def predict_proba(self, rows):
        is_b = np.where(np.asarray(rows)[:, 0] > 0.5, 0.999, 0.001)
        return np.column_stack([is_b, 1 - is_b])

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


def test_classes_in_the_order_b_a():
    report = reportgen.evaluate(Backwards(), pd.DataFrame({"x": [0, 1], "y": ["a", "b"]}))
    test = report.candidate.splits.test
    assert report.metrics["log_loss"].value == pytest.approx(-np.log(0.999))
    assert report.classes == test.confusion.labels == ["b", "a"]


@pytest.mark.parametrize("labels", [[1, 2, 10], ["1", "2", "10"]])
def test_numbers_sort_as_numbers(labels):
    rows = pd.DataFrame({"x": [0, 1, 2], "y": labels})
    report = reportgen.evaluate(fitted(labels), rows)
    assert report.classes == ["1", "2", "10"]
    assert report.metrics["accuracy"].value == 1
    assert report.metrics["log_loss"].value < 0.1


def test_users_set_the_order_and_no_figure_changes():
    sizes, random = ["small", "medium", "large"], np.random.default_rng(0)
    codes = random.integers(3, size=90)
    rows = pd.DataFrame({"x": codes + random.normal(0, 0.4, 90), "y": np.array(sizes)[codes]})
    plain = reportgen.evaluate(fitted(sizes), rows)
    ordered = reportgen.evaluate(fitted(sizes), rows, class_order="small,medium,large")
    assert ordered.candidate.splits.test.confusion.labels == sizes != plain.classes
    for key, estimate in plain.metrics.items():
        assert dict(ordered.metrics[key]) == pytest.approx(dict(estimate)), key


def test_mape_is_undefined_with_the_count_of_zero_targets():
    rows = pd.DataFrame({"y": [0, 1], "prediction": [1, 1]})
    mape = reportgen.score(rows, task="regression").metrics["mape"]
    assert mape.value is None
    assert "1 " in mape.reason
    assert "zero" in mape.reason


def test_auc_comes_from_scores_not_from_labels():
    rows = pd.DataFrame({"y": [0, 1], "score": [0.1, 0.4]})
    assert reportgen.score(rows).metrics["roc_auc"].value == 1


def test_null_none_and_na_stay_values(tmp_path):
    words = ["NA", "None", "null"]
    model = make_pipeline(OneHotEncoder(), LogisticRegression())
    model.fit(pd.DataFrame({"word": words * 10}), words * 10)
    rows = from_csv(tmp_path, "word,y\n" + "".join(f"{word},{word}\n" for word in words))
    for report in (
        reportgen.evaluate(model, rows),
        reportgen.score(rows, target="y", prediction="word"),
    ):
        assert report.classes == words
        assert (report.candidate.splits.test.rows, report.metrics["accuracy"].value) == (3, 1)


def test_every_cell_of_a_table_of_30_columns_is_in_the_pdf():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(60, 30))).add_prefix("input_").add_suffix("_in")
    y = (x + random.normal(size=x.shape)).set_axis([f"output_{i}_out" for i in range(30)], axis=1)
    report = reportgen.evaluate(LinearRegression().fit(x, y), pd.concat([x, y], axis=1))
    pdf = PdfReader(io.BytesIO(documents(report, {"pdf"}).files["report.pdf"]))
    text = "".join("".join(page.extract_text().split()) for page in pdf.pages)
    assert [name for name in (*x, *y) if name not in text] == []
