"""Renders a model's Markdown as one rich message, with real tables, headings, lists, quotes, code and maths.

Blocks are built here and Telegram parses nothing, so no text can turn into media, a mention or a button.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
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


class _DoesNotFit(Exception):
    pass


def render_rich(markdown: str, before: Text | None = None, after: Text | None = None) -> Node | None:
    """Returns the `rich_message` of an answer between other parts of its card, or None if it does not fit."""
    try:
        answer = _blocks(parse(markdown))
        if not answer:
            return None
        blocks = [*text_blocks(before or Text()), *answer, *text_blocks(after or Text())]
        count, size = _measure(blocks, 1, are_blocks=True)
    except _DoesNotFit:
        return None
    if count > MAX_BLOCKS or size > MAX_BYTES or all(block["type"] == "divider" for block in answer):
        return None
    message: Node = {"blocks": blocks, "skip_entity_detection": True}
    if _is_right_to_left(answer):
        message["is_rtl"] = True
    return message


def _is_right_to_left(blocks: list[Node]) -> bool:
    """Goes by most of the letters, since an Arabic answer may well begin with a name in Latin ones."""
    directions = Counter(map(unicodedata.bidirectional, "".join(_prose(blocks))))
    return directions["R"] + directions["AL"] > directions["L"]


def _prose(value: Any) -> Iterator[str]:
    """Yields the texts in a node, without code, formulas and the addresses of links."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for part in value:
            yield from _prose(part)
    elif value.get("type") not in ("pre", "code"):
        for name in value.keys() & {"text", "blocks", "items", "cells"}:
            yield from _prose(value[name])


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
        siblings = items[-1][1] if items else root
        nodes = _nodes(block)
        checked = block.checked if isinstance(block, Item) else None
        marker = lead.strip()
        if not marker:
            siblings += nodes
        elif marker == "+" or not nodes:  # a plus may be a sign, and an item may not be empty
            siblings += _with_literal_marker(f"{marker} {BOXES[checked]}", nodes)
        else:
            _add_item(siblings, marker, nodes, checked)
            items.append((indent, nodes))
    return root


def _lead(block: Block) -> str:
    """Returns a block's indentation, followed by its list marker if it has one."""
    match block:
        case Item() | Code():
            return block.lead
        case Paragraph(source):
            return source[: indentation(source)]
        case Quote() | Table():
            return " " * block.indent
    return ""


def _with_literal_marker(marker: str, nodes: list[Node]) -> list[Node]:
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
                raise _DoesNotFit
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
        raise _DoesNotFit
    cells = []
    for number, row in enumerate(rows):
        texts = [_inline(source) for source in row]
        if not any(texts):
            continue
        texts += [Text()] * (columns - len(row))
        cells.append([_cell(text, alignment(rule, column), number == 0) for column, text in enumerate(texts)])
    return [{"type": "table", "cells": cells, "is_bordered": True}] if cells else []


def _cell(text: Text, align: str, is_header: bool) -> Node:
    # A cell with no text would lose its borders too.
    cell: Node = {"text": rich_text(text) or " ", "align": align, "valign": "top"}
    if is_header:
        cell["is_header"] = True
    return cell


def _inline(source: str) -> Text:
    return render_inline(source, rich=True)


def _measure(value: Any, depth: int, *, are_blocks: bool) -> tuple[int, int]:
    """Counts the blocks, items and rows in a node, and the bytes of its text."""
    if isinstance(value, str):
        return 0, len(value.encode())
    if isinstance(value, list):
        parts = [_measure(part, depth, are_blocks=are_blocks) for part in value]
    elif depth > MAX_DEPTH:
        raise _DoesNotFit
    else:
        own_count = 1 if are_blocks else 0
        parts = [(own_count + len(value.get("cells", ())), 0)]
        for name in value.keys() & {*_TEXTS, "blocks", "items", "cells"}:
            parts.append(_measure(value[name], depth + 1, are_blocks=name in ("blocks", "items")))
    return sum(count for count, _ in parts), sum(size for _, size in parts)
