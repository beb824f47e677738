"""Each case is a table as someone keeps it, and the rows that it holds."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.documents import tables, text_tables
from agent.documents.tables.grid import Sheet


def read(text, suffix=".csv"):
    """A slash with spaces round it ends a line."""
    return text_tables.read(suffix, text.replace(" / ", "\n") + "\n")


def found(text, suffix=".csv"):
    return {table.name: json.loads(table.json) for table in read(text, suffix)[1]}


def last_column(text):
    ((_, *rows),) = found(text).values()
    return [row[-1] for row in rows]


@pytest.mark.parametrize(
    "label",
    [
        *(
            "Total",
            "TOTAL:",
            "Grand total",
            "Total (EUR)",
            "Total due",
            "Gesamtsumme",
            "Total général",
            "Итого",
        ),
        *(
            "ВСЕГО по счёту",
            "合 计",
            "总计：",
            "합계",
            "Yhteensä",
            "Razem",
            "Genel Toplam",
            "المجموع",
            "รวม",
            "Σ",
            "",
        ),
    ],
)
@pytest.mark.parametrize(
    "after", ["", " /  / Prices include tax", " / Source: the shop", " /  / Printed:,1 May"]
)
def test_a_total_in_any_language(label, after):
    pages, (table,) = read(f"Item,Cost / Paper,10 / Ink,20 / Desk,70 / {label},100{after}")
    assert json.loads(table.json) == [["Item", "Cost"], ["Paper", 10], ["Ink", 20], ["Desk", 70]]
    assert "totals" in table.about and f"{label},100" in pages[0]
    assert after[-5:] in pages[0] and after[-5:] in table.about


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("T,I,C / A,p,10 / A,i,20 / A Total,,30 / B,d,70 / B Total,,70 / Grand Total,,100", [10, 20, 70]),
        ("T,I,C / A,p,10 / A,i,20 / ,,30 / B,d,70 / ,,70 / ,,100", [10, 20, 70]),
        ("T,I,C / A,p,10 / A,i,20 / A,,30 / B,d,70 / B,e,5 / B,,75", [10, 20, 70, 5]),
        ("T,I,C / A,p,10 / A,i,20 / A,Subtotal,30 / B,d,70 / B,Subtotal,70", [10, 20, 70]),
        (
            "T,I,C / 华北,纸,10 / 华北,墨,20 / 华北小计,,30 / 华南,桌,70 / 华南小计,,70 / 合计,,100",
            [10, 20, 70],
        ),
        (
            "T,I,C / A,p,10 / A,i,20 / Ukupno A,,30 / B,d,7 / B,e,1 / Kopsumma B,,8 / Viskas,,38",
            [10, 20, 7, 1],
        ),
        ("I,C / Pay,10 / Gift,20 / Total income,30 / Rent,4 / Food,5 / Total costs,9", [10, 20, 4, 5]),
        (
            "I,C / Pay,10 / Gift,20 / Total income,30 / Rent,4 / Food,5 / Total costs,9 / Net profit,21",
            [10, 20, 4, 5],
        ),
        ("I,C / Total,100 / a,10 / b,20 / c,70", [10, 20, 70]),
        ("T,I,C / North,,30 / North,p,10 / North,i,20 / South,,12 / South,d,7 / South,e,5", [10, 20, 7, 5]),
        ("I,C / World,1234 / a,1000 / b,200 / c,34", [1000, 200, 34]),
        ("I,N,C / a,1,10 / b,2,20 / c,4,70 / Jami,7,100", [10, 20, 70]),
        ("I,N,C / a,1,10 / b,2,20 / Subtotal,,30 / VAT,,6 / Total,,36", [10, 20, 6]),
        ("I,C / a,33.3 / b,33.3 / c,33.3 / Total,100.0", [33.3, 33.3, 33.3]),
        ("I,C / a,10 / b,20 / c,60 / Total,90 / Average,30", [10, 20, 60]),
        ("I,C / a,10 / b,20 / c,60 / Average,30", [10, 20, 60]),
        ("I,C / a,10 / of which wool,4 / b,20 / Total,30", [10, 20]),
        ("No,I,C / 1,a,10 / 2,b,20 / ,Total,30", [10, 20]),
        ("No,I,C / 1,a,10 / 2,b,20 / Total,2 items,30", [10, 20]),
        ("I,C / a,10 / b,20 / Carried forward,30 / I,C / Brought forward,30 / c,5 / Total,35", [10, 20, 5]),
        (
            "D,T,A / ,Opening balance,100 / 2026-01-02,Rent,-9 / 2026-01-03,Pay,25 / ,Closing balance,116",
            [-9, 25],
        ),
        ("Day,Hours / Mon,7:30 / Tue,8:15 / Total,15:45", [7.5, 8.25]),
        ("I,C / a,10 / b,-10 / Total,0", [10, -10]),
        ("I,N,C / a,2,8 / b,3,18 / Netto,,26 / Versand,,5 / MwSt,,4 / Brutto,,35", [8, 18, 5, 4]),
        ("I,N,C / a,2,8 / b,3,18 / Amount due,,26", [8, 18]),
        (
            "M,S / Jan,11 / Feb,25 / Mar,13 / Q1,49 / Apr,4 / May,5 / Jun,6 / Q2,15 / Year,64",
            [11, 25, 13, 4, 5, 6],
        ),
        ("C,P / Europe,115 / France,68 / Spain,47 / Asia,176 / Japan,124 / Korea,52", [68, 47, 124, 52]),
        ("No,I,C / 1,Build,30 / 1.1,Wall,10 / 1.2,Roof,20 / 2,Paint,5 / 2.1,Door,5", [10, 20, 5]),
        ("I,C / a,10 / b,20 / c,70 / All items,100", [10, 20, 70]),
        ("I,C / a,10 / ---,--- / b,20 / ===,=== / Total,30 / ```", [10, 20]),
        ("D,T,A / 1.3.26,Opening balance,100 / 2.3.26,Rent,-9 / 3.3.26,Closing balance,91", [-9]),
        ("I;C / a;1.200 / b;3.400 / Summe;4.600", ["1.200", "3.400"]),
        ("I,C / a,10 / b,20 / Total,30 / c,5", [10, 20, 5]),
    ],
)
def test_no_total_is_counted_twice(text, amounts):
    ((names, *rows),) = found(text).values()
    assert [row[-1 - (names[-1] == "section")] for row in rows] == amounts


@pytest.mark.parametrize(
    "text",
    [
        "Film,Takings / Alien,10 / Total Recall,10 / Up,7",
        "Firm,Cost / Shell,10 / BP,20 / Total Energies,30 / Eni,7",
        "Firm,Cost / Shell,10 / BP,20 / Total,12 / Eni,7",
        "Firm,Cost / Shell,10 / BP,20 / Eni,70 / Total,12",
        "Item,Cost / Paper,10 / Ink,20 / Desk,30",
        "Name,Score / Ann,3 / Bob, / Cy,Absent / Di,4",
        "Name,Score / Ann,3 / Bob, / Cy,absent / Di,4",
        "Item,Cost / a,5 / b,5 / c,10 / d,5 / e,5 / f,10",
        "Day,Who,Sum / 1.3.26,Tea,50 / 2.3.26,Rent,9 / 3.3.26,Total Wine,59",
        "Day,Who,Kind,Sum / 1.3.26,Tea,x,50 / 2.3.26,Total,,9 / 3.3.26,Total Wine,,12",
        "Item,Cost / Rent,500 / Food,300 / Fuel,200 / Pay,1000",
        "N,Value / 1,1 / 2,1 / 3,2 / 4,4 / 5,8 / 6,16",
        "Name,Score / Ann,3 / Bob,9 / Max,9",
        "Measure,Value / Total sales,10 / Total costs,7 / Total staff,3",
        "Test,Value / Glucose,5 / Total protein,70 / Total cholesterol,4",
        "Day,Text,Sum / 2 May,Shop,12.34 / 3 May,Bus,2.5 / 4 May,Tea,3 / 5 May,Repaid,17.84",
        "Item,Note,Cost / a,x,1 / b,y,2 / c,,3 / d,z,9 / e,,4 / f,x,2 / g,,8 / h,y,1",
        "Item,Cost / Tea,4 /  / Jam,pending / Bun,3",
        "Type,Cost / Media,4 / Print,3 / Balance,9 / Radio,1",
        "Name,Year / Ann,1990 /  / Bob,1985 / Cy,2001",
    ],
)
def test_a_row_that_only_looks_like_a_total_or_a_header_stays(text):
    assert len(last_column(text)) == len([line for line in text.split(" / ") if line]) - 1


def test_the_model_hears_of_a_total_that_is_wrong_or_unsure():
    (table,) = read("I,C / a,10 / b,20 / c,70 / Total,90")[1]
    assert "4 rows." in table.about and "do not add up to these, so say so: 'Total 90'" in table.about
    assert "may be totals" in read("I,C / a,10 / b,20 / c,30")[1][0].about
    assert "add them: 'Total 10'" in read("I,C / a,10 / Total,10")[1][0].about


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            "Shop,2025,,2026, / ,Plan,Actual,Plan,Actual / A,1,2,3,4",
            "2025 Plan|2025 Actual|2026 Plan|2026 Actual",
        ),
        (
            ",2025,,2026, / Shop,Plan,Actual,Plan,Actual / A,1,2,3,4",
            "2025 Plan|2025 Actual|2026 Plan|2026 Actual",
        ),
        ("Shop,Q1,Q1,Q2,Q2 / Shop,In,Out,In,Out / A,1,2,3,4", "Q1 In|Q1 Out|Q2 In|Q2 Out"),
        ("Shop,In,,Out, / ,2025,2026,2025,2026 / A,1,2,3,4", "In 2025|In 2026|Out 2025|Out 2026"),
        ("Sales,,, / Shop,In,,,Out,, / ,a,b,c,a,b,c / A,1,2,3,4,5,6", "In a|In b|In c|Out a|Out b|Out c"),
        ("Shop,Town,Sales, / ,,Plan,Actual / A,Oslo,1,2", "Town|Sales Plan|Sales Actual"),
        ("Shop,36,38,40 / A,1,2,3", "36|38|40"),
        ("Shop,1,2,3,4 / A,8,8,7,8", "1|2|3|4"),
        ("Shop,Staff,100 / A,8,9", "Staff|100"),
        ("Shop,2026-01-01,2026-02-01 / A,8,9", "2026-01-01|2026-02-01"),
        ("Shop,09:00,10:00,11:00 / A,8,9,3", "09:00|10:00|11:00"),
        ("From:,Ann,Date:,1 May / Shop,a,b,c / A,1,2,3", "a|b|c"),
        ("# made by a tool, version 2, build 3 / Shop,a,b / A,1,2", "a|b"),
        (",4,5,6 / Shop,a,b,c / A,1,2,3", "a|b|c"),
        ("Report,March / Shop,a,b,c / A,1,2,3", "a|b|c"),
    ],
)
def test_headers(text, names):
    ((header, row),) = found(text).values()
    assert header == ["Shop", *names.split("|")] and row[0] == "A"


@pytest.mark.parametrize(
    "text", ["Boot,1,2,3 / Clog,4,5,6", "Ann,1990 / Bob,1985", "2026-01-02,1,2,3 / 2026-01-03,9,4,1"]
)
def test_a_first_row_of_data_is_no_header(text):
    assert len(last_column(text)) == 2


@pytest.mark.parametrize(
    "before",
    [
        "Account;Everyday account / Period;March 2026 / Opening balance;1000,00 /  / ",
        "Account;Everyday account / Period;March 2026 / Opening balance;1000,00 / ",
        "Kontonummer:;123456; / Von:;01.03.2026; / Bis:;31.03.2026; / Kontostand:;1.000,00 EUR; / ;; / ",
        "Выписка по счёту /  / Клиент;Иван / Остаток на начало;1000,00 /  / ",
        "Bank of Alder / 1 High Street, Alder /  / Owner;Ann Lund / Branch;North /  / Transactions / ",
        "Tili;Käyttötili / Kausi;Maaliskuu / Alkusaldo;1000,00 /  / ",
        "".join(f"Fact {letter};{letter} / " for letter in "abcdefgh"),
    ],
)
@pytest.mark.parametrize(
    "after", ["", " /  / Closing balance;2600,00", " / ;; / * Not yet booked;; / Page 1 of 1;;"]
)
def test_a_statements_preamble_and_footer(before, after):
    pages, (table,) = read(
        f"{before}Date;Text;Amount / 02.03.2026;Rent;-900,00 / 05.03.2026;Pay;2500,00{after}"
    )
    rows = [["Date", "Text", "Amount"], ["02.03.2026", "Rent", -900], ["05.03.2026", "Pay", 2500]]
    assert json.loads(table.json) == rows
    assert all(cell in pages[0] for cell in before.replace(" / ", ";").split(";"))
    assert "Text above the table is not in rows()" in table.about


FRUIT = [["Item", "Cost"], ["Fig", 1], ["Plum", 2]]
STAFF = [["Name", "Hours"], ["Ann", 8], ["Bob", 5]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Item,Cost / Fig,1 / Plum,2 /  / Name,Hours / Ann,8 / Bob,5", {"table 1": FRUIT, "table 2": STAFF}),
        (
            "Item,Cost / Fig,1 / Plum,2 / Total,3 / Name,Hours / Ann,8 / Bob,5",
            {"table 1": FRUIT, "table 2": STAFF},
        ),
        (
            "Fruit / Item,Cost / Fig,1 / Plum,2 / Staff / Name,Hours / Ann,8 / Bob,5",
            {"Fruit": FRUIT, "Staff": STAFF},
        ),
        (
            "May / Item,Cost / Fig,1 / Plum,2 /  / June / Item,Cost / Fig,1 / Plum,2",
            {"May": FRUIT, "June": FRUIT},
        ),
        ("Item,Cost,,Name,Hours / Fig,1,,Ann,8 / Plum,2,,Bob,5", {"table 1": FRUIT, "table 2": STAFF}),
        ("May,,,June, / Item,Cost,,Item,Cost / Fig,1,,Fig,1 / Plum,2,,,", {"May": FRUIT, "June": FRUIT[:2]}),
        (
            "Item,Cost,Name,Hours / Fig,1,Ann,8",
            {"": [["Item", "Cost", "Name", "Hours"], ["Fig", 1, "Ann", 8]]},
        ),
        (
            "Item,Cost,Item,Cost / Fig,1,Plum,2",
            {"": [["Item", "Cost", "Item (3)", "Cost (4)"], ["Fig", 1, "Plum", 2]]},
        ),
        ("Item,Cost / Fig,1 / Item,Cost / Plum,2", {"": FRUIT}),
        ("List / Item,Cost / Fig,1 / Page 1 /  / List / Item,Cost / Plum,2 / Page 2", {"": FRUIT}),
        ("Item,Cost /  / Fig,1 /  / Plum,2", {"": FRUIT}),
        ("Item,Cost / Fig,1 / Plum,2 / Prices include tax", {"": FRUIT}),
        ("Item,,Cost / Fig,,1 / Plum,,2", {"": FRUIT}),
        ("Item,A,,B,C / Fig,1,,2,3", {"": [["Item", "A", "B", "C"], ["Fig", 1, 2, 3]]}),
        ("Item,Cost / Fig,1 / Plum,2 / Pear,", {"": [*FRUIT, ["Pear", None]]}),
        (
            "Item,Cost / Fruit, / Fig,1 / Plum,2 /  / Drink, / Tea,4",
            {
                "": [
                    ["Item", "Cost", "section"],
                    ["Fig", 1, "Fruit"],
                    ["Plum", 2, "Fruit"],
                    ["Tea", 4, "Drink"],
                ]
            },
        ),
    ],
)
def test_tables_on_one_sheet(text, expected):
    assert found(text) == expected


def test_many_parts_under_one_header_are_one_table():
    ((_, *rows),) = found(" /  / ".join(f"Week {n} / Item,Cost / Fig,1" for n in range(20))).values()
    assert rows == [["Fig", 1, f"Week {n}"] for n in range(20)]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("Sum", "+2500.00|−900.00|–50|5.00-|(7)|($1,200.50)|$(3)", [2500, -900, -50, -5, -7, -1200.5, -3]),
        ("Sum", "100.00 CR|40.00 DR|5.00Dr", [100, -40, -5]),
        ("Sum", "100.00|40.00 CR", [100, -40]),
        ("Sum", "100,00 H|40,00 S", [100, -40]),
        ("Sum", "12,-|1.234,50|-", [12, 1234.5, None]),
        ("Sum", "1 234,50 руб.|7 ₽", [1234.5, 7]),
        ("Sum", "CHF 1'234.50|CHF 12.–", [1234.5, 12]),
        ("Sum", "R$ 1.234,50|-R$ 5,00", [1234.5, -5]),
        ("Sum", "1.5万|3000", [15000, 3000]),
        ("Sum", "$1.5k|$20", [1500, 20]),
        ("Sum", "١٢٫٥|٣", [12.5, 3]),
        ("Sum", "6.718|776|26.822", [6718, 776, 26822]),
        ("Sum", "$1,200|$3,400", [1200, 3400]),
        ("Sum", "12.5%|+3 %", [12.5, 3]),
        ("Sum", "250*|120", [250, 120]),
        ("Sum", "10⁶|10³", ["10⁶", "10³"]),
        ("Sum", "2 kg|1.5 kg", [2, 1.5]),
        ("Sum", "2 kg|500 g", ["2 kg", "500 g"]),
        ("Sum", "1.10|2.50|1.20", [1.1, 2.5, 1.2]),
        ("Sum", "1.1|1.10|0.5", [1.1, 1.1, 0.5]),
        ("Part", "1.8|1.9|1.10", ["1.8", "1.9", "1.10"]),
        ("Part", "1.1|1.2|1.10", ["1.1", "1.2", "1.10"]),
        ("Version", "2.10|3.4", ["2.10", "3.4"]),
        ("Town", "01067|80331", ["01067", "80331"]),
        ("Call", "+4915112345678|+4915112345679", ["+4915112345678", "+4915112345679"]),
        ("Hours", "7:30|0:45", [7.5, 0.75]),
        ("Aika", "26:30:00|1:15:00", [26.5, 1.25]),
        ("Aika", "1h 30m|45 min|2h", [1.5, 0.75, 2]),
        ("Time", "01:30:00|00:45:00", ["01:30:00", "00:45:00"]),
        ("Phone", "555 123 456|555 123 457", ["555 123 456", "555 123 457"]),
        ("Sum", "1,200|5", [1200, 5]),
        ("Start", "09:00|17:30", ["09:00", "17:30"]),
    ],
)
def test_values(name, cells, values):
    lines = "".join(f" / row {'i' * n}\t{cell}" for n, cell in enumerate(cells.split("|"), 1))
    assert last_column(f"Name\t{name}{lines}") == values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[{"Item":"Fig","Cost":1},{"Item":"Plum","Cost":"2"}]', {"": FRUIT}),
        ('{"Item":"Fig","Cost":1} /  / {"Item":"Plum","Cost":2}', {"": FRUIT}),
        ('{"n":2,"data":{"list":[{"Item":"Fig","Cost":1},{"Item":"Plum","Cost":2}]}}', {"": FRUIT}),
        ('// fruit / [{"Item":"Fig","Cost":1,},{"Item":"Plum","Cost":2},]', {"": FRUIT}),
        ('[["Item","Cost"],["Fig",1],["Plum",2]]', {"": FRUIT}),
        ('{"columns":["Item","Cost"],"data":[["Fig",1],["Plum",2]]}', {"": FRUIT}),
        ('{"Item":["Fig","Plum"],"Cost":[1,2]}', {"": FRUIT}),
        ('{"Fig":{"Cost":1},"Plum":{"Cost":2}}', {"": [["key", "Cost"], *FRUIT[1:]]}),
        (
            '[{"a":{"b":1},"c":[1,2]},{"d":true}]',
            {"": [["a.b", "c", "d"], [1, "[1, 2]", None], [None, None, True]]},
        ),
        (
            '[{"id":7,"paid":3,"lines":[{"cost":1},{"cost":2}]}]',
            {"records": [["id", "paid"], [7, 3]], "lines": [["parent.id", "cost"], [7, 1], [7, 2]]},
        ),
    ],
)
def test_json(text, expected):
    assert found(text, ".json") == expected
    assert read(text, ".json")[0] == [text.replace(" / ", "\n") + "\n"]


@pytest.mark.parametrize(
    "text", ['{"debug": true, "paths": ["a"]}', "[1, 2]", '[{"a": 1}', "[" * 100_000, "[]"], ids=range(5)
)
def test_other_json_is_no_table(text):
    assert read(text, ".json") is None


def test_html_with_spans_marks_and_a_footer():
    (table,) = text_tables.html_tables(
        """<table><tr><td><table><caption>Sales</caption>
        <thead><tr><th rowspan=2>Region<th rowspan=2>Shop<th colspan=2>2026
        <tr><th>Plan<th>Area, m<sup>2</sup></thead>
        <tfoot><tr><td colspan=2>Both<td>30<td>3</tfoot>
        <tr><td rowspan=2>North<td><a href="https://a.example">A</a><td rowspan=2>30<td>1
        <tr style="display: none"><td>B<br>and <s>C</s><td><span hidden>002</span>2</table></table>"""
    )
    assert table.name == "Sales" and "[link: https://a.example]" in table.about
    assert json.loads(table.json) == [
        ["Region", "Shop", "2026 Plan", "2026 Area, m²", "marked"],
        ["North", "A", 30, 1, None],
        ["North", "B and ~~C~~", None, 2, "hidden"],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "<p>For May</p><table><tr><th>Item<th>Cost<tr><td>Fig<td>1<tr><td>Plum<td>2</table>",
        '<?xml version="1.0"?><Workbook>For May<Worksheet><Table>'
        + "".join(f"<Row><Cell><Data>{a}</Data></Cell><Cell><Data>{b}</Data></Cell></Row>" for a, b in FRUIT)
        + "</Table></Worksheet></Workbook>",
    ],
    ids=["html", "xml"],
)
def test_markup_saved_as_xls(text):
    assert found(text, ".xls") == {"": FRUIT}
    assert "".join(read(text, ".xls")[0]) == "For May\nItem,Cost\nFig,1\nPlum,2\n"


CELLS = [
    "",
    "",
    "",
    "Tea",
    "Cost",
    "Total",
    "Average",
    "Note:",
    "2026",
    "1",
    "2",
    "3",
    "1,234",
    "$5",
    "7:30",
    "#",
    "-",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=6), max_size=12),
    st.lists(st.tuples(*[st.integers(0, 4)] * 2, *[st.integers(0, 2)] * 2), max_size=3),
)
def test_no_sheet_breaks_the_reader_or_loses_a_word(rows, spans):
    merges = {(r, c): (r + down, c + across) for r, c, down, across in spans}
    pages, made = tables.tabulate([Sheet("S", rows, merges)])
    assert len({table.name for table in made}) == len(made)
    assert all(cell in "".join(pages) for row in rows for cell in row if cell.isalpha())
