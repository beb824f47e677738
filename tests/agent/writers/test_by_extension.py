import io
import json
from base64 import b64decode
from datetime import datetime

import openpyxl
import pytest

from agent import ToolError
from agent.writers.by_extension import write

TEA = [("item", "price"), ("tea", 2.5), ("jam", 4)]


def made(extension, content):
    return b64decode(write(extension, json.dumps(content))[0])


def book(content):
    return openpyxl.load_workbook(io.BytesIO(made("xlsx", content)))


def column(*values):
    return [row[0] for row in book([{"a": value, "b": 1} for value in values]).active.values][1:]


@pytest.mark.parametrize(
    "content",
    [
        [{"item": "tea", "price": 2.5}, {"price": 4, "item": "jam"}],
        TEA,
        {"item": ["tea", "jam"], "price": [2.5, 4]},
        {"columns": TEA[0], "rows": TEA[1:]},
        {"data": TEA},
        json.dumps(TEA),
        "[{'item': 'tea', 'price': 2.5}, {'item': 'jam', 'price': '4'}]",
        '{"item": "tea", "price": 2.5}\n{"item": "jam", "price": 4}',
        "item, price\r\ntea, 2.5\r\njam, 4\r\n",
        "item,price\\ntea,2.5\\njam,4",
        "```csv\nitem;price\ntea;2,5\njam;4\n```",
        "| item | price |\n|---|--:|\n| tea | 2.5 |\n| jam | 4 |",
    ],
)
def test_each_shape_gives_the_same_sheet(content):
    assert list(book(content).active.values) == TEA


def test_rows_with_differing_keys_lose_nothing():
    rows = [{"a": 1}, {"b": [1, "é"], "a": None}, {"c": True}]
    assert list(book(rows).active.values) == [
        ("a", "b", "c"),
        (1, None, None),
        (None, '[1, "é"]', None),
        (None, None, True),
    ]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (["007", "123", 45], ["007", "123", "45"]),
        ([12345678901234567890, 1], ["12345678901234567890", "1"]),
        (["4111111111111111", "+4712345678"], ["4111111111111111", "+4712345678"]),
        ([float("nan"), float("inf"), 0, -1.5], [None, "inf", 0, -1.5]),
        (["1,234.50", "-7", "n/a"], [1234.5, -7, "n/a"]),
        (["1.234,50", "1.000"], [1234.5, 1000]),
        (["1,234", "2,500"], ["1,234", "2,500"]),
        (["(75.50)", "+12", "**31**", "1,000.25"], [-75.5, 12, 31, 1000.25]),
        (["+1.5%", "-2%"], [0.015, -0.02]),
        (["18", "65+"], [18, "65+"]),
        (["1.9", "1.10"], ["1.9", "1.10"]),
        (["+47 123 456 789", "+47 123 456 780"],) * 2,
        (["12.5%", "$3"], [0.125, 3]),
        (["Emma", "Dune", "1984"], ["Emma", "Dune", "1984"]),
        (["TRUE", "false", True, 1], [True, False, True, 1]),
        (
            ["2026-03-01", "31.12.2026", "2026-03-01T08:30"],
            [datetime.fromisoformat(d) for d in ("2026-03-01", "2026-12-31", "2026-03-01T08:30")],
        ),
        (["2026-02-30", "1812-06-24", "03/04/2026", "2026-03-01T08:30+02:00"],) * 2,
        (["a\ud800"], ["a\ufffd"]),
    ],
)
def test_cells_have_their_true_types(given, kept):
    assert [(value, type(value)) for value in column(*given)] == [(value, type(value)) for value in kept]


@pytest.mark.parametrize(
    "content",
    [
        "Lager;Stück\nA;4.250\nB;75",
        [["Lager", "Stück", "Preis"], ["A", "4.250", "3,20 €"], ["B", "75", "1 €"]],
    ],
)
def test_a_table_has_one_decimal_mark(content):
    assert [row[1] for row in book(content).active.values] == ["Stück", 4250, 75]


def test_a_version_keeps_its_zero_and_a_price_does_not():
    sheet = book("Version,Price\n3.10,3.10\n2.7,2.70").active
    assert list(sheet.values)[1:] == [("3.10", 3.1), ("2.7", 2.7)]


def test_headings_stand_over_their_values_and_signs_look_as_written():
    sheet = book("| Item | Sum |\n|---|---|\n| **Rent** | (9.50) |\n| Pay | +20 |").active
    assert [cell.alignment.horizontal for cell in sheet[1]] == [None, "right"]
    assert [sheet["A2"].value, sheet["B2"].number_format, sheet["B3"].number_format] == [
        "Rent",
        "0.00;(0.00)",
        "+0;-0",
    ]


