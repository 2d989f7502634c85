"""Marked values are planted in every kind of column, and no output may hold one."""

import email
import email.policy
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.command import record, run, saved

ROWS = 900
# A word, a number or a date. Digits within a longer number or a checksum are no mark.
MARK = re.compile(r"zqx|(?<![\w.])8[,_]?675[,_]?3\d\d(?!\w)|1931-\d\d", re.IGNORECASE)
# Each kind of column, from a level for each row. The model errs wherever the level is 0.
KINDS = {
    "ward": lambda level: [f"Zqx ward {each}" for each in level],
    "mrn": lambda level: [f"ZQX-{each}" for each in level],
    "postcode": lambda level: 8_675_300 + level,
    "patient_id": lambda level: 8_675_320 + level,
    "balance": lambda level: 8_675_340.25 + level,
    "contact": lambda level: [f"zqx{each}@example.com" for each in level],
    "born": lambda level: [f"1931-{each + 1:02}-17" for each in level],
    "remark": lambda level: [f"zqx {'said so at length ' * 4}{each}" for each in level],
}
INPUTS = ["x", "plan", "postcode", "remark"]
POLICY = """forbid = ["weak-slice", "unknown-label", "drift", "dependent-rows"]
[[rule]]
metric = "accuracy"
min = 0.5
slice = "team"
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def patients(seed, weak=None):
    """Rows whose outcome is reversed in a sixth that the column `weak` picks out."""
    random = np.random.default_rng(seed)
    levels = {name: random.integers(6, size=ROWS) for name in (*KINDS, "plan")}
    frame = pd.DataFrame({name: spell(levels[name]) for name, spell in KINDS.items()})
    frame["x"] = random.normal(size=ROWS)
    frame["plan"] = np.array(["basic", "basic", "gold", "gold", "plus", "plus"])[levels["plan"]]
    frame["team"] = np.where(np.arange(ROWS) < 3, "board", "sales")
    frame["score"] = expit(4 * frame.x)
    ill = random.random(ROWS) < frame.score
    if weak:
        ill ^= levels[weak] == 0
        frame["plan"] = frame.plan.mask(levels["plan"] == 0, "Zqx plan")
        frame["visit"] = [f"zqx-{row}" for row in range(ROWS)]
    frame["y"] = np.where(ill, "yes", "no")
    return frame


def command(mode, seed, weak, strays=False):
    test = patients(seed, weak)
    if strays:
        test.loc[10:14, "y"] = ["Zqx unsure", "Zqx unsure", "zqx moved", "8675399", "1931-12-01"]
    if mode == "score":
        test.to_csv("test.csv", index=False)
        return ["score", "test.csv", "--target", "y", "--positive", "yes", "--slice", "team"]
    train = patients(seed + 100)
    for name, frame in ("train", train), ("test", test):
        frame.drop(columns="score").to_csv(f"{name}.csv", index=False)
    prepare = make_column_transformer(
        (StandardScaler(), ["x", "postcode"]),
        (OneHotEncoder(handle_unknown="ignore"), ["plan"]),
        (CountVectorizer(), "remark"),
    )
    saved(make_pipeline(prepare, LogisticRegression()).fit(train[INPUTS], train.y))
    return [
        "build",
        "model.pkl",
        "test.csv",
        "--train",
        "train.csv",
        "--target",
        "y",
        "--slice",
        "team",
    ]


def marks(text):
    return [text[max(found.start() - 60, 0) : found.end() + 20] for found in MARK.finditer(text)]


CASES = [*(("score", kind) for kind in KINDS), *(("build", name) for name in INPUTS[1:])]


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_a_weak_slice_is_named_by_its_column_and_no_mark_reaches_the_record(seed, case):
    mode, weak = case
    found = record(*command(mode, seed, weak))
    assert marks(Path("test.csv").read_text())
    assert weak in found["weak_slices"]["slices"][0]["columns"]
    assert not marks(json.dumps(found, ensure_ascii=False))


@pytest.mark.parametrize(("mode", "weak"), [("score", "mrn"), ("build", "plan")])
def test_no_mark_reaches_any_document(mode, weak):
    Path("policy.toml").write_text(POLICY)
    options = "--policy", "policy.toml", "--format", "html,pdf,json,md,junit"
    built = run(*command(mode, 50, weak, strays=mode == "build"), *options)
    assert built.status == 1, built.err
    sent = run(
        "send", "report", "--to", "a@example.com", "--from", "b@example.com", "--eml", "a.eml"
    )
    assert sent.status == 0, sent.err
    mail = email.message_from_bytes(Path("a.eml").read_bytes(), policy=email.policy.default)
    texts = {
        "terminal": built.out + built.err,
        "pdf": " ".join(page.extract_text() for page in PdfReader("report/report.pdf").pages),
        "subject": mail["Subject"],
        **{kind: mail.get_body([kind]).get_content() for kind in ("plain", "html")},
        **{
            path.name: re.sub(r"base64,[\w+/=]+", "", path.read_text(encoding="utf-8"))
            for path in Path("report").glob("*.*")
            if path.suffix in (".html", ".json", ".md", ".xml")
        },
    }
    assert len(texts) >= 9 and weak in texts["pdf"]
    assert {name: found for name, text in texts.items() if (found := marks(text))} == {}


def test_a_trained_category_and_a_group_of_a_named_column_are_quoted():
    arguments = command("build", 0, "ward")
    assert "“Zqx ward 0”" in record(*arguments, "--slice", "ward")["weak_slices"]["answer"]
    test = pd.read_csv("test.csv")
    wrong = np.where(test.x > 0, "no", "yes")
    test.assign(y=test.y.mask(test.plan == "gold", wrong)).to_csv("test.csv", index=False)
    assert "plan is “gold”" in record(*arguments)["weak_slices"]["answer"]
