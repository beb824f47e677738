import csv
import datetime
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from agent.context.window import tokens
from agent.documents import BadFile, Document, text_tables
from agent.documents.reader import parse
from agent.text.paging import PAGE_TOKENS
from tests.fakes import samples

CLEAN = [["item", "city", "price"], ["Tea", "Köln", 1234.5], ["Café", "Oslo", -2.25]]


def rows(data, name="a.csv"):
    return json.loads(parse(name, data.encode() if isinstance(data, str) else data).tables[0].json)


def column(*cells):
    table = parse("a.csv", samples.csv([["k", "v"], *(["x", cell] for cell in cells)])).tables[0]
    return [row[1] for row in json.loads(table.json)[1:]], table.about


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("A.CSV", samples.csv(CLEAN, encoding="utf-8-sig")),
        ("a.csv", samples.csv(CLEAN, "|", "cp1252")),
        ("a.txt", samples.csv(CLEAN, "\t", "utf-16")),
        ("a.csv", "sep=;\ritem;city;price\rTea;Köln;1.234,50\rCafé;Oslo;-2,25"),
        ("a.csv", "Report;March;\n;;\nitem;city;price\n\nTea;Köln;1 234,5 €\n;;\nCafé;Oslo;2,25 €-\n"),
        ("a.csv", 'item, city, price,\nTea, Köln, "$1,234.50",\nCafé, Oslo, ($2.25),\n'),
        ("a.csv", "item,city,price\nTea,Köln,１２３４．５\nCafé,Oslo,−2.25\0"),
        ("a.csv", samples.csv([*CLEAN, ["Total", "", 1232.25]])),
        ("a.csv", samples.xlsx(Blank=[], S=[[], [None, "Report"], [], *([None, *row] for row in CLEAN)])),
    ],
    ids=range(9),
)
def test_a_table_as_people_save_it(name, data):
    assert rows(data, name) == CLEAN


@pytest.mark.parametrize(
    ("cells", "values", "told"),
    [
        (["1.234", "5"], ["1.234", "5"], "1.234 may be for decimals or thousands"),
        (["1,234", "5"], ["1,234", "5"], "1,234 may be for decimals or thousands"),
        (["1.234", "2.5"], [1.234, 2.5], "(number)"),
        (["1.234", "2,5"], [1234, 2.5], "(number)"),
        (["1,23,456", "1e-3", "$-4", ".5"], [123456, 0.001, -4, 0.5], "(number)"),
        (["01234", "12345"], ["01234", "12345"], "'v' (text)"),
        (["192.168.100.101"], ["192.168.100.101"], "'v' (text)"),
        (["$5", "€6"], ["$5", "€6"], "'v' (text)"),
        (["1", "2", "n/a", ""], [1, 2, "n/a", None], "text in 1 rows, such as 'n/a', None where empty"),
    ],
)
def test_numbers(cells, values, told):
    found, about = column(*cells)
    assert found == values and told in about


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1.234;2,5", [["a", "b"], [1234, 2.5]]),
        ("price\n1,5\n2,25\n", [["price"], [1.5], [2.25]]),
        ("Ann,30\nBob,41", [["column 1", "column 2"], ["Ann", 30], ["Bob", 41]]),
        (",2023,2024\nAnn,1,2", [["column 1", "2023", "2024"], ["Ann", 1, 2]]),
        ("a,a\n1,2,3\n4,5\n6,7", [["a", "a (2)", "column 3"], [1, 2, 3], [4, 5, None], [6, 7, None]]),
        ("firm,n\nShell,1\nTotal,7", [["firm", "n"], ["Shell", 1], ["Total", 7]]),
        ("firm,n\nShell,1\nBP,1\nTotal,", [["firm", "n"], ["Shell", 1], ["BP", 1], ["Total", None]]),
        ("a,b\n", [["a", "b"]]),
    ],
)
def test_shapes(text, expected):
    assert rows(text) == expected


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text('019.,;\t\n"-()$% ea', max_size=40))
def test_no_csv_breaks_the_reader(text):
    document = parse("a.csv", f"key\n{text}".encode())
    assert "key" in document.pages[0]


