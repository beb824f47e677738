"""Writes a document that the anydoc library has parsed as text.

The library's own Markdown leaves merged cells blank, and drops pictures without a word.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import anydoc

from agent.documents import BadFile, Format
from agent.documents.text_styles import CLOSE, OPEN, marked, tick

MAX_REPEATED = 200  # the characters of a merged cell that each of its places shows
ROMAN = {
    1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl",
    10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i",
}  # fmt: skip


def convert(data: bytes, kind: Format) -> str:
    """Returns a file's text, with the marks of `text_styles` still in it. Raises BadFile."""
    try:
        document = anydoc.to_document(data, kind)
    except anydoc.EncryptedError:
        raise BadFile("encrypted") from None
    except anydoc.ResourceLimitError:
        raise BadFile("too_heavy") from None
    except anydoc.UnsupportedError:
        raise BadFile("unknown_type") from None
    except anydoc.ConvertError:
        raise BadFile("damaged") from None
    writer = _Writer(document.notes, slides=kind in ("ppt", "pptx", "odp"))
    body = writer.blocks(document.blocks)
    notes = [f"{writer.labels[note.id]}: {writer.blocks(note.blocks).strip()}" for note in document.notes]
    return "\n".join([body, *notes])


def picture(alt: str | None) -> str:
    alt = " ".join((alt or "").split())
    return f"[picture, not shown: {alt}]" if alt else "[picture, not shown]"


def linked(text: str, address: str) -> str:
    bare = re.sub(r"^(mailto:|tel:|https?://)|/$", "", address)
    return text if text.strip() in (address, bare) else f"[{text}]({address})"


class _Writer:
    def __init__(self, notes: Iterable[anydoc.Note], slides: bool) -> None:
        self.slides = slides
        self.labels: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for note in notes:
            counts[note.kind] += 1
            prefix = "end " if note.kind == "endnote" else ""
            self.labels[note.id] = f"[^{prefix}{counts[note.kind]}]"

    def blocks(self, blocks: Iterable[Any], plain: bool = False) -> str:
        """With `plain`, bold and italic are not marked, since a heading is bold anyway."""
        texts = [self._block(block, plain) for block in blocks]
        return "\n".join([text for text in texts if text.strip()])

    def _block(self, block: Any, plain: bool) -> str:
        match block.kind:
            case "paragraph":
                return self._inlines(block.content, plain).strip()
            case "heading":
                text = self._inlines(block.content, plain=True).strip()
                return f"{'#' * block.level} {text}" if text else ""
            case "list":
                return "\n".join(self._items(block.list))
            case "table":
                return self._table(block.table)
            case "block_quote":
                text = self.blocks(block.blocks)
                return f"[Speaker notes: {text}]" if self.slides else "> " + text.replace("\n", "\n> ")
            case "code_block":
                return f"```\n{block.text.rstrip()}\n```"
            case "math":
                return f"$${block.text}$$"
        return "---"

    def _inlines(self, inlines: Iterable[Any], plain: bool) -> str:
        return "".join([self._inline(inline, plain) for inline in inlines])

    def _inline(self, inline: Any, plain: bool) -> str:
        match inline.kind:
            case "text":
                style = inline.style
                kinds = []
                if style.bold and not plain:
                    kinds.append("bold")
                if style.italic and not plain:
                    kinds.append("italic")
                if style.strike:
                    kinds.append("struck out")
                return marked(inline.text, *kinds) if kinds else str(inline.text)
            case "link":
                text = self._inlines(inline.content, plain)
                target = inline.target
                text = re.sub(f"[{OPEN['underlined']}{CLOSE['underlined']}]", "", text)
                return text if target.kind == "anchor" else linked(text, target.value)
            case "image":
                return picture(inline.alt)
            case "note_ref":
                return self.labels.get(inline.note_id, "")
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return f"{tick(inline.checked)} "
        return "\n" if inline.kind == "line_break" else ""

    def _items(self, items: anydoc.List) -> Iterable[str]:
        for n, item in enumerate(items.items, items.start):
            text = self.blocks(item.blocks).replace("\n", "\n  ")
            if text or items.marker != "bullet":
                yield f"{item.marker_label or _item_label(items.marker, n)} {text}"

    def _table(self, table: anydoc.Table) -> str:
        grid = table.grid
        cells = {
            (r, c): self.blocks(slot.cell.blocks, plain=r < table.header_rows)
            for r, row in enumerate(grid)
            for c, slot in enumerate(row)
            if slot.cell
        }
        if table.kind == "layout" or len(cells) == 1:
            return "\n".join(filter(None, cells.values()))

        def shown(place: tuple[int, int], slot: Any) -> str:
            if slot.cell:
                return cells[place].replace("\n", "<br>").replace("|", "\\|")
            text = cells.get((slot.origin_row, slot.origin_col), "")
            if not text:
                return ""
            if len(text) > MAX_REPEATED or "\n" in text:
                return "(merged)"
            return text.replace("|", "\\|") + " (merged)"

        rows = ([shown((r, c), slot) for c, slot in enumerate(row)] for r, row in enumerate(grid))
        return "\n".join(f"| {' | '.join(row)} |" for row in rows if any(row))


def _item_label(marker: str, number: int) -> str:
    if marker == "bullet":
        return "-"
    if marker == "decimal" or not 0 < number < 4000:
        return f"{number}."
    label = _in_letters(number) if marker.endswith("alpha") else _in_roman(number)
    if marker.startswith("upper"):
        label = label.upper()
    return f"{label}."


def _in_letters(number: int) -> str:
    """Counts a, b, …, z, aa, ab."""
    letters = ""
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("a") + letter) + letters
    return letters


def _in_roman(number: int) -> str:
    numeral = ""
    for value, digits in ROMAN.items():
        count, number = divmod(number, value)
        numeral += digits * count
    return numeral
