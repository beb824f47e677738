"""The message that opens a turn in a request, and the parts that its text is joined from."""

import zlib
from dataclasses import dataclass, field, replace

from agent.citations import JOINT
from agent.context.images import NO_IMAGE
from agent.transcript import Image, Question

TIME_LINE = "\n[Local time: {}]"
NO_TEXT = "(no text)"


def summary_preface(summary: str) -> str:
    return f"[Summary of the conversation so far]\n{summary}\n[End of summary]\n\n" if summary else ""


def author_label(author: str) -> str:
    return f"{author}: " if author else ""


def time_line(time: str) -> str:
    return TIME_LINE.format(time) if time else ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Parts:
    """All that a model is told of a question, in the order in which it is told."""

    summary: str = ""  # of the conversation so far; only a request's first message has one
    author: str = ""
    files: str = ""  # the attachments, up to the end of the last file that is given whole
    words: str = ""
    time: str = ""
    note: str = ""  # added afterwards, for the model alone

    def joined(self) -> str:
        """The text of the message."""
        return self._heading() + self.files + self.words + time_line(self.time) + self.note

    def without_time(self) -> str:
        return self._heading() + self.files + self.words + self.note

    def background_chars(self) -> int:
        """How much of the start of the text is a summary or files, and so no part of what is asked."""
        if self.files:
            return len(self._heading()) + len(self.files)
        return len(summary_preface(self.summary))

    def _heading(self) -> str:
        return summary_preface(self.summary) + author_label(self.author)

    def within(self, text: str) -> "Parts":
        """The parts of a text that was rewritten. Only those that still stand in their place are kept."""
        preface = summary_preface(self.summary)
        summary = self.summary if text.startswith(preface) else ""
        text = text.removeprefix(preface)
        note = self.note if text.endswith(self.note) else ""
        text = text.removesuffix(self.note)
        time = self.time if text.endswith(time_line(self.time)) else ""
        text = text.removesuffix(time_line(self.time))
        author = self.author if text.startswith(author_label(self.author)) else ""
        text = text.removeprefix(author_label(self.author))
        if self.files and text.startswith(self.files):
            files = self.files
        elif (self.files or summary != self.summary) and text.endswith(self.words):
            files = text.removesuffix(self.words)  # what was rewritten lies before the asker's words
        else:
            files = ""
        words = text.removeprefix(files)
        return Parts(summary=summary, author=author, files=files, words=words, time=time, note=note)


@dataclass(frozen=True, slots=True)
class Opening(Question):
    """A question as a request carries it. Its `parts` always join to its `text`.

    A hook may replace the text. The parts then follow it, so that nothing that was removed can come back.
    """

    parts: Parts = field(default=Parts(), compare=False, repr=False)
    # The same question with its long documents in outline, if it has any.
    outlined: Parts | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        Question.__post_init__(self)
        joined = self.parts.joined()
        if self.text == joined:
            return
        if self.text.startswith(joined):
            parts = replace(self.parts, note=self.parts.note + self.text.removeprefix(joined))
        else:
            parts = self.parts.within(self.text)
            object.__setattr__(self, "time", parts.time)
            object.__setattr__(self, "outlined", None)  # whoever rewrote the text has not seen the outline
        object.__setattr__(self, "parts", parts)


def opening(question: Question, images: tuple[Image, ...] = (), *, in_outline: bool = False) -> Opening:
    """The message for a transcript's question, or for one of a request that is being fitted again.

    Only `images` are still shown, and a note stands for each of the others.
    """
    if isinstance(question, Opening):
        parts = question.parts
        outlined = question.outlined
    else:
        parts = _stored_parts(question, question.text, _file_chars(question))
        outlined = _outlined_parts(question)
    if in_outline and outlined:
        parts = outlined
        outlined = None
    if missing := len(question.images) - len(images):
        parts = replace(parts, words=parts.words + NO_IMAGE * missing)
    return Opening(parts.joined(), images=images, time=question.time, parts=parts, outlined=outlined)


def parts_of(message: Question) -> Parts:
    """A message that other code has made is all words."""
    return message.parts if isinstance(message, Opening) else Parts(words=message.text)


def with_summary(message: Question, summary: str) -> Opening:
    """The message with this summary before it, in place of any that it had."""
    parts = replace(parts_of(message), summary=summary)
    outlined = message.outlined if isinstance(message, Opening) else None
    return Opening(parts.joined(), images=message.images, time=message.time, parts=parts, outlined=outlined)


def shortened(message: Question, text: str) -> Opening:
    """The message with a clipped text. Its files are still told apart, if the clipping has spared them."""
    files = message.text[: parts_of(message).background_chars()]
    if not text.startswith(files):
        files = ""
    return Opening(text, parts=Parts(files=files, words=text.removeprefix(files)))


def has_outline(question: Question) -> bool:
    return bool(question.outlined if isinstance(question, Opening) else question.brief)


def _stored_parts(question: Question, text: str, file_chars: int) -> Parts:
    files = text[:file_chars].lstrip()
    words = text[file_chars:].rstrip() if files else text.strip() or NO_TEXT
    return Parts(author=question.author, files=files, words=words, time=question.time)


def _file_chars(question: Question) -> int:
    """Where in its text the last whole file ends."""
    end = 0
    start = 0
    for attached in question.attached:
        stop = start + attached.chars
        if attached.whole_file:
            if zlib.crc32(question.text[start:stop].encode()) != attached.checksum:
                return 0  # the question has been reworded since
            end = stop
        start = stop + len(JOINT)
    return end


def _outlined_parts(question: Question) -> Parts | None:
    if not question.brief:
        return None
    end = 0
    start = 0
    for attached in question.attached:
        if attached.whole_file and attached.brief_chars == attached.chars:  # too short to need an outline
            end = start + attached.brief_chars
        start += attached.brief_chars + len(JOINT)
    return _stored_parts(question, question.brief, end)
