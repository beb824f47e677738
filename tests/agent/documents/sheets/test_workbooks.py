"""What a reader of a sheet sees. The ods and xls samples are `workbook()` as LibreOffice saves it."""

import datetime
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from openpyxl.styles import Font, PatternFill

from agent.documents import BadFile, sheets
from agent.documents.sheets import number_formats
from agent.documents.tables.grid import text_of
from tests.fakes import samples


def workbook():
    book = xlsxwriter.Workbook(out := io.BytesIO())
    old, sheet, shops, looks = map(book.add_worksheet, ["Old", "Marks", "Shops", "Formats"])
    old.write_column("A1", ["Price", 1])
    sheet.activate()
    old.hide()
    rows = [
        ["Item", "Key", "Cost"],
        ["Tea", "t", 4],
        ["Withdrawn", "w", 99],
        ["Jam", "j", 6],
        ["", "c", 1],
        ["Bun", "b", 2],
    ]
    styles = {3: book.add_format({"font_strikeout": True}), 5: book.add_format({"bg_color": "#FFFF00"})}
    for n, row in enumerate(rows):
        sheet.write_row(n, 0, row, styles.get(n))
    sheet.write_rich_string("A5", "10", book.add_format({"font_script": 1}), "6", " cells")
    sheet.write_row("A7", ["Due", "d"])
    sheet.write_formula("C7", "=SUBTOTAL(109,C2:C6)", None, 13)
    sheet.write_url("A2", "https://tea.example/a", book.add_format(), "Tea")
    sheet.write_comment("C2", "Paid in cash")
    sheet.set_row(2, None, None, {"hidden": True})
    sheet.set_column("B:B", None, None, {"hidden": True})
    chart = book.add_chart({"type": "bar"})
    chart.add_series({"values": "=Marks!$C$2:$C$6"})
    sheet.insert_chart("F2", chart)
    sheet.insert_image("F20", "a.png", {"image_data": io.BytesIO(samples.image("PNG"))})
    sheet.insert_textbox("P2", "Prices are net")
    shops.merge_range("A1:D1", "Sales by shop")
    for cells, value in {
        "A2:A3": "Region",
        "B2:B3": "Shop",
        "C2:D2": 2026,
        "A4:A5": "North",
        "C4:C5": 30,
    }.items():
        shops.merge_range(cells, value)
    shops.write_row("C3", ["Plan", "Actual"])
    shops.write_column("B4", ["A", "B", "C"])
    shops.write_column("D4", [10, 20, 5])
    shops.write("A6", "South")
    shops.write("C6", 7)
    looks.write_row("A1", ["Town", "Postcode", "Rise", "Price", "Worked", "Clause", "Mass"])
    codes = ["@", "00000", "0.0%", '"$"0', "[h]:mm", "0.00", '0 "kg"']
    for r, row in enumerate(
        [["Alder", 1067, 0.005, 20, 26.5 / 24, 1.1, 5], ["Birch", 14109, 1.25, 20, 0.25, 1.11, 6]], 1
    ):
        for c, (value, code) in enumerate(zip(row, codes, strict=True)):
            looks.write(
                r, c, value, book.add_format({"num_format": "0 [$€-407]" if (r, c) == (2, 3) else code})
            )
    book.close()
    return out.getvalue()


@pytest.fixture(scope="module", params=["xlsx", "backslashes", "ods", "xls"])
def saved(request):
    """The text, and the tables by name."""
    if request.param in ("ods", "xls"):
        data = (Path(__file__).parents[1] / "samples" / f"workbook.{request.param}").read_bytes()
    else:
        data = workbook()
    if request.param == "backslashes":
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(name.replace("/", "\\"), old.read(name))
        data = out.getvalue()
    pages, tables = sheets.read(data)
    return "".join(pages), {table.name: table for table in tables}


def test_a_hidden_sheet_comes_last_and_is_named(saved):
    assert list(saved[1]) == ["Marks", "Shops", "Formats", "Old"]
    assert "'Old' is hidden" in saved[1]["Old"].about


def test_marks_reach_the_rows_and_a_formulas_total_does_not(saved):
    assert json.loads(saved[1]["Marks"].json) == [
        ["Item", "Key", "Cost", "marked"],
        ["Tea", "t", 4, None],
        ["Withdrawn", "w", 99, "hidden"],
        ["Jam", "j", 6, "struck out"],
        ["10⁶ cells", "c", 1, None],
        ["Bun", "b", 2, "yellow fill"],
    ]


def test_what_is_in_no_cell_is_told(saved):
    text, about = saved[0], saved[1]["Marks"].about
    assert "Tea [link: https://tea.example/a],t,4 [comment: Paid in cash]\nWithdrawn,w,99,[hidden]" in text
    for told in (
        "1 chart and 1 picture",
        "Prices are net",
        "Hidden columns, which are in rows(): ['Key']",
        "'Due d 13'",
    ):
        assert told in about


def test_merged_labels_are_filled_and_merged_amounts_are_not(saved):
    assert json.loads(saved[1]["Shops"].json) == [
        ["Region", "Shop", "2026 Plan", "2026 Actual"],
        ["North", "A", 30, 10],
        ["North", "B", None, 20],
        ["South", "C", 7, 5],
    ]


