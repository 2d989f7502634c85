"""The result as Python users hold it: the record, which can save and show itself."""

import html
import warnings
from collections.abc import Collection
from pathlib import Path

from pydantic import PrivateAttr

from reportgen.delivery import outputs
from reportgen.errors import ReportgenError
from reportgen.formats import DEFAULT_FORMATS, parse_formats
from reportgen.options import FilePath
from reportgen.record.base import Estimate
from reportgen.record.report import Report
from reportgen.render import documents


class Evaluation(Report):
    """Every field of report.json, as typed attributes."""

    _templates: Path | None = PrivateAttr(None)

    @classmethod
    def of(cls, report: Report, templates: FilePath | None = None) -> "Evaluation":
        evaluation = cls.model_construct(**dict(report))
        evaluation._templates = Path(templates) if templates else None
        return evaluation

    @property
    def metrics(self) -> dict[str, Estimate]:
        """The candidate's metrics on the test rows."""
        return self.candidate.splits.test.metrics

    def save(
        self, folder: FilePath = "report", format: str | Collection[str] = DEFAULT_FORMATS
    ) -> list[Path]:
        """Write the documents, as --out and --format do, and return their paths."""
        outputs.check_writable(Path(folder))
        made = documents(self, parse_formats(format), self._templates)
        paths = outputs.write(Path(folder), made.files, self, warnings.warn)
        for warning in made.warnings:
            warnings.warn(warning, stacklevel=2)
        if made.failure:
            raise ReportgenError(made.failure)
        return paths

    def __repr__(self) -> str:
        return f"<Evaluation {self.id}: {self.performance.answer} Verdict: {self.verdict.status}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        """In a frame of its own, so that the report's styles and the notebook's stay apart."""
        page = documents(self, {"html"}, self._templates).files["report.html"].decode()
        return (
            f'<iframe title="{html.escape(self.title)}" sandbox="allow-scripts" '
            f'style="width:100%;height:48rem;border:0" srcdoc="{html.escape(page)}"></iframe>'
        )
