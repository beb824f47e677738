"""Markdown tables, which Telegram lacks: aligned monospace if a phone can show it, else one entry a row."""

import re
import unicodedata

from bot.view.text import Text

MAX_WIDTH = 42  # About what a phone shows of a code block before it wraps the lines.
MAX_LABEL = 60  # A longer heading is shown once, not in every entry.

_CELL_PART = re.compile(r"`[^`]*+`|\\\||[^|`\\]++|.")
_RULE_CELL = re.compile(r":?-+:?")
_GAP = "  "


def split_row(line: str) -> list[str]:
    """A row's cells. A bar that is escaped or in code belongs to its cell."""
    cells: list[list[str]] = [[]]
    parts = _CELL_PART.findall(line.strip().removeprefix("|"))
    for part in parts[:-1] if parts[-1:] == ["|"] else parts:
        if part == "|":
            cells.append([])
        else:
            cells[-1].append(part.replace("\\|", "|"))
    return ["".join(cell).strip() for cell in cells]


def is_rule(line: str) -> bool:
    """Whether this is the line of dashes under a table's header."""
    return "|" in line and all(_RULE_CELL.fullmatch(cell) for cell in split_row(line))


def render_table(header: list[Text], rule: list[str], rows: list[list[Text]]) -> Text:
    widths = [0] * max(map(len, [header, *rows]))
    has_links = False  # a code block cannot hold them
    for row in [header, *rows]:
        for column, cell in enumerate(row):
            widths[column] = max(widths[column], _width(cell.text))
            has_links |= any(span.url for span in cell.spans)
    if has_links or sum(widths) + len(_GAP) * (len(widths) - 1) > MAX_WIDTH:
        return _entries(header, rows)

    def aligned(row: list[Text]) -> str:
        cells = []
        for column, cell in enumerate(row):
            padding = " " * (widths[column] - _width(cell.text))
            to_right = column < len(rule) and rule[column].startswith("-") and rule[column].endswith(":")
            cells.append(padding + cell.text if to_right else cell.text + padding)
        return _GAP.join(cells).rstrip()

    dashes = _GAP.join("-" * width for width in widths)
    return Text.styled("\n".join([aligned(header), dashes, *map(aligned, rows)]), "pre")


def _entries(header: list[Text], rows: list[list[Text]]) -> Text:
    filled = {column for row in rows for column, cell in enumerate(row) if cell}
    labels = {
        column: heading + ": "
        for column, heading in enumerate(header)
        if heading and column in filled and len(heading.text) <= MAX_LABEL
    }
    entries = [
        Text.join(" | ", (cell for column, cell in enumerate(header) if cell and column not in labels))
    ]
    for row in rows:
        lines = [labels.get(column, "") + cell for column, cell in enumerate(row) if cell]
        entries.append(Text.join("\n", [*(Text.styled(line, "bold") for line in lines[:1]), *lines[1:]]))
    return Text.join("\n\n", filter(None, entries))


def _width(text: str) -> int:
    """Columns in a monospace font: two for CJK and emoji, none for accents and joiners."""
    visible = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in visible)
