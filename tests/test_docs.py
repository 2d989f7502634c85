"""The manual's commands and examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from tests.delivery import commands
from tests.reports import sample

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
# These need no shell, so they share this process and its imports.
PLAIN_COMMAND = re.compile(r"reportgen [\w ./,=:-]+")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def having(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.fixture
def run_in_demo(tmp_path):
    folder = shutil.copytree(sample("binary")[0], tmp_path / "demo")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command):
        options = {"cwd": folder, "env": os.environ | {"PATH": path}, "stdin": subprocess.DEVNULL}
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout[-1500:] + result.stderr[-1500:]

    run.folder = folder
    return run


@pytest.mark.parametrize("page", having("sh"))
def test_shell_commands(page, run_in_demo):
    script = "".join(blocks(page, "sh"))
    lines = script.replace("\\\n", "").splitlines()
    if not all(map(PLAIN_COMMAND.fullmatch, lines)):
        run_in_demo("bash", "-e", "-c", script)
        return
    with chdir(run_in_demo.folder):
        for line in lines:
            commands.run(line.removeprefix("reportgen "))


@pytest.mark.parametrize("page", having("python"))
def test_python_examples(page, run_in_demo):
    run_in_demo(sys.executable, "-c", "\n".join(blocks(page, "python")))


def test_the_readmes_commands(run_in_demo):
    _, tests, *usage = blocks(ROOT / "README.md", "sh")
    assert tests in (ROOT / ".ci/run").read_text()
    run_in_demo("bash", "-e", "-c", "\n".join(usage))
    assert (run_in_demo.folder / "report/report.pdf").exists()


def test_the_example_settings(run_in_demo):
    (run_in_demo.folder / "reportgen.toml").write_text(blocks(ROOT / "docs/command.md", "toml")[0])
    with chdir(run_in_demo.folder):
        commands.run("build model.pkl test.csv")
    assert "Leaves" in (run_in_demo.folder / "report/report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *PAGES], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
