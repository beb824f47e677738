"""The jobs of a run: an ask starts one, and a decision ends its wait."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any, ClassVar, Literal

from agent.citations import Quoted
from agent.trust import Trust, mixed
from bot import intents
from bot.chat import MessageRef, Person, Place
from bot.jobs import Job

CHAT = "chat"  # the usual surface


@dataclass(frozen=True, slots=True)
class Attachment:
    file_id: str
    name: str
    size: int = 0
    speech: bool = False
    seconds: int = 0
    own: bool = False  # the asker recorded it
    message_id: int = 0
    sender: int = 0  # if that is not the asker
    of_a_post: bool = False  # it belongs to the channel's post that the question comments on


@dataclass(frozen=True, slots=True)
class MessageText:
    """One message's part of a question."""

    message_id: int
    text: str
    typed: str | None = None

    @property
    def own_words(self) -> str:
        return self.text if self.typed is None else self.typed


@dataclass(frozen=True, slots=True)
class Content:
    """What was asked."""

    text: str
    typed: str | None = None  # the asker's own part of `text`, if there is more
    trust: Trust = "model"  # of the part that the asker did not type
    attachments: tuple[Attachment, ...] = ()
    pieces: tuple[MessageText, ...] = ()  # one for each message, if the question has several
    quoted: tuple[Quoted, ...] = ()  # what it replies to or forwards

    @property
    def own_words(self) -> str:
        return self.text if self.typed is None else self.typed


@dataclass(frozen=True, slots=True)
class Destination:
    """Where a run is shown."""

    surface: str = CHAT
    inline_message: str = ""  # the message to edit, if it lies in a chat that the bot is not in
    topic: int = 0  # the topic that the run works for, if it has a conversation of its own


@dataclass(frozen=True, slots=True)
class Ask(Job):
    kind: ClassVar[str] = "ask"

    run: str  # the run's id, as buttons, flags and logs give it
    place: Place
    author: Person
    content: Content
    asked_at: float
    message_id: int = 0
    intent: intents.Intent = intents.New()  # noqa: RUF009
    destination: Destination = Destination()
    remarks: tuple[int, ...] = ()  # the messages of its turn's remarks
    first_asker: int = 0  # if an admin retries or continues someone else's question
    edited: bool = False  # its text was edited after an earlier try

    @property
    def owner(self) -> int:
        """The person with whose data the turn is counted and erased."""
        return self.first_asker or self.author.id

    @property
    def scheduled_by(self) -> int:
        return self.author.id if isinstance(self.intent, intents.Scheduled) else 0

    @property
    def parts(self) -> tuple[MessageText, ...]:
        return self.content.pieces or (MessageText(self.message_id, self.content.text, self.content.typed),)

    @property
    def amended_message(self) -> int:
        """A message of the question that it asks anew, or 0."""
        if isinstance(self.intent, intents.Edit):
            return self.message_id
        return self.intent.completes if isinstance(self.intent, intents.Part) else 0

    @property
    def messages(self) -> set[int]:
        """The ids of all messages that belong to its question."""
        return {*(part.message_id for part in self.parts), *self.remarks, self.amended_message} - {0}

    def amends(self, other: "Ask") -> bool:
        same_asker = self.author.id == other.owner and self.place.address == other.place.address
        return same_asker and self.amended_message in other.messages

    def saying(self, **changes: Any) -> "Ask":
        """Return a copy with those fields of its content changed."""
        return replace(self, content=replace(self.content, **changes))

    def joined(self, others: Iterable["Ask"]) -> "Ask":
        """Add the others' words and files. A later version of a message replaces the earlier one."""
        asks = [self, *others]
        pieces = _latest_pieces(asks)
        text = "".join(piece.text for piece in pieces).strip()
        trust = mixed(*(ask.content.trust for ask in asks))
        quotes = (quote for ask in asks for quote in ask.content.quoted if quote.text in text)
        only_its_own = [piece.message_id for piece in pieces] == [self.message_id]
        return self.saying(
            text=text,
            typed=None if trust == "model" else "".join(piece.own_words for piece in pieces),
            trust=trust,
            attachments=_latest_attachments(asks),
            pieces=() if only_its_own else pieces,
            quoted=tuple(dict.fromkeys(quotes)),
        )


def _latest_pieces(asks: Sequence[Ask]) -> tuple[MessageText, ...]:
    by_message: dict[int, MessageText] = {}
    for piece in chain.from_iterable(ask.parts for ask in asks):
        old = by_message.get(piece.message_id)
        joint = "\n" if old and old.text.startswith("\n") else ""
        by_message[piece.message_id] = replace(piece, text=joint + piece.text)
    return tuple(by_message.values())


def _latest_attachments(asks: Sequence[Ask]) -> tuple[Attachment, ...]:
    by_message: dict[int | str, list[Attachment]] = {}
    for ask in asks:
        for message, items in groupby(ask.content.attachments, lambda item: item.message_id or item.file_id):
            by_message[message] = list(items)
    return tuple(chain.from_iterable(by_message.values()))


@dataclass(frozen=True, slots=True)
class RefusedAsk:
    """An ask that started no run. It can still be edited or retried."""

    ask: Ask
    notice: MessageRef | None = None  # where the asker was told


@dataclass(frozen=True, slots=True)
class Decide(Job):
    kind: ClassVar[str] = "decide"

    run: str
    place: Place
    pause: int  # counts the run's waits, so that a decision fits only one
    # To allow is to approve the tool's later calls in this run too: all, or those that outside text holds.
    # A form is "denied" to decline it, and "resent" to have its private message again.
    decision: Literal[
        "approved", "allowed", "allowed_if_held", "denied", "answered", "resent", "stopped", "expired"
    ]
    answer: int | str = ""  # an option's index, or what was typed
    offered_since: float = 0  # to other processes, as one of them may keep the call open that it answers
