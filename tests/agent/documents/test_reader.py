import json
import subprocess
import sys
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.documents import BadFile, formats, reader
from agent.documents.reader import parse, read_file
from agent.documents.xml_package import zipped
from tests.fakes import samples
from tests.fakes.papers import epub, odf, text_of

COSTS = [["Item", "Cost"], ["Tea", 4], ["Jam", 6]]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8", "é"),
        ("utf-8", "\x1b[31mred\x1b[0m x=[{}]();;$$"),
        ("utf-8-sig", "Köln"),
        ("utf-16", "Привет"),
        ("cp1252", "Café crème à emporter"),
        ("cp1252", "Die Größe der Wohnung beträgt 50 m², die Miete 700 € im Monat."),
        ("cp1252", "El niño comió piña. ¿Qué tal?"),
        ("cp1252", "It’s 20 °C outside, and the “cheap” tickets cost £5 – so we’re going."),
        ("big5", "今天的天氣很好，我們去公園散步。"),
        ("utf-16-le", "No byte order mark here."),
        ("cp1251", "Привет, мир"),
        ("cp1251", "Договор №5"),
        ("gbk", "你好，世界"),
        ("gbk", "价格"),
        ("cp932", "今日は天気がいいです。"),
        ("cp949", "안녕하세요, 반갑습니다"),
        ("koi8-r", "Привет, как дела у тебя"),
        ("cp1253", "Καλημέρα σας φίλοι μου"),
    ],
)
def test_encodings(encoding, text):
    document = parse("a.txt", f"{text}\r\n".encode(encoding))
    assert document.pages == (f"{text}\n",)
    assert bool(document.encoding) == (not encoding.startswith("utf"))


def test_a_guess_from_a_few_words_is_announced():
    data = "tea,£5".encode("cp1252")
    document = parse("a.txt", data)
    assert document.pages == (data.decode(document.encoding),)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        (
            "cp1252",
            "Date,Text,Amount\n02/03/2026,Card payment to baker,£4.50\n03/03/2026,Transfer to savings,£60\n",
        ),
        (
            "cp1250",
            "Datum,Příjemce,Částka\n2.3.2026,Pekařství U Nováků,-124\n5.3.2026,Nájemné za březen,-9000\n",
        ),
        (
            "cp1250",
            "Data,Tytuł,Kwota\n2.3.2026,Opłata za rachunek,-12\n3.3.2026,Przelew środków własnych,300\n",
        ),
        ("cp932", "品名,数量,産地\nりんご,3,青森\n"),
    ],
)
def test_a_table_in_a_code_page(encoding, text):
    document = parse("a.csv", text.encode(encoding))
    assert text.encode(encoding).decode(document.encoding) == text
    assert json.loads(document.tables[0].json)[0] == text.split()[0].split(",")


@pytest.mark.parametrize(
    ("name", "data", "text"),
    [
        ("a.txt", samples.pdf("One"), "One"),
        ("a.pdf", b"Not one", "Not one"),
        ("a.txt", b"<html><body><p>Open daily.</p></body></html>", "Open daily."),
        ("a.py", b"a = 1,\t2\nb = 3,\t4", "a = 1,\t2\nb = 3,\t4"),
        ("a.txt", b"Note:\tbuy milk", "Note:\tbuy milk"),
    ],
    ids=range(5),
)
def test_the_content_decides(name, data, text):
    assert parse(name, data).pages == (text,)


def test_a_saved_page_is_read_whole_and_has_its_tables():
    rows = "".join(f"<tr><td>{item}</td><td>{cost}</td></tr>" for item, cost in COSTS)
    page = f"""<!doctype html><title>Bill</title><header><h1>Invoice 7731</h1><p>Due on 30 June</p></header>
        <main><p>{samples.PROSE * 4}</p><table>{rows}</table></main>
        <aside>Amount due: 14.00</aside><footer>Pay to account 12-3456.</footer>"""
    document = parse("a", page.encode())
    for shown in "Bill", "Invoice 7731", "Due on 30 June", "| Tea | 4 |", "Amount due: 14.00", "12-3456":
        assert shown in document.pages[0]
    assert json.loads(document.tables[0].json) == COSTS


