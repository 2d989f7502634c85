from tests.data.reading import refusal, save


def test_damaged_utf8_is_not_read_as_windows_1252(tmp_path):
    content = b"a,y\n" + "café,1\n".encode() * 5 + b"x\xe9,0\n"
    assert "line 7 is not valid utf_8" in refusal(save(tmp_path, content))
