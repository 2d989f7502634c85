"""Real populations: models' held-out predictions on the data that scikit-learn bundles.

A test set is drawn from a population's rows with replacement, so the truth is known exactly.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge, TweedieRegressor
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Task

_FOLDS = KFold(5, shuffle=True, random_state=0)


def _load(name: str) -> tuple[np.ndarray, np.ndarray]:
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def _probabilities(x: np.ndarray, y: np.ndarray, model: Any = None) -> np.ndarray:
    if model is None:
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return cross_val_predict(model, x, y, cv=_FOLDS, method="predict_proba")


def classified(x: np.ndarray, y: np.ndarray, model: Any = None) -> Predictions:
    """Held-out classes and probabilities, from a logistic regression unless `model` is given."""
    y = np.asarray(y, int)
    scores = _probabilities(x, y, model)
    classes = tuple(map(str, range(scores.shape[1])))
    if len(classes) == 2:
        return Predictions(Task.BINARY, y, scores.argmax(axis=1), scores[:, 1], True, classes)
    return Predictions(Task.MULTICLASS, y, scores.argmax(axis=1), scores, True, classes)


def regressed(x: np.ndarray, y: np.ndarray) -> Predictions:
    """Held-out amounts from a ridge regression."""
    predicted = cross_val_predict(make_pipeline(StandardScaler(), Ridge()), x, y, cv=_FOLDS)
    return Predictions(
        Task.REGRESSION if y.ndim == 1 else Task.MULTIOUTPUT_REGRESSION, y, predicted
    )


def _diabetes_above_median() -> Predictions:
    x, y = _load("diabetes")
    return classified(x, y > np.median(y))


def _diabetes_grades() -> Predictions:
    """Five grades, of which the outer two hold about 2% of the rows each."""
    x, y = _load("diabetes")
    grades = np.digitize(y, np.quantile(y, [0.02, 0.45, 0.85, 0.98]))
    return replace(classified(x, grades, RandomForestClassifier(50, random_state=0)), ordinal=True)


def _digit_eight() -> Predictions:
    x, y = _load("digits")
    return classified(x, y == 8)


def _digit_traits(task: Task) -> Predictions:
    x, y = _load("digits")
    truth = np.column_stack([y % 2 == 0, y > 4, y == 8]).astype(int)
    scores = np.column_stack([_probabilities(x, column)[:, 1] for column in truth.T])
    predicted = (scores >= 0.5).astype(int)
    if task is Task.MULTILABEL:
        return Predictions(task, truth, predicted, scores, True)
    return Predictions(task, truth, predicted, output_classes=(("no", "yes"),) * 3)


def _from_columns(name: str, inputs: slice, target: int | list[int]) -> Predictions:
    x = _load(name)[0]
    return regressed(x[:, inputs], x[:, target])


def _diabetes_by(model: Any) -> Predictions:
    x, y = _load("diabetes")
    predicted = cross_val_predict(make_pipeline(StandardScaler(), model), x, y, cv=_FOLDS)
    return Predictions(Task.REGRESSION, y, predicted)


def _diabetes_quantile(quantile: float) -> Predictions:
    return replace(_diabetes_by(QuantileRegressor(quantile=quantile, alpha=0)), quantile=quantile)


def _diabetes_intervals() -> Predictions:
    """With 80% prediction intervals, and the row before as the naive forecast."""
    rows = regressed(*_load("diabetes"))
    lower, upper = np.sort([_diabetes_quantile(each).predicted for each in (0.1, 0.9)], axis=0)
    naive_error = float(np.abs(np.diff(rows.truth)).mean())
    return replace(rows, lower=lower, upper=upper, level=0.8, naive_error=naive_error)


def _diabetes_tweedie() -> Predictions:
    return replace(_diabetes_by(TweedieRegressor(power=1.5, alpha=0)), tweedie_power=1.5)


POPULATIONS: dict[str, Callable[[], Predictions]] = {
    "cancer": lambda: classified(*_load("breast_cancer")),
    "cancer, naive Bayes": lambda: classified(*_load("breast_cancer"), GaussianNB()),
    "diabetes, above the median": _diabetes_above_median,
    "digits, 8 or not": _digit_eight,
    "digits": lambda: classified(*_load("digits")),
    "wine": lambda: classified(*_load("wine")),
    "diabetes, five grades": _diabetes_grades,
    "digits, three labels": partial(_digit_traits, Task.MULTILABEL),
    "digits, three outputs": partial(_digit_traits, Task.MULTIOUTPUT_CLASSIFICATION),
    "diabetes": lambda: regressed(*_load("diabetes")),
    "diabetes, 90% quantile": partial(_diabetes_quantile, 0.9),
    "diabetes, 80% intervals": _diabetes_intervals,
    "diabetes, Tweedie": _diabetes_tweedie,
    "wine, proline": partial(_from_columns, "wine", slice(12), 12),
    "cancer, area error": partial(_from_columns, "breast_cancer", slice(10), 13),
    "cancer, three worst values": partial(_from_columns, "breast_cancer", slice(10), [20, 21, 24]),
}
