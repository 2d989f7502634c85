"""Catching labels that are written one way in the truth and another way by a model or a file."""

import numpy as np

from reportgen.data.parsing.spellings import MISSING
from reportgen.data.selection import quoted
from reportgen.errors import InputError
from reportgen.models.protocol import Model
from reportgen.scoring.labels.classes import Classes, is_yes_or_no
from reportgen.scoring.labels.labels import LabelColumn, in_natural_order, meaning, text

_FEWEST_IDENTIFIERS = 50


def check_overlap(classes: Classes, truth: LabelColumn, source: str, model: Model) -> None:
    """Refuse a target that is plainly written in another way than the model's classes.

    A model that only numbers its classes is refused for any label that it lacks.
    """
    codes, rows = [classes.find(value) for value in truth.values], len(truth.codes)
    unknown = sum(held for held, code in zip(truth.counts(), codes, strict=True) if code is None)
    some_class_absent = len(set(codes) - {None}) < len(classes)
    # Labels 1 and 2 against classes 0 and 1 share a label, but not its meaning.
    shifted = some_class_absent and unknown >= max(10, rows / 20)
    mostly = unknown == rows or unknown > max(5, rows / 2)
    if not (mostly or shifted or (model.outputs.unlabelled and unknown)):
        return
    remedy = "Write the labels as the model does"
    if model.live:
        remedy = "Pair its codes with the labels, using --label CODE=LABEL or --label-encoder FILE"
    remedy += ", or name the right column with --target."
    if len(classes) == 2 < len(truth.values) and model.live:
        remedy += " To judge it on one label, give --positive LABEL."
    if -100 in truth.values:
        remedy += " If -100 is padding, remove those rows."
    raise InputError(
        f"{source} holds {_listed(truth)}, but {model.origin.name} predicts "
        f"{quoted(map(text, classes.values))}. {remedy}"
    )


def check_alike(truth: LabelColumn, other: LabelColumn, source: str, other_has: str) -> None:
    """Refuse two columns that write their labels differently, where no model lists them."""
    true, others = ({meaning(value) for value in side.values} for side in (truth, other))
    # One row, predicted wrongly, shares no label with the truth either.
    one_each = len(true | others) == 2 and len({type(v) is str for v in true | others}) == 1
    shifted = len(true) == len(others) == 2 and true != others and len(truth.codes) >= 20
    if (not true & others and not one_each) or shifted:
        raise InputError(
            f"{source} holds {_listed(truth)}, but {other_has} {_listed(other)}. Write the labels "
            "alike in both or, if these are quantities, pass --task regression."
        )


def check_numbering(
    truth: LabelColumn, predictions: LabelColumn, listed: Classes, source: str, model: str
) -> None:
    """Refuse classes counted from 1 on one side and from 0 on the other, or the like.

    `listed` holds all that the model can predict. Rare end classes hide a shift from the other
    checks, but not from the predictions, which then fit far better once shifted.
    """
    sides = [[meaning(value) for value in side.values] for side in (truth, predictions, listed)]
    if not all(isinstance(value, int) for side in sides for value in side):
        return
    true, predicted, known = (np.array(side, dtype=float) for side in sides)
    shared = len(np.intersect1d(true, known))
    if shared in (0, len(true), len(known)):
        return
    gaps = true[truth.codes] - predicted[predictions.codes]
    right = np.count_nonzero(gaps == 0)
    for shift in sorted({true.min() - known.min(), true.max() - known.max()}):
        shifted = np.count_nonzero(gaps == shift)
        if shifted - right > 3 * np.sqrt(shifted + right):
            raise InputError(
                f"{source} holds {_listed(truth)}, but {model} predicts "
                f"{quoted(map(text, in_natural_order(listed.values)))}, and fits far better with "
                f"{shift:g} added. Number the classes alike in both."
            )


def check_not_identifiers(truth: LabelColumn, source: str) -> None:
    rows, distinct = len(truth.codes), len(truth.values)
    if rows >= _FEWEST_IDENTIFIERS and distinct > 0.8 * rows:
        raise InputError(
            f"{source} has {distinct:,} different values in {rows:,} rows. If it is an identifier, "
            "name the right column with --target. If it is a quantity, pass --task regression "
            "and --prediction; if these are classes, --task multiclass."
        )


def check_no_gaps(truth: LabelColumn, predictions: list[LabelColumn], source: str) -> None:
    """NA beside no and yes is how R writes a missing value, unless both sides use it."""
    true, predicted = (
        set(truth.values),
        {value for column in predictions for value in column.values},
    )
    gaps = (true ^ predicted) & MISSING
    answers = Classes(tuple((true | predicted) - gaps))
    if gaps and len({meaning(v) for v in answers.values}) == 2 and is_yes_or_no(answers):
        where = source if gaps & true else f"The prediction of {source}"
        raise InputError(
            f"{where} holds {quoted(sorted(gaps))} among yes-or-no labels. If that means missing, "
            "remove those rows. If it is a class, pass --task multiclass."
        )


def check_blanks_are_missing(truths: list[LabelColumn], blanks: int, source: str) -> None:
    """A spreadsheet often marks the yeses and leaves the noes empty."""
    rows = len(truths[0].codes)
    if blanks >= max(10, rows / 10) and all(len(truth.values) == 1 for truth in truths):
        raise InputError(
            f"{source} holds only {_listed(truths[0])}, and {blanks:,} rows have a blank target. "
            "If a blank stands for the other class, write that class in. If not, remove the rows."
        )


def _listed(column: LabelColumn) -> str:
    return quoted(map(text, in_natural_order(column.values)))
