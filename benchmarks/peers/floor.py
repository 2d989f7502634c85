"""The least that any evaluation must do: load the model, read the rows and predict."""

import pickle
import sys
from pathlib import Path

import pandas as pd

rows = pd.read_csv(sys.argv[1])
for path in sys.argv[2:]:
    model = pickle.loads(Path(path).read_bytes())
    features = rows[model.feature_names_in_]
    model.predict(features)
    if hasattr(model, "predict_proba"):
        model.predict_proba(features)
