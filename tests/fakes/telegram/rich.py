"""What Telegram makes of a rich message's blocks."""

from typing import NamedTuple

from .formatting import covered, find_entities, parse_keyboard, units
from .refusal import Refusal
from .versions import NEWEST

MAX_CHARACTERS, MAX_BLOCKS, MAX_DEPTH, MAX_COLUMNS, MAX_MEDIA = 32768, 500, 16, 20, 50
KEPT_BYTES = 35000  # Telegram cuts what follows, and gives no error

STYLES = ("bold", "italic", "underline", "strikethrough", "spoiler", "subscript", "superscript", "marked")
# The other texts that wrap a `text`, with the fields that they require. Nothing is detected inside them.
WRAPPERS = {
    **{kind: {} for kind in ("code", "mention", "hashtag", "cashtag", "bot_command", "bank_card_number")},
    **{kind: {kind: str} for kind in ("url", "email_address", "phone_number")},
    "text_mention": {"user": dict},
    "date_time": {"unix_time": int},
    "anchor_link": {"anchor_name": str},
    "reference": {"name": str},
    "reference_link": {"reference_name": str},
    "ton_address": {"address": str},
}
# An entity that Telegram detects: (its node's type, the field for its value, the signs left out of that)
DETECTED = {
    "mention": ("mention", "username", "@"),
    "bot_command": ("bot_command", "bot_command", "/"),
    "hashtag": ("hashtag", "hashtag", "#"),
    "cashtag": ("cashtag", "cashtag", "$"),
    "url": ("url", "url", ""),
    "email": ("email_address", "email_address", ""),
}
MEDIA = ("photo", "video", "animation", "audio", "voice_note", "document")
MUST_HAVE_CONTENT = ("pre", "heading", "blockquote", "expandable_blockquote", "pullquote", "details", "table")
JSON_TYPES = {str: "String", int: "Number", bool: "Boolean", list: "Array", dict: "Object"}
FLAGS = ("is_open", "is_bordered", "is_striped", "is_compact", "is_header", "has_checkbox", "is_checked")
ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


class Rich(NamedTuple):
    text: str  # a line for each block, with " | " between cells
    entities: list  # one for each node, of that node's type, and "item", "row" and "cell"
    dropped: int  # characters that Telegram cut without a word
    message: dict  # the `rich_message` that Telegram reports
    buttons: list  # those inside the blocks


def parse_rich(message, version=NEWEST, media=lambda kind, reference: reference):
    """What a reader gets of a request's `rich_message`. Raises `Refusal` where Telegram would."""
    if not isinstance(message, dict):
        raise Refusal("object expected as rich message" if message else "rich message must be non-empty")
    if "blocks" not in message and ("markdown" in message or "html" in message):
        raise Refusal("this server reads rich messages as blocks only")
    if not message.get("blocks") or version < (10, 2):
        raise Refusal("rich message must be non-empty")
    reader = _Reader(version, media, detect=not _field(message, "skip_entity_detection", bool, False))
    result = {"blocks": reader.blocks(message, 1)} | ({"is_rtl": True} if message.get("is_rtl") else {})
    for count, limit, error in [
        (reader.characters, MAX_CHARACTERS, "TEXT_TOO_LONG"),
        (reader.block_count, MAX_BLOCKS, "BLOCKS_TOO_MANY"),
        (reader.media_count, MAX_MEDIA, "MEDIA_TOO_MANY"),
    ]:
        if count > limit:
            raise Refusal(f"RICH_MESSAGE_{error}")
    if not reader.content:
        raise Refusal("RICH_MESSAGE_EMPTY")
    entities = sorted(reader.entities, key=lambda entity: entity["offset"])
    return Rich("".join(reader.pieces), entities, reader.dropped, result, reader.buttons)


def _malformed(reason):
    return Refusal(f"can't parse InputRichBlock: {reason}")


def _field(node, name, kind, required=True):
    if not isinstance(node, dict):
        raise _malformed("Object expected")
    if name not in node:
        if required:
            raise _malformed(f'Can\'t find field "{name}"')
        return kind()
    if type(node[name]) is not kind:
        raise _malformed(f'Field "{name}" must be of type {JSON_TYPES[kind]}')
    return node[name]


def _label(kind, value):
    letters = ""
    if kind in "iI":
        for sign, worth in ROMAN.items():
            times, value = divmod(value, worth)
            letters += sign * times
    while kind in "aA" and value > 0:
        value, index = divmod(value - 1, 26)
        letters = chr(ord("a") + index) + letters
    return f"{(letters.upper() if kind.isupper() else letters) or value}."


