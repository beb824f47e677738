import base64
import io

import pytest
from PIL import Image

from agent.documents import pdf
from agent.documents.reader import parse, render_pages
from tests.fakes import samples
from tests.fakes.papers import drawn_pdf, sample, text_of

SCAN = "q 600 0 0 800 0 0 cm /I Do Q "
STATEMENT = [(50, 700, "Text"), (200, 700, "Paid out"), (300, 700, "Paid in")]
STATEMENT += [(50, 685, "Lund"), (210, 685, "900.00"), (50, 670, "Berg"), (305, 670, "250.00")]
COLUMNS = "| Text | Paid out | Paid in |\n| Lund | 900.00 |  |\n| Berg |  | 250.00 |"


def at(x, y, words, size=10):
    return f"BT /F {size} Tf {x} {y} Td ({words}) Tj ET "


@pytest.mark.parametrize("cells", [STATEMENT, sorted(STATEMENT)], ids=["by rows", "by columns"])
def test_a_figure_stays_in_its_column(cells):
    assert text_of(drawn_pdf("".join(at(*cell) for cell in cells))) == COLUMNS


@pytest.mark.parametrize("turn", ["0 1 -1 0 750 0", "0 -1 1 0 -200 700", "-1 0 0 -1 600 800"])
def test_a_table_on_its_side(turn):
    content = f"{turn} cm " + "".join(at(*cell) for cell in STATEMENT)
    assert text_of(drawn_pdf(content)) == COLUMNS


def test_figures_set_right_under_headings_set_left():
    cells = [(50, 700, "Text"), (200, 700, "Out"), (300, 700, "In")]
    cells += [(50, 685, "Lund"), (260, 685, "9.00"), (50, 670, "Berg"), (360, 670, "2.50")]
    text = text_of(drawn_pdf("".join(at(*cell) for cell in cells)))
    assert text == "| Text | Out | In |\n| Lund | 9.00 |  |\n| Berg |  | 2.50 |"


def test_a_table_on_its_side_under_an_upright_running_head():
    head = at(60, 780, "14") + at(420, 780, "SUMMARY")
    table = "".join(f"BT /F 10 Tf 0 1 -1 0 {830 - y} {x} Tm ({words}) Tj ET " for x, y, words in STATEMENT)
    text = text_of(drawn_pdf(head + table).replace(b"/MediaBox", b"/Rotate 90/MediaBox"))
    assert text == f"{COLUMNS}\n[Written at an angle: 14 SUMMARY]"


def test_a_table_on_its_side_under_more_upright_text_keeps_its_rows():
    prose = "The table below shows what was paid out and what was paid in during the year."
    table = "0 1 -1 0 750 0 cm " + "".join(at(*cell) for cell in STATEMENT)
    assert text_of(drawn_pdf(at(60, 780, prose) + table)) == f"{prose}\n[Written at an angle:\n{COLUMNS}\n]"


def test_a_turned_table_that_is_drawn_letter_by_letter():
    rows = [("6990", "7090"), ("1300", "1319"), ("4800", "5200")]
    digits = (
        at(50 + 100 * column + 5.56 * n, 700 - 15 * line, digit)
        for line, row in enumerate(rows)
        for column, figure in enumerate(row)
        for n, digit in enumerate(figure)
    )
    text = text_of(drawn_pdf("0 1 -1 0 750 0 cm " + "".join(digits)))
    assert text == "| 6990 | 7090 |\n| 1300 | 1319 |\n| 4800 | 5200 |"


def aligned(side, column, y, word):
    """In a cell of 130 points. Helvetica's letters are about five wide."""
    return at(30 + 130 * column + (112 - 5 * len(word)) * {"l": 0, "c": 0.5, "r": 1}[side], y, word)


