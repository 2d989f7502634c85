"""Comparing a report with a fresh evaluation, and saying what that did and did not cover."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from reportgen.delivery.verification.changes import RuleChange, changes_since, release_of
from reportgen.delivery.verification.differences import Pair, pair_up
from reportgen.delivery.verification.input_files import NOUNS
from reportgen.delivery.verification.verify import VerificationStep
from reportgen.record.base import Record
from reportgen.record.report import Report
from reportgen.text import numbers

_TEST_ROWS = r"models\.\d+\.splits\.test|slices|risk_scores|calibration"
_CONCLUSIONS = r"findings|checked|undecided|verdict"
# The figures that may differ when a file is left out. A section added later may, until listed.
_DEPENDS_ON = {
    "train": rf"^(?!{_TEST_ROWS}|models\.[1-9]|comparisons|leaderboard)",
    "against": rf"^(?!{_TEST_ROWS}|models\.0|baseline|performance|generalisation|trade_off)",
    "validation": (
        rf"^(trade_off|readings|soundness|model_card\.files\.validation|{_CONCLUSIONS})"
        r"|\.operating_point"
    ),
}
# A seed gives the same random draws and refits only with the same libraries.
_LIBRARIES = ("numpy", "scipy", "scikit-learn")
_RANDOM = (
    r"\.(low|high|p_value|p_adjusted|cross_validation)\b|\.bands\.|"
    rf"^(importance|weak_slices|robustness|soundness|{_CONCLUSIONS})"
)
_TOPICS = {
    r"models\.0\.splits\.train|generalisation": "training figures",
    r"models\.0\.cross_validation": "cross-validation",
    r"models\.0\.operating_point|trade_off": "thresholds",
    r"models\.[1-9]|comparisons|leaderboard": "comparisons",
    r"models|performance|task|classes|positive|targets|weight|group": "test figures",
    r"headline|definitions": "choice of metrics",
    r"findings|checked|undecided": "findings",
    r"readings": "row counts",
}


def compare_reports(recorded: Report, fresh: Report) -> Iterator[VerificationStep]:
    """Every difference is a failure, unless a changed rule or a missing input accounts for it."""
    known = {file.sha256 for file in recorded.provenance.files}
    if others := [file.name for file in fresh.provenance.files if file.sha256 not in known]:
        yield VerificationStep("failed", f"The report was not made from {numbers.listing(others)}.")
        return
    release = release_of(recorded)
    changes, gaps = changes_since(release), list(_gaps(recorded, fresh))
    agreeing: list[Pair] = []
    failing: list[Pair] = []
    unchecked: dict[str, list[Pair]] = defaultdict(list)
    changed: dict[str, list[Pair]] = defaultdict(list)
    for pair in pair_up(recorded, fresh, _positions(recorded, fresh)):
        if pair.agrees:
            agreeing.append(pair)
        elif gap := next((each for each in gaps if each.covers(pair, recorded, fresh)), None):
            unchecked[gap.text].append(pair)
        elif change := next((each for each in changes if each.covers(pair, recorded, fresh)), None):
            changed[change.text].append(pair)
        else:
            failing.append(pair)

    if failing:
        yield VerificationStep(
            "failed",
            f"Evaluated again, {numbers.count(len(failing), 'figure differs', 'figures differ')}, "
            f"in the {_topics(failing)}: {_examples(failing, 3)}.",
        )
    else:
        unsettled = {_topic(pair) for pairs in unchecked.values() for pair in pairs}
        settled = [pair for pair in agreeing if _topic(pair) not in unsettled]
        scope = f", in the {_topics(settled)}" if settled else ""
        yield VerificationStep("ok", f"Evaluated again, {len(agreeing):,} figures agree{scope}.")
    for text, pairs in changed.items():
        extent = f"{numbers.count(len(pairs), 'figure')}, such as {_examples(pairs, 1)}"
        yield VerificationStep("changed", f"Since reportgen {release}: {text} ({extent}).")
    if changed and not gaps and fresh.verdict.status is not recorded.verdict.status:
        yield VerificationStep(
            "changed", f"By today's rules, the verdict would be {fresh.verdict.label}."
        )
    for text, pairs in unchecked.items():
        yield VerificationStep("not checked", f"Some or all of the {_topics(pairs)}: {text}")
    yield VerificationStep("not checked", "The wording of the report's sentences.")


def _gaps(recorded: Report, fresh: Report) -> Iterator[RuleChange]:
    """What the fresh evaluation lacked, and the figures which that can account for."""
    given = {(file.role, file.sha256) for file in fresh.provenance.files}
    lacking = {f.role for f in recorded.provenance.files if (f.role, f.sha256) not in given}
    for role, paths in _DEPENDS_ON.items():
        if role in lacking:
            yield RuleChange(f"they need the {NOUNS[role]}. Give --{role}.", paths)
    custom = [key for key in recorded.definitions if key not in fresh.definitions]
    if custom:
        keys = "|".join(map(re.escape, custom))
        yield RuleChange(
            f"Custom metrics ({numbers.listing(custom)}) need --metric.",
            rf"\.({keys})(\.|$)|\.p_adjusted$|^(verdict|headline|leaderboard)",
        )
    versions = recorded.provenance.versions, fresh.provenance.versions
    if others := [name for name in _LIBRARIES if versions[0].get(name) != versions[1].get(name)]:
        made = numbers.listing([f"{name} {versions[0].get(name)}" for name in others])
        yield RuleChange(f"intervals and random draws repeat only with {made}.", _RANDOM)


def _positions(recorded: Report, fresh: Report) -> list[int]:
    """Each fresh model's place in the recorded report. Some compared ones may be left out."""
    if len(fresh.models) == len(recorded.models):
        return list(range(len(fresh.models)))
    places = iter(enumerate(recorded.models))
    return [next(at for at, old in places if old.sha256 == new.sha256) for new in fresh.models]


def _topic(pair: Pair) -> str:
    named = (topic for paths, topic in _TOPICS.items() if re.match(paths, pair.path))
    return next(named, pair.path.partition(".")[0].replace("_", " "))


def _topics(pairs: Iterable[Pair]) -> str:
    topics = list(dict.fromkeys(map(_topic, pairs)))
    return numbers.listing(topics, len(topics))


def _examples(pairs: list[Pair], most: int) -> str:
    return "; ".join(
        f"{re.sub(r'^models.0.splits.test.(metrics.)?|.value$', '', pair.path)} "
        f"was {_spell(pair.old)} and is now {_spell(pair.new)}"
        for pair in pairs[:most]
    )


def _spell(figure: Any) -> str:
    if isinstance(figure, Record | list | dict):
        return "present" if figure else "absent"
    return "absent" if figure is None else f"{figure:.9g}" if type(figure) is float else str(figure)
