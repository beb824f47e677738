import gzip
import io
import pickle
import zipfile
from email.message import EmailMessage
from functools import cache

import docx
import openpyxl
import pptx
import pypdf
import pytest
from openpyxl.workbook.defined_name import DefinedName
from pypdf.annotations import Link
from pypdf.generic import DictionaryObject, NameObject, TextStringObject

from agent.documents.xml_package import zipped
from agent.outgoing import archives
from agent.outgoing.active_content import findings_in
from agent.outgoing.formulas import reach_of
from agent.outgoing.verdicts import verdicts

FAR = "http://a.invalid/x"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink">{}</svg>'
ANY_FORMULA = 'cell = f"={text}"'
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(40)


def saved(save):
    out = io.BytesIO()
    save(out)
    return out.getvalue()


@cache
def blank_parts():
    archive = zipfile.ZipFile(io.BytesIO(saved(docx.Document().save)))
    return {name: archive.read(name) for name in archive.namelist() if "tyles" not in name}


def word(body="", link="", parts=None):
    own = dict(blank_parts())
    rels = "word/_rels/document.xml.rels"
    own["word/document.xml"] = own["word/document.xml"].replace(
        b"<w:body>", f"<w:body><w:p>{body}</w:p>".encode()
    )
    own[rels] = own[rels].replace(b"</Relationships>", f"{link}</Relationships>".encode())
    return zipped(own | (parts or {}))


def link(kind, target, mode="External"):
    return f'<Relationship Id="x" Type="{RELATIONSHIPS}/{kind}" Target="{target}" TargetMode="{mode}"/>'


def field(*pieces):
    runs = (
        piece if piece.startswith("<") else f"<w:r><w:instrText>{piece}</w:instrText></w:r>"
        for piece in pieces
    )
    mark = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'
    return mark.format("begin") + "".join(runs) + mark.format("end")


def workbook(formula="=1", defined="Sheet!$A$1"):
    book = openpyxl.Workbook()
    book.active["A1"] = formula
    book.defined_names["x"] = DefinedName("x", attr_text=defined)
    return saved(book.save)


def open_document(body):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = f'<office:document-content {spaces} xmlns:xlink="http://www.w3.org/1999/xlink">{body}'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": f"{content}</office:document-content>",
        }
    )


def pdf(*changes):
    writer = pypdf.PdfWriter()
    writer.add_blank_page(99, 99)
    for change in changes:
        change(writer)
    return saved(writer.write)


def on_opening(kind, key, value):
    action = DictionaryObject({NameObject("/S"): NameObject(kind), NameObject(key): TextStringObject(value)})
    return lambda writer: writer.root_object.update({NameObject("/OpenAction"): action})


def script(source):
    return on_opening("/JavaScript", "/JS", source)


def clickable(writer):
    writer.add_annotation(0, Link(rect=(0, 0, 9, 9), url=FAR))


def mail(html, **attachment):
    message = EmailMessage()
    message.set_content(html, subtype="html", cte="base64")
    if attachment:
        message.add_attachment(OLE, "application", "octet-stream", **attachment)
    return message.as_bytes()


def encoded(content):
    return content.encode() if isinstance(content, str) else content


