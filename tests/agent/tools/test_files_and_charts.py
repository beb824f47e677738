"""send_file and draw_chart, through their child processes, as tools and in run_python."""

import io
import re
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pytest
from PIL import Image

from agent import Context, File, ToolError
from agent.documents.reader import parse
from agent.tools.document import Shelf
from agent.tools.files_and_charts import draw_chart, send_file
from agent.tools.python import functions, python_tool
from tests.agent.tools.python import kit
from tests.fakes import samples

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture(params=["native", "subset"])
def mode(request):
    return request.param


@pytest.fixture
def run(mode):
    return lambda code, *documents: kit.run(code, Shelf(*documents), mode)


def cells(file):
    return list(openpyxl.load_workbook(io.BytesIO(file.data)).active.values)


async def test_the_format_follows_the_name_that_the_file_will_have():
    output = await send_file.run({"name": "../a.CSV. ", "content": [{"n": "=1"}]}, Context())
    assert output.files == (File("a.CSV", "\ufeffn\r\n'=1\r\n".encode()),)
    assert output.text.startswith("1 rows under the header ['n']. Text that starts with =")


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.pdf", "run_python.*reportlab.*as .docx"), ("a.PNG", "draw_chart"), ("a.xls", "as .xlsx")],
)
async def test_a_format_that_cannot_be_made_is_refused(name, advice):
    with pytest.raises(ToolError, match=f"cannot be made.*{advice}"):
        await send_file.run({"name": name, "content": "Hello"}, Context())


async def test_a_chart_has_chinese_letters_and_is_kept_from_the_model():
    fields = {"kind": "pie", "labels": ["北京", "Омск"], "series": {"n": [1, 2]}, "title": "Sales/2026"}
    output = await draw_chart.run(fields, Context())
    [file] = output.files
    assert (file.name, file.for_model, output.text) == ("sales-2026.png", False, "")
    assert Image.open(io.BytesIO(file.data)).width == 1080


async def test_the_manuals_chart_can_be_drawn_again(run):
    [code] = re.findall(r"```python\n(draw_chart.*?)```", (DOCS / "tools.md").read_text("utf-8"), re.DOTALL)
    [file] = (await run(code)).files
    with Image.open(DOCS / "chart.png") as kept:
        assert Image.open(io.BytesIO(file.data)).size == kept.size


async def test_a_semicolon_table_comes_back_as_a_sheet_and_a_chart(run):
    table = parse("in.csv", b"Tag;PLZ;Betrag\n01.03.2026;01067;1.234,50\n02.03.2026;80331;7,25\n")
    code = """r = rows('in.csv')
send_file(content=r, name='clean.xlsx')
sums = {x['Tag']: x['Betrag'] for x in r}
draw_chart('line', sums.keys(), series={'Betrag': sums.values()})
len(r)"""
    output = await run(code, table)
    assert [file.name for file in output.files] == ["clean.xlsx", "chart.png"] and output.text.startswith(
        "2\n2 rows"
    )
    assert cells(output.files[0])[1] == (datetime.fromisoformat("2026-03-01"), "01067", 1234.5)


async def test_code_may_ask_for_stacked_bars_as_it_would_ask_pandas(run):
    asked = "'bar', ['a'], {'m': [1], 'n': [2]}"
    code = f"draw_chart({asked}, stacked=True); draw_chart('stacked_' + {asked}); draw_chart({asked})"
    flagged, named, grouped = (await run(code)).files
    assert flagged == named != grouped


async def test_pythons_own_values_cross(run):
    code = """from datetime import date
from decimal import Decimal
row = {date(2026, 1, 2): date(2026, 1, 3), 'd': Decimal('1.10'), 'n': float('nan'), 's': {1}}
send_file('a.xlsx', [row])"""
    assert cells((await run(code)).files[0]) == [
        ("2026-01-02", "d", "n", "s"),
        (datetime.fromisoformat("2026-01-03"), 1.1, None, "[1]"),
    ]


async def test_50000_rows_go_from_a_table_to_a_file(run):
    table = samples.sales(50_000)
    output = await run("send_file('all.csv', rows('sales.csv'))", parse("sales.csv", samples.csv(table)))
    lines = output.files[0].data.decode().splitlines()
    assert len(lines) == 50_001 and lines[-1] == ",".join(map(str, table[-1]))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("send_file('a.txt', 'x')\n1 / 0", "ZeroDivisionError.*No file was sent"),
        ("draw_chart('bar', ['a'], {'n': [1, 2]})", "line 1.*ValueError: There are 1 labels"),
        ("send_file(content='x')", "TypeError.*name"),
        ("for n in range(3): send_file(f'{n}.txt', 'x')", "can send 2 files.*No file was sent"),
    ],
)
async def test_code_that_fails_sends_nothing(run, code, message, monkeypatch):
    monkeypatch.setattr(functions, "MAX_RESULT_FILES", 2)
    with pytest.raises(ToolError, match=f"(?s){message}"):
        await run(code)


@pytest.mark.parametrize("code", ["send_file('a.txt', 'x')", "_make('send_file', '1', 'a.txt')"])
async def test_what_is_switched_off_is_no_function_either(mode, code):
    env = SimpleNamespace(documents=Shelf(), switched_off={"send_file"})
    with pytest.raises(ToolError, match="NameError"):
        await python_tool(mode).run({"code": code}, Context(env=env))
