import io
import zipfile
from datetime import timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import docx
import matplotlib
import openpyxl
import pytest

from agent import Context, File, ToolError
from agent.tools.python import python_tool
from agent.tools.shelf import Shelf
from tests.agent.tools.python.kit import files, run
from tests.fakes import samples

pytestmark = pytest.mark.slow

FONT = Path(matplotlib.get_data_path(), "fonts/ttf/cmr10.ttf").read_bytes()
PLOT = "import matplotlib.pyplot as plt\nplt.figure(figsize=(2, 1)); plt.plot([1, 2])\n"


class WatchedShelf(Shelf):
    def __init__(self, **contents):
        super().__init__(*(File(f"{name}.txt", data) for name, data in contents.items()))
        self.reads = []

    async def read(self, path):
        self.reads.append(path)
        if path == "lost.txt":
            raise ToolError("'lost.txt' could not be downloaded.")
        return await super().read(path)


async def test_a_file_is_fetched_only_if_the_code_names_or_opens_it():
    shelf = WatchedShelf(a=b"one", b=b"three", c=b"unread", lost=b"x")
    code = """import os
print({name: os.path.getsize(name) for name in sorted(os.listdir()) if name != 'work'})
print(open('a.txt').read(), open('b' + '.txt').read())"""
    output = await run(code, shelf)
    assert output.text == "{'a.txt': 3, 'b.txt': 5, 'c.txt': 6, 'lost.txt': 1}\none three"
    assert (shelf.reads, output.files) == (["a.txt", "b.txt"], ())
    assert (await run("'lost.txt'", shelf)).text == "'lost.txt'"
    with pytest.raises(ToolError, match=r"OSError: 'lost\.txt' could not be downloaded"):
        await run("open('lost.txt')", shelf)


@pytest.mark.parametrize(
    ("code", "sent"),
    [
        ("open(name, 'a').write('!')", {"a.txt": b"one!"}),
        ("open(name, 'w').write('one')", {"a.txt": b"one"}),
        ("open('a.txt', 'w').write('one')", {"a.txt": b"one"}),
        ("open(name, 'r+').read()", {}),
        ("os.rename(name, 'b.txt')", {"b.txt": b"one"}),
        ("shutil.copy(name, 'b.txt')", {"b.txt": b"one"}),
        ("os.remove(name)", {}),
        ("open('b', 'w').write('two'); os.replace('b', name)", {"a.txt": b"two"}),
        ("try: os.replace('missing', name)\nexcept OSError: pass", {}),
        ("send_file(name)", {"a.txt": b"one"}),
        ("send_file('b.txt', b'two'); open('b.txt', 'w').write('two')", {"b.txt": b"two"}),
        (
            "os.mkdir('d'); shutil.copy(name, 'd'); open(name, 'w').write('2')",
            {"a.txt": b"2", "d-a.txt": b"one"},
        ),
        ("import tempfile; tempfile.mkstemp(); open('.lock', 'w').write('1'); shutil.copy(name, 'work')", {}),
    ],
)
async def test_what_the_code_writes_is_sent_and_nothing_else(code, sent):
    output = await run(f"import os, shutil\nname = 'a' + '.txt'\n{code}", WatchedShelf(a=b"one"))
    assert files(output) == sent and "was not sent" not in output.text


@pytest.mark.parametrize("made", [False, True])
async def test_a_library_that_opens_files_from_c_finds_their_bytes(made):
    shelf = Shelf()
    (shelf.add_made if made else shelf.add)(File("a.html", b"<p>Tea</p>"))
    code = "import glob, lxml.html\nprint(lxml.html.parse(glob.glob('*.html')[0]).findtext('.//p'))"
    output = await run(code, shelf)
    assert (output.text, output.files) == ("Tea", ())


async def test_the_model_is_told_of_a_file_that_such_a_library_would_find_blank():
    output = await run("from sqlite3 import connect", WatchedShelf(a=b"one", lost=b"x"))
    assert output.text == "'lost.txt' could not be downloaded."


async def test_pillow_uses_a_font_that_the_code_finds_in_the_folder():
    code = "import glob, PIL.ImageFont\nprint(PIL.ImageFont.truetype(glob.glob('*.ttf')[0]).getname()[0])"
    assert (await run(code, Shelf(File("a.ttf", FONT)))).text == "cmr10"


async def test_an_original_is_called_older_only_if_it_was_changed():
    for code, told in [("send_file('a.txt')", False), ("open('a.txt', 'a').write('!')", True)]:
        assert ("'older-a.txt'" in (await run(code, WatchedShelf(a=b"one"))).text) == told


