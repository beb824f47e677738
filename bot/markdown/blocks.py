"""Parses a model's Markdown into a flat list of blocks, for plain and rich messages alike.

One pass over the lines finds them: a CommonMark parser would drop reference definitions, surplus cells and
whatever is nested too deep. Text in a block is still Markdown.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from bot.markdown.formulas import formula_at
from bot.markdown.literal_marks import literal_lines
from bot.markdown.table_cells import html_rows, is_rule, split_row

MAX_FORMULA_LINES = 40
BOXES = {None: "", True: "☑ ", False: "☐ "}

_ITEM = re.compile(r"[ \t]*+(?P<marker>[-*+]|\d{1,9}[.)])[ \t]++(?:\[(?P<box>[ xX])\] ++)?")
_FENCE = re.compile(
    r"(?P<lead>[ \t]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++)?)(?P<marks>`{3,}+(?!.*`)|~{3,}+(?!.*~))(?P<info>.*)"
)
_LANGUAGE = re.compile(r"[A-Za-z][A-Za-z0-9+#._-]{0,31}(?!\S)")
_QUOTE = re.compile(r"[ \t]*+>(?: |$|(?=[^\W\d]|\*))")  # not `>>> x`, `>= 3` or `>5`
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]++(?=\S)")
_RULE = re.compile(r" {0,3}(?:([-*_])(?: ?\1){2,}+|<hr ?/?>)\s*+$")
_INDENT = re.compile(r" {4}|\t")
_DISPLAY = re.compile(r"\$\$|\\\[|\\begin\{")
_DETAILS = re.compile(r"^\s*+<details(?: open)?>(?=\s*+(?:<|$))|</details>\s*+$")
_PAGE = re.compile(r"(?i)\s*+<(?:!doctype html|html)[^<>]*+>\s*+(?:<|$)")
_HTML_TABLE = re.compile(r"\s*+<table[^<>]*+>\s*+(?:<|$)")


@dataclass(frozen=True, slots=True)
class Paragraph:
    source: str  # with its indentation. A blank line is a paragraph too.


@dataclass(frozen=True, slots=True)
class Item:
    lead: str  # the indentation and the marker, as written
    marker: str
    source: str
    checked: bool | None = None


@dataclass(frozen=True, slots=True)
class Heading:
    size: int
    source: str


@dataclass(frozen=True, slots=True)
class Code:
    text: str
    language: str | None = None
    lead: str = ""  # what stood before the fence: indentation, and perhaps a list's marker
    caption: str = ""  # what stood after it, if more than a language


@dataclass(frozen=True, slots=True)
class Verbatim:
    """Marks with nothing in them, such as a fence that has only just been opened."""

    text: str


@dataclass(frozen=True, slots=True)
class Quote:
    indent: int
    blocks: list["Block"]


@dataclass(frozen=True, slots=True)
class Table:
    indent: int
    rows: list[list[str]]  # the header first
    rule: list[str]


@dataclass(frozen=True, slots=True)
class Rule:
    pass


Block: TypeAlias = Paragraph | Item | Heading | Code | Verbatim | Quote | Table | Rule


def parse(markdown: str) -> list[Block]:
    """Parses an answer that is whole or cut off anywhere, in time linear in its length."""
    lines = re.split(r"\r\n?|\n", markdown.rstrip().lstrip("\r\n"))
    return list(_Parser(lines, quoted=False).blocks())


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


class _Parser:
    def __init__(self, lines: list[str], *, quoted: bool) -> None:
        self._lines = lines
        self._quoted = quoted
        self._literal = literal_lines(lines)
        self._at = 0

    def blocks(self) -> Iterator[Block]:
        in_list = False
        after_blank = True
        while self._at < len(self._lines):
            line = self._lines[self._at]
            item = self._match_markup(_ITEM)
            if not line.strip():
                yield Paragraph(self._take())
            elif fence := _FENCE.match(line):
                yield self._fenced_code(fence)
            elif after_blank and not in_list and not item and self._starts_indented_code():
                yield Code("\n".join(self._take_while(_INDENT.match)))
            elif not self._quoted and self._match_markup(_QUOTE):
                # Telegram has one level of quotes, so deeper ones keep their >.
                yield self._quote()
            elif heading := self._match_markup(_HEADING):
                source = self._take()[heading.end() :].rstrip()
                yield Heading(len(heading[1]), source.removesuffix(" " + heading[1]))
            elif self._match_markup(_RULE):
                self._take()
                yield Rule()
            elif self._starts_table():
                yield self._table()
            elif _PAGE.match(line):
                yield Code(self._take_through("</html>"), "html")
            elif _HTML_TABLE.match(line):
                source = self._take_through("</table>")
                rows = html_rows(source)
                yield Table(0, rows, []) if rows else Code(source, "html")
            elif item:
                yield self._item(item)
            elif source := self._paragraph(0):
                yield Paragraph(source)
            after_blank = not line.strip()
            in_list = bool(item) or (in_list and not line[:1].strip())

    def _item(self, item: re.Match[str]) -> Item:
        source = self._paragraph(item.end())
        if not item["box"]:
            return Item(item[0], item["marker"], source)
        lead = item.string[: item.start("box") - 1]
        return Item(lead, item["marker"], source, checked=item["box"] != " ")

    def _match_markup(self, start: re.Pattern[str]) -> re.Match[str] | None:
        """Matches the start of the next line, unless its first mark is meant literally."""
        return None if self._at in self._literal else start.match(self._lines[self._at])

    def _take(self) -> str:
        self._at += 1
        return self._lines[self._at - 1]

    def _take_while(self, belongs: Callable[[str], object]) -> list[str]:
        first = self._at
        while self._at < len(self._lines) and belongs(self._lines[self._at]):
            self._at += 1
        return self._lines[first : self._at]

    def _take_through(self, end: str) -> str:
        """Takes lines up to and with the one that holds `end`. A code fence stops it sooner."""
        lines = self._take_while(lambda line: end not in line and not _FENCE.match(line))
        if self._at < len(self._lines) and not _FENCE.match(self._lines[self._at]):
            lines.append(self._take())
        return "\n".join(lines)

    def _starts_other_block(self) -> bool:
        if not self._lines[self._at].strip():
            return True
        return any(map(self._match_markup, (_FENCE, _QUOTE, _HEADING, _RULE, _HTML_TABLE, _PAGE)))

    def _starts_indented_code(self) -> bool:
        # The first term of a sum is indented too, but its next line is not.
        count = 2 if self._at in self._literal else 1
        return all(map(_INDENT.match, self._lines[self._at : self._at + count]))

    def _starts_table(self) -> bool:
        at = self._at
        lines = self._lines
        return at + 1 < len(lines) and "|" in lines[at] and is_rule(lines[at + 1])

    def _paragraph(self, start: int) -> str:
        lines = [self._line_with_formula()[start:]]
        while self._at < len(self._lines):
            if self._match_markup(_ITEM) or self._starts_other_block() or self._starts_table():
                break
            lines.append(self._line_with_formula())
        # <details> spans paragraphs, so it is not paired like other tags.
        shown = (_DETAILS.sub("", line) if "details" in line else line for line in lines)
        return "\n".join(filter(None, shown))

    def _line_with_formula(self) -> str:
        """Takes the next line and the rest of any formula that opens in it, whose lines start no block."""
        lines = [self._take()]
        if not _DISPLAY.search(lines[0]):
            return lines[0]
        text = "\n".join([lines[0], *self._lines[self._at : self._at + MAX_FORMULA_LINES]])
        done = 0
        while opening := _DISPLAY.search(text, done, len(lines[0])):
            formula = formula_at(text, opening.start())
            done = formula.end if formula else opening.end()
        if done > len(lines[0]):
            lines += [self._take() for _ in range(text.count("\n", 0, done))]
        elif lines[0].strip() in ("$$", "\\["):  # still being written
            lines += self._take_while(lambda line: line.strip() and not _FENCE.match(line))
        return "\n".join(lines)

    def _fenced_code(self, fence: re.Match[str]) -> Block:
        lead = fence["lead"]
        marks = fence["marks"]
        info = fence["info"].strip()

        def is_code(line: str) -> bool:
            bare = line.strip()
            return len(bare) < len(marks) or bool(bare.strip(marks[0])) or indentation(line) > len(lead) + 3

        opening = self._take()
        body = self._take_while(is_code)
        closing = [self._take()] if self._at < len(self._lines) else []
        code = "\n".join(line[min(len(lead), indentation(line)) :] for line in body)
        if not code.strip():
            return Verbatim("\n".join([opening, *body, *closing]))
        found = _LANGUAGE.match(info)
        language = found[0] if found else None
        caption = "" if info == language else info
        return Code(code, language, lead, caption)

    def _quote(self) -> Block:
        lines = self._take_while(_QUOTE.match)
        inner = [line.partition(">")[2].removeprefix(" ") for line in lines]
        if not "".join(inner).strip():
            return Verbatim("\n".join(lines))
        return Quote(indentation(lines[0]), list(_Parser(inner, quoted=True).blocks()))

    def _table(self) -> Block:
        header = self._take()
        rule = self._take()
        lines = self._take_while(lambda line: "|" in line and not self._starts_other_block())
        dashes = split_row(rule)
        rows = [split_row(header, len(dashes), is_header=True)]
        rows += [split_row(line, max(len(dashes), len(rows[0]))) for line in lines]
        if not any(map(any, rows)):
            return Verbatim("\n".join([header, rule, *lines]))
        return Table(indentation(header), rows, dashes)
