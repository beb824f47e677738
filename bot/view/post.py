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


Keyboard: TypeAlias = tuple[tuple[Button, ...], ...]


@dataclass(frozen=True, slots=True)
class TextFile:
    name: str
    content: str


@dataclass(frozen=True, slots=True)
class Upload:
    """Bytes cannot be stored, so this is not for the outbox."""

    name: str
    data: bytes = field(repr=False)
    kind: Literal["document", "photo", "voice"] = "document"


@dataclass(frozen=True, slots=True)
class Post:
    """Its text fits one message. With `replaces` and no text, that message is deleted."""

    text: Text = Text()  # noqa: RUF009 (it is frozen)
    buttons: Keyboard = ()
    replaces: MessageRef | None = None
    only_replace: bool = False  # if that message is gone, send nothing in its place
    reply_to: int = 0
    force_reply: bool = False
    file: TextFile | Upload | None = None
    only_buttons: bool = False  # the message that it replaces keeps its text
    rich: dict[str, Any] | None = None  # a rich message, to show in the place of the text
    # These two are for a run's ending. Its last page may say what to send if Telegram refuses that one, given
    # the run's card; and a later post may go to one person's private chat.
    instead: "Callable[[MessageRef | None], list[Post]] | None" = None
    only_for: int = 0


def grid(buttons: Iterable[Button], width: int) -> Keyboard:
    row = tuple(buttons)
    return tuple(row[start : start + width] for start in range(0, len(row), width))


def digest(name: str) -> str:
    """Return what stands for a name in a button's data.

    That holds only 64 bytes, and a position in a list would mean something else after a restart.
    """
    return hashlib.sha256(name.encode()).hexdigest()[:10]


def clip(text: str, limit: int) -> str:
    """On one line."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1].rstrip() + "…"


def listing(rows: dict[str, str], footer: str) -> tuple[str, Keyboard]:
    """`rows` maps the data of a delete button to its line. All fit one message, which a press edits."""
    limit = LIST_UNITS
    while Text("".join(clip(line, limit) for line in rows.values())).units > LIST_UNITS:
        limit = limit * 3 // 4
    lines = [f"{number}. {clip(line, limit)}" for number, line in enumerate(rows.values(), 1)]
    return "\n".join([*lines, footer]), grid((Button(f"🗑 {n}", data) for n, data in enumerate(rows, 1)), 5)
