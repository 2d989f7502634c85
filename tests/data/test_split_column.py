"""One file for training, validation and test."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen import InputError
from tests.data.kept import MODEL, UNNAMED, X, Y, frame, opened, refused, targets, write
from tests.data.reading import shrink_batches


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shrink_batches(monkeypatch, rows=7, block=128)


def marks(*words, name="split"):
    return pd.Series(np.repeat(words, 60 // len(words)), X.index, name=name)


@pytest.mark.parametrize(
    "split",
    [
        marks("train", "val", "test"),
        marks("Training", "Validation", " TEST ", name="stage"),
        marks("train_set", "dev", "hold-out", name="Data Split"),
        marks(0, 0, 1, name="is_test"),
        marks(True, True, False, name="is_train"),
    ],
)
def test_a_split_column_is_followed_or_refused(split):
    for data in (write("all.csv", X, Y, split), pd.concat([X, Y, split], axis=1)):
        assert "--split" in refused(data, target="price")
        datasets, _ = opened(data, split=split.name)
        found = {role: frame(each, ["price"]).price.tolist() for role, each in datasets.items()}
        assert found["test"] == Y[40:].tolist()
        assert found["train"] + found.get("validation", []) == Y[:40].tolist()
        assert datasets["test"].row_numbers(np.array([0, 19])).tolist() == [41, 60]


def test_the_figures_are_those_of_the_test_rows():
    data = write("all.csv", X, marks(*["train", "test"] * 30))
    report = reportgen.evaluate(UNNAMED, data, write("y.csv", Y), split="split")
    assert report.metrics["mae"].value == pytest.approx(np.abs(MODEL.predict(X) - Y)[1::2].mean())
    assert report.candidate.splits.train.rows == 30


@pytest.mark.parametrize(
    "sound",
    [
        marks("test"),
        marks("train", "bus", "test", name="mode"),
        marks("train", name="mode"),
        marks("dev", "test", name="server"),
        marks(0, 1, name="train"),
        marks(0, 1, name="in_training"),
        marks(0, 1, 2, name="fold"),
    ],
)
def test_a_sound_file_is_not_refused(sound):
    assert targets(write("t.csv", X, Y, sound), target="price") == {"price": Y.tolist()}


def test_a_column_that_means_something_else_can_be_ignored():
    data = write("t.csv", X, Y, marks("train", "test", name="kind"))
    assert targets(data, target="price", ignore="kind") == {"price": Y.tolist()}


def test_splits_that_cannot_be_followed():
    for words, problem in [
        (("train", "test", "other"), "line 42: the split 'split' is 'other'"),
        (("train", "", "test"), "line 22: the split 'split' is blank"),
        (("train", "val"), "is marked test"),
    ]:
        assert problem in refused(write("t.csv", X, Y, marks(*words)), split="split")
    data = write("t.csv", X, Y, marks("train", "test"))
    assert "Leave out --train" in refused(data, split="split", train=data)
    assert "--cv" in refused(write("t.csv", X, Y, marks("test")), split="split", cv=3)


def test_a_bad_cell_keeps_its_line_in_the_whole_file():
    data = write("t.csv", X, Y.astype(object).mask(Y.index == 550, "oops"), marks("train", "test"))
    with pytest.raises(InputError, match="line 52"):
        reportgen.evaluate(MODEL, data, split="split")


def test_a_folder_with_parts_for_training():
    for part in ("train", "test"):
        Path(f"all/split={part}").mkdir(parents=True)
        write(f"all/split={part}/0.csv", X, Y), write(f"all/split={part}/1.csv", X, Y)
    assert "holds parts for training" in refused("all", target="price")
    assert len(targets("all/split=test", target="price")["price"]) == 120
