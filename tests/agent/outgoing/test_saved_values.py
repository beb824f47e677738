import io

import openpyxl
import pytest
import xlsxwriter

from agent.outgoing import check
from agent.outgoing.check import checked


def by_openpyxl(*cells):
    book = openpyxl.Workbook()
    for cell in (1, 2, *cells):
        book.active.append([cell])
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def by_xlsxwriter(*cells):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        book.add_worksheet("Sheet").write_column("A1", [1, 2, *cells])
    return out.getvalue()


@pytest.mark.parametrize("write", [by_openpyxl, by_xlsxwriter])
async def test_formulas_get_their_values_and_the_model_hears_of_errors(write):
    made = write("=SUM(A1:A2)", "=A1/0", "=1+1")
    result = await checked({"a.xlsx": made}, {"a.csv": b"a\n=1+1\n"}, ["'=SUM(A1:A2)', '=A1/0'"])
    data = io.BytesIO(result.files["a.xlsx"])
    values = openpyxl.load_workbook(data, data_only=True).active["A"]
    assert [cell.value for cell in values] == [1, 2, 3, "#DIV/0!", "=1+1"]
    book = openpyxl.load_workbook(data)
    assert book.active["A3"].value == "=SUM(A1:A2)"
    assert result.notes[1] == "The formulas in 'a.xlsx' give #DIV/0! in 1 of them, such as Sheet!A4."


@pytest.mark.parametrize(
    ("formula", "told"),
    [("=SUM(A1;A2)", "Sheet!A3"), ("=A1:A2*2", "several cells"), ('=SPLIT(A1,",")', "SPLIT")],
)
async def test_a_workbook_that_cannot_be_worked_out_is_sent_as_it_is(formula, told):
    made = {"a.xlsx": by_openpyxl(formula)}
    result = await checked(made, {}, [repr(formula)])
    assert result.files == made
    assert "no saved values" in result.notes[0] and told in result.notes[0]


async def test_a_workbook_that_takes_too_long_is_sent_as_it_is(monkeypatch):
    monkeypatch.setattr(check, "MAX_COMPUTING_SECONDS", 0)
    made = {"a.xlsx": by_openpyxl("=A1")}
    result = await checked(made, {}, ["'=A1'"])
    assert result.files == made
    assert "too much time" in result.notes[0]
