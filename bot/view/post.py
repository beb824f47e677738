"""One thing to show in a chat."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from bot.chat import MessageRef
from bot.markdown.text import Text

LIST_UNITS = 3700


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    data: str  # at most 64 bytes. It comes back from a client, so it proves nothing.
    stops_run: bool = False


Keyboard: TypeAlias = tuple[tuple[Button, ...], ...]


@dataclass(frozen=True, slots=True)
class TextFile:
    name: str
    content: str


@dataclass(frozen=True, slots=True)
class Upload:
    """A file of any bytes. Those cannot be stored as JSON, so it cannot go through the outbox."""

    name: str
    data: bytes = field(repr=False)
    kind: Literal["document", "photo", "voice"] = "document"
    seconds: int = 0  # of a voice note, if known


@dataclass(frozen=True, slots=True)
class Post:
    """A message to send, or a change to one. Its text fits one message.

    A post that has `replaces` edits that message, and deletes it if the post has no text.
    """

    text: Text = Text()  # noqa: RUF009 (it is frozen)
    buttons: Keyboard = ()
    replaces: MessageRef | None = None
    only_replace: bool = False  # if that message is gone, send nothing in its place
    reply_to: int = 0
    force_reply: bool = False
    file: TextFile | Upload | None = None
    only_buttons: bool = False  # the message that it replaces keeps its text
    rich: dict[str, Any] | None = None  # a rich message, to show in the place of the text
    # For the last page of a run's ending: given the run's card, what to send if Telegram refuses this post.
    instead: "Callable[[MessageRef | None], list[Post]] | None" = None
    only_for: int = 0  # for a post after a run's ending: the person to whose private chat it goes

    @property
    def is_working_card(self) -> bool:
        return any(button.stops_run for row in self.buttons for button in row)


def grid(buttons: Iterable[Button], width: int) -> Keyboard:
    row = tuple(buttons)
    return tuple(row[start : start + width] for start in range(0, len(row), width))


def digest(name: str) -> str:
    """Return what stands for a name in a button's data.

    That holds only 64 bytes, and a position in a list would mean something else after a restart.
    """
    return hashlib.sha256(name.encode()).hexdigest()[:10]


def clip(text: str, limit: int) -> str:
    """Returns the text on one line of at most `limit` characters, with an ellipsis if it was cut."""
    start = text[: limit * 4]  # a long text is not read to its end
    line = " ".join(start.split())
    if len(line) <= limit and len(start) == len(text):
        return line
    return line[: limit - 1].rstrip() + "…"


def listing(rows: dict[str, str], footer: str) -> tuple[str, Keyboard]:
    """Returns a numbered list that fits one message, with a delete button for each line.

    `rows` maps the data of each button to its line.
    """
    limit = LIST_UNITS
    while Text("".join(clip(line, limit) for line in rows.values())).units > LIST_UNITS:
        limit = limit * 3 // 4
    lines = [f"{number}. {clip(line, limit)}" for number, line in enumerate(rows.values(), 1)]
    buttons = [Button(f"🗑 {number}", data) for number, data in enumerate(rows, 1)]
    return "\n".join([*lines, footer]), grid(buttons, 5)
