"""Opening the candidate and the models that it is compared with, each with its own parts."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from reportgen.errors import InputError
from reportgen.models.exposure import with_exposure
from reportgen.models.formats.views import with_missing
from reportgen.models.loading import Loader
from reportgen.models.parts.description import (
    CardTable,
    function_in,
    is_description,
    read_card,
    read_description,
)
from reportgen.models.parts.labels import with_encoder, with_labels, with_threshold
from reportgen.models.parts.neighbours import Opened, read_neighbours
from reportgen.models.parts.prepared import Prepared
from reportgen.models.parts.reading import PartReader
from reportgen.models.parts.targets import TargetTransformed
from reportgen.models.protocol import Model, Origin
from reportgen.options import NAMED_TRANSFORMS, FilePath, LoadingOptions, many, names, pairs
from reportgen.options.values import Label


@dataclass(frozen=True)
class Recipe:
    """One model and all that goes with it. A `preprocess` of None is unstated, and () is none."""

    source: Any
    name: str | None = None
    preprocess: tuple[Any, ...] | None = None
    labels: tuple[tuple[str, Label], ...] = ()
    label_encoder: Any = None
    target_transform: Any = None
    threshold: float | None = None
    missing: str | float | None = None
    code: tuple[str, ...] = ()
    python: FilePath | None = None
    description: Origin | None = None
    card: CardTable | None = None
    settings_card: Mapping[str, Any] | None = None


def open_models(
    candidate: object, options: LoadingOptions, *, positive: Label | None, exposure: str | None
) -> list[Model]:
    """The candidate, then the others. From Python, a dict of `against` gives them their names."""
    against = options.against
    named = against.items() if isinstance(against, Mapping) else map(_named, many(against))
    recipes = [_with_flags(_recipe(candidate, options.name, options), options)]
    recipes += [_recipe(source, str(name) if name else None, options) for name, source in named]
    return [_open(recipe, options.trust, positive, exposure) for recipe in recipes]


def _named(source: Any) -> tuple[str | None, Any]:
    """NAME=MODEL, unless the equals sign belongs to a path, as in runs/depth=3/model.pkl."""
    if not _is_path(source) or Path(source).exists():
        return None, source
    name, equals, path = os.fspath(source).partition("=")
    if equals and not (name.strip() and path):
        raise InputError(f"--against {source} needs both sides: write it as NAME=MODEL.")
    return (name.strip(), path) if equals else (None, source)


def _recipe(source: Any, name: str | None, options: LoadingOptions) -> Recipe:
    plain = Recipe(
        source,
        name,
        missing=options.missing,
        code=tuple(names(options.code)),
        python=options.python,
    )
    if not is_description(source):
        return plain
    described, origin = read_description(Path(source), trust=options.trust)
    stated = "preprocess" in described.model_fields_set
    return Recipe(
        source=described.model,
        name=name or described.name or origin.name,
        preprocess=tuple(described.preprocess) if stated else None,
        labels=tuple(described.labels.items()),
        label_encoder=described.label_encoder,
        target_transform=described.target_transform,
        threshold=described.threshold,
        missing=plain.missing if described.missing is None else described.missing,
        code=(*plain.code, *described.code),
        python=plain.python or described.python,
        description=origin,
        card=described.card,
    )


def _with_flags(recipe: Recipe, options: LoadingOptions) -> Recipe:
    """Options apply to the candidate, in place of what its description says."""
    steps = tuple(step for step in many(options.preprocess) if step is not None)
    if steps and options.no_preprocess:
        raise InputError("--preprocess and --no-preprocess contradict each other. Give only one.")
    if steps or (options.no_preprocess and recipe.preprocess is None):
        recipe = replace(recipe, preprocess=steps)
    labels = tuple(pairs(options.label, "--label CODE=LABEL"))
    if labels or options.label_encoder is not None:
        recipe = replace(recipe, labels=labels, label_encoder=options.label_encoder)
    if options.target_transform is not None:
        recipe = replace(recipe, target_transform=options.target_transform)
    return replace(recipe, settings_card=options.card)


def _open(recipe: Recipe, trust: bool, positive: Label | None, exposure: str | None) -> Model:
    if recipe.labels and recipe.label_encoder is not None:
        raise InputError("--label and --label-encoder both name the classes. Give only one.")
    transform = _transform(recipe.target_transform)
    scaler = None if isinstance(transform, str) else transform
    given: list[Any] = [*(recipe.preprocess or ()), recipe.label_encoder, scaler]
    files = [Path(part) for part in given if _is_path(part) and not function_in(part)]
    source = Path(recipe.source) if _is_path(recipe.source) else recipe.source
    loader = Loader(
        source,
        parts=[path for path in files if path.suffix != ".json"],
        code=[Path(name) for name in recipe.code],
        trust=trust,
        python=recipe.python,
    )
    model = with_missing(loader.model(recipe.name), recipe.missing)
    model.path = source if isinstance(source, Path) else None
    reader = PartReader(loader)
    if recipe.preprocess:
        model = Prepared(model, [step for part in recipe.preprocess for step in reader.steps(part)])
    if recipe.label_encoder is not None:
        model = with_encoder(model, *reader.fitted(recipe.label_encoder, "--label-encoder"))
    if recipe.labels:
        model = with_labels(model, recipe.labels)
    if recipe.threshold is not None:
        model = with_threshold(model, recipe.threshold, positive)
    if scaler is not None:
        model = TargetTransformed(model, *reader.fitted(scaler, "--target-transform"))
    elif transform not in (None, "none"):
        model = TargetTransformed(model, transform, transform)
    mismatches = [each.version_mismatch for each in (model.origin, *reader.origins)]
    model.origin = replace(
        model.origin,
        parts=tuple(reader.origins),
        description=recipe.description,
        card=read_card(recipe.card, recipe.settings_card),
        version_mismatch=next(filter(None, mismatches), None),
    )
    return Opened(
        with_exposure(model, exposure),
        partial(read_neighbours, loader, model.path, files),
        steps_stated=recipe.preprocess is not None,
        scale_stated=transform is not None,
    )


def _transform(given: Any) -> Any:
    """One of the named transforms as a string, a file as a Path, or an object."""
    if not _is_path(given):
        return given
    if isinstance(given, str) and given in NAMED_TRANSFORMS:
        return given
    if not Path(given).exists():
        raise InputError(
            f"--target-transform {given} is neither a file nor one of "
            f"{', '.join(NAMED_TRANSFORMS)}. Name what was done to the target for training."
        )
    return Path(given)


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)
