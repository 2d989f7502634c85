"""Does one input column give the target away?

Rows are sorted by the column. If it gives the target away, neighbours have the same target; if
it says nothing, they differ as much as any two rows. No model is fitted, so nothing can overfit.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reportgen.analyses.common.levels import as_numbers, is_date, is_number
from reportgen.analyses.common.outcomes import Z_ONE_SIDED
from reportgen.analyses.common.sampling import generator, independent_rows, weights_of
from reportgen.analyses.common.targets import target_columns
from reportgen.analyses.evidence import Evidence
from reportgen.analyses.soundness.part import Checked
from reportgen.record.base import Code, Severity, Skipped
from reportgen.record.sections.soundness import TellingColumn
from reportgen.text import numbers

TOPIC = "Target leakage"
MOST_CELLS = 400_000
FEWEST_SAMPLED_ROWS = 2_000
MOST_OUTPUTS = 100
FEWEST_CHANCE_DIFFERENCES = 35
CLASS_COPIED = 0.90
CLASS_GIVEN_AWAY = 0.97
NUMBER_GIVEN_AWAY = 0.995
NUMBER_COPIED = 0.9999
STRONG = 0.5


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Pairs of rows that are next to each other by one column, and from different groups."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray
    pairs: float
    distinct: int
    categorical: bool


@dataclass(frozen=True, eq=False)
class Target:
    """Class codes or, where `classes` is 0, ranks. `spread` is how two random rows differ."""

    name: str | None
    values: np.ndarray
    classes: int
    spread: float
    chance_of_differing: float


@dataclass(frozen=True)
class Tell:
    """A category that `nearly` gives a class away is a suspect where no other column is strong.

    A column is `cleared` if it falls short of a leak at 95% confidence.
    """

    column: str
    explained: float
    suspect: bool
    copy: bool
    nearly: bool = False
    cleared: bool = False


def check_leakage(evidence: Evidence) -> Checked | Skipped | None:
    sample = evidence.test.sample
    if evidence.probe is None:
        reason = "A file of predictions does not show the model's inputs."
        return Skipped(topic=TOPIC, reason=reason, option="reportgen build")
    outputs = evidence.test.candidate.truth[0].size
    if sample.features.empty:
        return None
    if outputs > MOST_OUTPUTS:
        return Skipped(topic=TOPIC, reason=f"It is checked for up to {MOST_OUTPUTS} outputs.")

    sampled, random = evidence.test.candidate.take(sample.rows), generator(evidence.seed, "leakage")
    most = max(MOST_CELLS // (sample.features.shape[1] * outputs), FEWEST_SAMPLED_ROWS)
    # Shuffled, or a file sorted by its target would make a constant column look telling.
    picked = random.permutation(np.flatnonzero(weights_of(sampled)))[:most]
    rows = sampled.take(picked)
    weights = weights_of(rows)
    pairs = independent_rows(weights[1:] * weights[:-1])
    targets = [_target(column, weights) for column in target_columns(rows)] if pairs else []
    targets = [each for each in targets if _can_judge(each, pairs)]
    if not targets:
        result = "Too few test rows differ in their target to tell whether a column leaks it."
        return Checked(TOPIC, Code.TARGET_LEAKAGE, result, undecided=True)

    tells: list[list[Tell]] = [[] for _ in targets]
    for name, column in sample.features.iloc[picked].items():
        neighbours = _neighbours(column, weights, rows.groups)
        for found, target in zip(tells, targets, strict=True):
            found.append(_tell(str(name), neighbours, target))
    judged = [each for pair in zip(targets, tells, strict=True) for each in _judge(*pair)]
    note = f" (on a sample of {len(picked):,} rows)" if len(picked) < len(evidence.test) else ""
    unsure = list(dict.fromkeys(f"“{t.column}”" for found in tells for t in found if not t.cleared))
    doubt = ""
    if unsure:
        doubt = f"A leak in {numbers.listing(unsure)} is neither shown nor ruled out."
    elif len(targets) < outputs:
        doubt = "Some outputs vary too little to tell whether a column leaks them."
    return _conclude(
        sorted(judged, key=lambda each: (not each.leaks, -each.explained)), note, doubt
    )


def _target(column: pd.Series, weights: np.ndarray) -> Target:
    codes = pd.factorize(column)[0]
    shares = np.bincount(codes, weights) / weights.sum()
    differing = float(1 - shares @ shares)
    if not is_number(column):
        return Target(column.name, codes, len(shares), differing, differing)
    ranks = column.rank().to_numpy()
    variance = np.average((ranks - np.average(ranks, weights=weights)) ** 2, weights=weights)
    return Target(column.name, ranks, 0, 2 * variance, differing)


def _can_judge(target: Target, pairs: float) -> bool:
    return pairs * target.chance_of_differing >= FEWEST_CHANCE_DIFFERENCES


def _neighbours(column: pd.Series, weights: np.ndarray, groups: np.ndarray | None) -> Neighbours:
    categorical = not (is_number(column) or is_date(column))
    if is_number(column):
        keys = np.nan_to_num(as_numbers(column), nan=np.inf)
    else:
        keys = pd.factorize(column, sort=not categorical)[0]
    order = np.argsort(keys, kind="stable")
    first, second = order[:-1], order[1:]
    distinct = 1 + int((keys[first] != keys[second]).sum())
    if groups is not None:
        apart = groups[first] != groups[second]
        first, second = first[apart], second[apart]
    joint = weights[first] * weights[second]
    return Neighbours(first, second, joint, independent_rows(joint), distinct, categorical)


def _tell(name: str, neighbours: Neighbours, target: Target) -> Tell:
    weights = neighbours.weights
    if not _can_judge(target, neighbours.pairs):
        return Tell(name, 0, suspect=False, copy=False)
    steps = target.values[neighbours.first] - target.values[neighbours.second]
    if not target.classes:
        explained = 1 - np.average(steps**2, weights=weights) / target.spread
        reach = 1 + Z_ONE_SIDED * 2 / math.sqrt(neighbours.pairs)
        cleared = 1 - explained > (1 - NUMBER_GIVEN_AWAY) * reach
        suspect, copy = explained >= NUMBER_GIVEN_AWAY, explained >= NUMBER_COPIED
        return Tell(name, explained, suspect, copy, cleared=cleared)

    differing = np.average(steps != 0, weights=weights)
    mirrors_classes = neighbours.distinct <= target.classes + 1
    if mirrors_classes:
        # Even a perfect copy changes class where one of its values ends and the next begins.
        differing = max(differing - (neighbours.distinct - 1) / len(weights), 0)
    explained = 1 - differing / target.spread
    suspect = explained >= (CLASS_COPIED if mirrors_classes else CLASS_GIVEN_AWAY)
    copy = suspect and (mirrors_classes or neighbours.categorical)
    limit = CLASS_COPIED if mirrors_classes or neighbours.categorical else CLASS_GIVEN_AWAY
    if_leaking = neighbours.pairs * target.spread * (1 - limit)
    # An odd row differs from both its neighbours, which doubles the variance of the count.
    cleared = neighbours.pairs * differing > if_leaking + Z_ONE_SIDED * math.sqrt(2 * if_leaking)
    nearly = neighbours.categorical and explained >= CLASS_COPIED
    return Tell(name, explained, suspect, copy, nearly, cleared)


def _judge(target: Target, tells: list[Tell]) -> list[TellingColumn]:
    """The columns that give this target away or, failing those, the most telling one.

    Where several measurements tell the target, and most or some others nearly do, the problem is
    an easy one. A copy of the target is never excused.
    """
    if sum(each.explained >= STRONG for each in tells) == 1:
        tells = [replace(each, suspect=each.suspect or each.nearly) for each in tells]
    suspects = [each for each in tells if each.suspect]
    measurements = [each for each in suspects if not each.copy]
    others_strong = any(each.explained >= STRONG for each in tells if not each.suspect)
    easy = len(tells) == 1 or (
        len(measurements) > 1 and (others_strong or 2 * len(measurements) >= len(tells))
    )
    return [
        TellingColumn(
            column=each.column,
            target=target.name,
            explained=max(each.explained, 0),
            leaks=each.copy or (each.suspect and not easy),
        )
        for each in suspects or [max(tells, key=lambda each: each.explained)]
    ]


def _conclude(columns: list[TellingColumn], note: str, doubt: str) -> Checked:
    best = columns[0]
    leaks = [each for each in columns if each.leaks]
    target = f"“{best.target}”" if best.target else "the target"
    share = f"accounts for {numbers.percent(best.explained)} of the variation in {target}{note}"
    fields = {"telling_columns": leaks or [best]}
    if not leaks:
        opening = doubt or "No column gives the target away."
        result = f"{opening} The most telling column, “{best.column}”, {share}."
        return Checked(TOPIC, Code.TARGET_LEAKAGE, result, fields=fields, undecided=bool(doubt))
    result = f"“{best.column}” gives the answer away: alone, it {share}."
    others = [f"“{name}”" for name in dict.fromkeys(each.column for each in leaks)][1:]
    if others:
        result += f" So {'does' if len(others) == 1 else 'do'} {numbers.listing(others)}."
    advice = "Check that this is known at the time of prediction."
    return Checked(TOPIC, Code.TARGET_LEAKAGE, result, Severity.CRITICAL, advice, fields)
