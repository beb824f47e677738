"""What happened in a run. Actions and the fake services write it down, and invariants read it.

All that a person writes has a mark of its own, such as zq12x. So wherever a text turns up, the record tells
who wrote it, and where. Times are `time.monotonic()`.
"""

import re
import time
from dataclasses import dataclass, field

from tests.fakes.model import Received
from tests.fakes.telegram import Chat, Message, Person, Press, Version

MARK = re.compile(r"zq\d+x")


@dataclass(frozen=True)
class Spot:
    """One person in one conversation."""

    person: Person
    chat: Chat
    topic: int | None = None

    @property
    def conversation(self):
        return self.chat, self.topic

    def __str__(self):
        where = "private" if self.chat.person else self.chat.title
        return f"{self.person.name} in {where}" + (f"/{self.topic}" if self.topic else "")


@dataclass(eq=False)
class Event:
    time: float = field(default_factory=time.monotonic, kw_only=True, repr=False)


@dataclass(eq=False)
class Words(Event):
    mark: str
    spot: Spot
    kind: str  # "text", "file" or "pin"
    slow: bool  # the model and the shop take their time over it
    message: Message | None = field(default=None, repr=False)


@dataclass
class Sent(Event):
    """A message that must get an ending."""

    spot: Spot
    message: Message


@dataclass
class Pressed(Event):
    spot: Spot
    data: str
    press: Press
    version: Version  # of the message, as the person saw it

    @property
    def was_offered(self):
        return any(button["callback_data"] == self.data for button in self.version.pressable)


@dataclass
class AskedAgain(Event):
    """A person asked for more work on a question. /retry does not say on which."""

    spot: Spot
    message: Message | None = None


@dataclass
class Request(Event):
    received: Received
    words: list[Words]  # all that it holds


@dataclass
class Call(Event):
    """The model's, at the time of its reply."""

    tool: str
    words: Words
    request: Request


@dataclass
class Effect(Event):
    tool: str
    words: Words
    call: Call  # the latest that asked for it


@dataclass
class Interruption(Event):
    """A Stop or a remark, at the time when the bot had shown that it knew of it."""

    question: Message
    words: list[Words]  # of the work that it interrupts
    remark: Words | None = None


@dataclass
class Erased(Event):
    """At the time when the bot said so."""

    words: list[Words]
    stored: dict  # all of Redis then


@dataclass
class Bill(Event):
    """The totals while nothing was under way, in millionths of a dollar."""

    provider: int
    counted: int


@dataclass
class Record:
    words: dict[str, Words] = field(default_factory=dict)
    sent: list[Sent] = field(default_factory=list)
    presses: list[Pressed] = field(default_factory=list)
    asked_again: list[AskedAgain] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    stops: list[Interruption] = field(default_factory=list)
    remarks: list[Interruption] = field(default_factory=list)
    erasures: list[Erased] = field(default_factory=list)
    bills: list[Bill] = field(default_factory=lambda: [Bill(0, 0)])
    timers_moved: list[Event] = field(default_factory=list)
    unrecorded: list[Message] = field(default_factory=list)  # the bot was killed as it sent these
    story: list[str] = field(default_factory=list)  # for whoever reads a failure

    def new_words(self, spot, kind="text", slow=False):
        words = Words(f"zq{len(self.words) + 1}x", spot, kind, slow)
        self.words[words.mark] = words
        return words

    def words_in(self, text):
        """Oldest first."""
        found = {self.words[mark] for mark in MARK.findall(text)}
        return sorted(found, key=lambda words: words.time)

    def words_of(self, message):
        """Before and after its edits, and in its file."""
        texts = [version.text for version in message.versions]
        if message.file:
            texts.append(message.file.data.decode(errors="replace"))
        return self.words_in("\n".join(texts))

    @property
    def erased(self):
        return {words for erasure in self.erasures for words in erasure.words}

    def tell(self, line):
        self.story.append(f"      {line}")
