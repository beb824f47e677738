import base64
import io

import pytest
from PIL import Image

from agent.documents import pdf
from agent.documents.reader import parse, render_pages
from tests.fakes import samples
from tests.fakes.papers import drawn_pdf, text_of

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
