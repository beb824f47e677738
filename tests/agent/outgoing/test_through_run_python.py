import io

import docx
import openpyxl
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE

from agent.tools.shelf import Shelf
from agent.transcript import File
from tests.agent.tools.python.kit import files, run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["rows('a.csv')", "json.load(open('work/a.json'))"])
async def test_data_stays_text_from_rows_and_from_an_earlier_call(source):
    shelf = Shelf(File("a.csv", b"name,n\n=1+1,2\ntea,3\n"))
    await run("import pandas as pd\npd.read_csv('a.csv').to_json('work/a.json')", shelf)
    code = f"""import json, pandas as pd
df = pd.DataFrame({source})
df['twice'] = ['=' + f'B{{r}}*2' for r in (2, 3)]
df.to_excel('b.xlsx', index=False)"""
    output = await run(code, shelf)
    sheet = openpyxl.load_workbook(io.BytesIO(files(output)["b.xlsx"]), data_only=True).active
    assert [(row[0], row[2]) for row in sheet.values] == [("name", "twice"), ("=1+1", 4), ("tea", 6)]


async def test_a_linked_logo_outlasts_a_draft_and_licenses_no_other():
    document = docx.Document()
    document.part.relate_to("http://a.invalid/logo", RELATIONSHIP_TYPE.IMAGE, is_external=True)
    original = io.BytesIO()
    document.save(original)
    shelf = Shelf(File("a.docx", original.getvalue()))
    await run("import docx\ndocx.Document('a.docx').save('work/draft.docx')", shelf)
    code = f"""import docx
document = docx.Document('work/draft.docx')
document.save('kept.docx')
document.part.relate_to('http://b.invalid/logo', {RELATIONSHIP_TYPE.IMAGE!r}, is_external=True)
document.save('other.docx')"""
    output = await run(code, shelf)
    assert list(files(output)) == ["kept.docx"]
    assert "http://b.invalid/logo" in output.text
