"""Formatted text as Telegram takes it, a string plus entities, and its division into messages."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

MAX_UNITS = 4096  # At three bytes a unit at most, this also meets the limit of 32,768 raw bytes.
MAX_ENTITIES = 100  # Telegram silently ignores the rest.
MAX_URL_BYTES = 3800  # What the text and its tags leave of the 9,500 that draw ENTITIES_TOO_LONG.

# Telegram breaks these where another entity begins or ends, so that one span may become several.
_STYLES = frozenset({"bold", "italic", "underline", "strikethrough", "spoiler"})
# Telegram refuses a message that has nothing but spaces, controls and zero-width characters.
_VISIBLE = re.compile(
    r"[^\s\x00-\x1f\u030a\u0333\u033f\u180e\u200b-\u200f\u202a-\u202e\u2800\ufeff\ufffc"
    r"\U000e0000-\U000e03ff\udb40\udc00-\udfff]"
)
_UNSENDABLE = re.compile(r"[\x00\ud800-\udfff]")
_DELETED_LINE_BREAK = re.compile(r"\r(?!\n)|[\u2028\u2029]")
_ASTRAL = re.compile(r"[\U00010000-\U0010ffff]")
# The inside of what reads as one character: an accent, a skin tone, a joined emoji.
_JOINED = re.compile(r"[\u0300-\u036f\u200d\u20e3\ufe0f\udc00-\udfff]|\ud83c[\udffb-\udfff]|(?<=\u200d)")


@dataclass(frozen=True, slots=True)
class Span:
    """A Bot API entity. Offset and length count UTF-16 units."""

    type: str
    offset: int
    length: int
    url: str | None = None
    language: str | None = None

    @property
    def end(self) -> int:
        return self.offset + self.length

    def moved(self, by: int) -> "Span":
        return Span(self.type, self.offset + by, self.length, self.url, self.language) if by else self

    def outer_first(self) -> tuple[int, int]:
        """A key to sort by."""
        return self.offset, -self.length


@dataclass(frozen=True, slots=True)
class Text:
    """A string and its formatting. A plain `str` that is added to it stays plain."""

    text: str = ""
    spans: tuple[Span, ...] = ()

    @staticmethod
    def styled(
        content: "str | Text", type: str, url: str | None = None, language: str | None = None
    ) -> "Text":
        inner = Text(content) if isinstance(content, str) else content
        if not inner.text:
            return inner
        return Text(inner.text, (Span(type, 0, inner.units, url, language), *inner.spans))

    @staticmethod
    def join(separator: str, parts: "Iterable[Text | str]") -> "Text":
        strings: list[str] = []
        spans: list[Span] = []
        offset = 0
        gap = units_of(separator)
        for part in parts:
            if isinstance(part, Text):
                spans += [span.moved(offset) for span in part.spans]
            strings.append(part.text if isinstance(part, Text) else part)
            offset += units_of(strings[-1]) + gap
        return Text(separator.join(strings), tuple(spans))

    def __add__(self, other: "Text | str") -> "Text":
        return Text.join("", (self, other))

    def __radd__(self, other: str) -> "Text":
        return Text.join("", (other, self))

    def __bool__(self) -> bool:
        """Whether a reader would see anything."""
        return _VISIBLE.search(self.text) is not None

    @property
    def units(self) -> int:
        """The length in UTF-16 units."""
        return units_of(self.text)


def units_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def split(text: Text) -> list[Text]:
    """Cuts a text into messages that Telegram accepts and shows fully formatted. A blank text gives none.

    Only blank space at a cut is left out. A span that fits no message, such as a link whose address is
    over `MAX_URL_BYTES`, leaves its words plain.
    """
    units = as_units(text.text)
    waiting = deque(sorted(text.spans, key=Span.outer_first))
    messages = []
    cut = 0
    while found := _VISIBLE.search(units, cut):
        first = found.start()
        # A message begins with its first line's indentation, unless that would crowd out the line.
        start = max(cut, units.rfind("\n", cut, first) + 1, first - MAX_UNITS // 4)
        if _is_second_half(units[start]):
            start += 1
        spans, limit = _take_spans(waiting, first, start + MAX_UNITS)
        cut = len(units) if limit >= len(units) else _boundary(units, first, limit)
        waiting.extendleft(reversed([span for span in spans if span.end > cut]))
        messages.append(excerpt(units[start:cut].rstrip(), start, spans))
    return messages


def as_units(text: str) -> str:
    """Returns the text with one Python character for each UTF-16 unit, so that offsets index it."""

    def surrogate_pair(match: re.Match[str]) -> str:
        high, low = divmod(ord(match[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    sendable = _DELETED_LINE_BREAK.sub("\n", _UNSENDABLE.sub("\ufffd", text))
    return _ASTRAL.sub(surrogate_pair, sendable)


def from_units(units: str) -> str:
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le")


def _is_second_half(unit: str) -> bool:
    """Whether a unit is the second of a surrogate pair, so that no message may begin with it."""
    return "\udc00" <= unit <= "\udfff"


def _take_spans(waiting: deque[Span], first: int, limit: int) -> tuple[list[Span], int]:
    """Take the spans that one message can hold, and say how far that message may reach."""
    taken: list[Span] = []
    around: list[Span] = []
    entities = url_bytes = 0
    while waiting and waiting[0].offset < limit:
        span = waiting[0]
        around = [outer for outer in around if outer.end > span.offset]
        if not around:
            pieces = 1
        elif span.type in _STYLES:
            pieces = 1 + sum(outer.type in _STYLES or outer.end < span.end for outer in around)
        else:
            pieces = 1 + 2 * sum(outer.type in _STYLES for outer in around)
        size = len((span.url or span.language or "").encode(errors="replace"))
        fits = entities + pieces <= MAX_ENTITIES and url_bytes + size <= MAX_URL_BYTES
        if not fits and span.offset > first and size <= MAX_URL_BYTES:
            return taken, span.offset
        waiting.popleft()
        if fits and span.end > first:
            taken.append(span)
            around.append(span)
            entities += pieces
            url_bytes += size
    return taken, limit


def _boundary(units: str, first: int, limit: int) -> int:
    """Finds the best place to cut before `limit`. It prefers the second half, so that no message is short."""
    middle = (first + limit + 1) // 2
    for separator in ("\n\n", "\n", " ", "\t", "。", "，"):
        found = units.rfind(separator, middle, limit)
        if found >= 0:
            return found + len(separator)
    last_space = max(units.rfind(" ", first, middle), units.rfind("\n", first, middle))
    if last_space >= 0:
        # A short message is better than a broken word, if the next message can hold that word.
        word_end = re.compile(r"\s|\Z").search(units, limit, last_space + MAX_UNITS + 2)
        if word_end and word_end.start() <= last_space + MAX_UNITS + 1:
            return last_space + 1
    for cut in range(limit, middle - 1, -1):
        if not _JOINED.match(units, cut):
            return cut
    return limit - 1 if _is_second_half(units[limit]) else limit


def excerpt(units: str, start: int, spans: list[Span]) -> Text:
    """Makes a `Text` of the `units` that began at `start` of a longer text, with their part of its spans."""
    kept = []
    for span in spans:
        left = max(span.offset - start, 0)
        right = min(span.end - start, len(units))
        if left < right:
            kept.append(Span(span.type, left, right - left, span.url, span.language))
    return Text(from_units(units), tuple(kept))
