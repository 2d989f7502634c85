"""Five releases of the churn sample, each with its report, for `reportgen history`."""

import pickle
from datetime import timedelta
from pathlib import Path
from typing import Any

from reportgen.samples.train import MARKER, SEED, churn
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import reportgen

_ROWS = 2000
_DAYS_APART = 61
_POLICY = """\
forbid = ["overfitting"]

[[rule]]
metric = "roc_auc"
min = {roc_auc}

[[rule]]
metric = "recall"
min = 0.45
"""
_WAIVER = 'waiver = { reason = "Staff also call the next riskiest.", by = "Retention team" }\n'


def write_releases(folder: Path) -> list[Path]:
    """Train and evaluate each release in a folder of its own, and return those, oldest first.

    The reports are dated two months apart, so that they read as a model's past.
    """
    sample = churn(5 * _ROWS)
    table = sample.x.assign(churn=sample.y)
    boosted = sample.model[-1]
    forest = RandomForestClassifier(n_estimators=30, random_state=SEED)
    # The classifier, the blocks of rows that it learns from, its test block, and the policy.
    plans: dict[str, tuple[Any, int, int, str]] = {
        "v1": (DecisionTreeClassifier(max_depth=3, random_state=SEED), 1, 3, _policy(0.8, _WAIVER)),
        "v2": (forest, 1, 3, _policy(0.8)),
        "v3": (clone(boosted).set_params(max_iter=30), 2, 3, _policy(0.8, _WAIVER)),
        "v4": (clone(boosted).set_params(max_iter=60), 2, 4, _policy(0.85)),
        "v5": (boosted, 3, 4, _policy(0.85)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    for age, (name, (classifier, blocks, block, policy)) in enumerate(reversed(plans.items())):
        place = folder / name
        place.mkdir(exist_ok=True)
        train, test = table[: blocks * _ROWS], table[block * _ROWS : (block + 1) * _ROWS]
        model = clone(sample.model)
        model.steps[-1] = (type(classifier).__name__.lower(), clone(classifier))
        model.fit(train.drop(columns="churn"), train["churn"])
        (place / "model.pkl").write_bytes(pickle.dumps(model))
        (place / "policy.toml").write_text(policy, encoding="utf-8")
        train.to_csv(place / "train.csv", index=False)
        test.to_csv(place / "test.csv", index=False)
        report = reportgen.evaluate(
            place / "model.pkl",
            place / "test.csv",
            train=place / "train.csv",
            policy=place / "policy.toml",
            name=name,
            title=sample.options["title"],
            threshold=0.35 if name == "v5" else None,
        )
        created = report.provenance.created - timedelta(days=age * _DAYS_APART)
        provenance = report.provenance.model_copy(update={"created": created})
        report.model_copy(update={"provenance": provenance}).save(place, "json")
    return [folder / name for name in plans]


def _policy(roc_auc: float, waiver: str = "") -> str:
    return _POLICY.format(roc_auc=roc_auc) + waiver
