"""Renders a model's Markdown as Telegram text and entities, with nothing lost.

A plain message has no block layout, so lines stay as they were written, numbering and indentation included.
Only code blocks, quotes, tables, headings, bullets and rules change.
"""

import re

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
from bot.markdown.plain_table import render_table
from bot.markdown.text import Text

_INLINE_MARK = re.compile(r"[*`$\\&<]|(?<!\w)_|~~|\]\(")


def render(markdown: str) -> Text:
    """Format an answer, whole or cut off anywhere, in time linear in its length."""
    return Text.join("\n", map(_block, parse(markdown)))


def _block(block: Block) -> Text:
    match block:
        case Item(lead, _, source, checked):
            if checked is None:
                return _inline(_bulleted(lead, "• ") + source)
            return _inline(_bulleted(lead, "") + BOXES[checked] + source)
        case Paragraph(source):
            return _inline(source)
        case Heading(_, source):
            return Text.styled(_inline(source), "bold")
        case Code(text, language, lead, caption):
            # Whatever else stood on the opening line, a list's number or a file's name, goes above the block.
            above = (_bulleted(lead, "• ") + caption).rstrip()
            code = Text.styled(text, "pre", language=language)
            return f"{above}\n" + code if above else code
        case Quote(_, blocks):
            return Text.styled(Text.join("\n", map(_block, blocks)), "blockquote")
        case Table(_, rows, rule):
            header, *body = ([_inline(cell) for cell in row] for row in rows)
            return render_table(header, rule, body)
        case Verbatim(text):
            return Text(text)
        case Rule():
            return Text("──────────")


def _bulleted(lead: str, bullet: str) -> str:
    return lead[: indentation(lead)] + bullet if lead.strip() in ("-", "*") else lead


def _inline(source: str) -> Text:
    if not _INLINE_MARK.search(source):
        return Text(source)
    from bot.markdown.inline import render_inline  # its patterns and tables would slow the start

    return render_inline(source)
