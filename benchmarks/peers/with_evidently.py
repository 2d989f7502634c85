"""Evidently's classification preset, as HTML."""

import pickle
import sys
from pathlib import Path

import pandas as pd
from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.presets import ClassificationPreset

rows, model = pd.read_csv(sys.argv[1]), pickle.loads(Path(sys.argv[2]).read_bytes())
features = rows.drop(columns="y")
rows = rows.assign(label=model.predict(features), share=model.predict_proba(features)[:, 1])
task = BinaryClassification(target="y", prediction_labels="label", prediction_probas="share")
data = Dataset.from_pandas(rows, data_definition=DataDefinition(classification=[task]))
Report([ClassificationPreset()]).run(data).save_html("evidently.html")
