"""Every script that charts have comes out right, whichever font the code names."""

import io
from contextlib import closing

import numpy as np
import pypdfium2
import pytest
from noto_cjk_sans_jp_regular import FONT_PATH
from PIL import Image, ImageDraw, ImageFont

from agent import File
from agent.tools.shelf import Shelf
from tests.agent.tools.python.kit import files, run
from tests.stories.python.inputs import permit

pytestmark = pytest.mark.slow

TEXT = "Łódź Омск Ωμέγα 销售额 かな 한글 ₽"
PDF = """from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate
from reportlab.lib.styles import ParagraphStyle
"""


async def drawn(text):
    """Draws the text at 100 points, with no font named."""
    code = f"page = Canvas('a.pdf', (600, 200)); page.setFontSize(100); page.drawString(0, 50, {text!r})"
    output = await run(f"{PDF}{code}; page.save()")
    return pypdfium2.PdfDocument(files(output)["a.pdf"]), output.text


@pytest.mark.parametrize(
    ("registered", "font", "told"),
    [
        ("", "Helvetica", ""),
        ("", "Times-Bold", ""),
        ("", "Arial", "stand in for: Arial."),
        ("TTFont('F', 'simhei.ttf')", "F", "stand in for: simhei.ttf."),
        ("TTFont('F', 'Vera.ttf')", "F", ""),
        (f"TTFont('F', {str(FONT_PATH)!r})", "F", ""),
        ("UnicodeCIDFont('STSong-Light')", "STSong-Light", ""),
    ],
    ids=["none", "standard", "unknown", "missing file", "Latin file", "PostScript outlines", "not embedded"],
)
async def test_a_pdf_holds_every_letter(registered, font, told):
    code = f"""{PDF}{registered and f"pdfmetrics.registerFont({registered})"}
style = ParagraphStyle('s', fontName={font!r})
SimpleDocTemplate('a.pdf').build([Paragraph('<b>{TEXT}</b>', style)])"""
    output = await run(code)
    with closing(pypdfium2.PdfDocument(files(output)["a.pdf"])) as document:
        assert document[0].get_textpage().get_text_range() == TEXT
    assert output.text.endswith(told) and bool(output.text) == bool(told)


async def test_chinese_letters_have_their_shapes():
    document, _ = await drawn("销售报告")
    with closing(document):
        ink = np.array(document[0].render().to_pil().convert("L")) < 128
    picture = Image.new("L", (600, 200), "white")
    ImageDraw.Draw(picture).text((0, 150), "销售报告", font=ImageFont.truetype(FONT_PATH, 100), anchor="ls")
    expected = np.array(picture) < 128
    assert (ink & expected).sum() / (ink | expected).sum() > 0.75


@pytest.mark.parametrize(("text", "leftmost"), [("שלום", "ם"), ("سلم", "\ufee2")])
async def test_right_to_left_text_is_joined_and_ordered_once(text, leftmost):
    recipe = f"get_display(arabic_reshaper.reshape({text!r}))"
    code = f"""import arabic_reshaper
from bidi.algorithm import get_display
{PDF}for name, text in [('a.pdf', {text!r}), ('b.pdf', {recipe}), ('first.pdf', {leftmost!r})]:
    page = Canvas(name, (9, 30)); page.setFontSize(20); page.drawString(0, 10, text); page.save()"""
    pictures = set()
    for data in files(await run(code)).values():
        with closing(pypdfium2.PdfDocument(data)) as document:
            pictures.add(document[0].render().to_pil().tobytes())
    assert len(pictures) == 1


async def test_the_model_is_told_of_a_letter_that_no_font_has():
    document, told = await drawn("aก")
    document.close()
    assert "No font here has ก" in told


@pytest.mark.parametrize(
    "choice",
    [
        "font = None",
        "font = None; plt.rcParams['font.family'] = 'SimHei'",
        "font = None; plt.style.use('seaborn-v0_8')",
        "fm.fontManager.addfont('/fonts/simhei.ttf'); font = fm.FontProperties(fname='/fonts/simhei.ttf')",
        "font = fm.FontProperties(fname=fm.findfont('DejaVu Serif'))",
    ],
)
async def test_matplotlib_lacks_only_what_no_font_has(choice):
    code = f"""import matplotlib.pyplot as plt, matplotlib.font_manager as fm
{choice}
plt.figure(figsize=(3, 1)).text(0, 0, '{TEXT} שלום سلم ก', fontproperties=font)
plt.show()"""
    output = await run(code)
    assert output.text.count("Glyph") == 1 and "THAI" in output.text
    assert Image.open(io.BytesIO(output.files[0].data)).format == "PNG"


async def test_chinese_words_may_stand_beside_a_formula():
    code = "import matplotlib.pyplot as plt\nplt.figure().text(0, 0, '面积 Площадь $m^2$'); plt.show()"
    output = await run(code)
    assert (output.text, len(output.files)) == ("", 1)


@pytest.mark.parametrize("font", ["None", "ImageFont.truetype('arial.ttf', 20)"])
async def test_pillow_draws_letters_where_it_would_draw_the_same_box_for_each(font):
    code = f"""from PIL import Image, ImageDraw, ImageFont
pictures = set()
for letter in 'жя销售':
    picture = Image.new('L', (30, 30))
    ImageDraw.Draw(picture).text((0, 0), letter, 255, {font})
    pictures.add(picture.tobytes())
len(pictures)"""
    assert (await run(code)).text == "4"


async def test_a_form_shows_letters_that_its_own_font_lacks():
    code = """from pypdf import PdfWriter
writer = PdfWriter(clone_from='form.pdf')
writer.update_page_form_field_values(None, {'name': 'Иван Петров', 'plate': '京A 12345'}, flatten=True)
_ = writer.write('a.pdf')"""
    output = await run(code, Shelf(File("form.pdf", permit())))
    with closing(pypdfium2.PdfDocument(files(output)["a.pdf"])) as document:
        text = document[0].get_textpage().get_text_range()
    assert "Иван Петров" in text and "京A 12345" in text and output.text == ""
    assert b"/NeedAppearances false" in files(output)["a.pdf"]
