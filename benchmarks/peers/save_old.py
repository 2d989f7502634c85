"""Fit the workloads' logistic pipeline on test.csv, and save it with the libraries at hand."""

import pickle
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

rows = pd.read_csv("test.csv", nrows=10_000)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows.drop(columns="y"), rows["y"])
Path("old.pkl").write_bytes(pickle.dumps(model))
