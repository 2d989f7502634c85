"""Do the test rows come from the same population as the training rows?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.analyses.common.levels import as_numbers, is_date, is_identifier, is_number
from reportgen.analyses.common.sampling import choose_rows, generator
from reportgen.analyses.common.targets import target_columns
from reportgen.analyses.evidence import Evidence
from reportgen.analyses.soundness.part import Checked
from reportgen.analyses.soundness.shift import Shift, Side, levels_of, measure_shift
from reportgen.analyses.soundness.text import lengths, vocabulary_scores
from reportgen.record.base import Code, Severity, Skipped
from reportgen.record.sections.soundness import Drift, DriftedColumn
from reportgen.scoring.scored import Scored
from reportgen.stats.compare import holm
from reportgen.text import numbers

TOPIC = "Drift"
MOST_ROWS = 20_000
MOST_CELLS = 1_500_000
MOST_TEXTS = 4_000
FEWEST_ROWS = 30
FEWEST_UNITS = 5
RARE_SHARE_OF_TEXT = 0.2
SIGNIFICANCE = 0.005
MOST_LISTED = 10


def check_drift(evidence: Evidence, train: Scored) -> list[Checked | Skipped]:
    files = (train, evidence.test)
    random = generator(evidence.seed, "drift")
    most = min(MOST_ROWS, max(MOST_CELLS // max(train.sample.features.shape[1], 1), 2_000))
    picks = [choose_rows(len(each.sample.rows), most, random) for each in files]
    before, after = (
        each.candidate.take(each.sample.rows[rows]) for each, rows in zip(files, picks, strict=True)
    )
    sides = Side.of(before), Side.of(after)
    if min(len(before), len(after)) < FEWEST_ROWS or min(s.units for s in sides) < FEWEST_UNITS:
        result = f"Drift needs {FEWEST_ROWS} rows, and 5 groups if there are groups, in each file."
        return [Checked(TOPIC, Code.DRIFT, result, undecided=True)]

    targets = zip(target_columns(before), target_columns(after), strict=True)
    shifts = [_compare(_joined(*pair), sides, is_target=True) for pair in targets]
    sampled = len(before) + len(after) < len(train) + len(evidence.test)
    note = f", on samples of {len(before):,} and {len(after):,} rows" if sampled else ""
    if evidence.probe is None:
        reason = "A file of predictions does not show the model's inputs."
        skipped = Skipped(topic="Drift in the inputs", reason=reason, option="reportgen build")
        return [_conclude(shifts, note, "the model's inputs"), skipped]

    old, new = (each.sample.features.iloc[rows] for each, rows in zip(files, picks, strict=True))
    left_out = []
    for name in new.columns:
        found = _input_shifts(old[name], new[name], sides, random) if name in old else []
        shifts += found
        left_out += [] if found else [f"“{name}”"]
    return [_conclude(shifts, note, numbers.listing(left_out))]


def drifted_inputs(evidence: Evidence, train: Scored) -> list[str]:
    """The names of the model's inputs that drifted most."""
    checked = check_drift(evidence, train)[0]
    drift = checked.fields.get("drift") if isinstance(checked, Checked) else None
    largest = drift.largest if drift else []
    return list(dict.fromkeys(each.column for each in largest if not each.is_target))


def _joined(old: pd.Series, new: pd.Series) -> pd.Series:
    if is_number(old) and is_number(new):
        return pd.Series(np.concatenate([as_numbers(old), as_numbers(new)]), name=new.name)
    return pd.concat([old, new], ignore_index=True)


def _compare(column: pd.Series, sides: tuple[Side, Side], *, is_target: bool = False) -> Shift:
    name = "the target" if column.name is None else str(column.name)
    return measure_shift(name, levels_of(column), sides, is_target=is_target)


def _input_shifts(
    old: pd.Series, new: pd.Series, sides: tuple[Side, Side], random: np.random.Generator
) -> list[Shift]:
    """Nothing for dates and identifiers, which differ between any two files by design."""
    column = _joined(old, new)
    if is_date(new) or (is_number(column) and is_identifier(new) and new.nunique() > 50):
        return []
    levels = levels_of(column)
    shift = measure_shift(str(new.name), levels, sides, is_target=False)
    rare = np.count_nonzero(levels.codes == levels.count - 1)
    if is_number(column) or rare <= RARE_SHARE_OF_TEXT * np.sum(levels.codes < levels.count):
        return [shift]
    if column.dropna().head(200).astype(str).str.fullmatch(r"[!-~]*[\d@][!-~]*").mean() > 0.9:
        return []
    return _text_shifts(column, sides, random, [shift] if levels.names else [])


def _text_shifts(
    column: pd.Series, sides: tuple[Side, Side], random: np.random.Generator, whole: list[Shift]
) -> list[Shift]:
    length = _compare(pd.Series(lengths(column), name=column.name), sides)
    picks = [choose_rows(len(side.weights), MOST_TEXTS, random) for side in sides]
    texts = column.iloc[np.append(picks[0], picks[1] + len(sides[0].weights))]
    picked = [side.take(rows) for side, rows in zip(sides, picks, strict=True)]
    halves = [side.half(random) for side in picked]
    learning = np.concatenate(halves)
    is_new = np.arange(len(texts)) >= len(picks[0])
    weights = np.concatenate([side.weights for side in picked])
    scores = vocabulary_scores(texts, is_new, weights, learning)
    if scores is None:
        return []
    rest = picked[0].take(~halves[0]), picked[1].take(~halves[1])
    vocabulary = _compare(pd.Series(scores[~learning], name=column.name), rest)
    return [*whole, replace(vocabulary, aspect="vocabulary"), replace(length, aspect="length")]


def _named(column: DriftedColumn | Shift) -> str:
    return f"the {column.aspect} of {column.column}" if column.aspect else column.column


def _conclude(shifts: list[Shift], note: str, left_out: str) -> Checked:
    adjusted = holm([shift.p_value for shift in shifts])
    found = [
        DriftedColumn(
            column=each.column,
            is_target=each.is_target,
            index=each.index,
            p_adjusted=p_value,
            aspect=each.aspect,
        )
        for each, p_value in zip(shifts, adjusted, strict=True)
        if each.matters and p_value < SIGNIFICANCE
    ]
    found.sort(key=lambda each: (not each.is_target, -each.index))
    columns, drifted = (len({each.column for each in some}) for some in (shifts, found))
    fields = {"drift": Drift(compared=columns, drifted=drifted, largest=found[:MOST_LISTED])}
    compared = f"({numbers.count(columns, 'column')} compared{note})"
    if found:
        names = numbers.listing([_named(each) for each in found])
        result = f"The test rows differ from the training rows in {names} {compared}."
        advice = "Check which of the two files is like the data that the model will meet."
        return Checked(TOPIC, Code.DRIFT, result, Severity.WARNING, advice, fields)
    if left_out:
        result = f"No drift was found {compared}, but {left_out} could not be compared."
    elif unsure := [_named(each) for each in shifts if not each.ruled_out]:
        result = f"The rows are too few to rule out drift in {numbers.listing(unsure)} {compared}."
    else:
        result = f"No material difference from the training rows in inputs or target {compared}."
        return Checked(TOPIC, Code.DRIFT, result, fields=fields)
    return Checked(TOPIC, Code.DRIFT, result, fields=fields, undecided=True)