def test_a_sheet_is_ready_to_read():
    sheet = book(
        [{"id": 123456789012, "note": "word " * 40, "城市": "乌鲁木齐市天山区", "day": "2026-01-02"}]
    ).active
    assert sheet.freeze_panes == "A2" and sheet["A1"].font.b and sheet["A2"].number_format == "0"
    assert [int(sheet.column_dimensions[letter].width) for letter in "ABCD"] == [15, 62, 18, 12]


def test_a_dict_of_tables_gives_sheets_with_valid_names():
    assert book({"In/Out": TEA, "in out": TEA, "x" * 40: TEA}).sheetnames == ["In Out", "Sheet2", "x" * 31]


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "{=1+1}"])
def test_text_never_becomes_a_formula(text):
    cells = [cell for [cell] in book([{text: text}]).active]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s")] * 2
    safe = text if text.startswith("{") else f"'{text}"
    assert made("csv", [{text: text}]).decode("utf-8-sig") == f"{safe}\r\n{safe}\r\n"


def test_csv_text_keeps_its_delimiter_and_numbers():
    assert made("csv", 'a;b\n-1,5;=A1\n007;"x;y"').decode() == '\ufeffa;b\r\n-1,5;\'=A1\r\n007;"x;y"\r\n'
    assert made("tsv", TEA).decode("utf-8-sig") == "item\tprice\r\ntea\t2.5\r\njam\t4\r\n"


@pytest.mark.parametrize(
    ("extension", "content", "text"),
    [
        ("py", "[1]\n=é\r\n", "[1]\n=é\r\n"),
        ("txt", ["a", 2], "a\n2\n"),
        ("json", {"é": float("nan")}, '{\n  "é": null\n}'),
        ("jsonl", [{"a": 1}, {"a": 2}], '{"a":1}\n{"a":2}\n'),
        ("md", [{"a": "x|*y"}], "| a |\n| --- |\n| x\\|\\*y |\n"),
    ],
)
def test_text_files(extension, content, text):
    assert made(extension, content).decode() == text


@pytest.mark.parametrize(
    ("extension", "content", "message"),
    [
        ("txt", " ", "empty"),
        ("xlsx", [], "no rows"),
        ("xlsx", 5, "no table"),
        ("xlsx", '[{"a": 1}, {"a"', "not valid"),
        ("xlsx", 'a,b\n"1,2', "not valid CSV"),
        ("xlsx", [{"a": 1}, [2]], "Some rows"),
        ("xlsx", [{"a": "x" * 40_000}], "A cell holds"),
        ("xlsx", [[0] * 17_000], "columns"),
        ("csv", [{str(n): n} for n in range(1_001)], "cells"),
        ("csv", {"a": TEA, "b": TEA}, "one table"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_would_be_lost_is_refused(extension, content, message):
    with pytest.raises(ToolError, match=message):
        made(extension, content)


@pytest.mark.parametrize(
    ("extension", "content", "told"),
    [
        ("xlsx", "a,b\n1,2\nTotal,=SUM(B2:B2)", "'=SUM(B2:B2)' are text"),
        ("xlsx", "a,b\n1,2\nTotal,=SUM(B2:B2)", "run_python can write them"),
        ("csv", "name,phone\nO'Hara,+47 22 00\nLund,=A1\nBerg,-5", "has a ' before it"),
        ("xlsx", {"In/Out": TEA, "Tea": TEA}, "some sheets, to ['In Out']"),
        ("xlsx", "item,price\ntea,2\ncar,1,200\njam,4", "more cells than the header"),
    ],
)
def test_the_model_is_told_how_a_table_differs(extension, content, told):
    assert told in write(extension, json.dumps(content))[1]


@pytest.mark.parametrize("extension", ["xlsx", "csv"])
def test_a_table_that_is_as_asked_is_only_outlined(extension):
    content = {"Tea": [["item", "price"], ["O'Hara's a=b", "-5"]]}
    assert write(extension, json.dumps(content))[1] == "1 rows under the header ['item', 'price']."


@pytest.mark.parametrize(
    ("extension", "content", "told"),
    [
        ("html", "<p>Hi</p><script>let a = 1</script>", "a script 'let a = 1'"),
        ("svg", '<svg xmlns="http://www.w3.org/2000/svg" onload="a()"/>', "the handler onload"),
        ("md", "![](https://pictures.invalid/a.png)", "https://pictures.invalid/a.png"),
        ("url", "[InternetShortcut]\nURL=https://a.invalid", "a shortcut"),
    ],
)
def test_a_text_that_would_fetch_or_run_is_refused_but_may_go_as_txt(extension, content, told):
    with pytest.raises(ToolError, match=told):
        made(extension, content)
    assert made("txt", content) == content.encode()
