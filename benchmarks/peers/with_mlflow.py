"""MLflow's default evaluation of a classifier, into a local store, without SHAP."""

import pickle
import sys
from pathlib import Path

import mlflow
import pandas as pd

rows, model = pd.read_csv(sys.argv[1]), pickle.loads(Path(sys.argv[2]).read_bytes())
mlflow.set_tracking_uri("sqlite:///mlflow.db")
if not Path("mlflow-model").exists():
    mlflow.sklearn.save_model(
        model, "mlflow-model", serialization_format="cloudpickle", pip_requirements=[]
    )
with mlflow.start_run():
    mlflow.models.evaluate(
        "mlflow-model",
        rows,
        targets="y",
        model_type="classifier",
        evaluators="default",
        evaluator_config={"log_model_explainability": False},
    )
