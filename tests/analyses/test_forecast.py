"""The naive forecast as the baseline, and MASE."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import reportgen


def walk(size=300, noise=2.0, step="D", seed=0):
    random = np.random.default_rng(seed)
    y = 100 + random.normal(size=size).cumsum()
    days = pd.date_range("2001-01-01", periods=size, freq=step)
    return pd.DataFrame({"day": days, "y": y, "prediction": y + random.normal(0, noise, size)})


def loses(report):
    return any(finding.code == "no-better-than-baseline" for finding in report.findings)


@pytest.mark.parametrize(("step", "horizon"), [("D", 1), ("B", 3), ("ME", 2)])
def test_the_baseline_is_the_last_value_known(step, horizon):
    rows = walk(noise=3, step=step)
    report = reportgen.score(rows, time="day", horizon=horizon)
    known = rows.y.shift(horizon)
    error = (rows.y - rows.prediction).abs().mean()
    assert loses(report) and report.baseline.name == "The last value known"
    assert report.metrics["mase"].value == pytest.approx(error / (rows.y - known).abs().mean())
    expected = (rows.y - known.fillna(rows.prediction)).abs().mean()
    assert report.baseline.metrics["mae"].value == pytest.approx(expected)


def test_a_good_forecast_raises_nothing_and_the_record_holds_no_rows_value():
    rows = walk(noise=0.4)
    report = reportgen.score(rows, time="day")
    assert not loses(report)
    means = rows.y.to_numpy().reshape(30, 10).mean(axis=1)
    assert [level.observed for level in report.over_time.levels] == pytest.approx(means)


def test_the_season_and_the_scale_come_from_the_training_rows():
    rows = walk(400, noise=1).rename(columns={"prediction": "x"})
    rows[["x", "y"]] += np.resize([0, 9, 3, 20, 5, 40, 30], 400)[:, None]
    train, test = rows[:300], rows[300:]
    model = LinearRegression().fit(train[["x"]], train.y)
    report = reportgen.evaluate(model, test, train=train, time="day")
    assert report.baseline.name == "Same as last season"
    weekly = rows.y.diff(7).abs()
    assert report.baseline.metrics["mae"].value == pytest.approx(weekly[300:].mean())
    scaled = report.metrics["mae"].value / weekly[:300].mean()
    assert report.metrics["mase"].value == pytest.approx(scaled)


@pytest.mark.parametrize("shops", [1, 3, 25])
def test_each_group_is_a_series_in_a_file_of_any_order(shops):
    rows = pd.concat(walk(80, seed=shop).assign(shop=f"s{shop}") for shop in range(shops))
    report, shuffled = (
        reportgen.score(each, time="day", group="shop")
        for each in (rows, rows.sample(frac=1, random_state=0))
    )
    scale = rows.groupby("shop").y.diff().abs().mean()
    assert report.metrics["mase"].value == pytest.approx(report.metrics["mae"].value / scale)
    assert loses(report) and shuffled.over_time.answer == report.over_time.answer
    for key in ("rmse", "mase"):
        ours, theirs = report.metrics[key], shuffled.metrics[key]
        assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high))


def test_noise_keeps_the_mean_as_its_harder_baseline():
    rows = walk().assign(y=np.random.default_rng(3).normal(size=300))
    assert reportgen.score(rows, time="day").baseline.name == "Always the mean"


def test_many_rows_to_a_day_are_no_series():
    rows = walk()
    rows["day"] = rows.day.dt.to_period("W").dt.start_time
    report = reportgen.score(rows, time="day", horizon=2)
    assert "mase" not in report.metrics and "--horizon is not used" in report.over_time.notes[-1]


def test_a_season_of_the_training_rows_does_not_excuse_losing_to_the_last_value():
    random = np.random.default_rng(0)
    y = np.append(np.tile([0.0, 9, 2, 7], 50), random.normal(size=400).cumsum())
    y += random.normal(0, 0.01, 600)
    rows = pd.DataFrame({"t": range(600), "y": y, "prediction": y + random.normal(0, 1.5, 600)})
    report = reportgen.score(rows[200:], train=rows[:200], time="t")
    last = np.sqrt(np.mean(np.diff(y)[199:] ** 2))
    assert report.baseline.metrics["rmse"].value == pytest.approx(last)
    assert any(each.code == "no-better-than-baseline" for each in report.findings)


def test_the_baseline_of_a_quantile_says_that_it_is_shifted():
    y = np.random.default_rng(0).normal(size=300).cumsum()
    rows = pd.DataFrame({"t": range(300), "y": y, "prediction": y + 0.5})
    described = reportgen.score(rows, time="t", quantile=0.9).baseline.description
    assert described.endswith("To that it adds the 90% quantile of its own errors.")
