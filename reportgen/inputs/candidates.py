"""Opening the candidate and the models that it is compared with."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from reportgen.inputs.models import load_model
from reportgen.inputs.models.interface import Model
from reportgen.options import Options, many


def open_models(candidate: Any, options: Options) -> list[Model]:
    """From Python, a dict of `against` gives the other models their names."""
    against = options.against
    named = against.items() if isinstance(against, Mapping) else [(None, m) for m in many(against)]
    return [
        load_model(
            Path(source) if isinstance(source, str | PathLike) else source,
            code=options.code_files,
            trust=options.trust,
            name=name,
        )
        for name, source in [(None, candidate), *named]
    ]
