"""A model's Markdown as one rich message, with real tables, headings, lists, quotes, code and maths.

Blocks are built here and Telegram parses nothing, so no text can turn into media, a mention or a button.
"""

import re
from typing import Any

from bot.markdown.blocks import (
    BOXES,
    Block,
    Code,
    Heading,
    Item,
    Paragraph,
    Quote,
    Rule,
    Table,
    Verbatim,
    indentation,
    parse,
)
from bot.markdown.inline import render_inline
from bot.markdown.plain_table import alignment
from bot.markdown.rich_nodes import Node, rich_text, text_blocks
from bot.markdown.text import Text

MAX_BYTES = 32768  # The limit is in characters, but Telegram silently cuts a text of many more bytes.
MAX_BLOCKS = 500
MAX_DEPTH = 16
MAX_COLUMNS = 20

_TEXTS = ("text", "summary", "expression", "url")


class _Unfit(Exception):
    pass


def render_rich(markdown: str, before: Text | None = None, after: Text | None = None) -> Node | None:
    """The `rich_message` of an answer between other parts of its card. None if one cannot hold it all."""
    try:
        if not (answer := _blocks(parse(markdown))):
            return None
        blocks = [*text_blocks(before or Text()), *answer, *text_blocks(after or Text())]
        count, size = _measure(blocks, 1, are_blocks=True)
    except _Unfit:
        return None
    if count > MAX_BLOCKS or size > MAX_BYTES or all(block["type"] == "divider" for block in answer):
        return None
    return {"blocks": blocks, "skip_entity_detection": True}


def _blocks(flat: list[Block]) -> list[Node]:
    """Nest the blocks by their indentation."""
    root: list[Node] = []
    items: list[tuple[int, list[Node]]] = []  # the open list items: each one's indentation and blocks
    for block in flat:
        if isinstance(block, Paragraph) and not block.source.strip():
            continue
        lead = _lead(block)
        indent = indentation(lead.expandtabs(4))
        # One space more than its neighbour, as in " 9." over "10.", does not nest an item.
        while items and indent < items[-1][0] + 2:
            items.pop()
        siblings, nodes = items[-1][1] if items else root, _nodes(block)
        checked = block.checked if isinstance(block, Item) else None
        if not (marker := lead.strip()):
            siblings += nodes
        elif marker == "+" or not nodes:  # a plus may be a sign, and an item may not be empty
            siblings += _marked(f"{marker} {BOXES[checked]}", nodes)
        else:
            _add_item(siblings, marker, nodes, checked)
            items.append((indent, nodes))
    return root


def _lead(block: Block) -> str:
    """Its indentation, and the marker of a list if it has one."""
    match block:
        case Item() | Code():
            return block.lead
        case Paragraph(source):
            return source[: indentation(source)]
        case Quote() | Table():
            return " " * block.indent
    return ""


def _marked(marker: str, nodes: list[Node]) -> list[Node]:
    if nodes and nodes[0]["type"] == "paragraph":
        return [{"type": "paragraph", "text": [marker, *nodes[0]["text"]]}, *nodes[1:]]
    return text_blocks(Text(marker)) + nodes


def _add_item(siblings: list[Node], marker: str, blocks: list[Node], checked: bool | None) -> None:
    item: Node = {"blocks": blocks}
    if marker[0].isdecimal():
        item |= {"type": "1", "value": int(marker[:-1])}
    if checked is not None:
        item |= {"has_checkbox": True, "is_checked": checked}
    last = siblings[-1] if siblings else {}
    if last.get("type") == "list" and last["items"][0].get("type") == item.get("type"):
        last["items"].append(item)
    else:
        siblings.append({"type": "list", "items": [item]})


def _nodes(block: Block) -> list[Node]:
    match block:
        case Item():
            return text_blocks(_inline(re.sub(rf"\n {{1,{len(block.lead)}}}", "\n", block.source)))
        case Paragraph(source):
            return text_blocks(_inline(re.sub(rf"(?m)^ {{0,{indentation(source)}}}", "", source)))
        case Heading(size, source):
            text = _inline(source)
            return [{"type": "heading", "text": rich_text(text), "size": size}] if text else []
        case Code(code, language, _, caption):
            if "\t" in code:  # Telegram would make spaces of them
                raise _Unfit
            return text_blocks(Text(caption)) + text_blocks(Text.styled(code, "pre", language=language))
        case Quote(_, blocks):
            inner = _blocks(blocks)
            has_content = any(node["type"] != "divider" for node in inner)
            return [{"type": "blockquote", "blocks": inner}] if has_content else inner
        case Table(_, rows, rule):
            return _table(rows, rule)
        case Verbatim(text):
            return text_blocks(Text(text))
        case Rule():
            return [{"type": "divider"}]


def _table(rows: list[list[str]], rule: list[str]) -> list[Node]:
    columns = max(map(len, rows))
    if columns > MAX_COLUMNS:
        raise _Unfit
    texts = [[*map(_inline, row), *[Text()] * (columns - len(row))] for row in rows]
    cells = [
        [
            # A cell with no text would lose its borders too.
            {"text": rich_text(text) or " ", "align": alignment(rule, column), "valign": "top"}
            | ({} if number else {"is_header": True})
            for column, text in enumerate(row)
        ]
        for number, row in enumerate(texts)
        if any(row)
    ]
    return [{"type": "table", "cells": cells, "is_bordered": True}] if cells else []


def _inline(source: str) -> Text:
    return render_inline(source, rich=True)


def _measure(value: Any, depth: int, *, are_blocks: bool) -> tuple[int, int]:
    """How many blocks, items and rows it holds, and how many bytes of text."""
    if isinstance(value, str):
        return 0, len(value.encode())
    if isinstance(value, list):
        parts = [_measure(part, depth, are_blocks=are_blocks) for part in value]
    elif depth > MAX_DEPTH:
        raise _Unfit
    else:
        parts = [(are_blocks + len(value.get("cells", ())), 0)]
        for name in value.keys() & {*_TEXTS, "blocks", "items", "cells"}:
            parts.append(_measure(value[name], depth + 1, are_blocks=name in ("blocks", "items")))
    return sum(count for count, _ in parts), sum(size for _, size in parts)