ACTIVE = [
    ("a.docx", word(link=link("attachedTemplate", FAR)), "outside attachedTemplate"),
    ("a.docx", word(link=link("image", FAR)), "outside image"),
    ("a.docx", word(link=link("image", FAR, "Internal")), "outside image"),
    ("a.txt", word(link=link("image", "logo.png")), "outside image"),
    ("a.docx", b"padding" + word(link=link("image", FAR)), "outside image"),
    ("a.docx", word(link=link("hyperlink", "ms-word:x")), "no web or mail address"),
    ("a.docx", word(link=link("aFChunk", "c.dat", "Internal"), parts={"word/c.dat": "Hi"}), "aFChunk"),
    ("a.docx", word(parts={"word/media/a.png": OLE}), "cannot be checked"),
    ("a.docx", word(parts={"word/media/a.svg": SVG.format("<script>a()</script>")}), "a script"),
    ("a.docx", word(parts={"word/embeddings/a.xlsx": workbook("=WEBSERVICE(B1)")}), "WEBSERVICE"),
    ("a.docx", word(field("DD", "EAUTO x y")), "DDEAUTO x y"),
    ("a.docx", word(field(field("QUOTE 68 68 69"), " x")), "the field"),
    ("a.docx", word(f'<w:fldSimple w:instr="INCLUDEPICTURE {FAR}"/>'), "INCLUDEPICTURE"),
    ("a.docx", word(f'<v:imagedata src="{FAR}"/>'), FAR),
    ("a.docx", word(field("<w:r><w:t>DDE x y</w:t></w:r>")), "DDE x y"),
    ("a.docx", word('<v:imagedata r:id="x"/>', link("hyperlink", FAR)), FAR),
    ("a.docx", "<html><p>Hi", "damaged"),
    ("a.xlsx", workbook(f'=_xlfn.IMAGE("{FAR}")'), "IMAGE"),
    ("a.xlsx", workbook(defined=f'WEBSERVICE("{FAR}")'), "WEBSERVICE"),
    ("a.odt", open_document(f'<text:section-source xlink:href="{FAR}"/>'), FAR),
    ("a.odt", open_document('<text:section-source xlink:href="../b.odt"/>'), "../b.odt"),
    ("a.odt", open_document("<office:script/>"), "a macro"),
    ("a.ods", open_document('<table:table-cell table:formula="of:=DDE(1;2;3)"/>'), "DDE"),
    ("a.pdf", pdf(script("var a")), "JavaScript for opening 'var a'"),
    ("a.pdf", pdf(on_opening("/URI", "/URI", FAR)), "/URI for opening"),
    ("a.pdf", pdf(on_opening("/Launch", "/F", "a.txt")), "/Launch"),
    ("a.bin", pdf(on_opening("/SubmitForm", "/F", FAR)), "/SubmitForm"),
    ("a.pdf", pdf(lambda writer: writer.add_attachment("a.txt", b"a")), "an embedded file"),
    ("a.pdf", pdf(lambda writer: writer.encrypt("secret")), "encrypted"),
    ("a.html", "<body ONLOAD=a()>", "the handler onload"),
    ("a.html", "<img src='h&#116;tp:a.invalid'>", "a remote resource"),
    ("a.html", "<img srcset='a.png 1x, //a.invalid 2x'>", "a remote resource"),
    ("a.html", f"<meta http-equiv=refresh content='0;url={FAR}'>", "a header"),
    ("a.html", f"<link rel=stylesheet href={FAR}>", "<link>"),
    ("a.html", "<iframe srcdoc='Hi'>", "<iframe>"),
    ("a.html", "<a href='java\tscript:a()'>", "no web or mail address"),
    ("a.html", "<style>p { background: \\75rl(//a.invalid) }</style>", "a remote resource"),
    ("a.html", "<style>@import 'a.css';</style>", "@import"),
    ("a.html", f"<p style='background: url({FAR})'>", FAR),
    ("a.html", f'<noscript><p title="</noscript><img src={FAR}>">', FAR),
    ("a.html", "<script>a()</script>".encode("utf-16"), "a script"),
    ("a.html", b"GIF89a<script>a()</script>", "a script"),
    ("a.html", "<a " * 100, "left open"),
    ("page", "<!DOCTYPE html><script>a()</script>", "a script"),
    ("a.svg", SVG.format(f'<image xlink:href="{FAR}"/>'), FAR),
    ("a.svg", SVG.format('<a><set attributeName="href" to="javascript:a()"/></a>'), "javascript:"),
    ("a.svgz", gzip.compress(SVG.format("<script>a()</script>").encode()), "a script"),
    ("a.xml", f'<?xml-stylesheet href="{FAR}"?><a/>', FAR),
    ("a.xml", f'<!DOCTYPE a [<!ENTITY b SYSTEM "{FAR}">]><a>&b;</a>', FAR),
    ("a.xml", '<a><s:script xmlns:s="http://www.w3.org/1999/xhtml">a()</s:script><b>', "a script"),
    ("a.xml", '<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"/>', "bare XML"),
    ("a.md", f"![a][b]\n\n[b]: {FAR}", FAR),
    ("a.md", f"Text <img src={FAR}>", FAR),
    ("a.md", f"A[^1]\n\n[^1]: ![a]({FAR})", FAR),
    ("a.md", "![a](file://a.invalid/a.png)", "a.invalid"),
    ("a.rtf", r"{\rtf1{\field{\*\fldinst{\b INCLUDE}{TEXT x}}}}", "INCLUDETEXT"),
    ("a.rtf", r"{\rtf1{\object\objemb{\*\objdata 00}}}", "an object"),
    ("a.doc", OLE, "cannot be checked"),
    ("a.xls", "<table><td>=1+1", "cannot be checked"),
    ("a.pkl", pickle.dumps([1]), "cannot be checked"),
    ("a.csv", "ID;P\nC;E1+1", "cannot be checked"),
    ("a.iqy", f"WEB\n1\n{FAR}", "a shortcut"),
    ("a.eml", mail(f"<img src={FAR}>"), FAR),
    ("a.eml", mail("Hi", filename="a.doc"), "cannot be checked"),
    ("a.zip", zipped({"b.zip": zipped({"c.html": "<script>a()</script>"})}), "'b.zip c.html'"),
    ("a.zip", zipped({"mimetype": "a", "c.html": "<p><script>a()</script></p>"}), "a script"),
]  # fmt: skip

