"""Every objective of each booster, pickled and native, against the library's own prediction."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, softmax

from reportgen.errors import InputError
from reportgen.models.loading import load_model
from reportgen.record.base import Task
from tests.models.support import AMOUNT, CHURN, NUMBERS, TIER, reload

pytestmark = pytest.mark.filterwarnings("ignore")

SIZE = np.exp(AMOUNT / 4).round(3)
SHARE = expit(AMOUNT / 2).round(3)
XGB = {"n_estimators": 4, "max_depth": 2, "n_jobs": 1}
LGB = {"n_estimators": 4, "num_leaves": 4, "n_jobs": 1, "verbose": -1}
CAT = {"iterations": 4, "depth": 2, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


def forms(folder, estimator):
    """The pickled wrapper, the pickled booster and the library's own file."""
    library = type(estimator).__module__.partition(".")[0]
    file = folder / {"xgboost": "m.json", "lightgbm": "m.txt", "catboost": "m.cbm"}[library]
    getattr(estimator, "booster_", estimator).save_model(str(file))
    if library == "catboost":
        raw = catboost.CatBoost().load_model(str(file))
    else:
        raw = estimator.get_booster() if library == "xgboost" else estimator.booster_
    return [
        lambda: reload(folder, estimator),
        lambda: reload(folder, raw),
        lambda: load_model(file),
    ]


def number(model):
    """Its one number, which a model of a fraction gives as the probability of class 1."""
    answer = model.predict(NUMBERS)
    return answer.predicted if answer.scores is None else answer.scores[:, 1]


def name(estimator):
    settings = estimator.get_params()
    return f"{type(estimator).__name__}-{settings.get('objective') or settings['loss_function']}"


@pytest.mark.parametrize(
    "estimator",
    [
        *(
            xgboost.XGBRegressor(objective=objective, **XGB)
            for objective in """reg:squarederror reg:squaredlogerror reg:pseudohubererror
                reg:absoluteerror reg:gamma reg:tweedie count:poisson reg:logistic
                binary:logistic""".split()  # noqa: SIM905
        ),
        xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.8, **XGB),
        xgboost.XGBRegressor(booster="gblinear", n_estimators=4, n_jobs=1),
        *(
            lightgbm.LGBMRegressor(objective=objective, **LGB)
            for objective in """regression regression_l1 huber fair poisson quantile mape gamma
                tweedie cross_entropy cross_entropy_lambda""".split()  # noqa: SIM905
        ),
        lightgbm.LGBMRegressor(objective="regression", reg_sqrt=True, **LGB),
        *(
            catboost.CatBoostRegressor(loss_function=loss, **CAT)
            for loss in """RMSE MAE MAPE Quantile:alpha=0.8 Expectile:alpha=0.8 Huber:delta=1 Lq:q=3
                LogCosh LogLinQuantile Poisson Tweedie:variance_power=1.5
                RMSEWithUncertainty""".split()  # noqa: SIM905
        ),
    ],
    ids=name,
)
def test_a_regressor(estimator, tmp_path):
    fraction = any(word in name(estimator) for word in ("logistic", "entropy"))
    wanted = estimator.fit(NUMBERS, SHARE if fraction else SIZE).predict(NUMBERS)
    wanted = wanted[:, 0] if wanted.ndim == 2 else wanted
    for load in forms(tmp_path, estimator):
        model = load()
        assert model.outputs.count == 1
        assert model.outputs.task == Task.REGRESSION or model.outputs.number == "probability"
        np.testing.assert_allclose(number(model), wanted, rtol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        *(
            (xgboost.XGBClassifier(objective=o, **XGB), CHURN)
            for o in ("binary:logistic", "reg:logistic")
        ),
        *(
            (xgboost.XGBClassifier(objective=o, **XGB), TIER)
            for o in ("multi:softprob", "multi:softmax")
        ),
        *(
            (lightgbm.LGBMClassifier(objective=o, **LGB), CHURN)
            for o in ("binary", "cross_entropy")
        ),
        *(
            (lightgbm.LGBMClassifier(objective=o, **LGB), TIER)
            for o in ("multiclass", "multiclassova")
        ),
        *(
            (catboost.CatBoostClassifier(loss_function=loss, **CAT), CHURN)
            for loss in ("Logloss", "CrossEntropy", "Focal:focal_alpha=0.3;focal_gamma=2")
        ),
        *(
            (catboost.CatBoostClassifier(loss_function=loss, **CAT), TIER)
            for loss in ("MultiClass", "MultiClassOneVsAll")
        ),
    ],
    ids=lambda value: "" if isinstance(value, pd.Series) else name(value),
)
def test_a_classifier(estimator, target, tmp_path):
    estimator.fit(NUMBERS, target)
    for load in forms(tmp_path, estimator):
        answer = load().predict(NUMBERS)
        assert answer.predicted.tolist() == estimator.predict(NUMBERS).ravel().tolist()
        np.testing.assert_allclose(answer.scores, estimator.predict_proba(NUMBERS), atol=1e-6)