def test_a_row_of_totals_is_shown_and_not_counted():
    document = parse("a.csv", b"id,n\n1,5\n2,6\nTotal,11")
    assert document.tables[0].about.startswith("2 rows. Columns: 'id' (number), 'n' (number). A last row")
    assert "Total,11" in document.pages[0]


@pytest.mark.parametrize("corner", ["", "-", "Unit", "[name]"])
@pytest.mark.parametrize("save", [samples.csv, lambda table: samples.xlsx(S=table)], ids=["csv", "xlsx"])
def test_a_row_of_units_is_shown_and_not_counted(save, corner):
    table = [["item", "mass", "price"], ["Tea", 1.5, 3], ["Jam", 2, 4]]
    document = parse("a.csv", save([table[0], [corner, "kg", "€"], *table[1:], ["Total", 3.5, 7]]))
    assert json.loads(document.tables[0].json) == table
    about = document.tables[0].about
    assert "2 rows. Columns: 'item' (text), 'mass' (number), 'price' (number)." in about
    assert "{'mass': 'kg', 'price': '€'}" in about and "kg,€" in document.pages[0]


@pytest.mark.parametrize("first", ["Ann,absent,", ",n/a,-", ",absent,3", ",,late"])
def test_a_first_row_with_gaps_is_not_taken_for_units(first):
    assert len(rows(f"name,a,b\n{first}\nBob,1,2\nCy,3,4\nDi,5,late")) == 5


def test_a_stray_cell_in_the_far_corner_is_refused_at_once():
    cells = '<row><c><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    sheet = f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
    with pytest.raises(BadFile, match="cells"):
        parse("a", samples.with_part(samples.xlsx(S=[]), "xl/worksheets/sheet1.xml", sheet))


def test_an_open_quote_loses_no_rows():
    text = 'a,b\n"x,1\ny,2\n'
    assert parse("a.csv", text.encode()) == Document("a.csv", (text,))


def test_a_sheets_own_types_are_trusted():
    book = samples.xlsx(S=[["day", "n", "m"], [datetime.date(2024, 2, 1), 1.234, "#DIV/0!"]])
    assert rows(book)[1] == ["2024-02-01", 1.234, "#DIV/0!"]


def test_a_tables_pages_fit_and_each_has_the_header():
    table = samples.sales(500)
    document = parse("a.csv", samples.csv(table))
    header, *lines = samples.csv(table).decode().splitlines()
    assert [line for page in document.pages for line in page.splitlines()[1:]] == lines
    assert all(page.startswith(header) and tokens(page) <= PAGE_TOKENS for page in document.pages)
    adapter = TypeAdapter(Document)
    assert adapter.validate_json(adapter.dump_json(document)) == document


def test_a_pages_tables():
    (table,) = text_tables.html_tables("<p>Hi<table><tr><th>Item<th>Cost<tr><td>Tea<td>4</table>")
    assert json.loads(table.json) == [["Item", "Cost"], ["Tea", 4]]


def test_thousands_in_a_comma_separated_file_are_read_and_the_guess_is_told():
    found, about = column("6,718", "776", "26,822")
    assert found == [6718, 776, 26822] and "assuming that 6,718 is 6718" in about


def test_long_json_records():
    records = [{"n": n, "cost": n % 7} for n in range(1, 1501)]
    assert sum(cost for _, cost in rows(json.dumps(records), "a.json")[1:]) == 4497


def test_html_saved_as_xls():
    page = "<table><tr><th>Item<th>Cost<tr><td>Tea<td>£4.50<tr><td>Jam<td>£6</table>"
    assert rows(page, "a.xls") == [["Item", "Cost"], ["Tea", 4.5], ["Jam", 6]]


def test_a_short_table_does_not_lower_the_field_limit_for_other_readers():
    before = csv.field_size_limit()
    text_tables.delimited("a,b\n1,2", ",")
    assert csv.field_size_limit() == before