@pytest.mark.parametrize("header", [("Name", "City", "Staff", "Kind"), ("Name", "Q1", "2025", "Week 12")])
@pytest.mark.parametrize(
    ("headings", "values"), [("c", "llll"), ("c", "rrrr"), ("c", "llrl"), ("l", "rrrr"), ("r", "llll")]
)
def test_values_stand_under_their_headings_however_each_is_aligned(header, headings, values):
    rows = [
        header,
        ("Alder", "Leeds", "150", "Shut"),
        ("Birch", "York", "", "Cut"),
        ("Elm", "Bath", "8", "Cut"),
    ]
    cells = (
        aligned(values[column] if line else headings, column, 700 - 15 * line, word)
        for line, row in enumerate(rows)
        for column, word in enumerate(row)
    )
    assert text_of(drawn_pdf("".join(cells))) == "\n".join(f"| {' | '.join(row)} |" for row in rows)


@pytest.mark.parametrize(
    ("headings", "values", "column", "row"),
    [("l", "r", 1, "| Lund | 9.00 |  |"), ("c", "l", 2, "| Lund |  | 9.00 |")],
)
def test_values_beside_an_empty_column_go_by_their_alignment(headings, values, column, row):
    content = at(30, 700, "Text") + aligned(headings, 1, 700, "Out") + aligned(headings, 2, 700, "In")
    content += at(30, 685, "Lund") + aligned(values, column, 685, "9.00")
    content += at(30, 670, "Berg") + aligned(values, column, 670, "250.00")
    assert text_of(drawn_pdf(content)).split("\n")[:2] == ["| Text | Out | In |", row]


def test_an_amount_in_the_first_row_is_no_heading():
    cells = [(50, 700, "Lund"), (200, 700, "EUR 9.00"), (50, 685, "Berg"), (300, 685, "EUR 2.50")]
    text = text_of(drawn_pdf("".join(at(*cell) for cell in cells)))
    assert text == "| Lund | EUR 9.00 |  |\n| Berg |  | EUR 2.50 |"


