from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk

from reportgen.errors import InputError
from reportgen.record.base import Task
from reportgen.stats.compare import paired
from reportgen.stats.measure import measure, values
from reportgen.tasks.custom_metrics import custom_metric
from tests.metrics.cases import made


def caught(y_true, y_pred, sample_weight=None):
    """The share of leavers that are caught."""
    return np.average((y_pred == "yes"), weights=(y_true == "yes") * _ones(y_true, sample_weight))


def _ones(rows, weights):
    return np.ones(len(rows)) if weights is None else weights


def estimate(function, p, **more):
    metric = custom_metric(function, key="own", **more)
    return measure(p, seed=0, keys=["own"], custom=[metric]).estimates["own"]


@pytest.mark.parametrize("design", ["plain", "weights", "groups"])
def test_a_function_gets_the_interval_and_test_of_its_built_in_twin(design):
    metric = custom_metric(caught)
    assert (metric.key, metric.info.meaning) == ("caught", caught.__doc__)
    models = [made(Task.BINARY, 800, model=m, weighted=design == "weights") for m in (0, 1)]
    if design == "groups":
        rows = np.repeat(np.arange(800), 4)
        models = [replace(p.take(rows), groups=rows) for p in models]
    a, b = (measure(p, seed=0, custom=[metric]) for p in models)
    pairs = [(a.estimates["caught"], a.estimates["recall"])]
    pairs.append((paired(a, b, "caught").estimate, paired(a, b, "recall").estimate))
    for own, twin in pairs:
        assert own.value == pytest.approx(twin.value)
        assert own.high - own.low == pytest.approx(twin.high - twin.low, rel=0.15)


def test_labels_arrive_as_the_model_spells_them_and_scores_in_sorted_order():
    p = replace(made(Task.MULTICLASS), class_values=(10, 2, 7, 1))
    metric = custom_metric(sk.log_loss, key="own", needs="scores", direction="lower")
    found = values(p, ["own", "log_loss"], [metric])
    assert found["own"] == pytest.approx(found["log_loss"])
    assert estimate(lambda y, said: y.max(), p).value == 10


def test_a_function_cannot_alter_the_predictions():
    p = made(Task.REGRESSION)
    estimate(lambda y, said: said.fill(0) or 1.0, p)
    assert p.predicted.all()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda y, said: 1 / 0, "raised ZeroDivisionError"),
        (lambda y, said: "good", "returned str"),
        (lambda y, said: y == said, "not one number"),
        (lambda y, said: float("nan"), "not a finite number"),
    ],
)
def test_a_failing_function_is_undefined_with_the_reason(function, reason):
    found = estimate(function, made(Task.BINARY))
    assert found.value is None
    assert reason in found.reason


def test_a_function_that_fails_on_resamples_keeps_its_value_without_an_interval():
    def needs_distinct_rows(y, said):
        return 1.0 if len(set(y)) == len(y) else np.nan

    found = estimate(needs_distinct_rows, made(Task.REGRESSION), lowest=0, highest=1)
    assert (found.value, found.low) == (1, None)
    assert "resamples" in found.reason


def test_weights_are_never_silently_ignored():
    found = estimate(lambda y, said, **more: 1.0, made(Task.BINARY, weighted=True))
    assert "sample_weight" in found.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "recall"}, "taken by a built-in"),
        ({}, "needs a key"),
        ({"key": "own", "direction": "up"}, "higher, lower or zero"),
        ({"key": "own", "needs": "rows"}, "labels or scores"),
    ],
)
def test_bad_declarations_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        custom_metric(lambda y, said: 0, **options)


def test_two_functions_cannot_share_a_key():
    with pytest.raises(InputError, match="Two metrics have the key 'caught'"):
        measure(
            made(Task.BINARY),
            seed=0,
            custom=[custom_metric(caught), custom_metric(caught)],
        )
