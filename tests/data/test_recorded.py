import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import reportgen
from reportgen import InputError

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(2, size=300)
MARGIN = TRUTH * 2 - 1 + RANDOM.normal(size=300)
BINARY = pd.DataFrame({"y": TRUTH, "margin": MARGIN, "p": 1 / (1 + np.exp(-MARGIN))})
SHARES = RANDOM.dirichlet([1, 1, 1], size=300)
PETS = pd.DataFrame(SHARES, columns=["p_dog", "p_cat", "p_bird"]).assign(
    y=[RANDOM.choice(["dog", "cat", "bird"], p=row) for row in SHARES]
)
BY_CLASS = ["dog=p_dog", "cat=p_cat", "bird=p_bird"]


def test_bare_margins_get_ranking_metrics_only():
    found = reportgen.score(BINARY, score="margin").metrics
    assert found["roc_auc"].value == pytest.approx(metrics.roc_auc_score(TRUTH, MARGIN))
    assert [found[key].value for key in ("accuracy", "f1", "log_loss")] == [None] * 3


def test_a_threshold_flags_scores_at_or_above_it():
    cut = float(np.sort(MARGIN)[100])
    report = reportgen.score(BINARY, score="margin", threshold=cut)
    wanted = metrics.confusion_matrix(TRUTH, cut <= MARGIN).tolist()
    assert report.candidate.splits.test.confusion.counts == wanted


def test_probabilities_are_cut_at_a_half_and_the_report_says_so():
    report = reportgen.score(BINARY, score="p")
    assert report.metrics["f1"].value == pytest.approx(metrics.f1_score(TRUTH, BINARY.p >= 0.5))
    assert "threshold of 0.5" in report.candidate.description


def test_the_probability_of_the_negative_class_is_turned_round():
    report = reportgen.score(BINARY.assign(q=1 - BINARY.p), probability="0=q")
    assert report.metrics["log_loss"].value == pytest.approx(metrics.log_loss(TRUTH, BINARY.p))


def test_class_probabilities_in_any_order():
    found = reportgen.score(PETS, probability=BY_CLASS).metrics
    predicted = np.array(["dog", "cat", "bird"])[SHARES.argmax(axis=1)]
    assert found["log_loss"].value == pytest.approx(metrics.log_loss(PETS.y, SHARES[:, ::-1]))
    assert found["accuracy"].value == pytest.approx(metrics.accuracy_score(PETS.y, predicted))


def test_several_columns_are_several_models():
    report = reportgen.score(BINARY.assign(noise=RANDOM.random(300)), score=["p", "noise"])
    assert [model.name for model in report.models] == ["p", "noise"]
    assert report.leaderboard.conclusion == "better"


def test_several_targets_take_a_column_each():
    truth, scores = RANDOM.integers(2, size=(200, 3)), RANDOM.random((200, 3))
    rows = pd.DataFrame(np.hstack([truth, scores]), columns=[*"abc", "p_a", "p_b", "p_c"])
    report = reportgen.score(rows, target=["a", "b", "c"], score="p_*")
    assert report.task == "multilabel"
    assert report.metrics["roc_auc_macro"].value == pytest.approx(
        metrics.roc_auc_score(truth, scores)
    )


def test_training_predictions_give_the_gap():
    report = reportgen.score(BINARY, score="p", train=BINARY.assign(p=TRUTH * 0.8 + 0.1))
    wanted = 1 - metrics.roc_auc_score(TRUTH, MARGIN)
    assert report.generalisation.gaps["roc_auc"].value == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        (["yes", "no", "Yes ", "no"], ["YES", "NO", "NO", "NO"]),
        ([True, False, True, False], [1, 0, 0, 0]),
        ([1.0, 0.0, 1.0, 0.0], [1, 0, 0, 0]),
    ],
)
def test_other_spellings_of_a_label_are_that_label(truth, predicted):
    report = reportgen.score(pd.DataFrame({"y": truth, "prediction": predicted}))
    assert report.candidate.splits.test.confusion.counts == [[2, 0], [1, 1]]


