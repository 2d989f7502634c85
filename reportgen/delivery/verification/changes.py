"""What each release computes differently from the one before.

A recomputed figure of an earlier release that differs is a changed rule if a row here covers it,
and a failure otherwise. So keep each row as narrow as the change.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from reportgen.delivery.verification.differences import Pair
from reportgen.record.base import Code
from reportgen.record.report import Report
from reportgen.record.sections.comparison import Comparison

Condition = Callable[[Pair, Report, Report], object]


@dataclass(frozen=True)
class RuleChange:
    """`paths` is searched for in a figure's path. `when` takes it and the old and new reports."""

    text: str
    paths: str
    when: Condition | None = None

    def covers(self, pair: Pair, old: Report, new: Report) -> bool:
        matches = re.search(self.paths, pair.path, re.DOTALL)
        return bool(matches and (self.when is None or self.when(pair, old, new)))


def _described_as(words: str) -> Condition:
    """For a model that is now read in another way. The candidate's reading reaches everything."""

    def condition(pair: Pair, old: Report, new: Report) -> bool:
        changed = [words in model.description for model in new.models]
        compared = re.match(r"models\.[1-9]|comparisons|leaderboard|robustness", pair.path)
        return any(changed) if compared else changed[0]

    return condition


def _has_goal(pair: Pair, old: Report, new: Report) -> bool:
    return any(goal in new.provenance.options for goal in ("min_precision", "min_recall"))


def _is_small_group(pair: Pair, old: Report, new: Report) -> bool:
    return any(
        pair.path.startswith((f"{column}.groups.{group.name}.", f"{column}.gaps", f"{column}.too"))
        for sliced in (new.slices.columns if new.slices else ())
        for column in [f"slices.columns.{sliced.column}"]
        for group in sliced.groups
        if group.rows < 10
    )


def _pools_labels(pair: Pair, old: Report, new: Report) -> bool:
    unknown = any(finding.code is Code.UNKNOWN_LABEL for finding in new.findings)
    matrices = [report.candidate.splits.test.confusion for report in (old, new)]
    before, after = (len(matrix.labels) if matrix else 0 for matrix in matrices)
    pooled = unknown and (before > after or not before)
    return pooled and not pair.path.endswith((".accuracy.value", ".rows"))


def _rests_on_other_method(pair: Pair, old: Report, new: Report) -> bool:
    """A comparison can build on a metric's interval, and does not name its method."""
    before, after = (report.candidate.splits.test.metrics for report in (old, new))
    keys = {key for key in before.keys() & after.keys() if before[key].method != after[key].method}
    return bool({"median_ae", *keys} & set(pair.path.split(".")))


def _comparisons_moved(pair: Pair, old: Report, new: Report) -> bool:
    both = zip(old.comparisons, new.comparisons, strict=False)
    return not all(Pair("", before.low, after.low).agrees for before, after in both)


def _lost_probabilities(pair: Pair, old: Report, new: Report) -> bool:
    kinds = [sum(model.scores == "margins" for model in report.models) for report in (old, new)]
    return kinds[0] < kinds[1]


def _leads_with_new_metrics(pair: Pair, old: Report, new: Report) -> bool:
    return not _NEW_HEADLINES.isdisjoint(new.headline)


def _chosen_by_headline(pair: Pair, old: Report, new: Report) -> bool:
    """For a whole entry that only one report has. The figures of a shared one must agree."""
    return None in (pair.old, pair.new) and _leads_with_new_metrics(pair, old, new)


def _ranks_by_new_headline(pair: Pair, old: Report, new: Report) -> bool:
    before, after = old.leaderboard, new.leaderboard
    moved = before and after and before.metric != after.metric
    listed = re.search(r"\.(better|worse)_on\b", pair.path)
    return bool(moved or listed) and _leads_with_new_metrics(pair, old, new)


def _folds_by_new_headline(pair: Pair, old: Report, new: Report) -> bool:
    before, after = old.candidate.cross_validation, new.candidate.cross_validation
    moved = before and after and before.metric != after.metric
    return bool(moved) and _leads_with_new_metrics(pair, old, new)


def _compares_new_metric(pair: Pair, old: Report, new: Report) -> bool:
    whole = pair.old is None and isinstance(pair.new, Comparison)
    return whole and pair.new.metric not in old.candidate.splits.test.metrics


_NEW_HEADLINES = {"observed_expected", "top_decile_lift", "pinball_loss", "d2", "weighted_kappa"}
_HEADLINES = "Risk scores, ordered classes, quantiles and counts lead with their own metrics"
_ENDS = r"\.(low|high)$"
_FINDINGS = (
    "miscalibrated|weak-slice|drift|overfitting|train-test-overlap|no-better-than-baseline|"
    "score-drift|decay|dependent-rows|input-mismatch|version-mismatch"
)
_OTHER_METHOD = "Some intervals have another method"
_GOALS = "A goal's threshold holds on new rows 95% of the time"
_EVIDENCE = "Findings have new tests, and are ruled out only on evidence"

