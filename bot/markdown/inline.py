"""Renders the Markdown within a paragraph in one pass: emphasis, code, links, formulas, escapes and HTML."""

import html
import re
from collections import deque
from html.entities import html5

from bot.markdown.emphasis import Emphasis, Piece
from bot.markdown.formulas import formula_at
from bot.markdown.html_tags import BREAK, TAG, Tags, is_mention
from bot.markdown.latex import to_symbols
from bot.markdown.latex_symbols import script
from bot.markdown.text import MAX_URL_BYTES, Span, Text, units_of

# Spans that only a rich message has. These two cover LaTeX.
FORMULA = "mathematical_expression"
DISPLAY_FORMULA = "display_formula"

_MARK = re.compile(r"\*+|_+|~~+|`+|[\[!$\\&<]")
_TICKS = re.compile(r"`+")
# Only addresses that Telegram is sure to take. Any other link, tg:// included, stays as it was written.
_URL = r"""(?P<url> https?:// [\w-]{1,63}+ (?: \. [\w-]{1,63}+ ){1,8}+ (?: : (?P<port> [1-9][0-9]{0,4} ) )?
    (?: [/?\#] (?: [^\s()<>"] | \( [^\s()<>]*+ \) ){0,4000}+ )? )"""
_LINK = re.compile(
    rf"""(?: (?<!\w) ! )? \[ (?P<label> (?: [^\[\]] | \[ [^\[\]]*+ \] )*+ ) \] \( [ ]? (?P<angle> < )? {_URL}
    (?(angle) > ) (?: [ ]++ (?P<title> "[^"\n]*+" | '[^'\n]*+' | \( [^()\n]*+ \) ) )? [ ]? \)""",
    re.VERBOSE | re.IGNORECASE,
)
_ANCHOR = re.compile(
    rf"""<a[ ]href="{_URL}" [^<>]*+ > (?P<label> (?: [^<] | <(?!/?a\b) )*+ ) </a>""", re.VERBOSE
)
_IMAGE = re.compile(
    rf"""<img (?= (?: [^<>]*? [ ]alt="(?P<label> [^"<>]*+ )" )? ) [^<>]*? [ ]src="{_URL}" [^<>]*+ >""",
    re.VERBOSE,
)
_ENCLOSED = re.compile(
    r"<(?P<name>sup|sub|code|kbd|tt|samp)>(?P<inner>(?:[^<]|<(?!/?(?P=name)>))*+)</(?P=name)>"
)
_LINE_BREAK = re.compile(r"(?i)</?br ?/?>(?! (?:tag|element))[ ]*+\n?")
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|(?P<name>[a-zA-Z][a-zA-Z0-9]{1,31}));")
_ESCAPE = re.compile(r"\\[-!-,/:-@\[\]-`{-~]|(?<=\S)\\[.\\]|(?<=[,.!?;*)])\\\n")
# A word in which backslashes are content: a path, a regular expression, a shrug.
_LITERAL = re.compile(r"(?<!\\)\\\w(?<!_)|^\W?[A-Za-z]:\\(?!\\)|^\W?\.*\\\\|^\.+\\|^\W?\^|\][+*{]|\.[*+]\S|¯")
_BACKSLASHED_WORD = re.compile(r"(?<!\S)[^\s\\]*+\\\S*+")


def render_inline(source: str, *, rich: bool = False, links: bool = True) -> Text:
    """Renders a paragraph. With `rich`, formulas and raised or lowered text become spans, not symbols."""
    if not _MARK.search(source):
        return Text(source)
    return _assemble(_Scanner(source, rich, links).pieces())


def can_be_linked(url: str) -> bool:
    """Whether Telegram is sure to take the address. For one that it refuses, a post loses all its styles."""
    found = re.fullmatch(_URL, url, re.VERBOSE | re.IGNORECASE)
    if not found or not url.isprintable():
        return False
    return len(url.encode()) <= MAX_URL_BYTES and int(found["port"] or 0) <= 65535


