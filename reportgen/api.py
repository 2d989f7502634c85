"""From a model and data to the record."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reportgen.analyses.assemble import assemble
from reportgen.inputs import provenance
from reportgen.inputs.look import read_look
from reportgen.inputs.own_metrics import load_metrics
from reportgen.inputs.sources import open_sources
from reportgen.options import FIGURE_OPTIONS, Options, names, parse_options
from reportgen.policy import judge, load_policy
from reportgen.progress import Progress, unwatched
from reportgen.record.report import Report
from reportgen.scoring.run import score_all
from reportgen.scoring.workers import workers


def run(model: Any, data: Any, options: Options, progress: Progress = unwatched) -> Report:
    """Evaluate `model` on `data` or, with no model, the predictions in `data`."""
    policy = load_policy(Path(options.policy)) if options.policy else None
    look, custom = read_look(options), load_metrics(options.metric)
    timed = provenance.fixed_time() is None
    progress("Loading", None)
    models, datasets, options = open_sources(model, data, options)
    slices = [*names(options.slice), *(policy.slice_columns if policy else ())]
    with workers(options.scheduler) as pool:
        scoring = score_all(models, datasets, options, slices, pool, progress)
        origin = provenance.describe(models, scoring.files, options)
        report = assemble(scoring, options, custom, origin, look, progress, timed=timed)
    return report.model_copy(update={"verdict": judge(policy, report)}) if policy else report


def recompute(
    report: Report,
    *,
    model: Path | None,
    test: Path,
    code: Sequence[Path] = (),
    trust: bool = False,
    metrics: Sequence[str] = (),
) -> Report:
    """The candidate on the test file again. Nothing that runs code is taken from the record."""
    recorded = {k: v for k, v in report.provenance.options.items() if k in FIGURE_OPTIONS}
    own = {"code": tuple(code), "trust": trust, "metric": tuple(metrics)}
    slices = [sliced.column for sliced in report.slices.columns] if report.slices else []
    given = recorded | own | {"seed": report.provenance.seed, "slice": slices}
    return run(model, test, parse_options(given, "The record's options"))
