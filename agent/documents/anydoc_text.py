"""The text of what anydoc reads. Its own Markdown leaves merged cells blank and drops pictures unsaid."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import anydoc

from agent.documents import BadFile, Format
from agent.documents.text_styles import CLOSE, OPEN, marked, tick

MAX_REPEATED = 200  # the characters of a merged cell that each of its places shows
ROMAN = list(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ["m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"],
        strict=True,
    )
)


def convert(data: bytes, kind: Format) -> str:
    """With its marks not yet spelled."""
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
    return f"[picture, not shown{f': {alt}' if alt else ''}]"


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
            self.labels[note.id] = f"[^{'end ' * (note.kind == 'endnote')}{counts[note.kind]}]"

    def blocks(self, blocks: Iterable[Any], plain: bool = False) -> str:
        return "\n".join(text for block in blocks if (text := self._block(block, plain)).strip())

    def _block(self, block: Any, plain: bool) -> str:
        match block.kind:
            case "paragraph":
                return self._inlines(block.content, plain).strip()
            case "heading":
                text = self._inlines(block.content, plain=True).strip()
                return text and f"{'#' * block.level} {text}"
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
                looks = {"bold": style.bold and not plain, "italic": style.italic and not plain}
                kinds = [kind for kind, on in (*looks.items(), ("struck out", style.strike)) if on]
                return marked(inline.text, *kinds) if kinds else str(inline.text)
            case "link":
                text, target = self._inlines(inline.content, plain), inline.target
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
                yield f"{item.marker_label or _label(items.marker, n)} {text}"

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
            short = len(text) <= MAX_REPEATED and "\n" not in text
            return text and (text.replace("|", "\\|") + " " if short else "") + "(merged)"

        rows = ([shown((r, c), slot) for c, slot in enumerate(row)] for r, row in enumerate(grid))
        return "\n".join(f"| {' | '.join(row)} |" for row in rows if any(row))


def _label(marker: str, n: int) -> str:
    if marker == "bullet":
        return "-"
    label = ""
    if marker == "decimal" or not 0 < n < 4000:
        label = str(n)
    elif marker.endswith("alpha"):
        while n:
            n, letter = divmod(n - 1, 26)
            label = chr(97 + letter) + label
    else:
        for value, digits in ROMAN:
            count, n = divmod(n, value)
            label += digits * count
    return f"{label.upper() if marker.startswith('upper') else label}."