class _Scanner:
    """Cuts a paragraph into pieces. Each reader returns a piece and its end, or None if the mark is text."""

    def __init__(self, source: str, rich: bool, links: bool) -> None:
        self._source = source
        self._rich = rich
        self._links = links
        self._emphasis = Emphasis(source)
        self._tags = Tags()
        self._ticks: dict[int, deque[int]] = {}  # where the runs of each length begin
        for run in _TICKS.finditer(source):
            self._ticks.setdefault(len(run[0]), deque()).append(run.start())
        words = _BACKSLASHED_WORD.finditer(source) if "\\" in source else ()
        self._literal_words = deque(word.span() for word in words if _LITERAL.search(word[0]))

    def pieces(self) -> list[Piece]:
        pieces = []
        done = 0
        while mark := _MARK.search(self._source, done):
            start, end = mark.span()
            if start > done:
                pieces.append(Piece(self._source[done:start]))
            piece, done = self._read(start, end) or (Piece(mark[0]), end)
            pieces.append(piece)
        return [*pieces, Piece(self._source[done:])]

    def _read(self, start: int, end: int) -> tuple[Piece, int] | None:
        """Reads whatever begins at this mark."""
        match self._source[start]:
            case "*" | "_" | "~":
                return self._emphasis.run(start, end), end
            case "`":
                return self._code(start, end)
            case "[" | "!":
                return self._link(_LINK.match(self._source, start))
            case "$":
                return self._formula(start)
            case "\\":
                return self._formula(start) or self._escape(start)
            case "&":
                return self._entity(start)
        return self._tag(start)

    def _entity(self, start: int) -> tuple[Piece, int] | None:
        found = _ENTITY.match(self._source, start)
        if not found or (found["name"] and found["name"] + ";" not in html5):
            return None
        return Piece(html.unescape(found[0])), found.end()

    def _code(self, start: int, end: int) -> tuple[Piece, int] | None:
        later = self._ticks.get(end - start)
        while later and later[0] < end:
            later.popleft()
        if not later:
            return None
        code = self._source[end : later[0]].replace("\n", " ")
        if code[0] == code[-1] == " " and code.strip():
            code = code[1:-1]
        return Piece(code, (Span("code", 0, units_of(code)),)), later[0] + end - start

    def _link(self, found: re.Match[str] | None) -> tuple[Piece, int] | None:
        if not found or not self._links:
            return None
        url = found["url"]
        title = found.groupdict().get("title")
        if not can_be_linked(url):
            return None
        label = render_inline(found["label"] or "", links=False)
        # Telegram drops a link that covers code.
        label = Text(label.text, tuple(span for span in label.spans if span.type != "code"))
        link = Text.styled(label if label else url, "text_link", url=url)
        if title:
            link += f" {title}"
        return _piece(link), found.end()

    def _formula(self, start: int) -> tuple[Piece, int] | None:
        formula = formula_at(self._source, start)
        if not formula:
            return None
        if self._rich:
            text = Text.styled(formula.latex, DISPLAY_FORMULA if formula.display else FORMULA)
            return _piece(text), formula.end
        symbols = to_symbols(formula.latex) or self._source[start : formula.end]
        if symbols[0].isdecimal() and self._source[start - 1 : start].isdecimal():
            symbols = " " + symbols  # 2$\frac12$ is not 21/2
        return Piece(symbols), formula.end

    def _escape(self, start: int) -> tuple[Piece, int] | None:
        words = self._literal_words
        while words and words[0][1] <= start:
            words.popleft()
        found = _ESCAPE.match(self._source, start)
        if not found:
            return None
        is_literal = words and words[0][0] <= start
        return Piece(found[0] if is_literal else found[0][1]), found.end()

    def _tag(self, start: int) -> tuple[Piece, int] | None:
        if found := _LINE_BREAK.match(self._source, start):
            return Piece("\n"), found.end()
        if found := TAG.match(self._source, start):
            return self._tags.tag(found), found.end()
        found = _ENCLOSED.match(self._source, start)
        if not found or is_mention(self._source, *found.span("inner")):
            return self._link(_ANCHOR.match(self._source, start) or _IMAGE.match(self._source, start))
        if found["name"] not in ("sup", "sub"):
            code = _ENTITY.sub(lambda entity: html.unescape(entity[0]), found["inner"])
            return _piece(Text.styled(code, "code")), found.end()
        inner = render_inline(found["inner"], links=self._links)
        is_raised = found["name"] == "sup"
        if self._rich:
            inner = Text.styled(inner, "superscript" if is_raised else "subscript")
        elif not _is_remark(inner):
            inner = Text(script("^" if is_raised else "_", inner.text))
        return _piece(inner), found.end()


def _is_remark(small: Text) -> bool:
    """Whether small text is a footnote's mark or small print, and so no power or index."""
    has_meaning = any(span.url or span.type == "strikethrough" for span in small.spans)
    return has_meaning or small.text.startswith(("[", "*")) or bool(re.search(r"\w\w \w\w", small.text))


def _piece(text: Text) -> Piece:
    return Piece(text.text, text.spans)


def _assemble(pieces: list[Piece]) -> Text:
    """Joins the pieces, and turns the styles that they open and close into spans."""
    strings: list[str] = []
    spans: list[Span] = []
    starts: dict[str, list[int]] = {}
    offset = 0
    wants_break = False
    for piece in pieces:
        for style in piece.closes:
            start = starts[style].pop()
            if not starts[style] and offset > start:  # a style inside itself adds nothing
                spans.append(Span(style, start, offset - start))
        text = piece.text
        if text.startswith(BREAK) and not piece.spans:
            text = text[1:]
            wants_break = True
        if wants_break and not piece.spans:
            text = text.lstrip()
        if wants_break and text:
            if strings and not strings[-1].rstrip(" ").endswith("\n"):
                strings.append("\n")
                offset += 1
            wants_break = False
        if text:
            for span in piece.spans:
                spans.append(span.moved(offset))
            strings.append(text)
            offset += units_of(text)
        for style in piece.opens:
            starts.setdefault(style, []).append(offset)
    return Text("".join(strings), tuple(sorted(spans, key=Span.outer_first)))