async def test_code_that_ends_its_process_sends_no_stub():
    with pytest.raises(ToolError, match="ended its own process"):
        await run("import os; os._exit(0)", WatchedShelf(a=b"one"))


async def test_work_lasts_unless_the_code_fails():
    shelf = Shelf()
    await run("open('work/a', 'w').write('1'); open('work/b', 'w').write('2')", shelf)
    await run("import os; os.remove('work/b'); open('work/a', 'a').write('1')", shelf)
    with pytest.raises(ToolError, match=r"(?s)line 2.*ZeroDivisionError.*No file was sent or kept"):
        await run("open('work/a', 'w').write('lost')\n1 / 0", shelf)
    assert (list(await shelf.listing()), await shelf.read("work/a")) == (["work/a"], b"11")
    await run("open('work/a', 'w').close()", shelf)
    assert await shelf.read("work/a") == b""
    told = await python_tool().run({"code": "open('work/a', 'w').write('1')"}, Context())
    assert "Nothing under work/ is kept" in told


async def test_a_cell_of_data_stays_text_even_by_way_of_work():
    shelf = Shelf(File("a.csv", b"name\n=1+2\n"))
    await run("import pandas\npandas.read_csv('a.csv').to_pickle('work/a.pkl')", shelf)
    output = await run("import pandas\npandas.read_pickle('work/a.pkl').to_excel('a.xlsx')", shelf)
    cell = openpyxl.load_workbook(io.BytesIO(files(output)["a.xlsx"])).active["B2"]
    assert (cell.value, cell.data_type) == ("=1+2", "s")


async def test_a_result_is_outside_text_once_a_file_may_be_in_it():
    shelf = Shelf()
    for code, outside in [("open('work/a', 'w').write('1')", False), ("2", False), ("open('work/a')", True)]:
        quoted = []
        await run(code, shelf, quotes=quoted.append)
        assert ("outside" in quoted) == outside
    await run("import os; os.listdir()", WatchedShelf(a=b"1"), quotes=(quoted := []).append)
    assert quoted == ["outside"]


@pytest.mark.parametrize(
    ("code", "sent"),
    [
        ("plt.title('My sales'); plt.show(); plt.show()", ["my-sales.png"]),
        ("plt.switch_backend('Agg'); plt.plot([1]); plt.gcf().show(); plt.show()", ["chart.png"]),
        ("plt.savefig('a'); plt.show()", ["a.png"]),
        ("plt.savefig('work/a.png'); plt.show()", ["chart.png"]),
        ("plt.savefig('a.png'); plt.clf(); plt.plot([3]); plt.show()", ["a.png", "chart.png"]),
        ("plt.show(); plt.plot([3]); plt.show()", ["chart-2.png", "chart.png"]),
    ],
)
async def test_each_figure_is_sent_once_and_shown_to_the_model(code, sent):
    output = await run(PLOT + code)
    assert sorted(files(output)) == sent and all(file.for_model for file in output.files)


async def test_the_model_is_told_of_a_figure_that_went_nowhere():
    assert "neither shown nor saved" in (await run(PLOT)).text


@pytest.mark.parametrize(("off", "sent"), [("send_file", "chart.png"), ("draw_chart", "a.txt")])
async def test_a_switch_also_holds_for_the_files_in_the_folder(off, sent):
    code = f"{PLOT}plt.show(); open('a.txt', 'w').write('1'); print({off!r} in globals())"
    output = await run(code, switched_off={off})
    assert list(files(output)) == [sent] and output.text.startswith("False\nNot sent")


async def test_past_the_limit_a_zip_is_sent_and_its_many_parts_are_not():
    code = """import zipfile
with zipfile.ZipFile('result.zip', 'w') as archive:
    for n in range(12):
        open(f'{n:02}.txt', 'w').write('1')
        archive.write(f'{n:02}.txt')
open('summary.json', 'w').write('{}')"""
    output = await run(code)
    assert sorted(files(output)) == ["result.zip", "summary.json"]
    assert "10 files: '00.txt', '01.txt'" in output.text and "7 more" in output.text


async def test_an_empty_file_takes_no_place_among_those_sent():
    output = await run("for n in range(12): open(f'{n}.txt', 'w').write('1' * (n < 10))")
    assert len(output.files) == 10 and "empty: '10.txt', '11.txt'" in output.text


async def test_a_file_past_the_size_limit_is_refused_before_it_is_checked():
    output = await run("open('a.pdf', 'wb').write(bytes(21 << 20)); print()")
    assert output.text == "Not sent, since a file may not be over 20 MB or empty: 'a.pdf'."


