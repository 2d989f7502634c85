"""A model's recorded steps, and the process's settings after a model has run."""

import csv
import logging
import sys
import warnings

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from reportgen.data.formats.delimited_chunks import Dialect
from reportgen.models.loading import load_model
from tests.models.support import CHURN, CUSTOMERS, NUMBERS, pipeline, read_back, reload


def listed(model):
    return [(step.name, step.settings, step.counted) for step in model.recorded_steps()]


@pytest.mark.parametrize("python", ["current", sys.executable])
def test_only_changed_settings_are_listed(tmp_path, python):
    forest = RandomForestClassifier(3, min_samples_leaf=37, max_features="sqrt", n_jobs=1)
    assert listed(reload(tmp_path, pipeline(forest).fit(CUSTOMERS, CHURN), python=python)) == [
        ("ColumnTransformer", {}, {}),
        ("OneHotEncoder", {"handle_unknown": "ignore", "sparse_output": "False"}, {}),
        ("StandardScaler", {}, {}),
        ("RandomForestClassifier", {"min_samples_leaf": "37", "n_estimators": "3"}, {}),
    ]


class Lookup(TransformerMixin, BaseEstimator):
    def __init__(self, token=None):
        self.token = token

    def fit(self, rows, target=None):
        return self

    def transform(self, rows):
        return rows


def test_data_is_counted_and_text_is_withheld(tmp_path):
    words = CountVectorizer(vocabulary=["alice", "bob"], ngram_range=(1, 2))
    fitted = make_pipeline(Lookup("hunter2"), words, LogisticRegression())
    fitted.fit(["alice", "bob"], [0, 1]).set_params(memory=str(tmp_path))
    assert listed(load_model(fitted)) == [
        ("Lookup", {"token": "…"}, {}),
        ("CountVectorizer", {"ngram_range": "(1, 2)"}, {"vocabulary": 2}),
        ("LogisticRegression", {}, {}),
    ]


def test_settings_of_boosters():
    xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    fitted = xgboost.XGBClassifier(n_estimators=2, max_depth=2, n_jobs=1).fit(NUMBERS, CHURN)
    assert listed(load_model(fitted))[0][1] == {"max_depth": "2", "n_estimators": "2"}
    raw = {"objective": "binary:logistic", "max_depth": "2", "num_boost_round": "2"}
    assert listed(load_model(fitted.get_booster()))[0][1] == raw
    fitted = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1).fit(NUMBERS, CHURN)
    assert listed(load_model(fitted))[0][1] == {"n_estimators": "2"}
    raw = {"objective": "binary", "num_iterations": "2"}
    assert listed(load_model(fitted.booster_))[0][1] == raw


def global_settings():
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return (
        {
            each.name: (each.level, list(each.handlers))
            for each in loggers
            if isinstance(each, logging.Logger) and (each.level or each.handlers)
        },
        list(warnings.filters),
        (sys.stdout, list(sys.path), csv.field_size_limit(), np.geterr(), sklearn.get_config()),
    )


def test_no_global_setting_is_left_changed(tmp_path):
    fitted = pipeline().fit(CUSTOMERS, CHURN)
    before = global_settings()
    model = reload(tmp_path, fitted)
    rows = read_back(tmp_path, model, CUSTOMERS)
    model.refit(rows, CHURN.to_numpy(), 0).predict(rows)
    long = "x" * (csv.field_size_limit() + 1)
    assert list(Dialect(",").rows(f"a\n{long}\n")) == [(0, ["a"]), (1, [long])]
    assert global_settings() == before
