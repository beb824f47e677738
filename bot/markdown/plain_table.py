"""Renders a table for a plain message: aligned in monospace if a phone can show it, or else row by row."""

import unicodedata
from itertools import starmap, zip_longest

from bot.markdown.text import Text

MAX_WIDTH = 42  # About what a phone shows of a code block before it wraps the lines.
MAX_LABEL = 60  # A longer heading is shown once, not in every entry.

_GAP = "  "
_MEANINGFUL = ("text_link", "strikethrough")  # styles that must not be lost, and a code block cannot hold


def alignment(rule: list[str], column: int) -> str:
    dashes = rule[column] if column < len(rule) else ""
    if not dashes.endswith(":"):
        return "left"
    return "center" if dashes.startswith(":") else "right"


def render_table(header: list[Text], rule: list[str], rows: list[list[Text]]) -> Text:
    widths = [0] * max(map(len, [header, *rows]))
    needs_styles = False
    for row in [header, *rows]:
        for column, cell in enumerate(row):
            widths[column] = max(widths[column], *map(_width, cell.text.split("\n")))
            needs_styles |= any(span.type in _MEANINGFUL for span in cell.spans)
    if needs_styles or sum(widths) + len(_GAP) * (len(widths) - 1) > MAX_WIDTH:
        return _entries(header, rows)

    def padded(column: int, text: str) -> str:
        padding = " " * (widths[column] - _width(text))
        return padding + text if alignment(rule, column) == "right" else text + padding

    def aligned(row: list[Text]) -> str:
        lines = zip_longest(*(cell.text.split("\n") for cell in row), fillvalue="")
        return "\n".join(_GAP.join(starmap(padded, enumerate(line))).rstrip() for line in lines)

    dashes = _GAP.join("-" * width for width in widths)
    return Text.styled("\n".join([aligned(header), dashes, *map(aligned, rows)]), "pre")


def _entries(header: list[Text], rows: list[list[Text]]) -> Text:
    """Writes each row as lines of "heading: cell". Headings that label no cell stand above them all."""
    filled = {column for row in rows for column, cell in enumerate(row) if cell}
    labels = {
        column: heading + ": "
        for column, heading in enumerate(header)
        if heading and column in filled and len(heading.text) <= MAX_LABEL
    }
    other_headings = [heading for column, heading in enumerate(header) if heading and column not in labels]
    entries = [Text.join(" | ", other_headings)]
    for row in rows:
        lines = [labels.get(column, "") + cell for column, cell in enumerate(row) if cell]
        if lines:
            lines[0] = Text.styled(lines[0], "bold")
        entries.append(Text.join("\n", lines))
    return Text.join("\n\n", filter(None, entries))


def _width(text: str) -> int:
    """Counts the columns that a text takes in monospace: two for CJK and emoji, none for accents."""
    if text.isascii():
        return len(text)
    visible = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in visible)
