import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import reportgen
from tests.analyses.diagnosing import logistic_world


@pytest.fixture
def rows():
    _, chance, truth = logistic_world(400)
    return pd.DataFrame({"y": truth, "score": chance, "region": np.repeat(list("abcd"), 100)})


@pytest.mark.parametrize("parts", [1, 4])
def test_a_group_with_no_targets_is_in_the_record_with_no_figures(rows, parts, tmp_path):
    rows["y"] = rows.y.mask(rows.region == "d").astype("Int64")
    for part in range(parts):
        rows[400 // parts * part :][: 400 // parts].to_csv(tmp_path / f"{part}.csv", index=False)
    groups = reportgen.score(tmp_path, slice="region").slices.columns[0].groups
    assert [(g.name, g.rows, g.rows_left_out) for g in groups[2:]] == [("c", 100, 0), ("d", 0, 100)]
    assert {each.value for each in groups[3].metrics.values()} == {None}


def test_rows_of_weight_zero_are_counted_apart(rows):
    rows["w"] = np.arange(400) % 4
    rows["y"] = rows.y.mask(rows.index < 8).astype("Int64")
    report = reportgen.score(rows, weight="w")
    reading, test = report.readings[0], report.candidate.splits.test
    assert (reading.rows_without_target, reading.rows_without_weight, test.rows) == (8, 98, 294)
    known = rows[8:]
    expected = roc_auc_score(known.y.astype(int), known.score, sample_weight=known.w)
    assert test.metrics["roc_auc"].value == pytest.approx(expected)
