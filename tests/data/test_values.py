"""Cells become what the model was trained on."""

import json
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen.data.columns import ColumnSpec
from reportgen.data.formats.detection import open_table
from tests.data.reading import (
    category,
    date,
    number,
    plain,
    read,
    refusal,
    save,
    shrink_batches,
    text,
    values,
)


@pytest.fixture(params=["one batch", "many batches"])
def column(request, tmp_path, monkeypatch):
    """Saves cells as column x, beside one that gives no clue."""
    if request.param == "many batches":
        shrink_batches(monkeypatch, rows=1, block=8)

    def write(*cells, separator=",", beside="1"):
        lines = [f'"{cell}"{separator}"{beside}"\n' for cell in cells]
        return save(tmp_path, f"x{separator}y\n" + "".join(lines))

    return write


def typed(found):
    return [(type(value), value) for value in found]


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_floats_round_trip(tmp_path, floats):
    path = save(tmp_path, "x\n" + "\n".join(map(repr, floats)))
    assert values(path, number("x"))["x"] == floats


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", "", " ", "NA", "#N/A", "null", " 2 "], [1, None, None, None, None, None, 2]),
        (["TRUE", "false"], [1, 0]),
        (["+1", "−2.5", "1E3", ".5", "-inf"], [1, -2.5, 1000, 0.5, -np.inf]),
        (["1,234", "12", "1,234,567"], [1234, 12, 1234567]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "1.234,5"], [1.234, 1234.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1 234,5", "1,5E-3"], [1234.5, 0.0015]),
        (["1,23,456"], [123456]),
        (["9007199254740993"], [9007199254740993]),
    ],
)
def test_numbers(column, cells, numbers):
    assert values(column(*cells), number("x"), header=True)["x"] == numbers


def test_another_column_or_the_option_settles_the_decimal_mark(column):
    assert values(column("1,234", beside="0.5"), number("x"))["x"] == [1234]
    assert values(column("1,234", beside="0,5"), number("x"))["x"] == [1.234]
    assert values(column("1.234", separator=";", beside="0,5"), number("x"))["x"] == [1234]
    assert values(column("1.234", separator=";", beside="0.5"), number("x"))["x"] == [1.234]
    assert values(column("1,234"), number("x"), decimal=".")["x"] == [1234]
    assert values(column("1.234"), number("x"), decimal=",")["x"] == [1234]


@pytest.mark.parametrize(
    ("cells", "file"),
    [
        (["12", "1,234"], {}),
        (["1.234", "2.345"], {"separator": ";"}),
        (["1.234", "1,234"], {}),
        (["1.234", "2.345", "1,5"], {}),
        (["1.234", "2.345", "1,5"], {"separator": ";", "beside": "0.5"}),
        (["12,345", "23,456", "12,34"], {"beside": "0.5"}),
        (["1.234", "2.345", "1.23"], {"separator": ";", "beside": "0,5"}),
        (["0.5", "0.25", "0,5"], {}),
    ],
)
def test_a_doubtful_decimal_mark_is_refused(column, cells, file):
    message = refusal(column(*cells, **file), number("x"))
    assert "column 'x'" in message and "--decimal" in message


@pytest.mark.parametrize("word", ["twelve", "0x1F", "1_000", "12%", "$5", "1.2.3", "-", "1 2"])
def test_a_word_among_numbers(column, word):
    message = refusal(column("1", "2", word, "4"), number("x"))
    assert f"test.csv, line 4, column 'x': '{word}' is not a number" in message


@pytest.mark.parametrize(
    ("categories", "cells", "wanted", "unseen"),
    [
        (("007", "7"), ["007", "7"], ["007", "7"], 0),
        (("02134", "10001"), ["2134", "10001.0", "99"], ["02134", "10001", "99"], 1),
        (("02134", "002134"), ["2134"], ["2134"], 1),
        (("07", "08"), ["007"], ["007"], 1),
        (("20", "60"), ["020"], ["20"], 0),
        (("1.1", "2.50"), ["1.10", "2.5"], ["1.10", "2.50"], 1),
        ((1, 2), ["1.0", "02", "3"], [1, 2, 3], 1),
        ((1, 2), ["1", "z"], [1, "z"], 1),
        ((1.0, 2.5), ["1", "2,5"], [1.0, 2.5], 0),
        ((2**60, 2**60 + 1), [str(2**60 + 1)], [2**60 + 1], 0),
        ((False, True), ["TRUE", "0", "1.0", " false"], [True, False, True, False], 0),
        ((0, 1), ["True", "FALSE"], [1, 0], 0),
        (("no", "yes"), ["YES ", "0"], ["yes", "0"], 1),
        (("a", "A"), ["a", "A "], ["a", "A"], 0),
        (("ab", "AB"), ["Ab"], ["Ab"], 1),
        (("WD ", " Private"), ["WD", "private"], ["WD ", " Private"], 0),
        (("NA", "None", "null"), ["NA", "None", "null", ""], ["NA", "None", "null", None], 0),
        (("Na", np.nan), ["NA", "na"], [None, "Na"], 0),
    ],
)
@pytest.mark.parametrize("label", [False, True])
def test_categories(column, categories, cells, wanted, unseen, label):
    path, spec = column(*cells), category("x", *categories, label=label)
    assert typed(values(path, spec)["x"]) == typed(wanted)
    assert sum(batch.unseen[0] for batch in open_table(path).read([spec])) == unseen


