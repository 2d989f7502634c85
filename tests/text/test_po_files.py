import pytest
from babel.messages.pofile import read_po

from reportgen.text.catalogue import FOLDER
from reportgen.text.po_files import read_entries


def forms(text):
    return (text,) if isinstance(text, str) else tuple(text)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.po")), ids=lambda path: path.name)
def test_entries_are_those_that_babel_reads(path):
    with path.open("rb") as file:
        parsed = read_po(file, abort_invalid=True)
    expected = {(e.context, forms(e.id)[0]): forms(e.string) for e in parsed if e.id}
    assert {(context, name): own for context, name, own in read_entries(path) if name} == expected


def test_a_broken_entry_is_not_passed_over(tmp_path):
    path = tmp_path / "de.po"
    path.write_text('# A remark\nmsgid "a"\nmsgstr "b"\n\nmsgid "c"\nmsgstr d\n')
    with pytest.raises(ValueError, match='msgid "c"'):
        list(read_entries(path))