def test_spellings_used_on_both_sides_are_asked_about():
    rows = pd.DataFrame({"y": ["a", "A", "b", "a"], "prediction": ["a", "A", "b", "A"]})
    with pytest.raises(InputError, match="--class-order"):
        reportgen.score(rows)
    assert reportgen.score(rows, class_order="a,A").metrics["accuracy"].value == 0.75
    assert reportgen.score(rows, class_order="a").metrics["accuracy"].value == 1


CODES = RANDOM.integers(100, size=600)


@pytest.mark.parametrize(
    ("truth", "predicted", "task"),
    [
        (CODES, np.where(RANDOM.random(600) < 0.6, CODES, RANDOM.permutation(CODES)), "multiclass"),
        (CODES, CODES + RANDOM.integers(-9, 9, 600), "regression"),
        ([100, 200, 300], [110, 190, 320], "regression"),
        ([1, 2, 3], [1.2, 2.1, 2.9], "regression"),
        ([0, 0], [0, 0], "binary"),
        (["cat"], ["dog"], "binary"),
    ],
)
def test_the_task_is_worked_out(truth, predicted, task):
    assert reportgen.score(pd.DataFrame({"y": truth, "prediction": predicted})).task == task


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (BINARY, {"prediction": "p"}, "--score"),
        (BINARY.drop(columns="p"), {}, "--prediction, --score or --probability"),
        (BINARY, {"score": "p", "threshold": 80}, "from 0 to 1"),
        (BINARY, {"score": "p", "positive": "yes"}, "not a class"),
        (BINARY.assign(p=BINARY.p.mask(BINARY.index == 4)), {"score": "p"}, "'p' is missing"),
        (BINARY.assign(h=TRUTH + 1), {"prediction": "h"}, "'0' and '1'.*'1' and '2'"),
        (BINARY.assign(h=TRUTH), {"prediction": "h", "score": ["p", "margin"]}, "paired"),
        (PETS, {"score": "p_dog"}, "--probability"),
        (PETS, {"probability": BY_CLASS[:2]}, "no score for 'bird'"),
        (PETS, {"probability": BY_CLASS, "positive": "dog"}, "yes-or-no"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(InputError, match=message):
        reportgen.score(rows, **options)


HARD = (BINARY.p >= 0.5).to_numpy().astype(int)
AUC, RECALL = metrics.roc_auc_score(TRUTH, MARGIN), metrics.recall_score(TRUTH, HARD)


def spelt(no, yes, codes=TRUTH):
    return np.array([no, yes], dtype=object)[codes]


def from_file(tmp_path, name="rows.csv", **columns):
    pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
    return tmp_path / name


@pytest.mark.parametrize("pair", [("no", "Yes"), ("neg", "POS"), ("f", "T"), ("ham", "spam")])
def test_a_score_is_for_the_yes_in_any_letter_case(pair):
    report = reportgen.score(BINARY.assign(y=spelt(*pair)), score="p")
    assert (report.positive, report.metrics["roc_auc"].value) == (pair[1], pytest.approx(AUC))


def test_a_score_that_may_be_for_the_other_class_is_asked_about():
    rows = BINARY.assign(y=spelt("legit", "fraud"), said=spelt("legit", "fraud", HARD))
    with pytest.raises(InputError, match=r"which class 'p' is a score for.*--positive"):
        reportgen.score(rows, score="p")
    with pytest.raises(InputError, match="a score for 'fraud'"):
        reportgen.score(rows, score="p", prediction="said", positive="legit")
    with pytest.raises(InputError, match=r"holds only 'legit'.*--positive"):
        reportgen.score(rows[TRUTH == 0], score="p")
    for options in ({"score": "p", "positive": "fraud"}, {"probability": "fraud=p"}):
        found = reportgen.score(rows, target="y", **options).metrics
        assert (found["roc_auc"].value, found["recall"].value) == pytest.approx((AUC, RECALL))


def test_a_model_that_is_worse_than_chance_is_still_reported():
    found = reportgen.score(BINARY.assign(p=1 - BINARY.p), probability="1=p").metrics
    assert found["roc_auc"].value == pytest.approx(1 - AUC)


def test_rounding_past_one_leaves_a_probability():
    rows = BINARY.assign(p=BINARY.p.mask(BINARY.p.max() == BINARY.p, 1.0000001))
    assert reportgen.score(rows, score="p").metrics["recall"].value == pytest.approx(RECALL)


@pytest.mark.parametrize("gap", ["#N/A", "nan", "<NA>"])
def test_a_programs_mark_for_missing_is_no_class(tmp_path, gap):
    truth = np.where(BINARY.index < 20, gap, spelt("cat", "dog"))
    report = reportgen.score(from_file(tmp_path, y=truth, prediction=spelt("cat", "dog", HARD)))
    assert report.metrics["recall"].value == metrics.recall_score(TRUTH[20:], HARD[20:])


def test_codes_that_differ_only_in_zeros_stay_apart(tmp_path):
    rows = from_file(tmp_path, y=spelt("1.1", "1.10"), prediction=spelt("1.1", "1.10", HARD))
    found = reportgen.score(rows, task="binary").metrics
    assert found["accuracy"].value == metrics.accuracy_score(TRUTH, HARD)


def test_the_task_does_not_depend_on_the_order_of_the_rows(tmp_path):
    claims = np.concatenate([np.zeros(5000), RANDOM.exponential(9, 1000).round(2)])
    for name, part in (("0.csv", claims[:5000]), ("1.csv", claims[5000:])):
        from_file(tmp_path, name, y=part, prediction=part / 2)
    for rows in (pd.DataFrame({"y": claims, "prediction": claims / 2}), tmp_path):
        assert reportgen.score(rows).metrics["mae"].value == pytest.approx(claims.mean() / 2)


def test_a_target_may_be_called_score():
    rows = pd.DataFrame({"score": MARGIN, "prediction": MARGIN + 1})
    assert reportgen.score(rows, target="score").metrics["mae"].value == pytest.approx(1)


@pytest.mark.parametrize("pair", [(0, 1), ("no", "Yes"), ("F", "T"), (-1, 1)])
def test_globs_pair_labels_by_name_in_any_spelling(pair):
    truth = RANDOM.integers(2, size=(100, 3))
    said = np.where(RANDOM.random((100, 3)) < 0.9, truth, 0)
    rows = pd.DataFrame(spelt(*pair, truth), columns=["y_1", "y_2", "y_10"])
    rows[["p_1", "p_10", "p_2"]] = spelt(*pair, said[:, [0, 2, 1]])
    found = reportgen.score(rows, target="y_*", prediction="p_*").metrics
    assert found["f1_micro"].value == pytest.approx(metrics.f1_score(truth, said, average="micro"))
    with pytest.raises(InputError, match="far better"):
        reportgen.score(rows.rename(columns={"p_1": "p_x"}), target="y_*", prediction="p_*")
    with pytest.raises(InputError, match="one glob for each model"):
        reportgen.score(rows.assign(p_a=0, p_b=0, p_c=0), target="y_*", prediction="p_*")


FOUR = RANDOM.integers(4, size=300)
WORDS = BINARY.assign(y=spelt("no", "yes"), said=spelt("no", "yes", HARD))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (pd.DataFrame({"y": FOUR + 1, "prediction": FOUR}), {}, "far better with 1 added"),
        (PETS, {"probability": [*BY_CLASS[:2], "brid=p_bird"]}, "'bird'.*'brid'"),
        (WORDS, {"probability": "yse=p"}, "'yse', which is not a class"),
        (BINARY.assign(q=1 - BINARY.p), {"score": ["q", "p"]}, "add up to 1"),
        (WORDS, {"prediction": "said", "train": BINARY.assign(said=HARD)}, "'no' and 'yes'.*'0'"),
        (WORDS.assign(y=WORDS.y.mask(FOUR == 0, "NA")), {"prediction": "said"}, "means missing"),
        (BINARY.assign(y=[f"C{n}" for n in range(300)]), {"score": "p"}, "identifier"),
        (pd.DataFrame({"prediction": HARD, "p": BINARY.p}), {"score": "p"}, "--target"),
        (
            pd.DataFrame({"y": [f"${n}" for n in CODES], "prediction": [f"${n}" for n in CODES]}),
            {},
            "is not a number",
        ),
        (
            BINARY.assign(w=1),
            {"score": "p", "weight": "w", "train": BINARY},
            "train data has no column 'w', which is the --weight",
        ),
    ],
)
def test_mix_ups_that_would_give_a_wrong_figure(rows, options, message):
    with pytest.raises(InputError, match=message):
        reportgen.score(rows, **options)