@pytest.mark.parametrize(
    ("glyphs", "word"),
    [
        ("س|لا|م", "سلام"),
        ("ا|لأ|ر|ز", "الأرز"),
        ("ا|لم|د|ن", "المدن"),
        ("ا|ل|ر|ز", "الرز"),
        ("س|\ufefc|م", "سلام"),
        ("ا|\ufcca|ب|ر", "الحبر"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("turn", ["", "-1 0 0 -1 600 800 cm "], ids=["upright", "upside down"])
def test_the_letters_of_an_arabic_ligature_keep_their_order(glyphs, word, turn):
    glyphs = glyphs.split("|")
    from_the_left = "ABCD"[: len(glyphs)][::-1]
    assert text_of(drawn_pdf(turn + at(50, 700, from_the_left), glyphs=glyphs)) == word


def test_an_arabic_word_whose_ligature_is_spelled_out_as_browsers_do():
    ligature = "/Span<</ActualText<FEFF06440627>>>BDC (B) Tj EMC"
    content = f"BT /ReversedChars BMC /F 10 Tf 50 700 Td {ligature} 6.7 0 Td (A) Tj EMC ET"
    assert text_of(drawn_pdf(content, glyphs=["إ"])) == "إلا"


UNEVEN_LINES = {"tails.pdf": "Layoff by Friday", "arabic.pdf": "جدول الأسعار لهذا الأسبوع"}


@pytest.mark.parametrize("name", UNEVEN_LINES)
def test_letters_of_unequal_height_stay_on_their_line(name):
    assert text_of(sample(name)) == UNEVEN_LINES[name]


def test_columns_of_prose_are_read_one_after_the_other():
    lines = [(x, 700 - 12 * n, f"This is line {n} of the {x}th place") for x in (50, 320) for n in range(6)]
    assert text_of(drawn_pdf("".join(at(*line) for line in lines))).split("\n") == [line[2] for line in lines]


def test_a_filled_form():
    labels = at(50, 700, "Name:") + at(50, 670, "Amount:") + at(50, 640, "Paid:") + at(50, 610, "Sent:")
    box = "/FT/Btn/AP<</N<</Yes 4 0 R/Off 4 0 R>>>>"
    fields = [
        "/FT/Tx/T(name)/V(Ida Lund)/Rect[120 695 220 712]",
        "/FT/Tx/T(amount)/V(480)/Rect[120 665 220 682]",
        f"{box}/T(paid)/V/Yes/AS/Yes/Rect[120 635 135 652]",
        f"{box}/T(sent)/V/Off/AS/Off/Rect[120 605 135 622]",
    ]
    text = text_of(drawn_pdf(labels, *(f"/Subtype/Widget{field}" for field in fields)))
    assert text.startswith("Name: Ida Lund\nAmount: 480\nPaid: ☒\nSent: ☐\n")
    assert "paid = ticked; sent = not ticked" in text


@pytest.mark.parametrize(
    ("drawn", "annotation", "text"),
    [
        ("", "/Subtype/StrikeOut", "Pay [struck out: 100] now"),
        ("", "/Subtype/Highlight/T(Bob)/Contents(Why?)", "Pay [highlighted: 100] [comment by Bob: Why?] now"),
        ("", "/Subtype/Link/A<</S/URI/URI(https://a.example)>>", "Pay 100 [link: https://a.example] now"),
        ("", "/Subtype/FreeText/Contents(Paid)", "Pay 100 now\n[comment: Paid]"),
        ("", "/Subtype/Ink", "Pay 100 now\n[Not read: handwriting]"),
        ("70 703 17 0.5 re f", "/Subtype/Popup", "Pay [struck out: 100] now"),
        ("70 703 11 0.5 re f", "/Subtype/Popup", "Pay [struck out: 10]0 now"),
        ("9 9 90 0.5 re f 1 g " + at(50, 600, "Unseen"), "/Subtype/Popup", "Pay 100 now\n[hidden: Unseen]"),
        ("40 590 90 30 re f 1 g " + at(50, 600, "Seen"), "/Subtype/Popup", "Pay 100 now\nSeen"),
        ("70 698 17 0.5 re f", "/Subtype/Popup", "Pay 100 now"),
        (
            "200 0 0 200 0 0 cm /I Do",
            "/Subtype/Popup",
            "Pay 100 now\n[This page has pictures, which are not in this text.]",
        ),
        ("1 g " + at(50, 600, "Unseen"), "/Subtype/Popup", "Pay 100 now\n[hidden: Unseen]"),
    ],
)
def test_what_is_drawn_or_noted_over_the_text(drawn, annotation, text):
    assert text_of(drawn_pdf(at(50, 700, "Pay 100 now") + drawn, f"{annotation}/Rect[69 696 88 710]")) == text


@pytest.mark.parametrize("stroke", ["52 704 m 54 701 l 58 707 l S", "50 699 m 59 708 l 59 699 m 50 708 l S"])
def test_boxes_that_are_only_drawn(stroke):
    content = f"50 699 9 9 re S {stroke} {at(63, 700, 'Yes')} 50 679 9 9 re S {at(63, 680, 'No')}"
    assert text_of(drawn_pdf(content)) == "☒ Yes\n☐ No"


def test_raised_and_lowered_digits():
    content = "BT 50 700 Td /F 10 Tf (10) Tj /F 6 Tf 4 Ts (6) Tj /F 10 Tf 0 Ts ( of H) Tj "
    assert text_of(drawn_pdf(content + "/F 6 Tf -2 Ts (2) Tj /F 10 Tf 0 Ts (O) Tj ET")) == "10⁶ of H₂O"


@pytest.mark.parametrize(
    ("content", "scanned", "told"),
    [
        (SCAN, (1,), pdf.NO_TEXT),
        (SCAN + at(50, 20, "Scanned on Monday"), (1,), "Scanned on Monday"),
        (SCAN + "3 Tr " + at(0, 700, samples.PROSE * 3, size=3), (), "recognised from a scan"),
        ("", (), pdf.BLANK),
    ],
    ids=range(4),
)
def test_a_scan_is_named(content, scanned, told):
    document = parse("a", drawn_pdf(content))
    assert document.scanned == scanned and told in document.pages[0]


async def test_pages_are_rendered():
    images = await render_pages(samples.pdf("One", ""), [2, 1])
    scan, text = (Image.open(io.BytesIO(base64.b64decode(image.data))).convert("L") for image in images)
    assert scan.height == pytest.approx(pdf.PICTURE_SIDE, abs=1)
    assert scan.getpixel((20, 1680)) < 20 and text.getpixel((20, 1680)) > 235
