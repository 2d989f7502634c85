"""A year of the churn sample's latest release, during which one of its inputs breaks."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd
from reportgen.samples.train import churn


def write_year(release: Path, folder: Path) -> dict[str, Any]:
    """Write that release's model, with dated rows, and return the options that show them."""
    train = pd.read_csv(release / "train.csv")
    sample = churn(12_000)
    test = sample.x.assign(churn=sample.y)
    for rows, year in ((train, 2024), (test, 2025)):
        rows["day"] = pd.date_range(f"{year}-01-01", f"{year}-12-31", periods=len(rows)).normalize()
    # From September a broken feed reports no change in anyone's usage.
    test.loc[test["day"].dt.month >= 9, "usage_change"] = 0.0
    shutil.copyfile(release / "model.pkl", folder / "model.pkl")
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    return {"title": sample.options["title"], "train": folder / "train.csv", "time": "day"}