def test_an_unknown_na_is_a_label_but_a_missing_feature(column):
    path = column("EU", "NA")
    assert values(path, category("x", "EU", label=True))["x"] == ["EU", "NA"]
    assert values(path, category("x", "EU"))["x"] == ["EU", None]
    assert values(column("1", "NA"), category("x", 0, 1, label=True))["x"] == [1, None]


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["007", "12"], ["007", "12"]),
        (["1", "2", "x"], ["1", "2", "x"]),
        (["null", "None", "NA", ""], ["null", "None", "NA", None]),
        (["0", "1", "NA"], [0.0, 1.0, None]),
        (["1", "None"], ["1", "None"]),
        (["TRUE", "false"], [True, False]),
        ([" yes", "no "], ["yes", "no"]),
        (["1" * 25, "1" * 24 + "2"], ["1" * 25, "1" * 24 + "2"]),
    ],
)
def test_labels_without_known_classes(column, cells, wanted):
    assert typed(values(column(*cells), category("x", label=True))["x"]) == typed(wanted)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "007"],
        ["1", "2", ""],
        ["1", "2", "2.5"],
        ["1", "2", "A1"],
        ["", "", "a"],
        ["True", "FALSE"],
        ["True", "False", ""],
        ["True", "1"],
        ["2024-01-01", "2024-01-02"],
        ["WD ", "New"],
        ["", ""],
    ],
)
def test_an_unknown_column_is_what_pandas_reads_in_every_batch(column, cells):
    path = column(*cells)
    wanted = pd.read_csv(path)["x"]
    found = [batch.columns[0] for batch in open_table(path).read([ColumnSpec("x")])]
    assert {part.dtype for part in found} == {wanted.dtype}
    pd.testing.assert_series_equal(pd.concat(found, ignore_index=True), wanted, check_names=False)


def test_unknown_numbers_follow_the_file(column):
    assert typed(values(column("1.234", separator=";", beside="0,5"))["x"]) == typed([1234])
    assert typed(values(column("1", "2,5", separator=";"))["x"]) == typed([1.0, 2.5])
    assert values(column("1,2", "3,4", beside="0.5"))["x"] == ["1,2", "3,4"]


def test_a_word_long_after_fractions_is_refused(tmp_path, monkeypatch):
    shrink_batches(monkeypatch, rows=100)
    path = save(tmp_path, "x\n" + "0.5\n" * 300 + "oops\n")
    assert "line 302, column 'x': 'oops' is not a number" in refusal(path)


@pytest.mark.parametrize("blank", ["", None, pd.NA])
def test_blanks_take_the_form_that_is_asked_for(column, blank):
    for spec in (text("x", blank=blank), category("x", "a", blank=blank)):
        batches = open_table(column("a", "")).read([spec])
        first, second = (value for batch in batches for value in batch.columns[0])
        assert first == "a" and type(second) is type(blank)


def test_categoricals_have_the_same_codes_in_every_batch(column):
    path = column("b", "", "a", "c")
    for spec, codes in [
        (category("x", "c", "b", "a", categorical=True), [1, -1, 2, 0]),
        (category("x", "c", "b", categorical=True), [1, -1, 2, 0]),
        (category("x", categorical=True), [1, -1, 0, 2]),
    ]:
        batches = open_table(path).read([spec])
        assert [code for batch in batches for code in batch.columns[0].cat.codes] == codes


def test_one_column_under_several_specs(column):
    specs = [number("x"), text("x"), category("x", 0, 1), category("x", False, True)]
    batch = next(open_table(column("01")).read(specs))
    assert typed(plain(part)[0] for part in batch.columns) == typed([1, "01", 1, True])


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["03/04/2025", "", "25/04/2025"], ["2025-04-03", None, "2025-04-25"]),
        (["3/4/2025", "4/25/25 1:05 PM"], ["2025-03-04", "2025-04-25 13:05"]),
        (["03/03/2025", "2025-04-03", "NaT"], ["2025-03-03", "2025-04-03", None]),
        (
            ["3rd April 2025", "Sept 3, 1999", "03APR2025"],
            ["2025-04-03", "1999-09-03", "2025-04-03"],
        ),
        (["12/31/1999 12:00:30.5 AM"], ["1999-12-31 00:00:30.5"]),
        (
            ["2025-04-03T10:00+02:00", "2025-04-04 09:00+0200"],
            ["2025-04-03 08:00Z", "2025-04-04 07:00Z"],
        ),
        (["1743638400000"], ["2025-04-03"]),
    ],
)
def test_dates(column, cells, dates):
    assert values(column(*cells), date("x"))["x"] == [day and pd.Timestamp(day) for day in dates]


