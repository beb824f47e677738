"""Reads RTF files. What anydoc would pass over is first written into the source as text."""

import re
from dataclasses import dataclass, field, replace

from agent.documents import anydoc_text
from agent.documents.text_styles import FONTS, around, red, tick

TOKEN = re.compile(
    r"(?P<text>(?:[^\\{}]+|\\'..|\\u-?\d+ ?|\\[\\{}~_-])+)|(?P<open>\{(?:\s*\\\*)?)|\}"
    r"|\\(?P<word>[a-zA-Z]+)(?P<number>-?\d+)? ?|\\.?",
    re.S,
)
STYLE_WORDS = {"v": "hidden", "deleted": "deleted", "revised": "inserted", "ul": "underlined"}
STYLE_WORDS |= {
    "highlight": "highlighted",
    "super": "raised",
    "sub": "lowered",
    "up": "raised",
    "dn": "lowered",
}
STYLE_ENDS = {"nosupersub": {"raised", "lowered"}, "ulnone": {"underlined"}}
GROUPS_WITHOUT_TEXT = {
    "fonttbl",
    "colortbl",
    "stylesheet",
    "listtable",
    "listoverridetable",
    "info",
    "pict",
    "fldinst",
    "pntext",
    "sn",
    "sv",
    "mmath",
}
GROUPS_WITH_TEXT = {"footnote", "shptxt", "fldrslt", "annotation"}
# A form field's kinds, and the state that stands for its default.
CHECKBOX = 1
DROP_DOWN = 2
DEFAULT_STATE = 25
MARGIN = re.compile(r"(header|footer)[lrf]?")
BREAKS = {"par", "line", "cell", "row"}


@dataclass
class _Group:
    """The state within one pair of braces. A group inherits it from the group around it."""

    out: list[str]  # where it is written
    styles: frozenset[str] = frozenset()
    font: str = ""
    colour: str | None = None
    visible: bool = True
    aside: bool = False  # in a comment or a margin, which is kept to one line
    # These are not inherited.
    ending: str = ""  # is written before its closing brace
    field_start: int | None = None  # where in the source its field begins, if it is one
    form: dict[str, int] = field(default_factory=dict)  # that field's type and state, by control word


def text(data: bytes) -> str:
    amended = _Amender(data.decode("latin-1")).amended()
    return anydoc_text.convert(amended.encode("latin-1"), "rtf")


