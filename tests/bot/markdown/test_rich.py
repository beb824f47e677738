import pytest
from hypothesis import given, settings

from bot.markdown.rich import render_rich
from bot.markdown.rich_nodes import text_blocks
from bot.markdown.text import Span, Text
from tests.bot.markdown.answers import answers, assert_every_word_once
from tests.fakes.telegram import parse_rich
from tests.fakes.telegram.formatting import covered


def shown(markdown, **parts):
    rich = parse_rich(render_rich(markdown, **parts))
    assert not rich.dropped
    return rich


def nodes(rich, type):
    return [covered(rich.text, entity) for entity in rich.entities if entity["type"] == type]


def test_each_kind_of_block():
    rich = shown("## Tea\nIt is **hot**.\n\n---\n> a\n> b\n```py\nx = $y$\n```\n$$\n\\frac{a}{b}\n- c\n$$")
    assert rich.message["blocks"] == [
        {"type": "heading", "text": ["Tea"], "size": 2},
        {"type": "paragraph", "text": ["It is ", {"type": "bold", "text": ["hot"]}, "."]},
        {"type": "divider"},
        {"type": "blockquote", "blocks": [{"type": "paragraph", "text": ["a\nb"]}]},
        {"type": "pre", "text": "x = $y$", "language": "py"},
        {"type": "mathematical_expression", "expression": "\\frac{a}{b}\n- c"},
    ]


def test_a_table_has_real_cells():
    rich = shown("| Item | Price |\n|:-:|--:|\n| |x| | ~~10~~ $8 |\n| $a^2$<br>b<sup>N</sup> |")
    assert nodes(rich, "cell") == ["Item", "Price", "|x|", "10 $8", "a^2\nbN", " "]
    assert [nodes(rich, type) for type in ("strikethrough", "mathematical_expression", "superscript")] == [
        ["10"],
        ["a^2"],
        ["N"],
    ]
    header = rich.message["blocks"][0]["cells"][0]
    assert [(cell["is_header"], cell["align"]) for cell in header] == [(True, "center"), (True, "right")]


def test_lists_nest_and_keep_their_numbers():
    rich = shown("7. a\n   - [x] b\n   - c\n\n   d\n\n9. e\n   ```\n   f\n   ```\n- g\n\nh")
    numbered, bulleted, _ = rich.message["blocks"]
    assert [item["label"] for item in numbered["items"] + bulleted["items"]] == ["7.", "9.", "•"]
    assert nodes(rich, "item") == ["a\nb\nc\nd", "b", "c", "e\nf", "g"]
    assert numbered["items"][0]["blocks"][1]["items"][0]["is_checked"]


@pytest.mark.parametrize("text", ["  100\n-  30\n-----\n   70", "+ 5 points", "> 5 is large", "1."])
def test_signs_stay(text):
    assert shown(text).text.split() == text.split()


def test_addresses_are_links_and_nothing_else_is():
    rich = shown(
        "See https://a.example/b_(c), www.b.example, example.com/x. [d](https://d.example) me@e.example "
        "`https://code.example` main.py @somebody /start ![cat](https://f.example/cat.png) "
        '[me](tg://user?id=1) <img src="x"> <tg-button>b</tg-button> 见https://g.example/道。'
    )
    assert [entity["url"] for entity in rich.entities if entity["type"] == "url"] == [
        "https://a.example/b_(c)",
        "https://www.b.example",
        "https://example.com/x",
        "https://d.example",
        "https://f.example/cat.png",
        "https://g.example/道",
    ]
    assert {entity["type"] for entity in rich.entities} == {"paragraph", "url", "email_address", "code"}


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (lambda n: "я" * n, 16384),
        (lambda n: "a\n\n" * n, 500),
        (lambda n: "- a\n" * n, 249),
        (lambda n: "|a|\n|-|\n" + "|b|\n" * n, 498),
        (lambda n: "|a" * n + "|\n" + "|-" * n + "|", 20),
        (lambda n: "".join("  " * depth + "- a\n" for depth in range(n)), 7),
    ],
    ids=["bytes", "blocks", "items", "rows", "columns", "depth"],
)
def test_past_a_limit_there_is_no_rich_message(make, most):
    assert shown(make(most)).text
    assert render_rich(make(most + 1)) is None


@pytest.mark.parametrize("markdown", ["", "\u200b", "---", "> ---", "```make\nall:\n\tcc a.c\n```"])
def test_what_a_rich_message_cannot_show(markdown):
    assert render_rich(markdown, after=Text("a note")) is None


def test_the_parts_of_a_card_surround_the_answer():
    steps = Text.styled("1 step\n🔧 " + Text.styled("6*7", "code"), "expandable_blockquote")
    after = Text.styled("A **note**", "italic") + "\n\n" + steps + "\n\n✏️ done"
    rich = shown("42", before=Text("⏰ Daily"), after=after)
    assert rich.text == "⏰ Daily\n42\nA **note**\n1 step\n🔧 6*7\n✏️ done"
    assert [nodes(rich, type) for type in ("italic", "details", "code")] == [
        ["A **note**"],
        ["1 step\n🔧 6*7"],
        ["6*7"],
    ]


def test_spans_may_cross():
    text = Text("😀bc", (Span("bold", 0, 3), Span("italic", 2, 2)))
    rich = parse_rich({"blocks": text_blocks(text)})
    assert (nodes(rich, "bold"), nodes(rich, "italic")) == (["😀b"], ["b", "c"])


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(answers)
def test_telegram_takes_whatever_is_made_and_shows_every_word(answer):
    if message := render_rich("so\n\n" + answer):
        rich = parse_rich(message)
        assert not rich.dropped
        assert_every_word_once(answer, rich.text)


@pytest.mark.parametrize(
    ("markdown", "right_to_left"),
    [
        ("- שלום\n- עולם", True),
        ("Python لغة برمجة سهلة\n```\nprint('a long line of code that outweighs the words')\n```", True),
        ("| نام | قیمت |\n|---|---|\n| [چای](https://example.com/a/long/address) | 12 |", True),
        ("שלום is the Hebrew word for peace.", False),
        ("1. 42", False),
    ],
)
def test_an_answer_is_laid_out_in_the_direction_of_most_of_its_letters(markdown, right_to_left):
    rich = shown(markdown, after=Text("2 steps, and a footer in English that is longer than the answer"))
    assert rich.message.get("is_rtl", False) is right_to_left
