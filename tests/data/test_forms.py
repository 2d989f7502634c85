"""A table gives the same values in every form, and a damaged one never gives wrong ones."""

from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reportgen.errors import InputError
from tests.data.forms import (
    CHOICES,
    CITIES,
    CODES,
    COMPRESSORS,
    NAMES,
    ROWS,
    SPECS,
    TYPED,
    Form,
    columns_of,
    frame_of,
)
from tests.data.reading import save, shrink_batches, values

SINGLE_CHANGES = [{key: choice} for key, choices in CHOICES.items() for choice in choices[1:]]
notes = st.text("abé ,;|\t\n\"'#", max_size=12).map(lambda inner: f"x{inner}z")
row = st.tuples(
    st.none() | st.integers(-(10**9), 10**9).map(lambda count: count / 1000),
    st.integers(0, 10**7),
    st.integers(0, 120),
    st.sampled_from(CITIES),
    st.sampled_from(CODES),
    st.dates(datetime(1975, 1, 1).date(), datetime(2029, 1, 1).date()).map(
        lambda day: datetime(day.year, day.month, day.day)
    ),
    st.booleans(),
    st.none() | notes,
    st.sampled_from(["no", "yes", None]),
)
# ROWS holds the cells that settle the decimal mark and the order of day and month.
tables = st.lists(row, max_size=8).flatmap(lambda rows: st.permutations(rows + ROWS))
forms = st.fixed_dictionaries({k: st.sampled_from(c) for k, c in CHOICES.items()}).map(Form)


@pytest.mark.parametrize("expected", [NAMES, ()], ids=["names known", "names unknown"])
@pytest.mark.parametrize("changes", SINGLE_CHANGES, ids=ascii)
def test_each_form_of_text_gives_the_same_values(tmp_path, changes, expected):
    path = save(tmp_path, Form(changes).save(ROWS))
    assert values(path, *SPECS, expected=expected) == columns_of(ROWS)


@pytest.mark.parametrize("form", TYPED)
def test_each_typed_form_gives_the_same_values(tmp_path, form):
    assert values(TYPED[form](frame_of(ROWS), tmp_path), *SPECS) == columns_of(ROWS)


@settings(max_examples=80)
@given(tables, forms, st.booleans(), st.none() | st.integers(16, 200))
def test_any_table_in_any_mix_of_forms(tmp_path, rows, form, hinted, block):
    with pytest.MonkeyPatch.context() as patch:
        if block:
            shrink_batches(patch, block=block)
        found = values(save(tmp_path, form.save(rows)), *SPECS, expected=NAMES if hinted else ())
    assert found == columns_of(rows)


@given(tables, st.sampled_from(list(TYPED)))
def test_any_table_in_any_typed_form(tmp_path, monkeypatch, rows, form):
    shrink_batches(monkeypatch)
    found, wanted = values(TYPED[form](frame_of(rows), tmp_path), *SPECS), columns_of(rows)
    # pandas writes JSON with digits of its own beyond the fifteenth.
    found["monthly spend"] = [value and round(value, 6) for value in found["monthly spend"]]
    assert found == wanted


def assert_right_or_refused(path, rows):
    try:
        found = values(path, *SPECS, expected=NAMES)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert found == columns_of(rows)


@settings(max_examples=120)
@given(tables, st.sampled_from([",", ";", "\t"]), st.data())
def test_a_lost_or_added_separator_or_quote(tmp_path, rows, separator, data):
    rows = [(*cells[:7], "fine", cells[8]) for cells in rows]
    text = Form({"separator": separator}).text(rows)
    at = data.draw(
        st.sampled_from([at for at, c in enumerate(text) if c in (separator, "\n")][:-1])
    )
    damage = data.draw(st.sampled_from(["", text[at] + separator, text[at] + '"', "\n" + text[at]]))
    assert_right_or_refused(save(tmp_path, text[:at] + damage + text[at + 1 :]), rows)


@settings(max_examples=120)
@given(st.sampled_from([*list(COMPRESSORS)[1:], "parquet", "xlsx"]), st.floats(0, 0.999))
def test_a_cut_off_file(tmp_path, form, share):
    if form in TYPED:
        whole = TYPED[form](frame_of(ROWS), tmp_path).read_bytes()
    else:
        whole = Form({"compression": form}).save(ROWS)
    assert_right_or_refused(save(tmp_path, whole[: int(len(whole) * share)]), ROWS)


@settings(max_examples=120)
@given(st.sampled_from(["gz", "bz2", "xz", "zip", "xlsx"]), st.floats(0, 0.999), st.integers(0, 7))
def test_a_flipped_bit_in_a_file_with_a_checksum(tmp_path, form, share, bit):
    if form in TYPED:
        content = bytearray(TYPED[form](frame_of(ROWS), tmp_path).read_bytes())
    else:
        content = bytearray(Form({"compression": form}).save(ROWS))
    content[int(len(content) * share)] ^= 1 << bit
    assert_right_or_refused(save(tmp_path, bytes(content)), ROWS)


@settings(max_examples=200)
@given(st.binary(max_size=40) | st.text('a1.,;\t "#\r\n-é', max_size=40))
def test_any_bytes_are_read_or_refused(tmp_path, content):
    try:
        found = values(save(tmp_path, content))
    except InputError as error:
        assert "test.csv" in str(error)
    else:
        assert len({len(column) for column in found.values()}) == 1