INERT = [
    ("a.docx", word(field("TOC \\o") + field(f'HYPERLINK "{FAR}"'), link("hyperlink", FAR))),
    ("a.docx", word(field("IF ", field("MERGEFIELD a"), ' = 1 "a" "b"'))),
    ("a.xlsx", workbook(f'=HYPERLINK("{FAR}")')),
    ("a.pptx", saved(pptx.Presentation().save)),
    ("a.odt", open_document(f'<text:a xlink:href="{FAR}"/>')),
    ("a.ods", open_document('<table:table-cell table:formula="of:=SUM([.A1:.B2])"/>')),
    ("a.pdf", pdf(clickable, lambda writer: writer.add_outline_item("One", 0))),
    ("a.html", "<!DOCTYPE html><meta charset=utf-8><meta name=viewport content='width=1'>"
     f"<a href={FAR}>{FAR}</a>"
     "<style>a:hover > b { color: red }</style><img src='data:image/png;base64,//8=' alt='Note: a'>"
     "<img src=chart.png style='width: 1px'><details open><summary>if a<b, c</summary></details>"),
    ("a.md", f"List<String> and [a]({FAR}) ![b](chart.png)\n\n```html\n<script>a()</script>\n```"),
    ("a.xml", f'<?xml version="1.0"?><feed><script>a</script><link href="{FAR}"/></feed>'),
    ("a.rtf", rf'{{\rtf1{{\field{{\*\fldinst{{\f1 HYPERLINK "{FAR}"}}}}{{\fldrslt a}}}}}}'),
    ("a.eml", mail("<img src=cid:logo>")),
    ("a.py", f"import os\nprint('<script src={FAR}>')"),
    ("a.docx", word(link=link("hyperlink", "file://server.invalid/a.txt"))),
    ("a.ods", open_document('<office:chart xlink:href=".."/>')),
    ("Object 1", b"VCLMTF\1\0"),
    ("a.dot", "digraph { a -> b }"),
    ("a.csv", "ID;Preis\nA;5\n"),
    ("a.docx", word('<w:hyperlink r:id="x"/>', link("hyperlink", FAR))),
    ("a.sql", "DROP TABLE a;"),
    ("a.html.txt", "<html><script>a()</script>"),
    ("a.txt", "Привет".encode("cp1251")),
    ("a.zip", zipped({"a.py": "print(1)", "content.xml": "<a/>", "b.html": "<p>Hi<br>"})),
]  # fmt: skip


@pytest.mark.parametrize(("name", "content", "told"), ACTIVE, ids=[f"{a[0]}-{a[2]}" for a in ACTIVE])
def test_what_would_fetch_or_run_is_withheld_unless_the_original_had_it(name, content, told):
    made = {name: encoded(content)}
    verdict = verdicts(made, {}, [ANY_FORMULA], made)[name]
    assert not verdict["sent"] and told in verdict["notes"][0]
    assert verdicts(made, made, [], {})[name]["sent"]


@pytest.mark.parametrize(("name", "content"), INERT, ids=[name for name, _ in INERT])
def test_an_ordinary_file_has_no_findings(name, content):
    assert findings_in(name, encoded(content)) == []


@pytest.mark.parametrize("ending", ["svg", "pdf", "eps"])
def test_matplotlibs_files_have_no_findings(ending):
    from matplotlib.figure import Figure

    figure = Figure()
    figure.figimage([[0, 1]])
    figure.text(0, 0, "a: b")
    data = saved(lambda out: figure.savefig(out, format=ending))
    assert findings_in(f"a.{ending}", data) == []
    assert ending != "svg" or findings_in("a.html", b"<body>" + data) == []


@pytest.mark.parametrize(
    "formula",
    ["WEBSERVICE_x0028_A1)",
     "webservice (A1)", 'IMPORTXML("a","b")', "cmd|' /C x'!A0", "[1]Sheet1!A1", "'C:\\a\\[b.xlsx]S'!A1",
     "b.xlsx!Total", "_xlfn.LET(_xlpm.f,1,RTD(1))", 'INDIRECT("\'http://a.invalid/b\'!A1")', 'EXEC("a")',
     'T["]&WEBSERVICE(A1)', "of:=['b.ods'#$S.A1]", "_xlfn.MAP(A1:A2,_xleta.WEBSERVICE)"],
)  # fmt: skip
def test_a_formula_that_reaches_outside_is_known(formula):
    assert reach_of(formula)


