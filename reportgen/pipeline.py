"""From a model and data to the record."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from reportgen.analyses.assemble import assemble
from reportgen.errors import InputError
from reportgen.inputs import provenance
from reportgen.inputs.custom_metrics import load_metrics
from reportgen.inputs.sources import open_sources
from reportgen.inputs.theme import read_theme
from reportgen.models.environments import as_recorded
from reportgen.options import FIGURE_OPTIONS, GOALS, NAMED_TRANSFORMS, Options, names, parse_options
from reportgen.policy import Policy, judge, load_policy
from reportgen.policy.audit import stored_policy
from reportgen.progress import Progress, unwatched
from reportgen.record.report import Report
from reportgen.scoring.executors.local import workers
from reportgen.scoring.run import score_all

# What a recomputation takes from the record. None of these names a file or runs code.
_REPEATED = (*FIGURE_OPTIONS, *GOALS, "slice", "cv", "image", "examples", "name")


def run(model: Any, data: Any, options: Options, progress: Progress = unwatched) -> Report:
    """Evaluate `model` on `data` or, with no model, the predictions in `data`."""
    policy = load_policy(Path(options.policy)) if options.policy else None
    report = _measure(model, data, options, policy, progress)
    return report.model_copy(update={"verdict": judge(policy, report)}) if policy else report


def recompute(
    report: Report,
    model: Path | None,
    test: Path,
    given: Mapping[str, Any],
    progress: Progress = unwatched,
) -> Report:
    """Evaluate again with the report's settings. Files and code come from `given` options only."""
    made = report.provenance
    settings = {name: value for name, value in made.options.items() if name in _REPEATED}
    if made.options.get("target_transform") in NAMED_TRANSFORMS:
        settings["target_transform"] = made.options["target_transform"]
    if "train" not in given and "split" not in settings:
        settings.pop("cv", None)
    if model and "preprocess" not in given:
        settings["no_preprocess"] = True  # whatever lies beside the model now
    options = parse_options({**settings, **given, "seed": made.seed}, "The record's options")
    policy = load_policy(Path(options.policy)) if options.policy else stored_policy(report)
    with as_recorded(made):
        fresh = _measure(model, test, options, policy, progress)
    with suppress(InputError):  # a rule on a custom metric that was not given cannot be judged
        return fresh.model_copy(update={"verdict": judge(policy, fresh)}) if policy else fresh
    return fresh


def _measure(
    model: Any, data: Any, options: Options, policy: Policy | None, progress: Progress
) -> Report:
    try:
        look, custom = read_theme(options), load_metrics(options.metric)
        timed = provenance.fixed_time() is None
        progress("Loading", None)
        models, datasets, options = open_sources(model, data, options)
        slices = [*names(options.slice), *(policy.slice_columns if policy else ())]
        with workers(options.scheduler) as pool:
            scoring = score_all(models, datasets, options, slices, pool, progress)
            judged = policy.file if policy and options.policy else None
            origin = provenance.describe(models, scoring.files, options, judged)
            return assemble(scoring, options, custom, origin, look, progress, timed=timed)
    except SystemExit as stop:
        raise InputError(
            f"The model's code, or a metric's, called sys.exit({stop.code!r}), so the evaluation "
            'did not finish. Remove that call, or put it under `if __name__ == "__main__":`.'
        ) from stop