def test_hours_stay_as_written_unless_offsets_differ(column):
    same = column("2025-01-01 10:00+02:00", "2025-07-01 10:00+02:00")
    assert list(read(same, date("x"))["x"].dt.hour) == [10, 10]
    differing = column("2025-01-01 10:00+01:00", "2025-07-01 10:00+02:00")
    assert list(read(differing, date("x"))["x"].dt.hour) == [9, 8]


def test_the_order_of_day_and_month_is_settled_or_asked_for(column):
    assert "--date-order" in refusal(column("03/04/2025", "05/06/2025"), date("x"))
    for path, options, month in [
        (lambda: column("03/04/2025"), {"date_order": "dmy"}, 4),
        (lambda: column("03/04/2025"), {"date_order": "mdy"}, 3),
        (lambda: column("03/04/2025", beside="13/01/2025"), {}, 4),
    ]:
        assert read(path(), date("x"), **options)["x"][0].month == month


@pytest.mark.parametrize(
    "cells",
    [
        ["13/01/2025", "01/13/2025"],
        ["2025-01-01", "2025-02-30"],
        ["2025-01-01", "today"],
        ["2025-01-01", "45455"],
        ["2025-01-01", "13/01/55"],
        ["2025-01-01 10:00", "2025-01-01 10:00Z"],
        ["2025-01-01 10:00Z", "2025-01-01 10:00"],
    ],
)
def test_bad_dates_are_refused(column, cells):
    message = refusal(column(*cells), date("x"))
    assert "column 'x'" in message and any(repr(cell) in message for cell in cells)


def test_dates_as_categories(column):
    day = pd.Timestamp("2025-04-13")
    assert values(column("13/04/2025"), category("x", day))["x"] == [day]


def test_typed_columns_keep_their_own_type(tmp_path, monkeypatch):
    shrink_batches(monkeypatch, rows=2)
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["s", "s", "l"], ["s", "m", "l"], ordered=True),
            "when": pd.to_datetime(["2025-01-01", None, "2025-01-03"]).tz_localize("Europe/Paris"),
            "code": ["007", "1", "2"],
            "narrow": np.float32([0.1, 0.2, 0.3]),
        }
    )
    frame.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(read(frame), frame)
    pd.testing.assert_frame_equal(read(tmp_path / "t.parquet"), frame)
    assert values(frame, category("narrow", 0.1, 0.2, 0.3))["narrow"] == [0.1, 0.2, 0.3]


def test_database_types_in_parquet(tmp_path):
    path = tmp_path / "t.parquet"
    columns = {"sum": [Decimal("0.10")], "day": [datetime(2025, 1, 2).date()], "list": [[1]]}
    pq.write_table(pa.table(columns), path)
    assert values(path, number("sum"), date("day")) == {"sum": [0.1], "day": [datetime(2025, 1, 2)]}
    assert "row 1, column 'list'" in refusal(path, category("list", 1))
    assert "is not a number" in refusal(path, number("day"))


def test_typed_numbers_are_not_read_as_grouped(tmp_path):
    frame = pd.DataFrame({"x": [1.234, "NA"], "y": ["0,5", "1,5"]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    for data in (frame, tmp_path / "t.xlsx"):
        for decimal in (None, ","):
            found = values(data, number("x"), number("y"), decimal=decimal)
            assert found == {"x": [1.234, None], "y": [0.5, 1.5]}


def test_json_lines_may_leave_out_keys_and_change_types(tmp_path):
    records = [{"a": 1, "code": "007"}, {"a": "2.5", "b": True, "code": "8"}]
    path = save(tmp_path, "\n\n".join(map(json.dumps, records)), "t.jsonl")
    assert values(path) == {"a": [1.0, 2.5], "code": ["007", "8"], "b": [None, True]}
    assert "t.jsonl, line 3, column 'b'" in refusal(path, date("b"))


def test_arrays():
    assert values(np.array([[1.5, 2], [3, 4]])) == {"1": [1.5, 3], "2": [2, 4]}
    assert values(np.array([["1.5", "a"]])) == {"1": [1.5], "2": ["a"]}
    assert "2-D array" in refusal(np.zeros((2, 2, 2)))
    assert "is a dict" in refusal({})


def test_a_cell_merged_down_a_column_stands_in_each_row(tmp_path):
    frame = pd.DataFrame({"region": ["n", "n", "s"], "id": [1, 2, 3], "y": [5, 6, 7]})
    frame.set_index(["region", "id"]).to_excel(tmp_path / "t.xlsx", merge_cells=True)
    assert values(tmp_path / "t.xlsx") == frame.to_dict("list")


def test_na_in_a_column_of_unknown_text_is_kept_and_noted(column):
    table = open_table(column("EU", "NA"))
    assert [v for batch in table.read([ColumnSpec("x")]) for v in batch.columns[0]] == ["EU", "NA"]
    assert table.notes == ["Text spelt NA, None or null was kept, not made missing."]
