import pytest

from bot.intake.rich_messages import Content, Media, read_checklist, read_quote, read_rich_message

ANN = {"id": 7, "is_bot": False, "first_name": "Ann"}


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


def read(*blocks):
    return read_rich_message({"blocks": list(blocks)})


@pytest.mark.parametrize(
    ("node", "text"),
    [
        ({"type": "bold", "text": ["a", {"type": "strikethrough", "text": "b"}]}, "a~~b~~"),
        (["10", {"type": "superscript", "text": "3"}, {"type": "code", "text": "x"}], "10^(3)`x`"),
        ({"type": "url", "text": "here", "url": "https://a.example"}, "here (https://a.example)"),
        ({"type": "url", "text": "a.example", "url": "http://a.example/"}, "a.example"),
        ({"type": "phone_number", "text": "call", "phone_number": "+123"}, "call (+123)"),
        ({"type": "date_time", "text": "then", "unix_time": 86400}, "then (1970-01-02 00:00 UTC)"),
        ({"type": "reference_link", "text": "a", "reference_name": "n"}, "a[^n]"),
        ({"type": "reference", "text": "a", "name": "n"}, "[^n]: a"),
        ({"type": "mathematical_expression", "expression": "x^2"}, "$x^2$"),
        ({"type": "custom_emoji", "custom_emoji_id": "1", "alternative_text": "👍"}, "👍"),
        ({"type": "button", "button": {"text": "Go", "callback_data": "x"}}, "[button: Go]"),
        ([{"type": "anchor", "name": "top"}, {"type": "new", "text": "words"}], "words"),
    ],
)
def test_texts(node, text):
    assert read(paragraph(node)) == Content(text)


@pytest.mark.parametrize(
    ("block", "text"),
    [
        ({"type": "heading", "text": "a", "size": 2}, "## a"),
        ({"type": "pre", "text": "```", "language": "md"}, "````md\n```\n````"),
        ({"type": "mathematical_expression", "expression": "x"}, "$$x$$"),
        ({"type": "pullquote", "text": "a", "credit": "Ann"}, "> a\n— Ann"),
        ({"type": "expandable_blockquote", "text": "a\nb"}, "> a\n> b"),
        ({"type": "expandable_blockquote", "blocks": [paragraph("a")]}, "> a"),
        ({"type": "details", "summary": "a", "blocks": [paragraph("b")]}, "a\nb"),
        ({"type": "map", "location": {"latitude": 1.5, "longitude": 2}}, "[map: 1.5, 2]"),
        (
            {"type": "buttons", "buttons": [{"text": "Go", "url": "https://a.b"}]},
            "[button: Go (https://a.b)]",
        ),
        ({"type": "new", "text": "a", "blocks": [paragraph("b"), {"type": "divider"}]}, "a\nb\n\n---"),
        ({"type": "anchor", "name": "top"}, ""),
    ],
)
def test_blocks(block, text):
    assert read(block) == Content(text)


def test_lists_keep_their_labels_boxes_and_nesting():
    inner = {
        "type": "list",
        "items": [{"blocks": [paragraph("b")], "has_checkbox": True, "is_checked": True}],
    }
    outer = {"type": "list", "items": [{"type": "i", "label": "iv.", "blocks": [paragraph("a"), inner]}]}
    assert read(outer).text == "iv. a\n    - [x] b"


def test_values_stay_under_their_headings():
    cells = [
        [{"text": "Day", "is_header": True}, {"text": "Hours", "is_header": True, "colspan": 2}],
        [{"text": "Mon", "rowspan": 2}, {"text": "a|b"}, {}],
        [{"text": "c"}, {"text": "d"}],
    ]
    table = {"type": "table", "cells": cells, "caption": {"type": "bold", "text": "Rota"}}
    assert read(table).text.splitlines() == [
        "| Day | Hours | Hours |",
        "|---|---|---|",
        r"| Mon | a\|b |  |",
        "| Mon | c | d |",
        "Rota",
    ]


def test_what_the_tree_holds_is_found_at_any_depth():
    small, large = {"file_id": "s", "width": 9, "height": 9}, {"file_id": "l", "width": 90, "height": 90}
    document = {"file_id": "d", "file_name": "a.pdf"}
    caption = {"text": {"type": "mention", "text": "@some_bot", "username": "some_bot"}, "credit": "me"}
    content = read(
        paragraph({"type": "bot_command", "text": "/ask@some_bot", "bot_command": "ask@some_bot"}, " why"),
        {"type": "collage", "blocks": [{"type": "photo", "photo": [large, small], "caption": caption}]},
        {"type": "document", "document": document},
        {"type": "table", "cells": [[{"text": {"type": "text_mention", "text": "Ann", "user": ANN}}]]},
    )
    assert content == Content(
        "/ask@some_bot why\n\n[photo]\n@some_bot\n— me\n\n[document: a.pdf]\n\n| Ann |",
        mentions=["some_bot"],
        text_mentions=[ANN],
        commands=["/ask@some_bot"],
        media=[Media("photo", large), Media("document", document)],
    )


def test_a_quote_is_read_rich_or_plain():
    assert read_quote({"text": "", "rich_texts": ["a", ["b", {"type": "bold", "text": "c"}]]}).text == "a\nbc"
    assert read_quote({"text": "a"}).text == "a"


def test_a_checklist():
    link = {"type": "text_link", "offset": 0, "length": 3, "url": "https://a.example"}
    checklist = {
        "title": "🛒 @some_bot",
        "title_entities": [{"type": "mention", "offset": 3, "length": 9}],
        "tasks": [
            {"id": 1, "text": "Milk", "completion_date": 5},
            {"id": 2, "text": "Tea", "text_entities": [link], "completion_date": 0},
        ],
    }
    assert read_checklist(checklist) == Content(
        "🛒 @some_bot\n- [x] Milk\n- [ ] Tea (https://a.example)", mentions=["some_bot"]
    )
    assert read_checklist(checklist, task_id=1).text == "🛒 @some_bot\n- [x] Milk"
