"""Tells reasoning from the answer, for a model that writes both into one text with <think> tags."""

import re

from agent.transcript import Delta, Restart, well_formed

_TOKEN = re.compile(
    r"<(?P<closing>/?)(?P<tag>think|thinking|thought|final)>|\n|`{1,16}|~{1,16}"
    r"|</?[a-z]{0,8}\Z|[\ud800-\udbff]\Z"  # the start of a tag, or half of a character
)
_OPENS_A_BLOCK = re.compile(r"[`~]{3}[\w+-]*\s*\Z")  # a fence in the middle of a sentence does not
# What stands before and after a tag that is only being talked about.
_QUOTED = re.compile(r"""[`'"“‘(]\0[`'"”’)]""")
_IN_A_SENTENCE = re.compile(r"""([\w,:] |['"“‘(])\0[ .,;:?'"”’)]|\n {4,}\0""")


class ThinkingSplitter:
    """Takes text in pieces of any size, always with the same result. `out` collects what to show."""

    def __init__(self) -> None:
        self.out: list[Delta | Restart] = []
        self.answer: list[str] = []
        self.reasoning: list[str] = []
        self._unfinished = ""  # a token that the next piece may lengthen or explain
        self._before = ""  # the last few characters
        self._blank = ""  # white space ahead of the answer
        self._code = ""  # the backticks or tildes that opened the code we are in
        self._fenced = False  # that code is a block, which a line's end does not close
        self._thinking = False  # we are inside a block of reasoning
        self._final = False  # we are inside a <final> block
        self._tagged = False  # some tag has been obeyed

    def reason(self, text: str) -> None:
        """Add text that is known to be reasoning."""
        if text:
            self.reasoning.append(text)
            self.out.append(Delta("reasoning", well_formed(text)))

    def feed(self, piece: str, last: bool = False) -> None:
        """Add text that may hold tags. With `last`, nothing is kept back for a further piece."""
        text = self._unfinished + piece
        self._unfinished = ""
        position = 0
        for token in _TOKEN.finditer(text):
            self._write(text[position : token.start()])
            position = token.end()
            if position == len(text) and not last and token[0] != "\n":
                self._unfinished = token[0]
            elif not token["tag"]:
                self._track_code(token[0])
                self._write(token[0])
            elif not self._obey(token["tag"], bool(token["closing"]), text[position : position + 1]):
                self._write(token[0])
        self._write(text[position:])

    def _write(self, text: str) -> None:
        if not text:
            return
        self._before = (self._before + text)[-24:]
        if self._thinking:
            self.reason(text)
        elif not self.answer and text.isspace():
            self._blank += text
        else:
            if not self.answer:
                text = text.lstrip() if self._tagged else self._blank + text
            text = well_formed(text)
            self.answer.append(text)
            self.out.append(Delta("text", text))

    def _track_code(self, token: str) -> None:
        """Follow where code begins and ends, because a tag in code is only text."""
        if token == "\n" and len(self._code) >= 3 and _OPENS_A_BLOCK.search(self._before):
            self._fenced = True
        elif self._ends_code(token):
            self._code = ""
            self._fenced = False
        elif not self._code and not self._thinking and token.startswith(("`", "~~~")):
            self._code = token
            opens_line = not self._before.rpartition("\n")[2].strip()
            self._fenced = len(token) >= 3 and opens_line

    def _ends_code(self, token: str) -> bool:
        if self._fenced:
            return token.startswith(self._code)
        return token in (self._code, "\n")

    def _obey(self, tag: str, closing: bool, following: str) -> bool:
        """Act on a tag, or return False if it is only quoted or talked about."""
        ends_block = self._thinking and closing and tag != "final"
        mention = _QUOTED if ends_block else _IN_A_SENTENCE
        around = f"{self._before}\0{following}"
        if self._code or _QUOTED.search(around) or (mention.search(around) and not (closing and self._final)):
            return False
        if tag == "final":
            in_place = self._final if closing else self._thinking or not self.answer
            if not in_place:
                return False
            self._thinking = False
            self._final = not closing
        elif closing and not self._tagged and self.answer:  # the opening tag was part of the prompt
            earlier = self.reasoning + self.answer
            self.answer = []
            self.reasoning = []
            self.out.append(Restart())
            self.reason("".join(earlier))
        else:
            self._thinking = not closing
        self._tagged = True
        self._before = ""
        return True
