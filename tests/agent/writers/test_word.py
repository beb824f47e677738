import io
import json
from base64 import b64decode

import docx
import pytest

from agent import ToolError
from agent.writers.by_extension import write


def made(content):
    return docx.Document(io.BytesIO(b64decode(write("docx", json.dumps(content))[0])))


def texts(markdown):
    return [paragraph.text for paragraph in made(markdown).paragraphs]


def note(markdown):
    return write("docx", json.dumps(markdown))[1]


def leftward(paragraph):
    return bool(paragraph._p.xpath("w:pPr/w:bidi"))


MARKDOWN = """# Plan
Some **bold _both_** `code`\x01 <b>tag</b> [site](https://a.example/) [bad](file:///x) ![alt](https://a.example/p.png)

1. one
   - inner
2. two

> Quoted

5. five

```
if x:
    y()
```

| Item | Price |
|---|--:|
| tea<br>pot | **2.5** |
"""


def test_markdown_becomes_a_document():
    document = made(MARKDOWN)
    paragraphs = [p for p in document.paragraphs if p.text]
    assert [(p.style.name, p.text) for p in paragraphs] == [
        ("Heading 1", "Plan"),
        ("Normal", "Some bold both code <b>tag</b> site [bad](file:///x) alt"),
        ("List Number", "one"),
        ("List Bullet", "inner"),
        ("List Number", "two"),
        ("Quote", "Quoted"),
        ("List Number", "five"),
        ("Code", "if x:\n    y()"),
    ]
    assert [(run.text, run.italic) for run in paragraphs[1].runs if run.bold] == [
        ("bold ", None),
        ("both", True),
    ]
    assert [link.url for link in paragraphs[1].hyperlinks] == [
        "https://a.example/",
        "https://a.example/p.png",
    ]
    one, two, five = (paragraphs[n]._p.pPr.numPr.numId.val for n in (2, 4, 6))
    assert one == two != five
    assert [[c.text for c in row.cells] for row in document.tables[0].rows] == [
        ["Item", "Price"],
        ["tea\npot", "2.5"],
    ]


def test_rows_become_a_documents_table():
    [table] = made('[{"a": "*x* | y <br> $a_b$"}]').tables
    assert [cell.text for cell in table.columns[0].cells] == ["a", "*x* | y <br> $a_b$"]


def nested(depth):
    return "".join(f"{'  ' * n}- level {n}\n" for n in range(depth))


def test_a_deep_list_keeps_its_text_and_all_after_it():
    assert texts(nested(16) + "\n# End") == [*(f"level {n}" for n in range(16)), "End"]


@pytest.mark.parametrize(
    ("markdown", "message"),
    [
        (nested(17), "nested 16 deep"),
        (nested(60), "nested 16 deep"),
        (">" * 25 + " deep", "nested 16 deep"),
        ("| a | b |\n|---|---|\n| 1 | 2 | 3 |", "more cells"),
        ("> a | b\n> --|--\n> `x|y` | 2", "more cells"),
    ],
    ids=range(5),
)
def test_what_would_be_lost_is_refused(markdown, message):
    with pytest.raises(ToolError, match=message):
        made(markdown)


