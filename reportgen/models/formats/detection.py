"""Telling from its first bytes what a model file is, whatever it is called."""

import io
import re
import zipfile
from pathlib import PurePath

from reportgen.models.files import ModelError, check_unpacked_size, damaged
from reportgen.models.formats.registry import ModelFormat, model_formats
from reportgen.models.safety.guard import NEURAL_REMEDY

_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".jsonl", ".ndjson"}
_NEURAL_SUFFIXES = {".pt", ".pth", ".ckpt", ".h5", ".hdf5", ".keras", ".safetensors", ".tflite"}
_TORCH_MAGIC = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
_SWAPPED = "looks like a table, not a model. The model comes first: reportgen build MODEL TEST"


def identify(data: bytes, name: str) -> ModelFormat:
    """The format of an unpacked file, or a refusal that says what it is instead."""
    suffixes = {suffix.lower() for suffix in PurePath(name).suffixes}
    if not data:
        raise ModelError("is empty. Copy or save it again.")
    if data.startswith(b"version https://git-lfs"):
        raise ModelError("is a Git LFS pointer, not the model itself. Fetch it with: git lfs pull")
    if data.startswith((_TORCH_MAGIC, b"\x89HDF")):
        raise ModelError(NEURAL_REMEDY)
    if data.startswith(b"PK\x03\x04"):
        return _identify_archive(data)
    for found in model_formats():
        if found.recognises(data):
            return found
    if suffixes & _NEURAL_SUFFIXES:
        raise ModelError(NEURAL_REMEDY)
    if suffixes & _TABLE_SUFFIXES or re.match(
        rb"PAR1|[^\x00\n{<]*[,;\t][^\x00\n]*\n", data[: 2**16]
    ):
        raise ModelError(_SWAPPED)
    titles = ", ".join(each.title for each in model_formats() if each.title)
    raise ModelError(
        f"is not a model file that reportgen reads: {titles}. For any other model, save its "
        "predictions to a file and use `reportgen score`."
    )


def _identify_archive(data: bytes) -> ModelFormat:
    try:
        entries = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except zipfile.BadZipFile as error:
        raise damaged(error) from error
    names = {PurePath(entry.filename).name for entry in entries}
    for found in model_formats():
        if found.archive_member in names:
            check_unpacked_size(sum(entry.file_size for entry in entries))
            return found
    if names & {"data.pkl", "model.weights.h5"}:
        raise ModelError(NEURAL_REMEDY)
    if "workbook.xml" in names:
        raise ModelError(_SWAPPED)
    raise ModelError("is a ZIP archive. Unpack it, and pass the model file or folder inside.")
