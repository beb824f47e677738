import io

import docx
import openpyxl
import pptx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from agent.documents import BadFile, formats
from tests.fakes import samples
from tests.fakes.papers import odf, sample, text_of

RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"


def run(words, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{words}</w:t></w:r>'


def field(data, code):
    marks = f'<w:fldChar w:fldCharType="begin"><w:ffData><w:name w:val="a"/>{data}</w:ffData></w:fldChar>'
    parts = marks, f"<w:instrText>{code}</w:instrText>", '<w:fldChar w:fldCharType="end"/>'
    return "".join(f"<w:r>{part}</w:r>" for part in parts)


def symbol(font, code):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def word(*paragraphs):
    document = docx.Document()
    for runs in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w', 'm', 'r')}>{runs}</w:p>"))
    return document


def saved(document):
    document.save(out := io.BytesIO())
    return out.getvalue()


UP, DOWN = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'
CHANGE = '<w:del w:id="1" w:author="A"><w:r><w:delText>30</w:delText></w:r></w:del>'
CHANGE += f'<w:ins w:id="2" w:author="A">{run("60")}</w:ins>'
LIST = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Small"/><w:listEntry w:val="Large"/></w:ddList>'
LINES = {
    "10⁶ cells cost 250¹ euros": run("10")
    + run("6", UP)
    + run(" cells cost 250")
    + run("1", UP)
    + run(" euros"),
    "H₂O and x^(a+b)": run("H") + run("2", DOWN) + run("O and x") + run("a", UP) + run("+b", UP),
    "☑ Yes ☐ No": symbol("Wingdings", "F0FE") + run(" Yes ") + symbol("Wingdings", "F0A8") + run(" No"),
    "Dose: 50 μg": run("Dose: 50 ") + symbol("Symbol", "F06D") + run("g"),
    "Load: 5 Ω": run("Load: 5 ") + run("W", '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>'),
    "Was [struck out: ten] [hidden: net]": run("Was ")
    + run("ten", "<w:strike/>")
    + run(" ")
    + run("net", "<w:vanish/>"),
    "Pay in [deleted: 30][inserted: 60] days": run("Pay in ") + CHANGE + run(" days"),
    "Is [in red: late]": run("Is ") + run("late", '<w:color w:val="FF0000"/>'),
    "Size Large": run("Size ") + field(LIST, "FORMDROPDOWN"),
}
TICKED = run("Smoker ") + field("<w:checkBox><w:checked/></w:checkBox>", "FORMCHECKBOX")


def offer():
    document = word(*LINES.values(), TICKED)
    document.sections[0].header.paragraphs[0].text = "Offer 7731"
    document.sections[0].footer.paragraphs[0].text = "Acme Ltd"
    document.add_comment(document.add_paragraph("Delivery is free.").runs, "Ask sales.", author="Bob")
    table = document.add_table(2, 4)
    for n, words in enumerate(["Name", "Mon", "Tue", "Wed", "Ida", "Leave", "", "Office"]):
        table.cell(*divmod(n, 4)).text = words
    table.cell(1, 1).merge(table.cell(1, 2))
    document.add_picture(io.BytesIO(samples.png()))
    return saved(document)


@pytest.mark.parametrize("kind", ["docx", "doc", "odt", "rtf"])
def test_a_document_says_the_same_in_each_format(kind):
    text = text_of(offer() if kind == "docx" else sample(f"offer.{kind}"))
    assert [line for line in LINES if line not in text.split("\n")] == []
    for shown in (
        "Offer 7731",
        "Acme Ltd",
        "Ask sales.",
        "| Ida | Leave | Leave (merged) | Office |",
        "[picture",
    ):
        assert shown in text
    assert kind == "rtf" or "Smoker ☒" in text  # LibreOffice writes no such state into RTF


def test_equations():
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    root = "<m:rad><m:deg/><m:e><m:r><m:t>49</m:t></m:r></m:e></m:rad>"
    document = word(f"{run('Add ')}<m:oMath>{half}</m:oMath>{run(' cup, ')}<m:oMath>{root}</m:oMath>")
    assert text_of(saved(document)) == r"Add $\frac{1}{2}$ cup, $\sqrt{49}$"


def test_a_footnote_and_a_link():
    document = word(run("Free") + '<w:r><w:footnoteReference w:id="2"/></w:r>')
    notes = f'<w:footnotes {nsdecls("w")}><w:footnote w:id="2"><w:p>{run("Over 500 m")}{run("2", UP)}</w:p>'
    part = Part(PackURI("/word/footnotes.xml"), "text/xml", f"{notes}</w:footnote></w:footnotes>".encode())
    document.part.relate_to(part, f"{RELATION}footnotes")
    link = document.part.relate_to("https://a.example/x", f"{RELATION}hyperlink", is_external=True)
    markup = f'<w:hyperlink {nsdecls("w", "r")} r:id="{link}">{run("terms")}</w:hyperlink>'
    document.add_paragraph()._p.append(parse_xml(markup))
    assert text_of(saved(document)) == "Free[^1]\n[terms](https://a.example/x)\n[^1]: Over 500 m²"


def test_clauses_keep_their_numbers():
    numbered = '<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>'
    level = (
        '<w:lvl w:ilvl="0"><w:start w:val="7"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl>'
    )
    numbering = f"""<w:numbering {nsdecls("w")}><w:abstractNum w:abstractNumId="0">{level}</w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num></w:numbering>"""
    data = saved(word(*(numbered + run(words) for words in ("Rent", "Notice", "Term"))))
    assert text_of(samples.with_part(data, "word/numbering.xml", numbering)) == "7. Rent\n8. Notice\n9. Term"


def test_a_look_that_comes_from_a_style():
    document = word(run("10") + run("6", '<w:rStyle w:val="Power"/>'))
    document.styles.add_style("Raised", 2).font.superscript = True
    document.styles.add_style("Power", 2).base_style = document.styles["Raised"]
    assert text_of(saved(document)) == "10⁶"


def test_a_broken_header_does_not_cost_the_text():
    text = text_of(samples.with_part(offer(), "word/header1.xml", "<hdr"))
    assert "Delivery is free." in text and text.endswith(formats.BODY_ONLY)


def test_a_cell_that_is_only_coloured():
    document = word()
    task, week, _ = document.add_table(1, 3).rows[0].cells
    task.text = "Paint"
    week._tc.get_or_add_tcPr().append(parse_xml(f'<w:shd {nsdecls("w")} w:fill="00B050"/>'))
    assert text_of(saved(document)) == "| Paint | [shaded #00B050] |  |"


def test_a_prompt_is_not_taken_for_an_answer():
    blank = (
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Jane Doe')}</w:sdtContent></w:sdt>"
    )
    assert text_of(saved(word(run("Name: ") + blank))) == "Name: [not filled in]"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (r"10\super 6\nosupersub  cells, 50 {\f1 m}g", "10⁶ cells, 50 μg"),
        (
            r"{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\fftype1\ffres25\ffdefres1}}}{\fldrslt}} Yes",
            "☒ Yes",
        ),
        (
            r"{\header\pard Offer\par}Free{\*\atnauthor Bob}{\*\annotation\pard Why?}",
            "Free [comment by Bob: Why?]\n[Header: Offer ]",
        ),
    ],
)
def test_rich_text_as_word_writes_it(body, text):
    fonts = r"{\fonttbl{\f0 Arial;}{\f1\fcharset2{\*\panose 05}Symbol;}}"
    assert text_of(rf"{{\rtf1\ansi{fonts}{body}}}".encode()) == text


