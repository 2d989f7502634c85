"""How much does the result depend on the rows that the model happened to be trained on?"""

from dataclasses import replace
from statistics import fmean

import numpy as np

from reportgen.analyses.cross_validation import folds as folding
from reportgen.analyses.cross_validation.learning import SHARES, Trial, learning_curve
from reportgen.analyses.cross_validation.spread import fold_mean
from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.generalisation.mix import class_table
from reportgen.analyses.generalisation.scale import GROWS_WITH_ROWS
from reportgen.errors import InputError
from reportgen.metrics.predictions import Predictions
from reportgen.record.base import Estimate, MetricInfo, Skipped
from reportgen.record.sections.generalisation import CrossValidation
from reportgen.scoring.refits import Failure, Refit, run_refits
from reportgen.stats.measure import values
from reportgen.text import numbers

TOPIC = "Cross-validation"
MOST_TRAINING_ROWS_ASKED = 5_000
FEWEST_PER_FOLD = 5

Results = list[tuple[Predictions, ...] | Failure]


def analyse(evidence: Evidence) -> Outcome[CrossValidation] | Skipped | None:
    folds, probe, train = evidence.cv, evidence.probe, evidence.train
    if folds is None or train is None:
        return None
    if probe is None:
        return _skipped("A file of predictions holds no model to train again.")
    if obstacle := probe.predictors[0].refit_obstacle:
        return _skipped(f"The model cannot be trained again: {obstacle}.")

    truth = train.candidate.take(train.sample.rows)
    _check_enough_rows(truth, folds)
    scheme = folding.scheme_for(truth, folds)
    splits = folding.split(truth, scheme, folds, evidence.seed)
    times = folding.arrival(truth, scheme, evidence.seed)
    plans = {share: [_plan(*rows, times, share) for rows in splits] for share in SHARES}

    def run(refits: list[Refit]) -> Results:
        return run_refits(probe, train.sample.features, truth, refits, evidence.seed)

    whole = run(plans[1.0])
    if failure := next((result for result in whole if isinstance(result, Failure)), None):
        return _skipped(f"Training a copy on the folds failed ({failure.reason}).")
    held_out = [result[0] for result in whole if not isinstance(result, Failure)]
    metrics, by_fold = _summarise(evidence, held_out)
    ranked = (key for key in (*evidence.headline, *by_fold) if key in by_fold)
    metric = next((key for key in ranked if evidence.definitions[key].direction != "zero"), None)
    if metric is None:
        return _skipped("No metric is defined in every fold. Try fewer folds.")

    smaller = run([refit for share in SHARES[:-1] for refit in plans[share]]) + whole
    trials = {
        share: trial
        for index, share in enumerate(SHARES)
        if (trial := _trial(evidence, metric, plans[share], smaller[index * folds :][:folds]))
    }
    info = evidence.definitions[metric]
    curve = learning_curve(trials, info, metrics[metric])
    section = CrossValidation(
        answer=_answer(info, by_fold[metric]),
        folds=folds,
        scheme=scheme,
        metric=metric,
        metrics=metrics,
        by_fold=by_fold,
        learning_curve=curve,
        notes=_notes(evidence, truth, held_out),
    )
    reason = "A copy could not be trained and measured on half of each fold's rows."
    no_curve = Skipped(topic="Learning curve", reason=reason)
    return Outcome(section, skipped=() if curve else (no_curve,))


def _skipped(reason: str) -> Skipped:
    return Skipped(topic=TOPIC, reason=reason)


def _check_enough_rows(truth: Predictions, folds: int) -> None:
    units, noun = len(truth), "row"
    if truth.groups is not None:
        units, noun = len(np.unique(truth.groups)), "group"
    if units < folds:
        raise InputError(
            f"--cv {folds} needs a {noun} for each fold, but the training file has only "
            f"{numbers.count(units, noun)}. Ask for fewer folds, or leave --cv out."
        )


def _plan(train: np.ndarray, held_out: np.ndarray, times: np.ndarray, share: float) -> Refit:
    rows = folding.earliest(train, times, share)
    seen = folding.earliest(rows, times, min(MOST_TRAINING_ROWS_ASKED / len(rows), 1))
    return Refit(rows, (held_out, seen))


def _summarise(
    evidence: Evidence, held_out: list[Predictions]
) -> tuple[dict[str, Estimate], dict[str, list[float]]]:
    pooled = evidence.measure(_joined(held_out)).estimates
    keys = tuple(key for key in pooled if key not in GROWS_WITH_ROWS)
    measured = [values(fold, keys, evidence.custom) for fold in held_out]
    metrics, by_fold = {}, {}
    for key in keys:
        defined = [value for fold in measured if (value := fold.get(key)) is not None]
        if missing := len(held_out) - len(defined):
            metrics[key] = Estimate.undefined(f"Undefined in {missing} of {len(held_out)} folds.")
        else:
            by_fold[key] = defined
            metrics[key] = fold_mean(defined, evidence.definitions[key], pooled[key])
    return metrics, by_fold


def _joined(folds: list[Predictions]) -> Predictions:
    arrays = {}
    for name in ("truth", "predicted", "scores", "weights", "groups"):
        parts = [getattr(fold, name) for fold in folds]
        arrays[name] = None if any(part is None for part in parts) else np.concatenate(parts)
    return replace(folds[0], **arrays)  # type: ignore[arg-type]


def _trial(evidence: Evidence, key: str, plans: list[Refit], results: Results) -> Trial | None:
    """None unless every fold could be trained and measured."""
    held_out, train = [], []
    for result in results:
        if isinstance(result, Failure):
            return None
        unseen, seen = (values(part, (key,), evidence.custom).get(key) for part in result)
        if unseen is None or seen is None:
            return None
        held_out.append(unseen)
        train.append(seen)
    return Trial(round(fmean(len(plan.train) for plan in plans)), train, held_out)


def _answer(info: MetricInfo, by_fold: list[float]) -> str:
    places = numbers.decimals(Estimate(value=fmean(by_fold)), info)
    least, mean, most = (numbers.number(of(by_fold), info, places) for of in (min, fmean, max))
    opening = f"Retrained in {len(by_fold)} folds, its {numbers.in_sentence(info.label)}"
    if least == most:
        return f"{opening} is {mean} in each."
    return f"{opening} ranges from {least} to {most}, with a mean of {mean}."


def _notes(evidence: Evidence, truth: Predictions, held_out: list[Predictions]) -> list[str]:
    notes = []
    if rare := _rare_parts(evidence, held_out):
        notes.append(
            f"The folds are too small for {numbers.listing(rare)}: some hold fewer than "
            f"{FEWEST_PER_FOLD} such rows, so their figures are rough. Fewer folds would help."
        )
    if evidence.train is not None and len(truth) < len(evidence.train):
        notes.append(
            f"The folds hold a random {len(truth):,} of the {len(evidence.train):,} training rows."
        )
    if truth.weights is not None:
        notes.append("Weights apply to these figures, but the copies were trained without them.")
    return notes


def _rare_parts(evidence: Evidence, held_out: list[Predictions]) -> list[str]:
    """The classes or labels that occur, but hardly in some fold."""
    if not evidence.kind.is_classification:
        return []
    names, sizes = class_table(held_out)
    rare = sizes.any(axis=0) & (sizes.min(axis=0) < FEWEST_PER_FOLD)
    return [names[index] for index in np.flatnonzero(rare)]
