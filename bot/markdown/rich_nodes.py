"""Turns a `Text` into the nodes of a rich message. Spans become a tree, and addresses become links."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

from bot.markdown.inline import DISPLAY_FORMULA, FORMULA
from bot.markdown.text import Span, Text, as_units, excerpt, from_units

Node: TypeAlias = dict[str, Any]

_BLOCKS = ("pre", "blockquote", "expandable_blockquote", DISPLAY_FORMULA)
_STYLES = ("bold", "italic", "underline", "strikethrough", "spoiler", "subscript", "superscript", "code")
_LABELS = r"(?: [a-z0-9][a-z0-9-]{0,62}+ \. ){1,8}"
# Without a scheme only common endings count, so that main.py and notes.md are no links.
_ENDINGS = "com|org|net|edu|gov|io|ai|dev|ru|cn|uk|de"
_ADDRESS = re.compile(
    rf"""(?<![a-z0-9_@./+-]) (?: (?P<email> [a-z0-9_.+-]{{1,64}}+ @ {_LABELS} [a-z]{{2,24}}+ )
    | (?: (?P<scheme> https?:// ) (?: [\w-]{{1,63}}+ \. ){{1,8}} (?: [a-z0-9-]{{1,63}}+ | \w{{2,24}}+ )
        | (?: www\. {_LABELS} [a-z]{{2,24}}+ | t\.me | {_LABELS} (?: {_ENDINGS} ) )
          (?! [a-z0-9_(-] | \.[a-z] ) )
      (?: : (?: [1-5]?[0-9]{{1,4}} | 6[0-4][0-9]{{3}} ) \b )?
      (?: [/?\#] (?: [^\s()<>"\u2018-\u201f«»\u3000-\u303f\uff00-\uffef] | \( [^\s()<>]*+ \) )*+ )? )""",
    re.VERBOSE | re.IGNORECASE,
)


def text_blocks(text: Text) -> list[Node]:
    """Returns the blocks that show a `Text`, such as the folded steps or a note."""
    units = as_units(text.text)
    waiting = deque(sorted(text.spans, key=Span.outer_first))
    blocks: list[Node] = []
    spans: list[Span] = []  # those that have begun, and reach past `done`
    done = 0
    while waiting:
        span = waiting.popleft()
        if span.type not in _BLOCKS:
            spans.append(span)
            continue
        blocks += _paragraph(units, done, span.offset, spans)
        spans = [other for other in spans if other.end > span.offset]
        while waiting and waiting[0].offset < span.end:
            spans.append(waiting.popleft())
        if inner := excerpt(units[span.offset : span.end], span.offset, spans):
            blocks.append(_block(span, inner))
        done = span.end
    return blocks + _paragraph(units, done, len(units), spans)


def rich_text(text: Text) -> list[Any]:
    """Returns a text without blocks as strings and nested nodes, one node for each style."""
    units = as_units(text.text)
    waiting = deque(sorted(text.spans, key=Span.outer_first))
    edges = sorted({0, len(units), *(edge for span in text.spans for edge in (span.offset, span.end))})
    root: list[Any] = []
    path: list[tuple[Span, list[Any]]] = []  # the spans around this point, each with its node's children
    for start, end in pairwise(edges):
        # A span that outlasts one around it goes on in a new node.
        kept = next((depth for depth, (span, _) in enumerate(path) if span.end <= start), len(path))
        opening = [span for span, _ in path[kept:] if span.end > start]
        del path[kept:]
        while waiting and waiting[0].offset <= start:
            opening.append(waiting.popleft())
        children = path[-1][1] if path else root
        for span in opening:
            if span.type in _STYLES or span.type == "text_link":
                node: Node = {"type": "url", "url": span.url} if span.url else {"type": span.type}
                children.append(node)
                children = node["text"] = []
            path.append((span, children))
        children += _leaves(from_units(units[start:end]), {span.type for span, _ in path})
    return root


def _leaves(words: str, styles: set[str]) -> Iterator[Any]:
    if styles & {FORMULA, DISPLAY_FORMULA}:
        yield {"type": FORMULA, "expression": words}
        return
    done = 0
    addresses = () if styles & {"code", "text_link"} else _ADDRESS.finditer(words)
    for found in addresses:
        address = found[0].rstrip(".,;:!?'*]")
        if found.start() > done:
            yield words[done : found.start()]
        if found["email"]:
            yield {"type": "email_address", "text": address, "email_address": address}
        else:
            url = address if found["scheme"] else f"https://{address}"
            yield {"type": "url", "text": address, "url": url}
        done = found.start() + len(address)
    if words[done:]:
        yield words[done:]


def _paragraph(units: str, start: int, end: int, spans: list[Span]) -> list[Node]:
    stretch = units[start:end].rstrip()
    indent = len(stretch) - len(stretch.lstrip())
    start_of_line = stretch.rfind("\n", 0, indent) + 1
    text = excerpt(stretch[start_of_line:], start + start_of_line, spans)
    return [{"type": "paragraph", "text": rich_text(text)}] if text else []


def _block(span: Span, inner: Text) -> Node:
    if span.type == DISPLAY_FORMULA:
        return {"type": FORMULA, "expression": inner.text}
    if span.type == "pre":
        code = {"type": "pre", "text": inner.text}
        if span.language:
            code["language"] = span.language
        return code
    if span.type == "expandable_blockquote":
        # Folded under its first line. An expandable quote's fields differ between servers.
        first, _, rest = as_units(inner.text).partition("\n")
        summary = excerpt(first, 0, list(inner.spans))
        blocks = text_blocks(excerpt(rest, len(first) + 1, list(inner.spans)))
        if summary and blocks:
            return {"type": "details", "summary": rich_text(summary), "blocks": blocks}
    return {"type": "blockquote", "blocks": text_blocks(inner)}