class _Amender:
    """Copies RTF token by token, and adds styles, form fields, comments, headers and footers as text."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._at = 0
        self._fonts = _symbol_fonts(source)
        self._colours = _colours(source)
        self._has_list_labels = "\\listtext" in source
        self._body: list[str] = []
        self._margins: list[list[str]] = []  # headers and footers, which are moved to the end
        self._groups = [_Group(self._body)]  # those that are open, and one for what lies outside them
        self._by_author = ""  # of the next comment

    def amended(self) -> str:
        groups = self._groups
        while token := TOKEN.match(self._source, self._at):
            self._at = token.end()
            group = groups[-1]
            piece = token[0]
            if token["text"]:
                if group.visible and (group.styles or group.font or group.colour) and piece.strip("\r\n"):
                    before, after = around([*group.styles, group.font, group.colour])
                    piece = _escaped(before) + piece + _escaped(after)
            elif token["open"]:
                visible = group.visible and piece == "{"  # a group that opens with {\* may be skipped
                groups.append(replace(group, visible=visible, ending="", field_start=None, form={}))
            elif piece == "}" and len(groups) > 1:
                groups.pop()
                if len(groups) == 1:
                    break
                piece = self._closing(group)
            elif token["word"]:
                piece = self._control_word(group, token)
            group.out.append(piece)
        if len(groups) > 1:
            self._body.append("\\par [The file breaks off here.]")
        distinct_margins = dict.fromkeys("".join(margin) for margin in self._margins)
        return "".join([*self._body, *distinct_margins, "\\par}"])

    def _closing(self, group: _Group) -> str:
        piece = _escaped(group.ending) + "}"
        if group.field_start is not None:
            piece += _form_field_state(group.form, self._source[group.field_start : self._at])
        return piece

    def _control_word(self, group: _Group, token: re.Match[str]) -> str:
        """Applies a control word to its group, and returns what to write in its place."""
        word = token["word"]
        number = int(token["number"] or 1)
        if word == "bin":  # so many raw bytes follow
            start = self._at
            self._at += max(number, 0)
            return token[0] + self._source[start : self._at]
        if word in STYLE_WORDS:
            style = {STYLE_WORDS[word]}
            group.styles = group.styles | style if number else group.styles - style
            return "{}"  # or deleted text would be dropped
        if word in ("listtext", "ls") and self._has_list_labels and group.visible:
            return "{}"  # the label that was saved is surer than a count
        if word in STYLE_ENDS:
            group.styles -= STYLE_ENDS[word]
        elif word == "plain":
            group.styles = frozenset()
            group.font = ""
            group.colour = None
        elif word == "f":
            group.font = self._fonts.get(number, "")
        elif word == "cf":
            group.colour = self._colours.get(number)
        elif word in GROUPS_WITHOUT_TEXT or word in GROUPS_WITH_TEXT:
            group.visible = word in GROUPS_WITH_TEXT
        elif word == "field":
            group.field_start = self._at
        elif word in ("fftype", "ffres", "ffdefres"):
            fields = (each for each in reversed(self._groups) if each.field_start is not None)
            next(fields, group).form[word] = number
        elif word == "atnauthor":
            self._by_author = " by " + self._source[self._at : self._source.find("}", self._at)]
        if word == "annotation" or MARGIN.fullmatch(word):
            return self._open_aside(group, word)
        if group.aside and word in BREAKS:
            return "{ }"
        if group.aside and word in ("pard", "intbl", "trowd"):
            return "{}"
        return token[0]

    def _open_aside(self, group: _Group, word: str) -> str:
        """Turns the group of a comment, a header or a footer into text in brackets."""
        # Its opening brace is taken back, since that may say to skip the group.
        while group.out:
            if group.out.pop().startswith("{"):
                break
        group.aside = True
        group.ending = "]"
        group.styles = frozenset()
        if word == "annotation":
            return f"{{ [comment{self._by_author}: "
        group.out = []
        self._margins.append(group.out)
        label = "Header" if word.startswith("header") else "Footer"
        return f"\\par\\pard\\plain{{[{label}: "


def _symbol_fonts(source: str) -> dict[int, str]:
    """Returns the names of the fonts of symbols in the font table, by their numbers."""
    names = "|".join(sorted(FONTS, key=len, reverse=True))
    entries = re.findall(rf"\\f(\d+)(?:\\\w+ ?|\{{[^{{}}]*\}}|\s){{0,9}}?({names}) ?[;{{]", source, re.I)
    return {int(number): name.lower() for number, name in entries}


def _colours(source: str) -> dict[int, str | None]:
    """Returns the style that each number of the colour table stands for, if any."""
    table = re.search(r"\\colortbl([^}]*)", source)
    if not table:
        return {}
    return dict(enumerate(map(_colour, table[1].split(";"))))


def _escaped(words: str) -> str:
    if not words:
        return ""
    return "{\\uc0" + "".join(f"\\u{ord(char)} " for char in words) + "}"


def _colour(entry: str) -> str | None:
    return red("".join(f"{int(level):02x}" for level in re.findall(r"\\(?:red|green|blue)(\d+)", entry)))


def _form_field_state(form: dict[str, int], source: str) -> str:
    """Returns the box or the chosen entry of a form field, which has no text of its own."""
    state = form.get("ffres", DEFAULT_STATE)
    if state == DEFAULT_STATE:
        state = form.get("ffdefres", 0)
    if form.get("fftype") == CHECKBOX:
        return _escaped(tick(state))
    entries: list[str] = re.findall(r"\\ffl ([^{}]*)", source)
    if form.get("fftype") == DROP_DOWN and 0 <= state < len(entries):
        return "{" + entries[state] + "}"
    return ""