def test_an_open_document_text():
    assert text_of(odf("text", "<text:p>The hall opens at nine.</text:p>")) == "The hall opens at nine."


def deck():
    slides = pptx.Presentation()
    slides.core_properties.last_modified_by = ""  # the template names its author
    first, second = (slides.slides.add_slide(slides.slide_layouts[1]) for _ in range(2))
    first.shapes.title.text, second.shapes.title.text = "The hall opens at nine.", "Backup"
    line = first.placeholders[1].text_frame.paragraphs[0]
    base, power, link = (line.add_run() for _ in range(3))
    base.text, power.text, link.text, link.hyperlink.address = "Has 10", "6", " seats", "https://a.example/x"
    power.font._element.set("baseline", "30000")
    first.notes_slide.notes_text_frame.text = "Say hello"
    second._element.set("show", "0")
    return slides


@pytest.mark.parametrize("kind", ["pptx", "ppt", "odp"])
def test_slides_say_the_same_in_each_format(kind):
    text = text_of(saved(deck()) if kind == "pptx" else sample(f"deck.{kind}"))
    order = [
        "[Slide 1]",
        "opens at nine.",
        "Has 10⁶",
        "[Speaker notes: Say hello",
        "[Slide 2, hidden",
        "Backup",
    ]
    assert sorted(order, key=text.index) == order and "https://a.example/x" in text


