import errno
import os
from pathlib import Path

import pytest

from reportgen.delivery import outputs
from reportgen.errors import InputError, ReportgenError
from reportgen.record.storage import dumps
from tests.policy.records import record

SIGNED = b"%PDF-1.7\n<< /Type /Sig /ByteRange [0 10 20 30] >>"
EARLIER = {"report.html": b"old page", "report.pdf": SIGNED, "report.json": b"old record"}
LATER = dict.fromkeys(("report.md", *EARLIER), b"new")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_files_land_in_a_new_folder_with_the_usual_permissions(tmp_path):
    folder = tmp_path / "a" / "b"
    outputs.check_writable(folder)
    assert contents(tmp_path) == {}
    assert outputs.write(folder, LATER) == [folder / name for name in LATER]
    assert contents(folder) == LATER
    (tmp_path / "plain").touch()
    assert (folder / "report.md").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("out", ["file", "file/below", "taken"])
def test_an_unusable_folder_is_refused(tmp_path, out):
    (tmp_path / "file").touch()
    (tmp_path / "taken" / "report.pdf").mkdir(parents=True)
    with pytest.raises(InputError, match="--out"):
        outputs.check_writable(tmp_path / out)


@pytest.mark.parametrize(
    ("owner", "step", "failing"),
    [(os, "fsync", n) for n in range(4)] + [(Path, "replace", n) for n in range(5)],
)
def test_a_failure_at_any_step_leaves_the_earlier_report_whole(
    tmp_path, monkeypatch, owner, step, failing
):
    outputs.write(tmp_path, EARLIER)
    real, calls = getattr(owner, step), iter(range(99))

    def flaky(*arguments):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(owner, step, flaky)
    with pytest.raises(ReportgenError, match="No space left"):
        outputs.write(tmp_path, LATER)
    assert contents(tmp_path) == EARLIER


def test_every_signed_pdf_is_kept_and_the_user_is_told(tmp_path):
    told = []
    for pdf in (SIGNED, SIGNED + b"another", b"%PDF-unsigned", b"%PDF-latest"):
        outputs.write(tmp_path, {"report.pdf": pdf}, tell=told.append)
    assert set(contents(tmp_path).values()) == {SIGNED, SIGNED + b"another", b"%PDF-latest"}
    kept = [tmp_path / sentence.split()[-1].rstrip(".") for sentence in told]
    assert [path.read_bytes() for path in kept] == [SIGNED, SIGNED + b"another"]


def test_a_named_file_never_replaces_a_signed_pdf(tmp_path):
    outputs.write(tmp_path, EARLIER)
    with pytest.raises(InputError, match="never overwritten"):
        outputs.write_file(tmp_path / "report.pdf", b"draft")
    assert contents(tmp_path) == EARLIER


def test_only_another_run_s_documents_are_set_aside(tmp_path):
    first, second = record(id="first-run"), record(id="second-run")
    (tmp_path / "report.md").write_bytes(b"somebody's own notes")
    outputs.write(tmp_path, {"report.json": dumps(first)}, first)
    outputs.write(tmp_path, {"report.html": b"page of first-run"}, first)
    assert set(contents(tmp_path)) == {"report.md", "report.json", "report.html"}
    outputs.write(tmp_path, {"report.json": dumps(second)}, second)
    assert contents(tmp_path) == {
        "report.md": b"somebody's own notes",
        "report.json": dumps(second),
        "report-earlier.html": b"page of first-run",
    }
