"""What a saved model's bytes show of the libraries that wrote it. Nothing is unpickled."""

import pickle
import re
from collections.abc import Sequence
from dataclasses import dataclass

from reportgen.models.environments.libraries import SKLEARN, minor

_SKLEARN_STAMP = re.compile(
    rb"_sklearn_version.{1,200}?(\d\.\d{1,3}(?:\.\d{1,3})?(?:\.post\d|rc\d)?)", re.DOTALL
)
# A booster's configuration is JSON up to XGBoost 1.5, and UBJSON since.
_XGBOOST_JSON = re.compile(rb'"version": ?\[(\d{1,2}), ?(\d{1,2}), ?(\d{1,2})\]')
_XGBOOST_UBJSON = re.compile(rb"\x07version\[#L\x00{7}\x03i(.)i(.)i(.)", re.DOTALL)
_OLD_ENCODER = re.compile(rb"\x0d(?:\x00{3})?feature_names[\x94qr]")
_LIGHTGBM_FORMAT = re.compile(rb"tree(?:\n|\\n|\\u000a)version=v(\d)")

# The start of a module's name. With the dot, a word in a vocabulary is not taken for one.
_NAMED_BY = {
    "catboost": b"catboost.core",
    "category-encoders": b"category_encoders.",
    "cloudpickle": b"cloudpickle.cloudpickle",
    "dill": b"dill._dill",
    "feature-engine": b"feature_engine.",
    "imbalanced-learn": b"imblearn.",
    "lightgbm": b"lightgbm.basic",
    "patsy": b"statsmodels.",
    "pyarrow": b"pyarrow.lib",
    "skops": b'"_skops_version"',
    "statsmodels": b"statsmodels.",
    "xgboost": b"xgboost.core",
}
# Names that only some versions write: the library, the first such version, and the first without.
_SIGNS: tuple[tuple[tuple[bytes, ...], str, str | None, str | None], ...] = (
    ((b"numpy.core.",), "numpy", None, "2"),
    ((b"__randomstate_ctor", b"__bit_generator_ctor"), "numpy", "1.24", None),
    ((b"numpy._core.",), "numpy", "2", None),
    ((b"scipy.sparse._",), "scipy", "1.8", None),
    ((b"pandas.core.frame",), "pandas", None, "3"),
    ((b"pandas.core.series",), "pandas", None, "3"),
    ((b"pandas.core.indexes.numeric",), "pandas", None, "2"),
    ((b"_unpickle_block",), "pandas", "1.4", None),
    ((b"pandas.core.internals.blocks", b"new_block"), "pandas", "1.3", None),
    ((b"category_encoders.", b"feature_names_out_"), "category-encoders", "2.6", None),
    ((b"feature_engine.", b"input_shape_"), "feature-engine", None, "1.1"),
)
# From version 3, pandas gives its classes' module as plain "pandas".
_PANDAS_3 = re.compile(
    rb"pandas(?:\n|\x94\x8c.)(?:DataFrame|Series|Index|RangeIndex|StringDtype)[\n\x94]", re.DOTALL
)


@dataclass(frozen=True)
class LibraryEvidence:
    """What a saved model shows of the libraries that it needs.

    `versions` are the releases to run; `floors` (inclusive) and `ceilings` bound the others.
    """

    libraries: frozenset[str]
    versions: dict[str, str]
    floors: dict[str, str]
    ceilings: dict[str, str]
    oldest_python: int


def sklearn_version(data: bytes) -> str | None:
    """The version that scikit-learn wrote into a pickle, joblib stream or skops schema."""
    stamp = _SKLEARN_STAMP.search(data)
    return stamp[1].decode() if stamp else None


def read_evidence(files: Sequence[bytes]) -> LibraryEvidence:
    """Read a model's bytes, and then its parts'. Where they disagree, the earlier file decides."""
    libraries: set[str] = set()
    versions: dict[str, str] = {}
    floors: dict[str, str] = {}
    ceilings: dict[str, str] = {}
    for data in files:
        named = {name for name, sign in _NAMED_BY.items() if sign in data}
        found = {
            SKLEARN: sklearn_version(data),
            "xgboost": xgboost_version(data) if "xgboost" in named else None,
            "lightgbm": _lightgbm_version(data) if "lightgbm" in named else None,
        }
        libraries |= named
        versions = {name: version for name, version in found.items() if version} | versions
        for names, library, floor, ceiling in _SIGNS:
            if all(name in data for name in names):
                if floor:
                    floors[library] = max(floor, floors.get(library, floor), key=minor)
                if ceiling:
                    ceilings[library] = min(ceiling, ceilings.get(library, ceiling), key=minor)
        if "category-encoders" in named and (ceiling := _category_encoders_ceiling(data)):
            ceilings["category-encoders"] = ceiling
        if _before_feature_engine_1_3(data, found[SKLEARN]):
            ceilings.setdefault("feature-engine", "1.3")
        if _PANDAS_3.search(data):
            floors["pandas"] = "3"
    protocol_5 = any(data.startswith(pickle.PROTO + b"\x05") for data in files)
    return LibraryEvidence(frozenset(libraries), versions, floors, ceilings, 8 if protocol_5 else 7)


def _category_encoders_ceiling(data: bytes) -> str | None:
    """Version 2.5.1 gave TargetEncoder a `hierarchy`, and 2.6 renamed `feature_names`."""
    if b"feature_names_out_" in data or not _OLD_ENCODER.search(data):
        return None
    return "2.5.1" if b"TargetEncoder" in data and b"hierarchy" not in data else "2.6"


def _before_feature_engine_1_3(data: bytes, sklearn: str | None) -> bool:
    """Later transformers keep their columns' names, ahead of the count, and fail without them."""
    if sklearn is None or minor(sklearn) > (1, 0):
        return False
    start, count = data.find(b"feature_engine."), data.find(b"n_features_in_")
    return 0 <= start < count and data.find(b"feature_names_in_", 0, count) < 0


def xgboost_version(data: bytes) -> str | None:
    """The version that XGBoost wrote into a pickle or a file of its own."""
    if found := _XGBOOST_UBJSON.search(data):
        return ".".join(str(ord(part)) for part in found.groups())
    if found := _XGBOOST_JSON.search(data):
        return b".".join(found.groups()).decode()
    # Before 1.0 a booster was saved with no configuration at all.
    return None if b"learner" in data else "0.90"


def _lightgbm_version(data: bytes) -> str | None:
    """LightGBM states only its format, so this is the last release that writes such a file.

    None stands for any current release, which also reads a bare booster of every format.
    """
    found = _LIGHTGBM_FORMAT.search(data)
    if found is None or int(found[1]) >= 4 or b"lightgbm.sklearn" not in data:
        return None
    if found[1] != b"3":
        return "2.2.3"
    if b"fitted_" in data:
        return "3.3.5"
    return "3.0.0" if b"_n_features_in" in data else "2.3.1"
