"""Tables are read a bounded piece at a time, with every row accounted for."""

import pickle

import pandas as pd
import pytest

from reportgen.data import limits
from reportgen.data.formats.detection import open_table
from tests.data.reading import number, save, shrink_batches

WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "t.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=17),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_batches_follow_on_from_each_other_after_pickling(tmp_path, monkeypatch, name):
    shrink_batches(monkeypatch, rows=7)
    WRITERS[name](pd.DataFrame({"x": range(100), "y": "a"}), tmp_path / name)
    table = pickle.loads(pickle.dumps(open_table(tmp_path / name)))
    assert (table.name, table.path, table.count_rows()) == (name, tmp_path / name, 100)
    batches = list(table.read([number("x")]))
    for batch in batches:
        assert 0 < len(batch) <= 7
        assert batch.columns[0].to_dict() == {i: batch.start + i for i in range(len(batch))}
    done = [batch.done for batch in batches]
    assert sum(map(len, batches)) == 100 and done == sorted(done) and done[-1] == 1


def test_rows_are_placed_on_the_lines_that_an_editor_shows(tmp_path, monkeypatch):
    shrink_batches(monkeypatch, rows=2, block=9)
    table = open_table(save(tmp_path, 'Title\n\nx,y\n1,a\n\n2,"b\nc"\n,\n3,d\r\n4,e'))
    places = [batch.place(i) for batch in table.read([number("x")]) for i in range(len(batch))]
    assert places == [f"test.csv, line {line}" for line in (4, 6, 9, 10)]


def test_columns_can_be_changed_without_harm_to_the_callers_frame():
    frame = pd.DataFrame({"x": [1.0, 2.0]})
    column = next(open_table(frame).read([number("x")])).columns[0]
    column.iloc[0] = 9
    assert frame["x"].tolist() == [1, 2]


def test_a_line_feed_inside_a_cell_does_not_hold_up_rows_that_end_otherwise(tmp_path, monkeypatch):
    shrink_batches(monkeypatch, rows=50, block=64)
    table = open_table(save(tmp_path, 'x,y\r1,"a\nb"\r' + "2,c\r" * 200))
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 200)
    assert table.count_rows() == 201
