"""Pairs the HTML tags that models mix into Markdown. A tag counts only with its partner, so `a<b>c` stays."""

import re

from bot.markdown.emphasis import Piece

_STYLES = {
    **dict.fromkeys(("b", "strong", "mark", "summary", "h1", "h2", "h3", "h4", "h5", "h6"), "bold"),
    **dict.fromkeys(("i", "em", "cite", "var"), "italic"),
    **dict.fromkeys(("u", "ins"), "underline"),
    **dict.fromkeys(("s", "del", "strike"), "strikethrough"),
}
_ON_OWN_LINE = ("p", "div", "center", "blockquote", "ul", "ol", "li", "summary", "h1", "h2", "h3", "h4")
_UNSTYLED = ("span", "font", "small", "big", "abbr", "nobr")
_NAMES = "|".join([*_STYLES, *_ON_OWN_LINE, *_UNSTYLED])
TAG = re.compile(
    rf"""<(?P<closing>/)?(?P<name>{_NAMES})(?P<attributes>(?: [\w-]++=(?:"[^"<>]*+"|'[^'<>]*+'|\w++))*+)>"""
)
# Among the pieces: a line ends here, unless one does anyway.
BREAK = "\r"


class Tags:
    def __init__(self) -> None:
        self._open: dict[str, list[tuple[Piece, re.Match[str]]]] = {}
        self._numbers: list[int | None] = []  # each open list's count of items, if it is numbered

    def tag(self, found: re.Match[str]) -> Piece:
        """Takes the next tag. It stays text until its partner comes."""
        name = found["name"]
        piece = Piece(found[0])
        waiting = self._open.setdefault(name, [])
        if not found["closing"]:
            # A plain <div> formats nothing, so it is the answer's subject.
            if name != "div" or re.search("align|style", found["attributes"]):
                waiting.append((piece, found))
            if name in ("ul", "ol"):
                self._numbers.append(0 if name == "ol" else None)
            return piece
        if not waiting:
            return piece
        opening, opened = waiting.pop()
        if name in ("ul", "ol"):
            self._numbers.pop()
        if is_mention(found.string, opened.end(), found.start()):
            return piece
        opening.text = piece.text = BREAK if name in _ON_OWN_LINE else ""
        if name == "li":
            opening.text += self._marker()
        if name in _STYLES:
            opening.opens = piece.closes = (_STYLES[name],)
        return piece

    def _marker(self) -> str:
        count = self._numbers[-1] if self._numbers else None
        if count is None:
            return "• "
        self._numbers[-1] = count + 1
        return f"{count + 1}. "


def is_mention(source: str, start: int, end: int) -> bool:
    """Whether the tags around this stretch are spoken of, as in "between <b> and </b>"."""
    return start == end or (end - start < 12 and source[start] in " ," and source[end - 1] == " ")
