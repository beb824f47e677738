import csv
import io
import json
import sqlite3
import tarfile
import zipfile
from base64 import b64decode
from contextlib import closing

import docx
import openpyxl
import pytest

from agent.documents.xml_package import zipped
from agent.outgoing.verdicts import verdicts

CELLS = ["=1+1", "=SUM(B2:B3)", '=HYPERLINK("http://a.invalid","é")', "=cmd|' /C x'!A0", "{=2*3}"]
ROWS = [["=head", "n"], *([cell, number] for number, cell in enumerate(CELLS))]
# This could have written any formula, so only the inputs can tell.
ANY_FORMULA = '\ntotal = "=" + "+".join(["B2", "B3"])'


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs code that writes one file, and gives what is sent of it and the notes."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work").mkdir()

    def run(code, originals=None, data=None, earlier=(), name="out.xlsx"):
        for path, content in {**(originals or {}), **(data or {})}.items():
            (tmp_path / path).write_bytes(content)
        exec(f"import json, docx, openpyxl, xlsxwriter, pandas as pd\n{code}", {})
        made = (tmp_path / name).read_bytes()
        verdict = verdicts({name: made}, originals or {}, [*earlier, code], data or {})[name]
        assert verdict["sent"], verdict["notes"]
        return b64decode(verdict["cleaned"]) if verdict["cleaned"] else made, " ".join(verdict["notes"])

    return run


def as_csv(rows, encoding="utf-8"):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue().encode(encoding)


def as_xlsx(rows, **formulas):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for row in book.active:
        for cell in row:
            if cell.data_type == "f":
                cell.data_type = "s"
    for cell, formula in formulas.items():
        book.active[cell] = formula
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def as_docx(rows):
    document = docx.Document()
    table = document.add_table(0, 2)
    for row in rows:
        for cell, value in zip(table.add_row().cells, row, strict=True):
            cell.text = str(value)
    out = io.BytesIO()
    document.save(out)
    return out.getvalue()


def sheet(data):
    return openpyxl.load_workbook(io.BytesIO(data)).active


def formulas(data):
    return {cell.coordinate: cell.value for row in sheet(data) for cell in row if cell.data_type == "f"}


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("a.csv", as_csv, "pd.read_csv('a.csv')"),
        ("a.csv", lambda rows: as_csv(rows, "utf-16"), "pd.read_csv('a.csv', encoding='utf-16')"),
        ("a.xlsx", as_xlsx, "pd.read_excel('a.xlsx')"),
        (
            "a.json",
            lambda rows: (
                json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]])
                .replace("=", "\\u003d")
                .encode()
            ),
            "pd.read_json('a.json')",
        ),
        (
            "a.docx",
            as_docx,
            "pd.DataFrame([[c.text for c in r.cells] for r in docx.Document('a.docx').tables[0].rows])"
            ".T.set_index(0).T",
        ),
    ],
)
def test_data_stays_text_beside_the_codes_formulas(run, engine, name, write, read):
    code = f"df = {read}{ANY_FORMULA}\ndf['twice'] = [f'=B{{r}}*2' for r in range(2, 6)] + [total]\n"
    data, notes = run(f"{code}df.to_excel('out.xlsx', index=False, engine={engine!r})", {name: write(ROWS)})
    assert [cell.value for cell in sheet(data)["A"]] == ["=head", *CELLS]
    assert formulas(data) == {"C2": "=B2*2", "C3": "=B3*2", "C4": "=B4*2", "C5": "=B5*2", "C6": "=B2+B3"}
    assert "Sheet1!A2 '=1+1'" in notes


@pytest.mark.parametrize("other_code", ["", ANY_FORMULA])
@pytest.mark.parametrize(
    ("cell", "change", "text"),
    [
        ("  =sum(a1) ", ".str.strip().str.upper()", "=SUM(A1)"),
        ("Ann;=1+1;x", ".str.split(';').str[1]", "=1+1"),
        ("=1+1", " + ' Lund'", "=1+1 Lund"),
    ],
)
def test_data_that_was_changed_stays_text(run, cell, change, text, other_code):
    code = f"(pd.read_csv('a.csv').a{change}).to_excel('out.xlsx', index=False){other_code}"
    data, _ = run(code, {"a.csv": as_csv([["a"], [cell]])})
    assert (sheet(data)["A2"].value, formulas(data)) == (text, {})


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_data_that_a_library_would_reword_is_sent_as_it_was(run, engine):
    cells = ["=UNIQUE(A:A)", '=_xlfn.IMAGE("a")', "=", "=a<b&c\nd"]
    code = f"pd.read_csv('a.csv').to_excel('out.xlsx', index=False, engine={engine!r})"
    data, _ = run(code, {"a.csv": as_csv([["a"], *zip(cells)])})
    assert ([cell.value for cell in sheet(data)["A"]][1:], formulas(data)) == (cells, {})