def test_number_formats(saved):
    assert "Alder,01067,0.5%,$20,26:30:00,1.10,5 kg\nBirch,14109,125.0%,20 €," in saved[0]
    assert json.loads(saved[1]["Formats"].json)[1:] == [
        ["Alder", "01067", 0.005, "$20", 26.5, "1.10", 5],
        ["Birch", "14109", 1.25, "20 €", 6, "1.11", 6],
    ]
    assert "0.005 is shown as 0.5%" in saved[1]["Formats"].about


@pytest.mark.parametrize(
    ("code", "value", "text"),
    [
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', -1234.5, "-$1234.50"),
        ('#,##0.0,,"M"', 2_500_000, "2.5M"),
        ("#,##0,", 12_000, "12"),
        ('[>=1000]0.0,"k";0', 999, "999"),
        ("000-00-0000", 12345678, "012-34-5678"),
        ('"INV-"0000', 42, "INV-0042"),
        ('"Yes";;"No"', 0, "No (0)"),
        ('0.00 "Cr";0.00 "Dr"', -5, "-5.00 Dr"),
        ("0%", 0.125, "12.5%"),
        ("# ##0", 1234, "1234"),
        ("#'##0", 1234567, "1234567"),
        ('0"."0,"万"', 50_000, "5.0万"),
        ('0.00 "₽";-0.00 "₽";"-"?? "₽"', 0, "0"),
        (";;;", 5, "5 [hidden]"),
        ("0.00E+00", 1234, "1234"),
        ("[Red]General", 7, "7"),
        ("mm:ss", datetime.time(0, 3, 45), "0:03:45"),
    ],
)
def test_a_format(code, value, text):
    assert text_of(number_formats.shown(value, code)) == text


def styled(rows, **styles):
    """styled(rows, font={2: Font(…)}) styles the sheet's second row."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for name, by_row in styles.items():
        for n, style in by_row.items():
            for cell in book.active[n]:
                setattr(cell, name, style)
    book.save(out := io.BytesIO())
    return sheets.read(out.getvalue())[1][0]


def test_stripes_mark_nothing():
    fill = dict.fromkeys([1, 3, 5, 7], PatternFill("solid", fgColor="DDEEFF"))
    assert json.loads(styled([["a", "b"], *[["x", 1]] * 6], fill=fill).json)[0] == ["a", "b"]


def test_bold_groups_above_their_parts():
    rows = [
        ["Row", "Sum"],
        ["Fruit", 3],
        ["Fig", 1],
        ["Plum", 2],
        ["Drink", 4],
        ["Tea", 4],
        ["Grand Total", 7],
    ]
    table = styled(rows, font=dict.fromkeys([1, 2, 5, 7], Font(bold=True)))
    assert json.loads(table.json)[1:] == [["Fig", 1, "Fruit"], ["Plum", 2, "Fruit"], ["Tea", 4, "Drink"]]


@pytest.mark.parametrize("zeros", [False, True])
def test_formulas_with_no_saved_value(zeros):
    rows = [
        ["Item", "Qty", "Cost"],
        ["Tea", 2, "=B2*4"],
        ["Jam", 3, "=B3*6"],
        ["All", "=SUM(B2:B3)", "=C2+C3"],
    ]
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for n, row in enumerate(rows):
            sheet.write_row(n, 0, row)
    (table,) = sheets.read(out.getvalue() if zeros else samples.xlsx(S=rows))[1]
    assert json.loads(table.json) == rows[:3] and "4 cells are formulas with no saved value" in table.about


def test_what_a_merge_covers_is_not_counted_and_a_chart_sheet_is_named():
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet("S")
        sheet.merge_range("B2:B3", "")
        for n, row in enumerate([["Item", "Cost"], ["Tea", 5], ["Jam", 5]]):
            sheet.write_row(n, 0, row)
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=S!$B$2:$B$3"})
        book.add_chartsheet("Plot").set_chart(chart)
    (table,) = sheets.read(out.getvalue())[1]
    assert json.loads(table.json)[1:] == [["Tea", 5], ["Jam", None]]
    assert "Sheet Plot has no cells. It is a chart, which is left out." in table.about


def test_a_running_total_is_data():
    rows = [["Day", "In", "So far"], *(["x", n, f"=SUM(B$2:B{n})"] for n in (2, 3, 4))]
    assert len(json.loads(styled(rows).json)) == 4


def test_values_outlast_broken_looks():
    data = samples.with_part(samples.xlsx(S=[["a"], [1]]), "xl/worksheets/_rels/sheet1.xml.rels", "<broken")
    (table,) = sheets.read(data)[1]
    assert json.loads(table.json) == [["a"], [1]] and sheets.UNSEEN in table.about


def test_an_encrypted_ods_file_is_named_as_such():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("META-INF/manifest.xml", "<manifest><encryption-data/></manifest>")
    with pytest.raises(BadFile) as refusal:
        sheets.read(out.getvalue())
    assert refusal.value.reason == "encrypted"
