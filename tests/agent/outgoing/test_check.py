from agent.outgoing import check
from agent.outgoing.check import Checked, checked


async def test_a_formula_in_a_csv_becomes_text_and_the_model_is_told():
    result = await checked({"a.csv": b"n\r\n=1+1\r\n-5\r\n"}, {})
    assert result.files == {"a.csv": b"n\r\n'=1+1\r\n-5\r\n"}
    assert "'a.csv'" in result.notes[0]


async def test_one_file_that_is_withheld_does_not_hold_back_another():
    result = await checked({"a.html": b"<script>a()</script>", "b.html": b"<p>Hi"}, {})
    assert result.files == {"b.html": b"<p>Hi"}
    assert result.notes[0].startswith("'a.html' was not sent. It has a script 'a()'.")


async def test_pictures_and_plain_files_need_no_child_and_go_even_if_it_fails(monkeypatch):
    monkeypatch.setattr(check, "MAX_SECONDS", 0)
    plain = {"a.png": b"\x89PNG\r\n\x1a\n\0", "a.py": b"a = 1", "a.csv": b"day,n\n2026-01-02,-5\n"}
    assert await checked(plain, {}) == Checked(plain, [])
    result = await checked(plain | {"a.html": b"<p>Hi"}, {})
    assert result.files == plain
    assert "'a.html'" in result.notes[0]
