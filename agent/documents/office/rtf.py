"""Rich text. What anydoc would pass over is first written into it as text."""

import re
from dataclasses import dataclass, field, replace

from agent.documents import anydoc_text
from agent.documents.text_styles import FONTS, around, red, tick

TOKEN = re.compile(
    r"(?P<text>(?:[^\\{}]+|\\'..|\\u-?\d+ ?|\\[\\{}~_-])+)|(?P<open>\{(?:\s*\\\*)?)|\}"
    r"|\\(?P<word>[a-zA-Z]+)(?P<number>-?\d+)? ?|\\.?",
    re.S,
)
SWITCHES = {"v": "hidden", "deleted": "deleted", "revised": "inserted", "ul": "underlined"}
SWITCHES |= {"highlight": "highlighted", "super": "raised", "sub": "lowered", "up": "raised", "dn": "lowered"}
ENDS = {"nosupersub": {"raised", "lowered"}, "ulnone": {"underlined"}}
NO_TEXT = {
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
TEXT = {"footnote", "shptxt", "fldrslt", "annotation"}
MARGIN = re.compile(r"(header|footer)[lrf]?")
BREAKS = {"par", "line", "cell", "row"}


@dataclass
class _Group:
    out: list[str]  # where it is written
    looks: frozenset[str] = frozenset()
    font: str = ""
    colour: str | None = None
    visible: bool = True
    aside: bool = False  # in a comment or a margin, which is kept to one line
    # These are the group's own, and are not handed down.
    ending: str = ""
    form: dict[str, int] = field(default_factory=dict)


def text(data: bytes) -> str:
    return anydoc_text.convert(_amended(data.decode("latin-1")).encode("latin-1"), "rtf")


def _amended(source: str) -> str:
    names = "|".join(sorted(FONTS, key=len, reverse=True))
    entries = re.findall(rf"\\f(\d+)(?:\\\w+ ?|\{{[^{{}}]*\}}|\s){{0,9}}?({names}) ?[;{{]", source, re.I)
    fonts = {int(number): name.lower() for number, name in entries}
    palette = re.search(r"\\colortbl([^}]*)", source)
    colours = dict(enumerate(map(_colour, palette[1].split(";") if palette else [])))
    labelled = "\\listtext" in source
    body: list[str] = []
    margins: list[list[str]] = []
    stack, at, author = [_Group(body)], 0, ""
    while token := TOKEN.match(source, at):
        at, group, piece, word = token.end(), stack[-1], token[0], token["word"]
        if token["text"]:
            if group.visible and (group.looks or group.font or group.colour) and piece.strip("\r\n"):
                piece = piece.join(map(_literal, around([*group.looks, group.font, group.colour])))
        elif token["open"]:
            plain = piece == "{"
            stack.append(replace(group, visible=group.visible and plain, ending="", form={}))
        elif piece == "}" and len(stack) > 1:
            stack.pop()
            if len(stack) == 1:
                break
            piece = _literal(group.ending) + piece
            if "at" in group.form:
                piece += _chosen(group.form, source[group.form["at"] : at])
        elif word:
            number = int(token["number"] or 1)
            if word == "bin":
                piece, at = piece + source[at : at + max(number, 0)], at + max(number, 0)
            elif word in SWITCHES:
                group.looks = group.looks | {SWITCHES[word]} if number else group.looks - {SWITCHES[word]}
                piece = "{}"  # or deleted text would be dropped
            elif word in ("listtext", "ls") and labelled and group.visible:
                piece = "{}"  # the label that was saved is surer than a count
            elif word in ENDS:
                group.looks -= ENDS[word]
            elif word == "plain":
                group.looks, group.font, group.colour = frozenset(), "", None
            elif word == "f":
                group.font = fonts.get(number, "")
            elif word == "cf":
                group.colour = colours.get(number)
            elif word in NO_TEXT or word in TEXT:
                group.visible = word in TEXT
            elif word == "field":
                group.form["at"] = at
            elif word in ("fftype", "ffres", "ffdefres"):
                next((each for each in reversed(stack) if each.form), group).form[word] = number
            elif word == "atnauthor":
                author = " by " + source[at : source.find("}", at)]
            if word == "annotation" or MARGIN.fullmatch(word):
                while group.out and not group.out.pop().startswith("{"):  # its brace may say to skip it
                    pass
                group.aside, group.ending, group.looks = True, "]", frozenset()
                if word == "annotation":
                    piece = f"{{ [comment{author}: "
                else:
                    margins.append([])
                    group.out, piece = margins[-1], f"\\par\\pard\\plain{{[{word[:6].title()}: "
            elif group.aside and (word in BREAKS or word in ("pard", "intbl", "trowd")):
                piece = "{ }" if word in BREAKS else "{}"
        group.out.append(piece)
    if len(stack) > 1:
        body.append("\\par [The file breaks off here.]")
    return "".join([*body, *dict.fromkeys(map("".join, margins)), "\\par}"])


def _literal(words: str) -> str:
    return words and "{\\uc0" + "".join(f"\\u{ord(char)} " for char in words) + "}"


def _colour(entry: str) -> str | None:
    return red("".join(f"{int(level):02x}" for level in re.findall(r"\\(?:red|green|blue)(\d+)", entry)))


def _chosen(form: dict[str, int], source: str) -> str:
    """The state of a form field that has no text of its own. A result of 25 means the default."""
    state = form.get("ffdefres", 0) if form.get("ffres", 25) == 25 else form["ffres"]
    entries = re.findall(r"\\ffl ([^{}]*)", source)
    if form.get("fftype") == 1:
        return _literal(tick(state))
    return f"{{{entries[state]}}}" if form.get("fftype") == 2 and state in range(len(entries)) else ""
