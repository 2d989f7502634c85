"""How often do sound models raise each finding on random splits of real data?

Usage: python benchmarks/findings_real.py FOLDER [--runs N]

FOLDER holds the public files that DATA names; docs/findings.md says what they are. Each run puts a
random 70% of the rows in training. Exits 1 if over 5% of the runs get a finding that blocks a pass.
"""

import argparse
import sys
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import reportgen
from reportgen.record.base import Code, Severity

ALARM_TARGET = 0.05
HOUSE = ["Overall Qual", "Gr Liv Area", "Year Built", "Total Bsmt SF", "Lot Area", "Neighborhood"]
# The file, its target, the model's inputs (None for all), and whether the target is a class.
DATA: dict[str, tuple[str, str, list[str] | None, bool]] = {
    "Telco, three inputs": (
        "telco.csv",
        "Churn",
        ["tenure", "MonthlyCharges", "SeniorCitizen"],
        True,
    ),
    "Telco, three coarse inputs": ("telco.csv", "Churn", ["tenure", "Contract", "Partner"], True),
    "Bank marketing": ("bank.csv", "y", None, True),
    "Ames houses": ("ames.csv", "SalePrice", HOUSE, False),
    "Red wine": ("winequality_red.csv", "quality", None, False),
    "aSAH": ("asah.csv", "outcome", ["wfns", "s100b", "ndka"], True),
}
SHOWN = (
    Code.DEPENDENT_ROWS,
    Code.TRAIN_TEST_OVERLAP,
    Code.TARGET_LEAKAGE,
    Code.DRIFT,
    Code.OVERFITTING,
    Code.MISCALIBRATED,
    Code.WEAK_SLICE,
)


def linear_model(inputs: pd.DataFrame, classes: bool) -> Any:
    numbers = list(inputs.select_dtypes("number"))
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), [n for n in inputs if n not in numbers]),
    )
    return make_pipeline(prepare, LogisticRegression(max_iter=300) if classes else Ridge())


def simulate(folder: Path, name: str, runs: int) -> tuple[int, Counter[Code], Counter[Code]]:
    """The runs with a blocking finding, and those that found, and that ruled out, each code."""
    file, target, chosen, classes = DATA[name]
    rows = pd.read_csv(folder / file, sep=None, engine="python")
    inputs = chosen or [column for column in rows if column != target]
    blocked, found, ruled_out = 0, Counter[Code](), Counter[Code]()
    for run in range(runs):
        train, test = train_test_split(rows, test_size=0.3, random_state=np.random.RandomState(run))
        model = linear_model(train[inputs], classes).fit(train[inputs], train[target])
        report = reportgen.evaluate(model, test, target=target, train=train, seed=run)
        blocked += any(
            each.severity is Severity.CRITICAL or each.code is Code.DEPENDENT_ROWS
            for each in report.findings
        )
        found.update({each.code for each in report.findings if each.severity is not Severity.INFO})
        unsettled = {each.code for each in (*report.findings, *report.undecided)}
        ruled_out.update(set(report.checked) - unsettled)
    return blocked, found, ruled_out


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=20, help="splits of each data set")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| data | blocked | " + " | ".join(f"`{code}`" for code in SHOWN) + " |")
    print("|---" * (2 + len(SHOWN)) + "|")
    total = 0
    for name in DATA:
        blocked, found, ruled_out = simulate(options.folder, name, options.runs)
        total += blocked
        cells = " | ".join(f"{found[code]} / {ruled_out[code]}" for code in SHOWN)
        print(f"| {name} | {blocked} | {cells} |", flush=True)
    print(f"\nFound / ruled out, of {options.runs} runs. {time.process_time():.0f} CPU seconds")
    return int(total > ALARM_TARGET * options.runs * len(DATA))


if __name__ == "__main__":
    sys.exit(main())
