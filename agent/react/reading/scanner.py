"""Splits a reply in the text protocol into labelled sections as it arrives.

Every decision is taken a character at a time, so it does not matter how the stream is cut into pieces.
"""

import re
from dataclasses import dataclass, field
from itertools import groupby

from agent.transcript import Delta, Restart

LABELS = {
    "thought": "thought", "思考": "thought",
    "action": "action", "行动": "action",
    "actioninput": "input", "input": "input", "行动输入": "input",
    "observation": "observation", "actionoutput": "observation",
    "观察": "observation", "观察结果": "observation",
    "finalanswer": "answer", "answer": "answer", "最终答案": "answer",
    "question": "question", "问题": "question",
}  # fmt: skip
CALL_TAG = "<tool_call>"
PREFIXES = {name[:end] for name in [*LABELS, "<toolcall>"] for end in range(len(name) + 1)}
DECORATION = re.compile(r"[\s\d*_#.)-]")
EMPHASIS = re.compile(r"[\s\d*#.)-]*?([*_]{1,3})[^\s*_]")
LONGEST_LABEL = 40
# Within an answer, lines with these labels in a row show that the model has gone on with the protocol.
RUNS_ON = [("question", "thought"), ("thought", "answer"), ("action", "input")]
FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)([^`]*)")
NO_ACTION = re.compile(
    r"\W*+(none( \w+| \(.*)?|null|n/?a|无|no (action|tool)s?( \w+)?|final[ _]?answer|finish)?\W*", re.I
)
# The labels that may follow a section on the same line.
INLINE = {"plain": ("answer",), "thought": ("answer", "action"), "action": ("input", "answer")}


@dataclass
class Section:
    kind: str  # a value of LABELS, or "plain" for what precedes any label
    label: str = ""  # as it was written
    characters: list[str] = field(default_factory=list)  # without leading white space
    closer: str = ""  # of emphasis that the label left open

    @property
    def text(self) -> str:
        return "".join(self.characters).rstrip().removesuffix(self.closer)


class Scanner:
    """Takes a reply's text through `feed` and `finish`, and leaves its parts in `sections`."""

    def __init__(self) -> None:
        self.sections = [Section("plain")]
        self.done = False  # the model has begun to play another part, and the rest is void
        self.wrapped = False  # the whole reply is in a code fence
        self._head: str | None = ""  # held back while it may yet be a label
        self._line: list[str] = []  # the characters of the present line so far
        self._fence = ""
        self._emphasis = ""  # the stars that were opened before a label's colon, and may be closed after it
        self._doubtful: list[str] = []  # lines of an answer that the next line may show to be protocol
        self._doubtful_kind = ""  # the kind of the last of them
        self._quoting = False  # the answer has announced a sample, so its labels are text
        self._acted = False  # the reply has called a tool
        self._events: list[Delta | Restart] = []

    @property
    def certain(self) -> bool:
        """Whether the reply opened with a label, and so is neither prose nor untagged reasoning."""
        return not self.sections[0].characters

    def feed(self, text: str) -> list[Delta | Restart]:
        """Take more of the reply, and return what can now be shown."""
        for character in text.replace("\r", ""):
            if self.done:
                break
            self._take(character)
        return self._drain()

    def finish(self) -> list[Delta | Restart]:
        """Take the end of the reply, and return what was still held back."""
        if not self.done:
            head = self._head or ""
            stop_word_remains = self._acted and len(head) > 2 and "Observation".startswith(head)
            self._release("" if stop_word_remains else head)
        return self._drain()

    def _take(self, character: str) -> None:
        """Write a character out, or add it to the head for as long as that may become a label."""
        if self._head is None and character == "<" and self._may_take_a_tag():
            self._head = ""
        if self._head is None:
            self._write(character)
            return
        self._head += character
        head = self._head
        if self._emphasis:
            self._close_emphasis(head)
        elif self._may_be_whole(head) and (kind := self._label(head)):
            self._open(kind, head)
        elif character == "\n" and self._doubtful and head.isspace():
            self._doubtful += head
            self._head = ""
        elif character == "\n" or len(head) > LONGEST_LABEL or _label_name(head) not in PREFIXES:
            self._release(head)

    def _close_emphasis(self, head: str) -> None:
        """Drop the stars that close a label such as "**Thought:**". If none come, the text is emphasised."""
        opener = self._emphasis
        if head == opener:
            self._head = ""
            self._emphasis = ""
        elif not opener.startswith(head):
            self._emphasis = ""
            if self.sections[-1].kind == "answer":
                head = opener + head.lstrip(" ")
            else:
                self.sections[-1].closer = opener
            self._release(head)

    def _may_take_a_tag(self) -> bool:
        """Whether a clause or another tag has just ended. Within a sentence, a tag is only a word."""
        after = "".join(self._line[-2:]).rstrip()
        return (
            self.sections[-1].kind in INLINE
            and after.endswith((".", ":", "!", "?", "：", ">"))
            and self._line[0] != ">"
        )

    def _may_be_whole(self, head: str) -> bool:
        """Whether a label may end here: at a colon, or at a line's end in a reply made of headings."""
        if head[-1] == "\n" and head[0] in "#*" and not self._line:
            if len(self.sections) > 1:
                return self.sections[1].label.endswith("\n")
            return self.certain and _label_name(head) in ("thought", "finalanswer")
        return head[-1] in ":：" or head.strip() == CALL_TAG

    def _label(self, head: str) -> str | None:
        """Return the kind of section that `head` opens here, if it opens one."""
        section = self.sections[-1]
        name = _label_name(head[:-1])
        kind = "action" if head.strip() == CALL_TAG else LABELS.get(name)
        if self._quoting:
            return None
        if self._fence and not (section.kind == "plain" and self._only_a_fence(section)):
            return None
        if self._line:
            inline = kind in INLINE[section.kind] and name != "answer" and not head.islower()
            return kind if inline or head.strip() == CALL_TAG else None
        if name == "input" and section.kind != "action":
            return None
        if name == "actionoutput" and section.kind != "input":
            return None
        if name == "answer" and section.kind != "thought":
            return None
        if section.kind == "plain":
            opening = kind == "observation" and not section.characters
            return kind if kind in ("thought", "action", "answer") or opening else None
        plain_to_see = not head.islower() and not head.lstrip().startswith("# ")  # which is a comment in code
        if section.kind == "input" and kind in ("observation", "answer") and plain_to_see:
            return kind
        if section.kind == "answer" and not section.characters and name == "finalanswer":
            return kind  # the label came twice
        if section.kind in ("input", "answer"):
            # Code and prose have such words too, so only the reply's own way of writing labels counts.
            ours = _label_style(head) in (
                _label_style(earlier.label) for earlier in [*self.sections[1:3], section]
            )
            return kind if ours else None
        return kind

    def _only_a_fence(self, section: Section) -> bool:
        return len(section.characters) < LONGEST_LABEL and "\n" not in section.text

    def _open(self, kind: str, label: str) -> None:
        section = self.sections[-1]
        if section.kind == "answer":
            self._within_answer(kind, label)
            return
        if section.kind == "action" and not NO_ACTION.fullmatch(section.text):
            self._acted = True
        if kind in ("observation", "question") or (self._acted and kind in ("thought", "answer")):
            self.done = True
            return
        if section.kind == "plain" and section.characters:
            self._events.append(Restart())
            if self._fence:
                self.wrapped = True
                section.characters = []
            else:
                self._events.append(Delta("thought", section.text + "\n"))
        self.sections.append(Section(kind, label))
        self._begin_after(label)

    def _within_answer(self, kind: str, label: str) -> None:
        """A label is part of the answer, unless the next line shows that the model has gone on."""
        last_words = "".join(self.sections[-1].characters[-LONGEST_LABEL:]).rstrip()
        if (self._doubtful_kind, kind) in RUNS_ON:
            self.done = True
        elif kind == "answer":
            self._accept_doubtful()
            self._begin_after(label)
        elif not self._doubtful_kind and last_words.endswith((":", "：")):
            self._quoting = True
            self._release(label)
        else:
            self._doubtful_kind = kind
            self._doubtful += label
            self._head = None
            self._line = list(label)

    def _accept_doubtful(self) -> None:
        """Add the doubtful lines to the answer, since they turned out to be part of it."""
        for character in self._doubtful:
            self._keep(character)
        self._doubtful = []
        self._doubtful_kind = ""

    def _begin_after(self, label: str) -> None:
        """Start afresh after a label, and note any emphasis that it left open."""
        opener = EMPHASIS.match(label)
        closed = not opener or label[:-1].rstrip().endswith(opener[1])
        self._emphasis = opener[1] if opener and not closed else ""
        self._head = ""
        self._line = []
        self._fence = ""

    def _release(self, head: str) -> None:
        """Write out a head that turned out not to be a label."""
        self._accept_doubtful()
        self._head = None
        for character in head:
            self._write(character)

    def _write(self, character: str) -> None:
        kind = self.sections[-1].kind
        if self._doubtful:
            self._doubtful.append(character)
            if character == "\n" and self._line[-1:] == [":"]:
                return  # a heading, whose text is on the next line
        else:
            self._keep(character)
        if character == "\n":
            if kind in ("plain", "input", "answer"):
                self._track_fence("".join(self._line))
            self._head = ""
            self._line = []
            return
        after_sentence = character in "。！？" or (
            character == " " and self._line[-1:] in (["."], ["!"], ["?"])
        )
        self._line.append(character)
        after_name = kind == "action" and character == " " and self.sections[-1].characters[:1] != ["{"]
        self._head = "" if kind in INLINE and (after_sentence or after_name) else None

    def _track_fence(self, line: str) -> None:
        """Follow where blocks of code begin and end, because a label in one is only text."""
        fence = FENCE.fullmatch(line)
        if not fence:
            return
        if not self._fence:
            self._fence = fence[1]
        elif fence[1].startswith(self._fence) and not fence[2].strip():
            self._fence = ""

    def _keep(self, character: str) -> None:
        """Add a character to the present section, and show it if that section is shown."""
        section = self.sections[-1]
        if not section.characters and character.isspace():
            return
        section.characters.append(character)
        if section.kind == "thought":
            self._events.append(Delta("thought", character))
        # A reply that opens like JSON may be a call, so it is shown only once it has been read.
        elif section.kind == "answer" or (section.kind == "plain" and section.characters[0] not in "{[`"):
            self._events.append(Delta("text", character))

    def _drain(self) -> list[Delta | Restart]:
        """Hand over the events so far, with neighbours of one channel joined."""
        events = self._events
        self._events = []
        merged: list[Delta | Restart] = []
        for channel, run in groupby(
            events, lambda event: event.channel if isinstance(event, Delta) else None
        ):
            text = "".join(event.text for event in run if isinstance(event, Delta))
            merged.append(Delta(channel, text) if channel else Restart())
        return merged


def _label_name(head: str) -> str:
    return DECORATION.sub("", head).lower()


def _label_style(label: str) -> tuple[str, bool, bool]:
    """Return how a label is written: what stands before its word, its case, and its script."""
    word = label.lstrip(" \t0123456789*_#.)-")
    return re.sub(r"\d", "", label.removesuffix(word)), word.islower(), word[:1].isascii()