@pytest.mark.parametrize("save", [lambda body: f"<html><body>{body}".encode(), epub], ids=["html", "epub"])
@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<p>The hall opens at nine.</p>", "The hall opens at nine."),
        ("10<sup>6</sup> H<sub>2</sub>O 1<sup>st</sup> e<sup>a+b</sup>", "10⁶ H₂O 1st e^(a+b)"),
        ("<dl><dt>Due</dt><dd>14</dd></dl>", "Due\n14"),
        ('<div style="display: flex"><span>2</span><span>8.00</span></div>', "2 8.00"),
        ("<table>Net<form><tr><td>Tea</td><td>4</td></tr></form></table>", "Net\n| Tea | 4 |"),
        ("<ul><li>Tea</li><ul><li>Green</li></ul></ul>", "- Tea\n  - Green"),
        pytest.param("<div><font>" * 400 + "Deep", "Deep", id="never closed"),
        ("<del>10</del> <ins>8</ins>", "[struck out: 10] [inserted: 8]"),
        ('<style>.a {text-decoration: line-through}</style><span class="a b">9</span>', "[struck out: 9]"),
        ("<style>@media print {p {display: none}}</style><p>Seen</p>", "Seen"),
        ('<p style="display: none">Old</p><p hidden="">Older</p>', "[hidden: Old]\n[hidden: Older]"),
        ('<a href="https://a.example/x">terms</a>', "[terms](https://a.example/x)"),
        ('<input type="checkbox" checked=""/>Yes<input type="radio"/>No', "☒ Yes ☐ No"),
        ('<input value="Ida"/><select><option>S</option><option selected="">L</option></select>', "Ida L"),
        ('<ol start="7"><li>Rent</li><li>Notice</li></ol>', "7. Rent\n8. Notice"),
        (
            '<img src="a.png" alt="A map"/><img src="b.png"/>',
            "[picture, not shown: A map][picture, not shown]",
        ),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", r"$\frac{1}{2}$"),
        ('<o:p v:x="1" @click="go">A&#1;B</o:p><script>go()</script>', "A B"),
    ],
)
def test_what_a_page_shows(save, body, text):
    assert text_of(save(body)) == text


@pytest.mark.parametrize(
    "tag", ["div", "section", "summary", "figcaption", "center", "address", "li", "aside"]
)
def test_blocks_do_not_run_together(tag):
    assert text_of(f"<html><body><{tag}>1</{tag}><{tag}>2</{tag}>3".encode()).split() == ["1", "2", "3"]


def letter(**attached):
    message = EmailMessage()
    message["From"], message["Cc"], message["Subject"] = "ida@example.org", "max@example.org", "Встреча"
    message.set_content("Встреча перенесена на пятницу, 15:00.", charset="koi8-r", cte="base64")
    for name, data in attached.items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message


def test_mail_has_its_headers_its_body_and_its_attachments():
    message = letter(
        **{"a.csv": samples.csv(COSTS), "b.docx": samples.docx("Agenda"), "c.png": samples.png()}
    )
    message.add_attachment(letter())
    document = parse("a", message.as_bytes())
    text = "".join(document.pages)
    assert text.startswith("From: ida@example.org\nCc: max@example.org\nSubject: Встреча\n")
    assert text.count("Встреча перенесена на пятницу, 15:00.") == 2 and not document.encoding
    assert "[File 'b.docx']\nAgenda" in text and "'c.png' is left out" in text
    assert [(table.name, json.loads(table.json)) for table in document.tables] == [("a.csv", COSTS)]


def test_mail_with_spaces_at_the_ends_of_its_lines():
    assert "Встреча перенесена" in text_of(letter().as_bytes().replace(b"\n", b"  \r\n"))


def test_mail_is_read_as_a_mail_program_shows_it():
    message = letter()
    message.add_alternative("<p>At <s>14:00</s> 15:00</p>", "html")
    assert text_of(message.as_bytes()).endswith("Встреча\n\nAt [struck out: 14:00] 15:00\n")


