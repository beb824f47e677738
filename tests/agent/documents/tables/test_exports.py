"""Tables as banks, ledgers, time trackers and official forms export them."""

import json

import pytest

from agent.documents.sheets.number_formats import shown
from agent.documents.tables import tabulate
from agent.documents.tables.grid import Sheet
from tests.agent.documents.tables.test_layouts import found, read


def column(name, text, suffix=".csv"):
    [(names, *rows)] = [table for table in found(text, suffix).values() if name in table[0]]
    return [row[names.index(name)] for row in rows]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["+0:30", "−0:45", "0:00"], [0.5, -0.75, 0]),
        (["45 min", "-30 min", "2 hours 15 minutes"], [0.75, -0.5, 2.25]),
        (["1 час 30 минут", "2 Stunden", "30 Minuten"], [1.5, 2, 0.5]),
        (["1 day, 2:00:00", "0 days 01:00:00"], [26, 1]),
        (["7:30", "8", "6,5"], [7.5, 8, 6.5]),
        (["800円", "▲200円"], [800, -200]),
        (["▲1.5", "▼0.5", "2"], [1.5, -0.5, 2]),
        (["▲1.5", "0"], [1.5, 0]),
        (["150,00 C", "50,00 D", "20,00 D"], [150, -50, -20]),
        (["'-5.00", "20.00"], [-5, 20]),
        (["400 рублей", "21 рубль"], [400, 21]),
        (["~~10~~ 8", "120*", "45 (p)"], [8, 120, 45]),
    ],
)
def test_values(cells, values):
    assert column("Hours", "Name\tHours" + "".join(f" / x\t{cell}" for cell in cells)) == values


def test_a_number_keeps_its_marks_in_the_text():
    assert "a,~~10~~ 8\nb,120*\n" in read("Item,Cost / a,~~10~~ 8 / b,120*")[0][0]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("R,Rep,N / A,a,10 / A,b,25 / A,All,35 / B,c,7 / B,d,9 / B,All,16 / All,,51", [10, 25, 7, 9]),
        ("T,N / Balance brought forward,100 / a,-40 / b,15 / Balance carried forward,75", [-40, 15]),
        ("T,Q,N,Sum / a,2,100,200 / b,1,50,50 / ,,Subtotal,250 / ,,VAT,50 / ,,Total,300", [100, 50, "VAT"]),
        ("Acme / ,N / Income, / a,10 / b,5 / Total Income,15 / Costs, / c,4 / d,3", [10, 5, 4, 3]),
        ("From,1.3.26,To,31.3.26 / Date,Text,N,Left / 1.3.26,a,25,25 / 2.3.26,b,-9,16", [25, -9]),
        ("Name,L,M / a,1,2 / b,3,5 / Name,N,O / a,6,7 / b,8,9", [6, 8]),
        ("No,Item,N / 1,2,3 / 1,Desk,500 / 2,Lamp,300", [500, 300]),
        ("L,M,N / 1,2,3 / 4,n/a,7", [3, 7]),
        ("L,M,N / 1,2,3 / Details: / 4,5,7 / 6,6,8", [3, 7, 8]),
    ],
)
def test_only_the_data_is_counted(text, values):
    assert column("N", text) == values


def test_rates_name_columns_and_money_does_not():
    assert column("10%", "Loan,5%,10%,20% / a,50,100,200") == [100]
    assert column("column 2", "Tea,5 €,10 €,20 € / Jam,50,100,200") == [5, 50]


def test_a_row_after_the_last_total_is_pointed_out():
    [table] = read("T,N / a,40 / b,60 / Total,100 / Forecast,90")[1]
    assert "check before you add them: 'Forecast 90'" in table.about


def test_a_text_file_with_semicolons_keeps_its_text():
    text = "Day;Payee;N / Mon;a;-5,00 / Tue;b;7,50"
    assert column("N", text, ".txt") == [-5, 7.5] and "Tue;b;7,50" in read(text, ".txt")[0][0]


def test_a_pivot_table_adds_up_and_keeps_its_groups():
    rows = [["Row", "N"], ["North", 30], ["a", 10], ["b", 20], ["South", 12], ["a", 5], ["b", 7]]
    bold = {(r, c) for r in (0, 1, 4, 7) for c in (0, 1)}
    [table] = tabulate([Sheet("", [*rows, ["Grand Total", 42]], bold=bold)])[1]
    assert json.loads(table.json)[2:4] == [["b", 20, "North"], ["a", 5, "South"]]
    assert "do not add up" not in table.about


def test_columns_that_are_merged_in_every_row_do_not_divide_a_table():
    rows = [["No", "Item", "", "Unit", "N"], [1, "a", "", "kg", 5], [2, "b", "", "m", 7]]
    [table] = tabulate([Sheet("", rows, {(r, 1): (r, 2) for r in range(3)})])[1]
    assert json.loads(table.json)[1:] == [[1, "a", "kg", 5], [2, "b", "m", 7]]


def test_a_fraction_keeps_its_unit():
    assert shown(2.5, '# ?/? "kg"').shown == "2.5 kg"


def test_styles_in_a_web_page_do_not_run_figures_together():
    cells = [
        "<i class=old>10</i>8",
        "<i class=key>0012</i>12",
        "<select><option>1<option selected>2</select>",
        "10<i style='vertical-align:super'>6</i>",
    ]
    style = "<style>.old{text-decoration:line-through} .key{display:none}</style>"
    page = f"{style}<table><tr><th>T<th>N" + "".join(f"<tr><td>x<td>{cell}" for cell in cells)
    assert column("N", page, ".xls") == [8, 12, 2, "10⁶"]
