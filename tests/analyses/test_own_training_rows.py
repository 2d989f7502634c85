"""With no training file, deep trees give away their own rows; and a leak of one side."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import reportgen
from reportgen.errors import InputError
from reportgen.models.loading import load_model
from reportgen.models.parts.leaves import holds_training_rows

SMALL = {"n_estimators": 3, "random_state": 0}


def noisy(rows, seed, levels=None):
    random = np.random.default_rng(seed)
    values = random.integers(levels, size=(rows, 5)) if levels else random.normal(size=(rows, 5))
    x = pd.DataFrame(values, columns=list("abcde"))
    return x, (x.a - x.a.mean() + random.normal(size=rows) > 0) * 1


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(random_state=0),
        RandomForestRegressor(**SMALL),
        ExtraTreesClassifier(**SMALL),
        make_pipeline(StandardScaler(), RandomForestClassifier(**SMALL)),
    ],
)
def test_the_training_rows_are_known_in_any_order_and_among_others(estimator):
    (x, y), (new, _) = noisy(3000, 0), noisy(600, 1)
    model = load_model(estimator.fit(x, y))
    assert holds_training_rows(model, x[::-1])
    assert holds_training_rows(model, pd.concat([new, x], ignore_index=True))


@pytest.mark.parametrize("levels", [None, 2, 3, 4, 6])
@pytest.mark.parametrize("rows", [300, 3000, 20_000])
def test_new_rows_never_are_however_many_or_coarse(levels, rows):
    for estimator in (DecisionTreeClassifier(random_state=0), RandomForestClassifier(**SMALL)):
        model = load_model(estimator.fit(*noisy(3000, 0, levels)))
        assert not any(holds_training_rows(model, noisy(rows, s, levels)[0]) for s in (1, 2, 3))


@pytest.mark.parametrize("own", [False, True])
def test_a_forest_cannot_pass_on_its_own_digits(tmp_path, own):
    x, y = load_digits(return_X_y=True)
    forest = ExtraTreesClassifier(20, random_state=0).fit(x[::2], y[::2])
    policy = tmp_path / "policy.toml"
    policy.write_text('[[rule]]\nmetric = "accuracy"\nmin = 0.8\n')
    rows = slice(0 if own else 1, None, 2)
    report = reportgen.evaluate(forest, x[rows], y[rows], policy=policy)
    assert any(each.code == "train-test-overlap" for each in report.findings) == own
    assert report.verdict.status == ("inconclusive" if own else "pass")


@pytest.mark.parametrize(
    ("column", "values", "refused"),
    [
        ("split", ["train", "oot"], True),
        ("split", ["train", "train"], True),
        ("is_holdout", [0, 1], True),
        ("split", ["test", "test"], False),
        ("split", ["left", "right"], False),
        ("is_holdout", [1, 1], False),
    ],
)
def test_rows_marked_for_training_are_refused(column, values, refused):
    x, y = noisy(200, 0)
    rows = pd.DataFrame({"y": y, "score": x.a, column: values * 100})
    if refused:
        with pytest.raises(InputError, match=f"--ignore {column}"):
            reportgen.score(rows)
    else:
        assert reportgen.score(rows).candidate.splits.test.rows == 200


@pytest.mark.parametrize(("share", "cleared"), [(0.96, False), (0.5, True)])
def test_a_measurement_that_nearly_all_positives_alone_have_is_not_ruled_out(share, cleared):
    x, y = noisy(4000, 0)
    random = np.random.default_rng(1)
    x["refund"] = y * (random.random(len(y)) < share) * random.gamma(2, 30, len(y))
    report = reportgen.evaluate(LogisticRegression().fit(x, y), x, y)
    open_codes = {each.code for each in [*report.undecided, *report.findings]}
    assert ("target-leakage" not in open_codes) == cleared