async def test_send_file_takes_what_the_libraries_make():
    code = f"""{PLOT}import docx, io, openpyxl, pandas as pd
document = docx.Document(); document.add_paragraph('Hello'); send_file('a.docx', document)
book = openpyxl.Workbook(); book.active.append([1, 2]); send_file('a.xlsx', book)
send_file('a.svg', plt.gcf())
send_file('series.csv', pd.Series({{'tea': 4}}, name='cost').rename_axis('item'))
text = io.StringIO(); text.write('one'); send_file('text.txt', text)
open('work/b.txt', 'w').write('two')
send_file('path.txt', 'work/b.txt')
send_file('opened.txt', open('work/b.txt', 'rb'))"""
    made = files(await run(code))
    assert docx.Document(io.BytesIO(made["a.docx"])).paragraphs[0].text == "Hello"
    assert list(openpyxl.load_workbook(io.BytesIO(made["a.xlsx"])).active.values) == [(1, 2)]
    assert b"<svg" in made["a.svg"]
    assert made["series.csv"].decode("utf-8-sig").split() == ["item,cost", "tea,4"]
    assert [made[f"{name}.txt"] for name in ("text", "path", "opened")] == [b"one", b"two", b"two"]


async def test_send_file_refuses_an_object_that_has_no_content():
    with pytest.raises(ToolError, match="TypeError: send_file cannot write a PdfWriter"):
        await run("import pypdf\nsend_file('a.txt', pypdf.PdfWriter())")


async def test_the_functions_take_the_values_of_pandas():
    code = """import pandas as pd
df = pd.DataFrame(rows('a.csv'))
df['day'] = pd.to_datetime(df['day'])
sums = df.groupby('day')[['n']].sum()
send_file('a.xlsx', sums)
draw_chart('stacked_bar', sums.index, {'n': sums['n'].values}, ylabel='Units')"""
    table = samples.csv([["day", "n"], ["2026-01-02", 1], ["2026-01-02", 2]])
    made = files(await run(code, Shelf(File("a.csv", table))))
    header, (day, units) = openpyxl.load_workbook(io.BytesIO(made["a.xlsx"])).active.values
    assert (header, f"{day:%F}", units) == (("day", "n"), "2026-01-02", 3) and "chart.png" in made


async def test_pandas_can_style_a_sheet():
    output = await run("import pandas\npandas.DataFrame([1]).style.highlight_max().to_excel('a.xlsx')")
    cell = openpyxl.load_workbook(io.BytesIO(files(output)["a.xlsx"])).active["B2"]
    assert cell.fill.fgColor.rgb.endswith("FFFF00")


@pytest.mark.parametrize("engine", [None, "odf"])
async def test_pandas_reads_an_ods(engine):
    space = "urn:oasis:names:tc:opendocument:xmlns"
    cell = '<table:table-cell office:value-type="float" office:value="7"/>'
    content = (
        f'<office:document-content xmlns:office="{space}:office:1.0" xmlns:table="{space}:table:1.0">'
        f'<office:body><office:spreadsheet><table:table table:name="A"><table:table-row>{cell}'
        "</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(book := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)
    code = f"import pandas\nprint(pandas.read_excel('a.ods', header=None, engine={engine!r}).values)"
    assert (await run(code, Shelf(File("a.ods", book.getvalue())))).text == "[[7]]"


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import sklearn", "Nothing can be installed"),
        ("open('nowhere/a.csv')", "Only the current folder"),
        ("import pandas; pandas.DataFrame().to_csv('/nowhere/a.csv')", "Only the current folder"),
    ],
)
async def test_an_error_that_comes_of_the_sandbox_is_explained(code, advice):
    with pytest.raises(ToolError, match=advice):
        await run(code)


@pytest.mark.parametrize(
    ("zone", "july"), [(ZoneInfo("Europe/Oslo"), "02:00"), (timezone(timedelta(hours=-3.5)), "20:30")]
)
async def test_the_clock_is_in_the_askers_zone(zone, july):
    code = "from datetime import datetime\nprint(datetime.fromtimestamp(1_782_864_000).strftime('%H:%M'))"
    assert (await run(code, timezone=zone)).text == july


@pytest.mark.parametrize("call", ["send_file(long + '.txt', 'a')", "rows(long)", "rows('', long)"])
async def test_a_name_longer_than_any_path_is_refused_unread(call):
    with pytest.raises(ToolError, match="These arguments cannot be passed"):
        await run(f"long = 'a' * 5000\n{call}")
