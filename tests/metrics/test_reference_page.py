import re
import runpy
from pathlib import Path

import pytest

from reportgen.stats.measure import values
from tests.metrics.cases import binary

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "metrics.md").read_text(encoding="utf-8")


def test_the_page_is_current():
    script = runpy.run_path(str(DOCS / "metric_reference.py"))
    assert script["page"]() == PAGE, "Run: python docs/metric_reference.py"


def test_the_pages_own_metric_works():
    example = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], example)
    found = values(binary([1, 0, 1], [1, 1, 0]), ["profit"], [example["profit"]])
    assert found["profit"] == pytest.approx((35 - 5) / 3)
