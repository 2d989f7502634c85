"""Are the rows prepared as they were for training? If not, the figures are not the model's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.data.binding.bind import ModelBinding
from reportgen.errors import InputError
from reportgen.metrics.predictions import Predictions
from reportgen.models.inspection.structure import attribute
from reportgen.models.parts.ranges import Fit, fit_to_ranges, is_linear, leading_scaler
from reportgen.models.parts.rawness import looks_raw
from reportgen.models.quiet import QUIET
from reportgen.record.base import Code, Finding, Severity, Task, Undecided
from reportgen.record.message import Text
from reportgen.scoring.predict import model_frame
from reportgen.scoring.probe import Predictor
from reportgen.text.messages import msg

_MOST_ROWS, _FEWEST_ROWS = 1000, 10
# Log-odds, or margins, that no row near the training rows gets.
_SATURATED = 20
_LEAST_SCORE_SPREAD, _MOST_SCORE_SPREAD = 0.05, 150
_LARGE_SPREAD = 10
# Times the log loss of the classes' shares. A model of noise stays near 1.
_CALM, _WILD = 1.5, 3


def analyse(evidence: Evidence) -> Outcome[None] | None:
    if evidence.probe is None or evidence.binding is None:
        return None
    sample = evidence.test.sample
    step = -(-len(sample.rows) // _MOST_ROWS)
    features, findings, judged = sample.features.iloc[::step], [], False
    for at, model_binding in enumerate(evidence.binding.model_bindings):
        if len(features) < _FEWEST_ROWS:
            break
        if set(model_binding.columns) <= set(features.columns):
            own = features[list(model_binding.columns)]
        elif evidence.test.lookup:  # The sample holds only the candidate's inputs.
            own = evidence.test.lookup.frame(model_binding.specs, sample.rows[::step])
            own = own.set_axis(list(model_binding.columns), axis=1)
        else:
            continue
        fit = fit_to_ranges(model_binding.model, model_frame(model_binding, own))
        judged |= at == 0 and (fit is not None or bool(_measurements(own)))
        predictor = evidence.probe.predictors[at]
        given = evidence.test.predictions[at].take(sample.rows[::step])
        linear = is_linear(model_binding.model)
        # Neither a model that knows large values nor one with its own scaler lacks a scaler.
        takes_raw = (fit and fit.large) or leading_scaler(model_binding.model) is not None
        cause = (
            (None if takes_raw else _better_scaled(predictor, own, given, linear))
            or _outside(fit, model_binding)
            or (_saturated(own, given) if linear and not fit else None)
            or (None if fit else _overconfident(predictor, own, given))
            or _better_unscaled(predictor, model_binding, own, given)
        )
        if cause:
            model = evidence.names[at] if at else msg("mismatch.the_model")
            message = msg("mismatch.found", model=model, cause=cause)
            findings.append(
                Finding(code=Code.INPUT_MISMATCH, severity=Severity.CRITICAL, message=message)
            )
    if findings or judged:
        return Outcome(None, tuple(findings), (Code.INPUT_MISMATCH,))
    reason = msg("mismatch.few_rows") if len(features) < _FEWEST_ROWS else msg("mismatch.no_scale")
    return Outcome(None, undecided=(Undecided(code=Code.INPUT_MISMATCH, reason=reason),))


def _outside(fit: Fit | None, model_binding: ModelBinding) -> Text | None:
    """The cause, if enough inputs lie outside their training range. One alone may be drift."""
    if fit is None or fit.share < (0.2 if fit.scaled else 0.5):
        return None
    own = dict(zip(model_binding.known_as, model_binding.columns, strict=True))
    if not model_binding.model.inputs.named and fit.width == len(model_binding.columns):
        names = [model_binding.columns[place] for place in fit.outside]
    else:
        names = [own.get(name, name) for name in fit.names]
    likely = msg("mismatch.no_scaler") if fit.scaled else msg("mismatch.other_units")
    return msg("mismatch.outside", columns=names, basis=fit.basis, likely=likely)


def _measurements(features: pd.DataFrame) -> list[str]:
    """The numeric columns that are more than flags."""
    numbers = features.select_dtypes("number")
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    least = np.fmin.reduce(values, initial=np.inf)
    most = np.fmax.reduce(values, initial=-np.inf)
    between = ((values > least) & (values < most)).any(axis=0)
    return [str(name) for name in numbers.columns[between]]


def _rescaled(features: pd.DataFrame) -> Iterator[tuple[Text, pd.DataFrame]]:
    """The rows as the usual scalers would leave them."""
    numbers = features.select_dtypes(["number", "bool"]).astype(float)
    spread, width = numbers.std(ddof=0), numbers.max() - numbers.min()
    standard = (numbers - numbers.mean()) / spread.where(spread > 0, 1)
    unit = (numbers - numbers.min()) / width.where(width > 0, 1)
    ways = [(msg("mismatch.standardised"), standard), (msg("mismatch.min_max"), unit)]
    if len(measured := _measurements(features)) < numbers.shape[1]:
        ways.append((msg("mismatch.standardised"), standard[measured]))
    for way, scaled in ways:
        yield (
            way,
            pd.concat([features.drop(columns=scaled.columns), scaled], axis=1)[features.columns],
        )


def _better_scaled(
    predictor: Predictor, features: pd.DataFrame, given: Predictions, linear: bool
) -> Text | None:
    """The cause, if the model errs far less on scaled rows, and so was fitted to such rows."""
    if given.predicted is None or not _measurements(features):
        return None
    errors, trivial = _errors(given), _trivial_error(given)
    if errors.mean() <= 0.2 * trivial or (linear and _calm(features, given)):
        return None
    for way, rows in _rescaled(features):
        try:
            other = predictor.predict(rows, given)
        except InputError:  # A model may read a number as a category, or refuse a negative one.
            continue
        # Weights that were fitted to large raw values hardly tell scaled rows apart or, where
        # they grow with the inputs as a perceptron's do, give them huge margins.
        spread = 1 if other.scores is None else other.scores.std(axis=0).max()
        if spread > _MOST_SCORE_SPREAD:
            return None
        if spread < _LEAST_SCORE_SPREAD:
            continue
        gains = errors - _errors(other)
        left = _errors(other).mean()
        clear = gains.mean() > 3 * gains.std() / np.sqrt(len(gains))
        useful = left + 2 * _errors(other).std() / np.sqrt(len(gains)) < trivial
        if clear and useful and gains.mean() > 0.15 * max(trivial, errors.mean()):
            if given.classes or given.output_classes:
                change = msg("mismatch.from_to", before=errors.mean(), after=left)
            else:
                change = msg("mismatch.by", share=min(gains.mean() / errors.mean(), 0.99))
            return msg("mismatch.better", change=change, way=way, likely=msg("mismatch.no_scaler"))
    return None


def _overconfident(predictor: Predictor, features: pd.DataFrame, given: Predictions) -> Text | None:
    """The cause, if its probabilities are wild on these rows, and useful on scaled ones.

    Where one class is rare, the error rate hardly shows that.
    """
    if not (_has_log_loss(given) and _measurements(features)):
        return None
    trivial = _trivial_log_losses(given)
    if _log_losses(given).mean() < _WILD * trivial.mean():
        return None
    for _way, rows in _rescaled(features):
        try:
            gains = trivial - _log_losses(predictor.predict(rows, given))
        except InputError:
            continue
        if gains.mean() > max(2 * gains.std() / np.sqrt(len(gains)), 0.05 * trivial.mean()):
            return msg("mismatch.overconfident", likely=msg("mismatch.no_scaler"))
    return None


def _better_unscaled(
    predictor: Predictor, model_binding: ModelBinding, features: pd.DataFrame, given: Predictions
) -> Text | None:
    """The cause, if the model does better with its scaler undone.

    Either the rows are scaled twice, or the scaler was saved with a model that never used it.
    """
    scaler = leading_scaler(model_binding.model)
    if scaler is None or given.predicted is None:
        return None
    own = dict(zip(model_binding.known_as, model_binding.columns, strict=True))
    fitted_on = attribute(scaler, "feature_names_in_")
    names = list(features) if fitted_on is None else [own.get(name, name) for name in fitted_on]
    losses, trivial = _errors, _trivial_error(given)
    if _has_log_loss(given):
        losses, trivial = _brier_scores, 1 - np.exp(-_trivial_log_losses(given)).mean()
    try:
        with QUIET:
            values = features[names].to_numpy(dtype=float)
            # A poor classifier's labels may improve by luck, so the rows must look scaled too.
            if given.classes and losses is _errors and looks_raw(scaler, values):
                return None
            undone = scaler.inverse_transform(values)
        rows = features.assign(**dict(zip(names, undone.T, strict=True)))
        left = losses(predictor.predict(rows, given))
    except (InputError, KeyError, TypeError, ValueError):  # It takes other columns than these.
        return None
    gains, root = losses(given) - left, np.sqrt(len(left))
    clear = gains.mean() > max(3 * gains.std() / root, 0.1 * trivial)
    return msg("mismatch.twice") if clear and left.mean() + left.std() / root < trivial else None


def _calm(features: pd.DataFrame, given: Predictions) -> bool:
    """Whether large values get ordinary scores, which weights for scaled ones do not."""
    if given.scores is None or features[_measurements(features)].std().max() < _LARGE_SPREAD:
        return False
    if not given.probabilities:
        return bool(np.median(np.abs(given.scores)) < _CALM)
    if not _has_log_loss(given):
        return False
    return bool(_log_losses(given).mean() < _CALM * _trivial_log_losses(given).mean())


def _has_log_loss(given: Predictions) -> bool:
    single = given.task in (Task.BINARY, Task.MULTICLASS)
    if not single or given.scores is None or not given.probabilities:
        return False
    # Rows of a class that the model does not know would outweigh the rest.
    return bool(given.truth.max() < (2 if given.scores.ndim == 1 else given.scores.shape[1]))


def _trivial_log_losses(given: Predictions) -> np.ndarray:
    return -np.log(np.bincount(given.truth)[given.truth] / len(given))


def _probabilities(predictions: Predictions) -> np.ndarray:
    scores = np.asarray(predictions.scores)
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


def _brier_scores(predictions: Predictions) -> np.ndarray:
    table = _probabilities(predictions)
    return (table**2).sum(axis=1) - 2 * table[np.arange(len(table)), predictions.truth] + 1


def _log_losses(predictions: Predictions) -> np.ndarray:
    table = _probabilities(predictions)
    return -np.log(np.clip(table[np.arange(len(table)), predictions.truth], 1e-15, 1))


def _errors(predictions: Predictions) -> np.ndarray:
    truth, predicted = predictions.truth, np.asarray(predictions.predicted)
    classes = predictions.classes or predictions.output_classes
    errors = truth != predicted if classes else np.abs(truth - predicted)
    return errors.reshape(len(errors), -1).mean(axis=1)


def _trivial_error(predictions: Predictions) -> float:
    """The error of always predicting the commonest class, or the median."""
    truth = predictions.truth.reshape(len(predictions), -1)
    if predictions.classes or predictions.output_classes:
        return float(np.mean([1 - np.bincount(column).max() / len(column) for column in truth.T]))
    return float(np.abs(truth - np.median(truth, axis=0)).mean())


def _saturated(features: pd.DataFrame, given: Predictions) -> Text | None:
    """The cause, if a linear model gives extreme outputs, as it does on unscaled inputs."""
    measured = features[_measurements(features)].astype(float)
    if given.predicted is None or measured.empty or measured.abs().median().max() < 5:
        return None
    errors = _errors(given)
    if not (given.classes or given.output_classes):
        if np.median(errors) > 10 * _trivial_error(given) > 0 and _larger(given):
            return msg("mismatch.beyond", likely=msg("mismatch.no_scaler"))
        return None
    if given.scores is None or given.task not in (Task.BINARY, Task.MULTICLASS):
        return None
    scores = given.scores.reshape(len(given), -1)
    if given.probabilities:
        top = (np.maximum(scores, 1 - scores) if given.task is Task.BINARY else scores).max(1)
        certain = 1 - top < np.exp(-_SATURATED)
    else:
        certain = np.abs(scores).max(axis=1) > _SATURATED
    # An overfitted model is also certain and wrong, but it still predicts each class.
    lopsided = np.bincount(given.predicted).max() - np.bincount(given.truth).max() > len(given) / 10
    same = np.bincount(given.predicted).max() > 0.95 * len(given)
    if certain.mean() > 0.8 and same and lopsided:
        return msg("mismatch.certain", likely=msg("mismatch.no_scaler"))
    return None


def _larger(given: Predictions) -> bool:
    return bool(np.median(np.abs(np.asarray(given.predicted))) > 2 * np.abs(given.truth).max())
