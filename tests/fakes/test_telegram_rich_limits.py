"""The fake's reading of a rich message, without a server."""

import pytest

from tests.fakes.telegram import Refusal, Version, parse_rich


def paragraph(text):
    return {"type": "paragraph", "text": text}


def table(*rows):
    return {"type": "table", "cells": [[{"text": text} for text in row] for row in rows]}


def items(*kinds):
    entries = [{"blocks": [paragraph("a")], "type": kind, "value": 4} for kind in kinds]
    return {"type": "list", "items": entries}


def nested(levels):
    return {"type": "bold", "text": nested(levels - 1)} if levels else "a"


PHOTO = {"type": "photo", "photo": {"type": "photo", "media": "file1"}}


def test_a_tree_reads_as_lines_with_a_style_for_each_node():
    formula = {"type": "mathematical_expression", "expression": "x^2"}
    rich = parse_rich(
        {
            "blocks": [
                {"type": "heading", "size": 2, "text": "😀 Sums"},
                paragraph(["Ask @somebody: ", {"type": "bold", "text": formula}]),
                table(["a", "b"], ["", "2"]),
                items("I", "a", "1"),
                {"type": "pre", "text": "\t/start"},
                {"type": "buttons", "buttons": [{"text": "Go", "callback_data": "go"}]},
            ]
        }
    )
    assert rich.text == "😀 Sums\nAsk @somebody: x^2\na | b\n | 2\na\na\na\n /start\nGo"
    styled = Version(rich.text, rich.entities).styled
    assert (styled("heading"), styled("bold"), styled("cell")) == (["😀 Sums"], ["x^2"], ["a", "b", "", "2"])
    assert (styled("mention"), styled("bot_command")) == (["@somebody"], [])
    assert [item["label"] for item in rich.message["blocks"][3]["items"]] == ["IV.", "d.", "4."]
    assert rich.buttons == [{"text": "Go", "callback_data": "go"}]
    undetected = {"blocks": [paragraph("@somebody")], "skip_entity_detection": True}
    assert parse_rich(undetected).message == {"blocks": [paragraph("@somebody")]}


@pytest.mark.parametrize(
    ("blocks", "limit", "error"),
    [
        (lambda n: [paragraph("a" * n)], 32768, "TEXT_TOO_LONG"),
        (lambda n: [{"type": "mathematical_expression", "expression": "a" * n}], 32768, "TEXT_TOO_LONG"),
        (lambda n: [paragraph("a")] * n, 500, "BLOCKS_TOO_MANY"),
        (lambda n: [table(*[["a", "b"]] * n)], 499, "BLOCKS_TOO_MANY"),
        (lambda n: [items(*[""] * n)], 249, "BLOCKS_TOO_MANY"),
        (lambda n: [paragraph(nested(n))], 15, "DEPTH_INVALID"),
        (lambda n: [table(["a"] * n)], 20, "COLS_TOO_MANY"),
        (lambda n: [{"type": "table", "cells": [[{"text": "a", "colspan": n}]]}], 20, "COLS_TOO_MANY"),
        (lambda n: [PHOTO] * n, 50, "MEDIA_TOO_MANY"),
        (lambda n: [{"type": "heading", "size": n, "text": "a"}], 6, "heading size"),
    ],
)
def test_each_limit_is_exact(blocks, limit, error):
    assert not parse_rich({"blocks": blocks(limit)}).dropped
    with pytest.raises(Refusal, match=error):
        parse_rich({"blocks": blocks(limit + 1)})


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ({"type": "divider"}, "RICH_MESSAGE_EMPTY"),
        ({"type": "pre", "text": " "}, "CONTENT_REQUIRED"),
        ({"type": "heading", "size": 1, "text": []}, "CONTENT_REQUIRED"),
        ({"type": "blockquote", "blocks": []}, "CONTENT_REQUIRED"),
        ({"type": "details", "summary": "More", "blocks": []}, "CONTENT_REQUIRED"),
        ({"type": "list", "items": [{"blocks": []}]}, "CONTENT_REQUIRED"),
        (table(), "CONTENT_REQUIRED"),
        (items(), "list must be non-empty"),
        (items("1", ""), "either ordered or unordered"),
        ({"type": "code", "text": "a"}, 'type "code" is unsupported'),
        ({"type": "heading", "size": "1", "text": "a"}, "must be of type Number"),
        ({"type": "table", "cells": [[{"text": "a", "align": None}]]}, "must be of type String"),
        ({"type": "table", "cells": [["a"]]}, "Object expected"),
        ({"type": "buttons", "buttons": [{"text": "a", "callback_data": "a" * 65}]}, "BUTTON_DATA_INVALID"),
        (paragraph({"type": "link", "text": "a"}), "Unsupported rich text type"),
        (paragraph({"type": "url", "text": "a"}), 'find field "url"'),
        (paragraph(4), "Invalid rich text"),
        (paragraph("\ud800"), "UTF-8"),
    ],
)
def test_refuses_a_bad_block(block, error):
    with pytest.raises(Refusal, match=error):
        parse_rich({"blocks": [block]})


def test_long_text_in_other_scripts_is_cut_with_no_error():
    rich = parse_rich({"blocks": [paragraph("я" * 20000)]})
    assert (len(rich.text), rich.dropped) == (17500, 2500)


def test_an_expandable_quote_changed_its_shape():
    old = {"blocks": [{"type": "expandable_blockquote", "text": "a"}]}
    new = {"blocks": [{"type": "expandable_blockquote", "blocks": [paragraph("a")]}]}
    assert (parse_rich(old, (10, 3)).message, parse_rich(old).message) == (old, new)
    with pytest.raises(Refusal, match="CONTENT_REQUIRED"):
        parse_rich(new, (10, 3))