def test_a_formula_that_no_code_began_is_text_though_its_input_is_gone(run):
    earlier = "ws['A1'] = f'=SUM(B1:B{n})'"
    draft = as_xlsx([], A1="=SUM(B1:B9)", A2="=1+1")
    code = "print('=' * 40)\nopenpyxl.load_workbook('work/w.xlsx').save('out.xlsx')"
    assert formulas(run(code, data={"work/w.xlsx": draft}, earlier=[earlier])[0]) == {"A1": "=SUM(B1:B9)"}


def test_the_same_words_are_data_in_their_own_column_and_a_formula_elsewhere(run):
    code = """
df = pd.read_csv('a.csv').rename(columns={'note': 'Note'})
df.loc[2] = ['Total', f'=SUM(B2:B{len(df) + 1})']
df.to_excel('out.xlsx', index=False)"""
    data, _ = run(code, {"a.csv": as_csv([["note", "n"], ["=SUM(B2:B3)", 1], ["tea", 2]])})
    assert formulas(data) == {"B4": "=SUM(B2:B3)"}


def test_a_formula_that_a_letter_asks_for_works(run):
    code = "pd.DataFrame({'a': [1, 2, '=SUM(A2:A3)']}).to_excel('out.xlsx', index=False)"
    assert formulas(run(code, {"a.txt": b"Put =SUM(A2:A3) below."})[0]) == {"A4": "=SUM(A2:A3)"}


@pytest.mark.parametrize(
    "line",
    [
        "ws.write('A9', '=SUM(%s)' % 'B1:B2')",
        "ws.write('A9', '={}({})'.format('MAX', 'B1:B2'))",
        "f = '='\nf += 'B1'\nws.write('A9', f)",
        "ws.write('A9', '=B#*2'.replace('#', '7'))",
        "ws.write_column('A9', ['=B1'] * 1)",
        "ws.write('A9', '=SUM(B1)'.replace('SUM', 'MAX'))",
        "ws.write_formula('A9', 'SUM(B1:B2)')",
        "ws.write_formula('A9', f'B{1}*C{1}')",
        "ws.write('A9', '{=SUM(B1:B2*C1:C2)}')",
        "ws.write_dynamic_array_formula('A9', '=UNIQUE(B1:B2)')",
        "ws.write('A9', 'Total,=SUM(B1:B2)'.split(',')[1])",
        "ws.write('A9', json.loads('{\"f\": \"=B1*2\"}')['f'])",
        "ws.add_table('A1:A9', {'total_row': True, 'columns': [{'header': 'n', 'total_function': 'sum'}]})",
        "ws.add_table('A8:B9', {'columns': [{'formula': '=[@[n (kg)]]*2'}, {'header': 'n (kg)'}]})",
    ],
)
def test_a_formula_works_however_the_code_builds_it(run, line):
    code = f"book = xlsxwriter.Workbook('out.xlsx')\nws = book.add_worksheet()\n{line}\nbook.close()"
    data, notes = run(code, {"a.csv": as_csv([["a"], ["=1+1"]])})
    assert (list(formulas(data)), notes) == (["A9"], "")


def test_a_persons_formulas_survive_an_edit_and_may_be_filled_down(run):
    original = as_xlsx([["n", "how"], [1, "=A2*2"]], C2="=A2*2")
    code = """
from openpyxl.formula.translate import Translator
book = openpyxl.load_workbook('a.xlsx')
ws = book.active
ws['C3'] = Translator(ws['C2'].value, 'C2').translate_formula('C3')
ws['B3'] = ws['B2'].value
book.save('out.xlsx')"""
    assert formulas(run(code, {"a.xlsx": original})[0]) == {"C2": "=A2*2", "C3": "=A3*2"}


def test_a_persons_formula_of_quotes_alone_survives_a_move(run):
    code = "book = openpyxl.load_workbook('a.xlsx')\nbook.active.insert_rows(1)\nbook.save('out.xlsx')"
    assert formulas(run(code, {"a.xlsx": as_xlsx([], A1='=""')})[0]) == {"A2": '=""'}


def test_the_formulas_of_a_tools_workbook_and_of_a_persons_script_work(run):
    script = b"book.active['A2'] = f'=MAX(B1:B{9})'"
    code = "book = openpyxl.load_workbook('t.xlsx')\nexec(open('a.py').read())\nbook.save('out.xlsx')"
    data, _ = run(code, {"a.py": script}, {"t.xlsx": as_xlsx([], A1="=B1*2")})
    assert formulas(data) == {"A1": "=B1*2", "A2": "=MAX(B1:B9)"}


def as_zip(name, data):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return out.getvalue()


def test_the_formulas_of_a_template_that_came_in_a_zip_work(run):
    code = "import zipfile\nopenpyxl.load_workbook(zipfile.ZipFile('a.zip').open('t.xlsx')).save('out.xlsx')"
    data, _ = run(code, {"a.zip": as_zip("t.xlsx", as_xlsx([], A1="=B1*2"))})
    assert formulas(data) == {"A1": "=B1*2"}


