"""How well does the candidate do on the test rows?"""

from functools import partial

from reportgen.analyses.evidence import Evidence, Outcome
from reportgen.analyses.splits import at_most
from reportgen.record.base import Code
from reportgen.record.sections.performance import Baseline, Performance, Split
from reportgen.tasks.kind import Results


def analyse(evidence: Evidence, test: Split, baseline: Baseline) -> Outcome[Performance]:
    rows, kind = evidence.test.candidate, evidence.kind
    sample = partial(at_most, rows, seed=evidence.seed)
    section, findings = kind.summarise(
        Results(
            rows, test, baseline, evidence.definitions, evidence.headline, evidence.targets, sample
        )
    )
    return Outcome(section, findings, (Code.IMBALANCE,) if rows.classes else ())