CHANGES: dict[str, tuple[RuleChange, ...]] = {
    "0.2.0": (
        RuleChange("A booster stops at its best round", "", _described_as("at its best round")),
        RuleChange("Outputs on a log scale are exponentiated", "", _described_as("exponentiated")),
        RuleChange("A confidence is turned into a score", "", _described_as("as the confidence")),
        RuleChange(
            "Scores that are no probabilities are not measured as such",
            r"\.scores$|log_loss|brier|\.ece\b|^(calibration|headline|importance)",
            _lost_probabilities,
        ),
        RuleChange("Labels that the model does not know are one class", "", _pools_labels),
        RuleChange(
            "Rows of weight zero are left out",
            r"^(?!models\.\d+\.splits\.\w+\.metrics\.\w+\.value$|comparisons\..*\.difference$)",
            lambda pair, old, new: any(each.rows_without_weight for each in new.readings),
        ),
        RuleChange(
            "The largest error of several outputs is their largest, not the mean of their largest",
            r"\.max_error\b",
            lambda pair, old, new: len(new.targets) > 1 and ".parts." not in pair.path,
        ),
        RuleChange(_HEADLINES, r"^headline\b", _leads_with_new_metrics),
        RuleChange(
            _HEADLINES,
            r"^(soundness\.row_overlap\.metrics_without|slices\..*\.gaps)\.\w+$",
            _chosen_by_headline,
        ),
        RuleChange(
            _HEADLINES,
            r"^leaderboard.*\.(metric|ranking|conclusion|better_on|worse_on)\b",
            _ranks_by_new_headline,
        ),
        RuleChange(
            _HEADLINES, r"\.cross_validation\.(metric|learning_curve)\b", _folds_by_new_headline
        ),
        RuleChange(
            "A quantile model's baseline is that quantile, not the mean",
            r"^baseline\.metrics\.",
            lambda pair, old, new: "pinball_loss" in new.headline,
        ),
        RuleChange(_OTHER_METHOD, _ENDS, lambda pair, old, new: pair.other_method),
        RuleChange(_OTHER_METHOD, rf"\.(gaps|cross_validation)\..*{_ENDS}"),
        RuleChange(_OTHER_METHOD, rf"\.median_ae{_ENDS}"),
        RuleChange(
            _OTHER_METHOD,
            r"^comparisons\..*\.(low|high|p_value|p_adjusted)$",
            _rests_on_other_method,
        ),
        RuleChange(
            _OTHER_METHOD, r"^leaderboard.*\.(conclusion|better_on|worse_on)", _comparisons_moved
        ),
        RuleChange(_GOALS, r"^trade_off\.(points\.min_(precision|recall)|(parts\..*\.)?sweep)\b"),
        RuleChange(_GOALS, r"^trade_off\.(chosen|parts)\b|\.operating_point\b", _has_goal),
        RuleChange(
            "A model's own threshold is the one that it states",
            r"(^trade_off\.(points\.own|chosen)|\.operating_point)\.threshold$",
            lambda pair, old, new: new.candidate.threshold is not None,
        ),
        RuleChange(_EVIDENCE, rf"^(findings|checked|soundness\.checks)\.({_FINDINGS})|^undecided"),
        RuleChange(
            _EVIDENCE, r"^(weak_slices|soundness\.drift|generalisation\.(metric|conclusion))"
        ),
        RuleChange("A group of under 10 rows gets no figures", r"^slices", _is_small_group),
        RuleChange(
            "Slices count the rows that have no target",
            r"^slices",
            lambda pair, old, new: new.readings[0].rows_without_target,
        ),
        RuleChange("The reliability diagram's bins hold rows", r"^calibration\.(bins|binning)"),
        RuleChange(
            "Importance uses the model's own loss",
            r"^importance",
            lambda pair, old, new: "d2" in new.definitions,
        ),
        RuleChange("A pass needs more evidence", r"^verdict\b"),
        RuleChange("More is measured", r"^comparisons\.", _compares_new_metric),
        RuleChange("More is measured", "", lambda pair, old, new: pair.added),
    ),
}


def release_of(report: Report) -> str:
    return (
        "0.1.0" if report.format_version == 1 else report.provenance.versions.get("reportgen", "")
    )


def changes_since(release: str) -> list[RuleChange]:
    """Those of every later release. An unknown release gets none."""
    made = _numbered(release)
    return [row for later, rows in CHANGES.items() if () < made < _numbered(later) for row in rows]


def _numbered(release: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", release)[:3])