def test_a_chart_keeps_each_value_with_its_label():
    slides, bars, dots = deck(), CategoryChartData(), XyChartData()
    bars.categories = ["Q1", "Q2", "Q3"]
    bars.add_series("Sales", [4, None, 7])
    dots.add_series("Trial").add_data_point(1.5, 9)
    for kind, data in (XL_CHART_TYPE.COLUMN_CLUSTERED, bars), (XL_CHART_TYPE.XY_SCATTER, dots):
        slides.slides[0].shapes.add_chart(kind, 0, 0, 9, 9, data)
    text = text_of(saved(slides))
    assert "| Q1 | 4 |\n| Q2 |  |\n| Q3 | 7 |" in text and "(1.5, 9)" in text


def test_a_chart_shows_its_values_in_their_format():
    slides, shares = deck(), CategoryChartData(number_format="0%")
    shares.categories = ["Tea"]
    shares.add_series("Share", [0.25])
    slides.slides[0].shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, shares)
    assert "| Tea | 25% |" in text_of(saved(slides))


def raised():
    power = (
        run("10") + run("6", '<w:position w:val="8"/>') + run(" or 1") + run("2", '<w:position w:val="1"/>')
    )
    return saved(word(power, run("90", "<w:dstrike/>") + run(" D", '<w:position w:val="-9"/>')))


@pytest.mark.parametrize("kind", ["docx", "doc"])
def test_text_that_is_raised_by_hand_or_struck_twice(kind):
    data = raised() if kind == "docx" else sample("raised.doc")
    assert text_of(data) == "10⁶ or 12\n[struck out: 90] D"


def prices():
    book = openpyxl.Workbook()
    for row in ["Item", "Cost"], ["Tea", 4], ["Jam", 6]:
        book.active.append(row)
    book.active.oddHeader.center.text = "Draft prices"
    return saved(book)


def test_the_printed_header_of_an_ods_sheet():
    assert "[Beside the cells: Draft prices]" in text_of(sample("prices.ods"))


def test_text_on_the_master():
    slides = deck()
    box = slides.slides[0].shapes.add_textbox(0, 0, 9, 9)
    box.text = "Draft"
    slides.slide_master.shapes._spTree.append(box._element)
    assert text_of(saved(slides)).endswith("[Behind the slides: Draft]")


def test_a_comment_on_a_slide():
    slides = deck()
    notes = b'<cmLst><cm authorId="0"><text>Too early</text></cm></cmLst>'
    part = pptx.opc.package.Part(pptx.opc.packuri.PackURI("/ppt/comments/a.xml"), "text/xml", None, notes)
    slides.slides[0].part.relate_to(part, f"{RELATION}comments")
    assert "[comment: Too early]" in text_of(saved(slides)).partition("[Slide 2")[0]


def test_an_old_workbook_is_a_table_and_a_locked_file_is_named():
    book = sample("prices.xls")
    assert "Tea,4\nJam,6" in text_of(book)
    # An encrypted Office file is the same container, with a stream of this name.
    name = "Workbook".encode("utf-16-le").ljust(64, b"\0") + b"\x12"
    with pytest.raises(BadFile, match="encrypted"):
        text_of(book.replace(name, "EncryptedPackage".encode("utf-16-le").ljust(64, b"\0") + b"\x22"))