@pytest.mark.parametrize(
    "formula",
    ["SUM('Q1 (a|b)'!A1:A2)", 'IF(A1="WEBSERVICE(|[1]x",1)', "Sales[[#This Row],[Price (net)]]*2", "T[a|b]",
     "_xlfn._xlws.SORT(A:A)", "_xlfn.LET(_xlpm.f,_xlfn.LAMBDA(_xlpm.x,1),_xlpm.f(2))", "A1:INDEX(B:B,2)",
     "T[Ann''s]+T[Cost ('#)]", "_xlfn.STDEV.S(Лист1!A:A)"],
)  # fmt: skip
def test_a_formula_that_only_computes_is_known(formula):
    assert not reach_of(formula)


def macro(content):
    return word(link=link("vbaProject", "v.bin", "Internal"), parts={"word/v.bin": OLE + content})


@pytest.mark.parametrize(
    ("name", "original", "made"),
    [
        ("a.docx", word(link=link("image", FAR)), word(link=link("image", f"{FAR}?secret"))),
        ("a.docx", word(link=link("image", FAR)), word(link=link("attachedTemplate", FAR))),
        ("a.docx", word(link=link("hyperlink", FAR)), word(link=link("image", FAR))),
        ("a.docm", macro(b"1"), macro(b"2")),
        ("a.pdf", pdf(script("var a")), pdf(script("var b"))),
        ("a.pdf", pdf(clickable), pdf(on_opening("/URI", "/URI", FAR))),
        ("a.xlsx", workbook("=WEBSERVICE(B1)"), workbook("=WEBSERVICE(B1&C1)")),
        ("a.html", b"<script>a() // b\nc()</script>", b"<script>a() //\nb c()</script>"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_original_licenses_nothing_else(name, original, made):
    assert not verdicts({name: made}, {name: original}, [ANY_FORMULA], {})[name]["sent"]


def test_an_edit_keeps_the_originals_linked_logo_and_a_forms_script():
    originals = {"a.pdf": pdf(script("var a"))}
    document = docx.Document()
    document.part.relate_to(FAR, f"{RELATIONSHIPS}/image", is_external=True)
    originals["a.docx"] = saved(document.save)
    document.add_paragraph("Edited")
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(originals["a.pdf"]))
    writer.add_blank_page()
    found = verdicts({"b.docx": saved(document.save), "b.pdf": saved(writer.write)}, originals, [], {})
    assert [(verdict["sent"], verdict["cleaned"]) for verdict in found.values()] == [(True, None)] * 2


def test_an_originals_formula_that_is_filled_down_survives_openpyxl():
    archive = zipfile.ZipFile(io.BytesIO(workbook("=Own(B1)")))
    parts = {name: archive.read(name) for name in archive.namelist()}
    path = "xl/worksheets/sheet1.xml"
    second = b'</row><row r="2"><c r="A2"><f t="shared" si="0"/></c></row>'
    parts[path] = parts[path].replace(b"<f>", b'<f t="shared" ref="A1:A2" si="0">').replace(b"</row>", second)
    book = openpyxl.load_workbook(io.BytesIO(zipped(parts)))
    assert book.active["A2"].value == "=Own(B2)"
    verdict = verdicts({"b.xlsx": saved(book.save)}, {"a.xlsx": zipped(parts)}, [], {})["b.xlsx"]
    assert (verdict["sent"], verdict["cleaned"]) == (True, None)


def test_an_encrypted_pdf_is_checked_with_the_codes_password():
    def lock(writer):
        writer.encrypt("secret")

    made = {"a.pdf": pdf(lock), "b.pdf": pdf(on_opening("/URI", "/URI", FAR), lock)}
    found = verdicts(made, {}, ["writer.encrypt('secret')"], {})
    assert found["a.pdf"]["sent"] and FAR in found["b.pdf"]["notes"][0]


def test_unpacking_is_bounded(monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_MEGABYTES", 1)
    assert "unpacks to over 1 MB" in str(findings_in("a.gz", gzip.compress(bytes(2 << 20)))[0])
    nested = b"a"
    for _ in range(archives.MAX_DEPTH + 1):
        nested = gzip.compress(nested)
    assert "files within files" in str(findings_in("a.gz", nested)[0])