@pytest.mark.parametrize(
    ("markdown", "text", "told"),
    [
        ("![Sales](sales.png)", "Sales", "only the description of 'sales.png'"),
        ("![](sales.png)", "sales.png", "run_python can put one in"),
        ("![Sales](https://a.example/s.png)", "Sales", "'https://a.example/s.png' is a link"),
        ("[Call](tel:123)", "Call", "'tel:123' is left out"),
        (r"It is $\pi r^2$.", r"It is $\pi r^2$.", "LaTeX"),
        (r"So \(a*b*c\,d\) holds", r"So \(a*b*c\,d\) holds", "LaTeX"),
        ("\\[\nx_{1} \\\\ y_{2}\n\\]", "\\[\nx_{1} \\\\ y_{2}\n\\]", "LaTeX"),
        ("$$\na\n=\nb\n- c\n$$", "$$\na\n=\nb\n- c\n$$", "LaTeX"),
        ("$$a*b*c$$", "$$a*b*c$$", "LaTeX"),
        ("H<sub>2</sub>O", "H<sub>2</sub>O", "HTML such as '<sub>'"),
        ("| a |\n|---|---|\n| 1 | 2 |", "| a |\n|---|---|\n| 1 | 2 |", "header needs as many cells"),
        ("One\ftwo", "Onetwo", "Control characters"),
    ],
)
def test_the_model_is_told_what_is_not_rendered(markdown, text, told):
    assert texts(markdown) == [text]
    assert told in note(markdown)


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("- [x] Paid\n- [ ] Sent\n- [x](https://a.example)", ["☒ Paid", "☐ Sent", "x"]),
        ("2*3*4 is *not* 234", ["2*3*4 is not 234"]),
        ("From $5 to **$6**, or $7-$8 in US$", ["From $5 to $6, or $7-$8 in US$"]),
        (r"See \[1\] \(in part\), [^a-z] and `$x^2$`", ["See [1] (in part), [^a-z] and $x^2$"]),
        ("[Used][1]\n\n[1]: https://a.example\n[2]: https://b.example", ["Used", "[2]: https://b.example"]),
        ("[Status]: готово", ["[Status]: готово"]),
        ("[](https://a.example)", ["https://a.example"]),
    ],
)
def test_what_is_rendered_needs_no_note(markdown, expected):
    assert (texts(markdown), note(markdown)) == (expected, "")


def test_footnotes_keep_their_texts():
    markdown = "It rose[^a] and fell[^b].\n\n[^a]: Ibid.\n[^b]: See the *report*."
    paragraphs = made(markdown).paragraphs
    assert [p.text for p in paragraphs] == ["It rose1 and fell2.", "1 Ibid.\n2 See the report."]
    assert [run.text for p in paragraphs for run in p.runs if run.font.superscript] == ["1", "2", "1", "2"]
    assert "not at the page's foot" in note(markdown)


@pytest.mark.parametrize(
    ("given", "shown"), [([1, 2, 7, 8], [1, 2, 7, 8]), ([3, 2, 1], [3, 2, 1]), ([1, 1, 1], [1, 2, 3])]
)
def test_items_keep_their_numbers(given, shown):
    document = made("".join(f"{number}. item\n" for number in given))
    numbering = document.part.numbering_part.element
    ids = [paragraph._p.pPr.numPr.numId.val for paragraph in document.paragraphs]
    starts = [numbering.xpath(f"w:abstractNum[@w:abstractNumId={own}]//w:start/@w:val")[0] for own in ids]
    assert [int(start) + ids[:n].count(ids[n]) for n, start in enumerate(starts)] == shown


def test_each_link_keeps_its_address():
    addresses = [f"https://a.example/{n % 3}" for n in range(5)]
    [paragraph] = made(" ".join(f"[x]({address})" for address in addresses)).paragraphs
    assert [link.url for link in paragraph.hyperlinks] == addresses


def test_each_paragraph_runs_its_own_way():
    markdown = "# דוח שנתי\n\nExcel هو برنامج جداول\n\nIt says שלום here\n\n"
    markdown += "2026\n\n1. جمع الأرقام هنا\n2. PDF\n\n```\nשם\n```"
    assert list(map(leftward, made(markdown).paragraphs)) == [True, True, False, True, True, True, False]


def test_a_latin_name_keeps_its_way_within_an_arabic_sentence():
    [paragraph] = made("**ارتفعت** المبيعات (حسب *MS* Office 365).").paragraphs
    assert [(run.text, run.font.rtl, run.font.cs_bold) for run in paragraph.runs] == [
        ("ارتفعت", True, True),
        (" المبيعات (حسب ", True, None),
        ("MS", None, None),
        (" Office 365", None, None),
        (").", True, None),
    ]


def test_a_hebrew_table_starts_on_the_right():
    hebrew, english = made("| שם | מחיר |\n|-|-|\n| תה | -5 |\n\n| Name | Price |\n|-|-|\n| Tea | 5 |").tables
    assert [bool(table._tbl.xpath("w:tblPr/w:bidiVisual")) for table in (hebrew, english)] == [True, False]
    tea, price = (cell.paragraphs[0] for cell in hebrew.rows[1].cells)
    assert leftward(tea)
    assert not leftward(price) and price.alignment.name == "RIGHT"  # or its minus would follow it