class _Reader:
    """One walk over the tree, which checks it, counts it, and copies it as Telegram would report it."""

    def __init__(self, version, media, detect):
        self.version, self.media, self.detect = version, media, detect
        self.pieces, self.entities, self.buttons = [], [], []
        self.characters = self.block_count = self.media_count = self.content = self.dropped = 0
        self._bytes = self._offset = 0
        self._separator = ""  # goes before the next text

    def blocks(self, parent, depth):
        return [self._block(block, depth) for block in _field(parent, "blocks", list, False)]

    def _block(self, block, depth):
        kind, content = _field(block, "type", str), self.content
        start = self._begin(block, depth)
        block = block | self._parts(kind, block, depth + 1)
        if kind in MUST_HAVE_CONTENT:
            self._require_content(content)
        self._mark(kind, start)
        if kind == "expandable_blockquote" and self.version >= (10, 5) and "text" in block:
            block["blocks"] = [{"type": "paragraph", "text": block.pop("text")}]
        return block

    def _parts(self, kind, block, depth):
        match kind:
            case "paragraph" | "footer":
                return self._texts(block, depth, "text")
            case "heading":
                if not 1 <= _field(block, "size", int) <= 6:
                    raise Refusal("invalid section heading size specified")
                return self._texts(block, depth, "text")
            case "pre":
                _field(block, "language", str, False)
                return {"text": self._text(block.get("text"), depth, detect=False)}
            case "divider":
                return {}
            case "anchor":
                return {"name": _field(block, "name", str)}
            case "mathematical_expression":
                return {"expression": self._write(_field(block, "expression", str))}
            case "list":
                return {"items": self._items(_field(block, "items", list, False), depth)}
            case "expandable_blockquote" | "pullquote" if (
                kind == "pullquote" or "text" in block or self.version < (10, 5)
            ):
                return self._texts(block, depth, "text", "credit")
            case "blockquote" | "expandable_blockquote":
                return {"blocks": self.blocks(block, depth)} | self._texts(block, depth, "credit")
            case "details":
                summary, content = self._texts(block, depth, "summary"), self.content
                blocks = self.blocks(block, depth)
                self._require_content(content)
                return summary | {"blocks": blocks}
            case "table":
                rows = [self._row(row, depth) for row in _field(block, "cells", list)]
                return {"cells": rows} | self._texts(block, depth, "caption")
            case "collage" | "slideshow":
                return {"blocks": self.blocks(block, depth)} | self._caption(block, depth)
            case "map":
                self.content += 1
                return {"location": _field(block, "location", dict)} | self._caption(block, depth)
            case "buttons":
                if not 1 <= len(buttons := _field(block, "buttons", list)) <= 8:
                    raise Refusal("a row takes 1 to 8 buttons")
                return {"buttons": [self._button(button, depth) for button in buttons]}
            case _ if kind in MEDIA:
                media = _field(block, kind, dict)
                if _field(media, "type", str) != kind:
                    raise _malformed(f'Unexpected media type "{media["type"]}" for block "{kind}"')
                self.media_count += 1
                self.content += 1
                return {kind: self.media(kind, _field(media, "media", str))} | self._caption(block, depth)
        raise _malformed(f'type "{kind}" is unsupported')  # "thinking" too, which only a draft may have

    def _items(self, items, depth):
        if not items:
            raise Refusal("list must be non-empty")
        kinds = [_field(item, "type", str, False) for item in items]
        if not set(kinds) <= {"", "1", "a", "A", "i", "I"}:
            raise Refusal("invalid list item type specified")
        if any(kinds) and not all(kinds):
            raise Refusal("list must be either ordered or unordered")
        result = []
        for kind, item in zip(kinds, items, strict=True):
            start, content = self._begin(item, depth - 1), self.content
            label = _label(kind, _field(item, "value", int, False)) if kind else "•"
            result.append(item | {"label": label, "blocks": self.blocks(item, depth)})
            self._require_content(content)
            self._mark("item", start)
        return result

    def _row(self, cells, depth):
        if not isinstance(cells, list):
            raise _malformed("Expected an Array of PageBlockTableCell")
        start, columns, result = self._begin({}, depth - 1), 0, []
        for cell in cells:
            for span in ("colspan", "rowspan"):
                if _field(cell, span, int, False) < 0:
                    raise Refusal(f"invalid table cell {span} specified")
            columns += cell.get("colspan") or 1
            header = _field(cell, "is_header", bool, False)
            align = _field(cell, "align", str, False) or ("center" if header else "left")
            valign = _field(cell, "valign", str, False) or "middle"
            if align not in ("left", "center", "right"):
                raise _malformed("Invalid horizontal alignment specified")
            if valign not in ("top", "middle", "bottom"):
                raise _malformed("Invalid vertical alignment specified")
            if result:
                self._separator += " | "
            cell_start = self._start()
            text = {"text": self._text(cell["text"], depth, self.detect)} if "text" in cell else {}
            result.append(cell | text | {"align": align, "valign": valign})
            self._mark("cell", cell_start)
        if columns > MAX_COLUMNS:
            raise Refusal("RICH_MESSAGE_TABLE_COLS_TOO_MANY")
        self._mark("row", start)
        return result

    def _caption(self, block, depth):
        caption = _field(block, "caption", dict, False)
        return {"caption": self._texts(caption, depth, "text", "credit")} if caption else {}

    def _button(self, button, depth):
        first = len(self.pieces) + 1
        self._put(self._separator or " " * bool(self.pieces))
        self._separator = ""
        _field(button, "style", str, False)
        text = self._text(button.get("text"), depth, detect=False)
        self.buttons += parse_keyboard(
            {"inline_keyboard": [[button | {"text": "".join(self.pieces[first:])}]]}
        )[0]
        return button | {"text": text}

    def _texts(self, node, depth, *names):
        texts = {}
        for name in filter(node.__contains__, names):
            self._separator = "\n" * bool(self._offset)
            texts[name] = self._text(node[name], depth, self.detect)
        return texts

    def _text(self, text, depth, detect):
        if text is None or isinstance(text, str):
            return self._detect(text) if text and detect else self._write(text or "")
        if isinstance(text, list):
            return [self._text(part, depth, detect) for part in text]
        if not isinstance(text, dict):
            raise _malformed("Invalid rich text specified")
        self._check_depth(depth)
        kind, start = _field(text, "type", str), self._start()
        if kind in STYLES or kind in WRAPPERS:
            for name, expected in WRAPPERS.get(kind, {}).items():
                _field(text, name, expected)
            parts = {"text": self._text(text.get("text"), depth + 1, detect and kind in STYLES)}
        elif name := {"mathematical_expression": "expression", "custom_emoji": "alternative_text"}.get(kind):
            parts = {name: self._write(_field(text, name, str))}
        elif kind == "anchor":
            parts = {"name": _field(text, "name", str)}
        elif kind == "button":
            parts = {"button": self._button(_field(text, "button", dict), depth + 1)}
        else:
            raise _malformed("Unsupported rich text type")
        self._mark(kind, start, **({"url": text["url"]} if kind == "url" else {}))
        return text | parts

    def _detect(self, text):
        start, text = self._start(), self._write(text)
        parts, done = [], 0
        for entity in find_entities(text):
            if entity["type"] in DETECTED:
                (kind, name, sign), found = DETECTED[entity["type"]], covered(text, entity)
                parts.append(covered(text, {"offset": done, "length": entity["offset"] - done}))
                parts.append({"type": kind, "text": found, name: found.removeprefix(sign)})
                self.entities.append(entity | {"type": kind, "offset": start + entity["offset"]})
                done = entity["offset"] + entity["length"]
        rest = covered(text, {"offset": done, "length": units(text)})
        return [part for part in (*parts, rest) if part] if parts else text

    def _write(self, text):
        try:
            data = text.replace("\t", " ").encode()
        except UnicodeEncodeError:
            raise Refusal("strings must be encoded in UTF-8") from None
        kept = data[: max(KEPT_BYTES - self._bytes, 0)].decode(errors="ignore")
        self._bytes += len(data)
        self.characters += len(text)
        self.dropped += len(text) - len(kept)
        self.content += bool(text.strip())
        if kept:
            self._put(self._separator + kept)
            self._separator = ""
        return kept

    def _put(self, text):
        self.pieces.append(text)
        self._offset += units(text)

    def _begin(self, node, depth):
        """Count a block, an item or a row, and say where its text will start."""
        self._check_depth(depth)
        for flag in FLAGS:
            _field(node, flag, bool, False)
        self.block_count += 1
        self._separator = "\n" * bool(self._offset)
        return self._start()

    def _start(self):
        return self._offset + len(self._separator)

    def _mark(self, kind, start, **details):
        length = max(self._offset - start, 0)
        self.entities.append({"type": kind, "offset": start, "length": length, **details})

    def _check_depth(self, depth):
        if depth > MAX_DEPTH:
            raise Refusal("RICH_MESSAGE_DEPTH_INVALID")

    def _require_content(self, before):
        if self.content == before:
            raise Refusal("RICH_MESSAGE_CONTENT_REQUIRED")