def test_an_archive_keeps_its_tables_and_names_what_it_leaves_out():
    inner = zipped({"b.xlsx": samples.xlsx(May=COSTS, June=COSTS)})
    files = {"a.csv": samples.csv(COSTS), "in.zip": inner, "c.pdf": samples.pdf("One"), "d.pdf": b"%PDF-1"}
    document = parse("a", zipped(files | {"__MACOSX/._a.csv": b"\0" * 9}))
    assert [table.name for table in document.tables] == [
        "a.csv",
        "in.zip: b.xlsx: May",
        "in.zip: b.xlsx: June",
    ]
    assert all(json.loads(table.json) == COSTS for table in document.tables)
    text = "".join(document.pages)
    assert (
        "[Page 1]\nOne" in text and "'d.pdf' is left out. The file is damaged" in text and "MAC" not in text
    )


def locked_zip():
    data = bytearray(zipped({"a.txt": "Hi"}))
    data[data.index(b"PK\1\2") + 8] |= 1
    return bytes(data)


def nested(depth):
    return zipped({"a": nested(depth - 1)}) if depth else b"Hi"


LOCK = "<manifest><file-entry><encryption-data/></file-entry></manifest>"


@pytest.mark.parametrize(
    ("reason", "data"),
    [
        ("encrypted", samples.pdf("Secret", encrypted=True)),
        ("encrypted", samples.with_part(odf("text", ""), "META-INF/manifest.xml", LOCK)),
        ("encrypted", locked_zip()),
        ("unknown_type", bytes(range(256))),
        ("unknown_type", zipped({"a.bin": bytes(range(256))})),
        ("members", zipped({f"{n}.txt": "Hi" for n in range(201)})),
        ("too_heavy", nested(6)),
        ("empty", b""),
        ("empty", b" \r\n"),
        ("empty", samples.docx()),
        ("empty", zipped({})),
    ],
    ids=range(11),
)
def test_refusals(reason, data):
    with pytest.raises(BadFile) as refusal:
        parse("a.txt", data)
    assert refusal.value.reason == reason


@pytest.mark.parametrize(
    ("limit", "reason"), [("MAX_UNPACKED_MEGABYTES", "unpacked"), ("MAX_CHARS", "characters")]
)
def test_limits(limit, reason, monkeypatch):
    monkeypatch.setattr(formats, limit, 0)
    with pytest.raises(BadFile) as refusal:
        parse("a", samples.docx("Hi"))
    assert (refusal.value.reason, refusal.value.values) == (reason, {"limit": 0})


def test_archives_within_an_archive_share_its_limit(monkeypatch):
    monkeypatch.setattr(formats, "MAX_UNPACKED_MEGABYTES", 1)
    packed = samples.with_part(zipped({}), "a.txt", "word " * 120_000)
    with pytest.raises(BadFile, match="unpacks"):
        parse("a", zipped({"a.zip": packed, "b.zip": packed}))


async def test_the_child_gives_the_same_document():
    data = zipped({"a.csv": samples.csv(COSTS), "b.txt": samples.PROSE * 100})
    assert await read_file("a", data) == parse("a", data)


async def test_refusals_come_back_from_the_child(monkeypatch):
    with pytest.raises(BadFile, match="damaged"):
        await read_file("a.docx", samples.docx("Hi")[:900])
    with pytest.raises(BadFile, match="up to 2000"):
        await read_file("a.pdf", samples.pdf(*["a"] * 2001))
    monkeypatch.setattr(reader, "MAX_SECONDS", 0)
    with pytest.raises(BadFile, match="too much time"):
        await read_file("a.txt", b"Hi")


def test_plain_text_imports_nothing_heavy():
    code = "import sys, agent.documents.reader as r; r.parse('a.txt', b'Hi'); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"trafilatura", "pypdfium2", "anydoc", "lxml", "python_calamine", "httpx", "PIL"}


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text("ab 1,+-~{}\n£€éßøłЯюΩ品名ー한ש😀\xa0", max_size=30))
def test_utf_8_is_never_a_guess(text):
    document = parse("a.md", f"x{text}".encode())
    assert (document.pages, document.encoding) == ((f"x{text}",), "")
