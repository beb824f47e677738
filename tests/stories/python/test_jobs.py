"""Data and document jobs, each with the code that a model wrote first for it, in first_tries/."""

import ast
import io
import re
import statistics
import zipfile
from collections import Counter
from contextlib import aclosing
from pathlib import Path

import openpyxl
import pptx
import pypdf
import pytest

from agent.models import Models
from agent.providers.vendors import Server
from tests.stories.cli.test_terminal import thinkaloud
from tests.stories.files_kit import images, result_of, start, upload
from tests.stories.python import inputs
from tests.stories.world import calls


def first_try(job):
    return (Path(__file__).with_name("first_tries") / f"{job}.txt").read_text("utf-8")


async def do(world, job):
    """What the model is told, and the files that the person gets."""
    before = len(world.member.chat.shown)
    told = await result_of(world, "run_python", code=first_try(job))
    return told, {m.file.name: m.file.data for m in world.member.chat.shown[before:] if m.file}


def parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


async def test_sales_are_joined_and_forecast_and_after_a_restart_become_a_workbook_and_slides(world):
    await start(world)
    await upload(world, "sales_export.csv", inputs.sales_export())
    await upload(world, "products.xlsx", inputs.products())
    paid = [order for order in inputs.orders() if order.status == "Paid"]
    total = sum(order.revenue for order in paid)
    months = Counter()
    for order in paid:
        months[f"{order.time:%Y-%m}"] += order.revenue
    trend = statistics.linear_regression(range(24), [months[month] for month in sorted(months)])

    told, files = await do(world, "forecast")
    assert f"Unmatched: {sum(order.sku not in inputs.SKUS for order in paid)}\nTotal: {total:.2f}" in told
    assert "| Lighting " in told and f"Best month: {months.most_common(1)[0][0]}" in told
    assert f"Forecast: {[round(trend.intercept + trend.slope * month) for month in (24, 25, 26)]}" in told
    assert len(files) == 1 and images(world.model.requests[-1]) == 1

    await world.restart()
    _, files = await do(world, "workbook")
    assert list(files) == ["summary.xlsx"]
    sheet = openpyxl.load_workbook(io.BytesIO(files["summary.xlsx"])).active
    assert (sheet["G2"].value, sheet["G7"].value, sheet["G7"].font.b) == ("=SUM(B2:F2)", "=SUM(G2:G6)", True)
    assert sum(cell.value for row in sheet["B2:F6"] for cell in row) == pytest.approx(total, abs=0.2)
    assert b'grouping val="stacked"' in parts(files["summary.xlsx"])["xl/charts/chart1.xml"]

    _, files = await do(world, "slides")
    title, chart, picture = pptx.Presentation(io.BytesIO(files["review.pptx"])).slides
    assert title.placeholders[1].text == f"{len(paid):,} paid orders"
    assert sum(chart.shapes[1].chart.series[0].values) == pytest.approx(total, abs=3)
    assert picture.shapes[1].image.size == (1500, 750)


async def test_a_contract_is_edited_and_all_else_in_it_stays(world):
    await start(world)
    await upload(world, "contract.docx", original := inputs.contract())
    told, files = await do(world, "contract")
    assert told.startswith("3 changes") and "'older-contract.docx'" in told
    expected = parts(original)
    expected["word/document.xml"] = (
        expected["word/document.xml"]
        .replace(b"60 days", b"30 days")
        .replace(b"7 days", b"30 days")
        .replace(b"unlimited", b"limited to the fees paid")
    )
    assert parts(files["contract.docx"]) == expected


async def test_a_form_is_filled(world):
    await start(world)
    await upload(world, "permit.pdf", inputs.permit())
    _, files = await do(world, "form")
    fields = pypdf.PdfReader(io.BytesIO(files["permit_filled.pdf"])).get_fields()
    values = {name: field.value for name, field in fields.items()}
    assert values == {"name": "Mel Rivera", "plate": "AB12 CDE", "resident": "/Yes"}


async def test_a_report_is_in_russian_and_chinese(world):
    await start(world)
    told, files = await do(world, "report")
    assert told == "[The user gets the file 'отчёт.pdf'.]"
    [page] = pypdf.PdfReader(io.BytesIO(files["отчёт.pdf"])).pages
    text = page.extract_text()
    assert (
        "Отчёт о продажах / 销售报告" in text
        and "创历史新高" in text
        and "Пекин 北京 610" in " ".join(text.split())
    )
    assert len(page.images) == 1


async def test_deleting_a_file_erases_what_code_read_from_it_without_naming_it(world):
    await start(world)
    await upload(world, "a.bin", b"\0\1quince")
    code = "import glob\nopen(glob.glob('*.bin')[0], 'rb').read()"
    assert "quince" in await result_of(world, "run_python", code=code)
    await world.press(world.member, await world.ask(world.member, "/files"), "🗑 1")
    await world.ask(world.member, "And now?")
    assert "quince" not in world.model.requests[-1].text + str(await world.stored())


async def test_the_manuals_library_example_runs(world):
    manual = (Path(__file__).parents[3] / "docs" / "python.md").read_text("utf-8")
    [example] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    code = """import pandas as pd
sales = pd.read_csv('sales.csv')
with pd.ExcelWriter('sales.xlsx') as writer:
    sales.to_excel(writer, index=False)
    writer.sheets['Sheet1'].write('B4', '=SUM(B2:B3)')"""
    world.model.script(calls("run_python", code=code), "Done.")
    async with aclosing(Models({}, default=Server(world.model.url))) as models:
        names = {"model": models.get("first")}
        await eval(compile(example, "python.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    [workbook] = names["workbooks"]
    sheet = openpyxl.load_workbook(io.BytesIO(workbook.data)).active
    assert [cell.value for cell in sheet["B"]] == ["total", 5, 8, "=SUM(B2:B3)"]


async def test_the_operator_can_choose_the_subset(world):
    await start(world, PYTHON_SANDBOX="subset")
    assert "subset of Python" in await result_of(world, "run_python", code="import pandas")


async def test_the_terminal_edits_a_file_and_leaves_the_original(world):
    (world.folder / "contract.docx").write_bytes(original := inputs.contract())
    world.model.script(calls("run_python", code=first_try("contract")), "Done.")
    status, output, _ = await thinkaloud(world, "ask", "--file", "contract.docx", "Change it")
    assert (status, output) == (0, "Done.\n")
    assert (world.folder / "contract.docx").read_bytes() == original
    assert b"within 30 days" in parts((world.folder / "contract-2.docx").read_bytes())["word/document.xml"]