@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("in_a_zip", [False, True])
def test_the_text_of_a_database_stays_text(run, tmp_path, journal, in_a_zip):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute(f"pragma journal_mode = {journal}")
        database.executescript("create table t (a, b); insert into t values ('=SUM(C2:C9)', 'tea');")
    code = """import contextlib, sqlite3
with contextlib.closing(sqlite3.connect('a.db')) as database:
    df = pd.read_sql('select * from t', database)
df.loc[1] = ['Total', '=SUM(B2:B2)']
df.to_excel('out.xlsx', index=False)"""
    content = (tmp_path / "a.db").read_bytes()
    data, _ = run(code, {"a.zip": as_zip("a.db", content)} if in_a_zip else {"a.db": content})
    assert (sheet(data)["A2"].value, formulas(data)) == ("=SUM(C2:C9)", {"B3": "=SUM(B2:B2)"})


@pytest.mark.parametrize("label", ["=== Summary ===", "=> see below"])
def test_a_label_of_the_code_that_can_be_no_formula_is_text(run, label):
    data, _ = run(f"pd.DataFrame({{'a': [{label!r}, '=-B1']}}).to_excel('out.xlsx', index=False)")
    assert (sheet(data)["A2"].value, formulas(data)) == (label, {"A3": "=-B1"})


def test_the_workbook_inside_a_slides_chart_is_cleaned(run):
    code = """
import pptx, pptx.chart.data
deck = pptx.Presentation()
numbers = pptx.chart.data.CategoryChartData()
numbers.categories = list(pd.read_csv('a.csv').a)
numbers.add_series('n', [1])
deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(51, 0, 0, 99, 99, numbers)
deck.save('out.pptx')"""
    deck = zipfile.ZipFile(io.BytesIO(run(code, {"a.csv": b"a\n=1+1\n"}, name="out.pptx")[0]))
    [book] = [deck.read(name) for name in deck.namelist() if name.endswith(".xlsx")]
    assert (sheet(book)["A2"].value, formulas(book)) == ("=1+1", {})


def sent(name, made, code=""):
    verdict = verdicts({name: made}, {}, [code], {})[name]
    assert verdict["sent"]
    return b64decode(verdict["cleaned"]) if verdict["cleaned"] else made


@pytest.mark.parametrize(
    "cell",
    ["-5", "-1.5e-7", "-inf", "+5%", "-$3.20", "-3 °C", "-5 kg", "-", "+02:00", "+44 20 7946 0958",
     "+1 (555) 010-0199 x12", "+7-900-123-45-67", "a=b", "ann@a.invalid"],
)  # fmt: skip
def test_a_csv_keeps_its_numbers_and_phones(cell):
    made = f"a,b\n{cell},1\n".encode()
    assert sent("a.csv", made) == made


@pytest.mark.parametrize(
    ("name", "made", "expected"),
    [
        ("a.csv", b'=h,b\r\n"=1,2",+1+1\r\n@A1,-2+3\r\n', b"'=h,b\r\n\"'=1,2\",'+1+1\r\n'@A1,'-2+3\r\n"),
        ("a.csv", b"\xef\xbb\xbf=h;b\n\xe9;=1\n", b"\xef\xbb\xbf'=h;b\n\xe9;'=1\n"),
        ("a.tsv", "a\tb\n=1\t2\n".encode("utf-16"), "a\tb\n'=1\t2\n".encode("utf-16")),
        ("a.csv", b'a,b\n"x\n=1",2\n3,y;=1\n', b'a,b\n"x\n=1",2\n3,"y;=1"\n'),
        ("a.csv", b'a,b\n""=1,2\n', b'a,b\n"\'=1",2\n'),
        ("a.csv", b"a|b\n=1|2\n3|x,=1\n", b"a|b\n'=1|2\n3|x,'=1\n"),
        ("a.csv", b"a;b\n1;2\n3;x,=1\n", b"a;b\n1;2\n3;x,'=1\n"),
    ],
)
def test_a_csv_changes_only_where_it_must(name, made, expected):
    assert sent(name, made) == expected


def test_the_codes_formula_works_in_a_csv_unless_it_fetches():
    code = "rows = [f'=SUM(A2:A{n})', '=WEBSERVICE(A1)']"
    assert sent("a.csv", b"a\n=SUM(A2:A3)\n=WEBSERVICE(A1)\n", code) == b"a\n=SUM(A2:A3)\n'=WEBSERVICE(A1)\n"


def test_a_zips_members_are_cleaned_and_a_tar_is_withheld():
    cleaned = zipfile.ZipFile(io.BytesIO(sent("a.zip", zipped({"a.csv": "a\n=1+1\n", "b.txt": "=1"}))))
    assert [cleaned.read(name) for name in cleaned.namelist()] == [b"a\n'=1+1\n", b"=1"]
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        member = tarfile.TarInfo("a.csv")
        member.size = 4
        archive.addfile(member, io.BytesIO(b"=1+1"))
    verdict = verdicts({"a.tgz": out.getvalue()}, {}, [], {})["a.tgz"]
    assert not verdict["sent"] and "'a.csv' would run as a formula" in verdict["notes"][0]
