"""The HTML report in a real Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests import reports
from tests.render.reading import rendered

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
DESKTOP, PHONE = {"width": 1400, "height": 900}, {"width": 375, "height": 720}

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """Opens a task's report, and fails on any console message, error or request."""
    folder = tmp_path_factory.mktemp("pages")

    @contextmanager
    def open_report(task, viewport=DESKTOP, **options):
        path = folder / f"{task}.html"
        path.write_bytes(rendered(task).files["report.html"])
        trouble, requests = [], []
        with browser.new_context(viewport=viewport, offline=True, **options) as context:
            page = context.new_page()
            page.on("console", lambda message: trouble.append(message.text))
            page.on("pageerror", trouble.append)
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            yield page
        assert trouble == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield open_report
        browser.close()


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_it_is_accessible(visit, task):
    with visit(task) as page:
        # Preloading would have axe itself make requests.
        results = Axe().run(page, options={"preload": False, "resultTypes": ["violations"]})
        serious = [
            (violation["id"], violation["nodes"][0]["html"])
            for violation in results.response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
        assert serious == []


@pytest.mark.parametrize("task", reports.TASKS)
def test_it_loads_whole_and_fits_a_phone(visit, task):
    with visit(task, PHONE) as page:
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        assert page.evaluate("[...document.fonts].every((font) => font.status == 'loaded')")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_the_contents_list_follows_the_reader(visit):
    with visit("binary") as page:
        current = page.locator(".contents a[aria-current]")
        expect(current).to_have_text("Summary")
        page.locator("#reference").evaluate("(section) => section.scrollIntoView()")
        expect(current).to_contain_text("Reference tables")
        expect(current).to_be_in_viewport()


def test_definitions_show_on_hover_and_on_focus(visit):
    meaning = reports.report("multiclass").definitions["precision"].meaning
    with visit("multiclass") as page:
        term = page.locator("#performance .term", has_text="Precision").first
        tip = page.get_by_role("tooltip")
        term.hover()
        expect(tip).to_have_text(meaning)
        page.keyboard.render_worker("Escape")
        expect(tip).to_be_hidden()
        term.focus()
        expect(tip).to_have_text(meaning)


def test_tables_sort_by_the_unrounded_figures(visit):
    parts = reports.report("multiclass").candidate.splits.test.parts
    recall = {part.name: part.metrics["recall"].value for part in parts}
    with visit("multiclass") as page:
        button = page.get_by_role("button", name="Sort by Recall").first
        names = button.locator("xpath=ancestor::table").locator("tbody th")
        for descending in (False, True):
            button.render_worker("Enter")
            order = [recall[name] for name in names.all_inner_texts()]
            assert order == sorted(recall.values(), reverse=descending)


def test_it_reads_the_same_with_scripts_off(visit):
    with visit("binary") as page:
        page.locator(".slider").evaluate("(slider) => slider.remove()")
        expected = page.locator("main").inner_text().split()
    with visit("binary", java_script_enabled=False) as page:
        assert page.locator("main").inner_text().split() == expected
        assert page.locator(".term").first.get_attribute("title")
