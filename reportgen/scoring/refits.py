"""Training fresh copies of a model on some of its rows, in parallel."""

import re
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from reportgen.metrics.predictions import Predictions
from reportgen.models.runner.process import RunnerStopped
from reportgen.scoring.probe import Predictor, Probe

# Quoted values, lists and paths: an error's text goes into a report that holds no data.
_PRIVATE = re.compile(r"""\[.*\]?|'[^']*'|"[^"]*"|\S*[/\\]\S*""")


@dataclass(frozen=True, eq=False)
class Refit:
    """Row positions: a copy is trained on `train`, then predicts each of `asked`."""

    train: np.ndarray
    asked: tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Failure:
    """`reason` is the error's own text, less any data that it quotes."""

    reason: str


def run_refits(
    probe: Probe, features: pd.DataFrame, truth: Predictions, refits: list[Refit], seed: int
) -> list[tuple[Predictions, ...] | Failure]:
    """For each refit of the candidate, its predictions for each set of rows asked about."""
    candidate = probe.predictors[0]
    spread = map if candidate.runs_elsewhere else probe.map
    return list(spread(partial(_run, candidate, features, truth, seed), refits))


def _run(
    predictor: Predictor, features: pd.DataFrame, truth: Predictions, seed: int, refit: Refit
) -> tuple[Predictions, ...] | Failure:
    try:
        with warnings.catch_warnings(action="ignore"):
            copy = predictor.refit(features.iloc[refit.train], truth.take(refit.train), seed)
            return tuple(
                copy.predict(features.iloc[rows], truth.take(rows)) for rows in refit.asked
            )
    except RunnerStopped:
        raise
    except Exception as error:  # The model's own code may raise anything.
        cause = error.__cause__ or error
        text = _PRIVATE.sub("…", str(cause).strip().partition("\n")[0])[:200].rstrip(". ")
        return Failure(f"{type(cause).__name__}: {text}" if text else type(cause).__name__)