def test_hinge_gives_labels_and_no_scores(tmp_path):
    estimator = xgboost.XGBClassifier(objective="binary:hinge", **XGB).fit(NUMBERS, CHURN)
    for load in forms(tmp_path, estimator):
        answer = load().predict(NUMBERS)
        assert answer.predicted.tolist() == estimator.predict(NUMBERS).tolist()
        assert answer.scores is None


def test_raw_log_odds_become_probabilities(tmp_path):
    estimator = xgboost.XGBClassifier(objective="binary:logitraw", **XGB).fit(NUMBERS, CHURN)
    wanted = expit(estimator.predict(NUMBERS, output_margin=True))
    for load in forms(tmp_path, estimator):
        np.testing.assert_allclose(number(load()), wanted, atol=1e-6)


def logistic_loss(truth, margins):
    chance = expit(margins)
    return chance - truth, chance * (1 - chance)


def softmax_loss(truth, margins):
    chance = softmax(margins, axis=1)
    return chance - np.eye(3)[truth.astype(int)], 2 * chance * (1 - chance)


@pytest.mark.parametrize(("loss", "target"), [(logistic_loss, CHURN), (softmax_loss, TIER)])
def test_lightgbm_with_a_callable_objective_gives_margins(loss, target):
    words = np.array(["a", "b", "c"])
    estimator = lightgbm.LGBMClassifier(objective=loss, **LGB).fit(NUMBERS, words[target])
    margins = estimator.predict(NUMBERS, raw_score=True)
    margins = margins if margins.ndim == 2 else np.column_stack([-margins, margins])
    answer = load_model(estimator).predict(NUMBERS)
    assert answer.predicted.tolist() == words[margins.argmax(axis=1)].tolist()
    assert not answer.probabilities
    np.testing.assert_allclose(answer.scores, margins)
    if target is TIER:
        raw = load_model(estimator.booster_).predict(NUMBERS)
        assert (raw.predicted.tolist(), raw.probabilities) == (margins.argmax(1).tolist(), False)


@pytest.mark.parametrize(
    ("estimator", "extra"),
    [
        (xgboost.XGBRegressor(objective="survival:cox", **XGB), {}),
        *(
            (xgboost.XGBRanker(objective=f"rank:{kind}", **XGB), {"group": [len(CHURN)]})
            for kind in ("ndcg", "map", "pairwise")
        ),
        *(
            (lightgbm.LGBMRanker(objective=objective, **LGB), {"group": [len(CHURN)]})
            for objective in ("lambdarank", "rank_xendcg")
        ),
        (catboost.CatBoostRegressor(loss_function="Cox", **CAT), {}),
        (catboost.CatBoostRegressor(loss_function="MultiQuantile:alpha=0.1,0.9", **CAT), {}),
        (
            catboost.CatBoostRanker(loss_function="YetiRank", **CAT),
            {"group_id": np.arange(len(CHURN)) // 8},
        ),
    ],
    ids=lambda value: "" if isinstance(value, dict) else name(value),
)
def test_a_model_of_ranks_or_survival_is_refused(estimator, extra, tmp_path):
    estimator.fit(NUMBERS, CHURN if extra else SIZE, **extra)
    for load in forms(tmp_path, estimator):
        with pytest.raises(InputError, match=r"not a classifier or regressor|several values"):
            load()


def test_a_booster_that_stopped_early_uses_its_best_round_and_says_so(tmp_path):
    fit, watch = (xgboost.DMatrix(NUMBERS[r], CHURN[r]) for r in (slice(150), slice(150, None)))
    settings = {"objective": "binary:logistic", "eta": 1, "nthread": 1}
    booster = xgboost.train(settings, fit, 50, evals=[(watch, "w")], early_stopping_rounds=3)
    booster.save_model(tmp_path / "m.ubj")
    best = booster.best_iteration + 1
    wanted = booster.predict(xgboost.DMatrix(NUMBERS), iteration_range=(0, best))
    for model in (reload(tmp_path, booster), load_model(tmp_path / "m.ubj")):
        np.testing.assert_allclose(number(model), wanted)
        assert f"best round, {best} of {best + 3}" in model.description
