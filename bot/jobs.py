"""The jobs of a run. Jobs are stored, so a new field needs a default. A feature defines its own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Literal

from pydantic_core import to_json

from agent.citations import Quoted
from agent.trust import Trust, mixed
from bot.chat import MessageRef, Person, Place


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


@dataclass(frozen=True, slots=True)
class Piece:
    """One message's part of a question."""

    message_id: int
    text: str
    typed: str | None = None


@dataclass(frozen=True, slots=True)
class Ask:
    run: str  # names the run in buttons, flags and logs
    place: Place
    author: Person
    text: str
    asked_at: float
    message_id: int = 0
    retry: bool = False  # ask the last question again, in place of `text`
    scheduled: bool = False
    repeats: bool = False  # its schedule will ask it again
    attachments: tuple[Attachment, ...] = ()
    series: str = ""  # the run whose question this is a further part of
    more_until: float = 0  # further parts are likely until then
    continues: str = ""  # the run that this one carries on from the step limit
    typed: str | None = None  # these two as in a Question
    trust: Trust = "model"
    first_asker: int = 0  # if an admin retries or continues someone else's question
    surface: str = "chat"  # where the answer is shown
    target: str = ""  # what that surface needs to find the spot
    scratch: bool = False  # its conversation is its own, and only its surface's feature has a part in the run
    steers: str = ""  # the question that this is a remark on, if that is still being answered
    answers: int = 0  # which wait of that question's run it ends
    edits: int = 0  # a message of the question to ask anew: this one if it was edited, or else this is more
    pieces: tuple[Piece, ...] = ()  # if it is more than its own message
    remarks: tuple[int, ...] = ()  # the messages of its turn's remarks
    refusal: MessageRef | None = None  # where the asker was told that it starts no run
    quoted: tuple[Quoted, ...] = ()  # what it replies to or forwards

    @property
    def owner(self) -> int:
        """With whose data the turn is counted and erased."""
        return self.first_asker or self.author.id

    @property
    def own_words(self) -> str:
        return self.text if self.typed is None else self.typed

    @property
    def parts(self) -> tuple[Piece, ...]:
        return self.pieces or (Piece(self.message_id, self.text, self.typed),)

    @property
    def messages(self) -> set[int]:
        return {*(part.message_id for part in self.parts), *self.remarks, self.edits} - {0}

    def amends(self, other: "Ask") -> bool:
        same = (self.author.id, self.place.address) == (other.owner, other.place.address)
        return same and self.edits in other.messages

    def joined(self, others: Iterable["Ask"]) -> "Ask":
        """With their words and files: in the place of the same message's, or else at the end."""
        whole, parts = [self, *others], dict[int, Piece]()
        for part in (part for ask in whole for part in ask.parts):
            old = parts.get(part.message_id)
            joint = "\n" if old and old.text.startswith("\n") else ""
            parts[part.message_id] = replace(part, text=joint + part.text)
        files = dict[int | str, list[Attachment]]()
        for ask in whole:
            files |= {
                name: [*items]
                for name, items in groupby(ask.attachments, lambda a: a.message_id or a.file_id)
            }
        text, trust = "".join(p.text for p in parts.values()).strip(), mixed(*(ask.trust for ask in whole))
        own = "".join(p.text if p.typed is None else p.typed for p in parts.values())
        ask = replace(self, text=text, typed=None if trust == "model" else own, trust=trust)
        pieces = () if [*parts] == [self.message_id] else (*parts.values(),)
        quoted = dict.fromkeys(quote for each in whole for quote in each.quoted if quote.text in text)
        return replace(ask, attachments=(*chain(*files.values()),), pieces=pieces, quoted=(*quoted,))


@dataclass(frozen=True, slots=True)
class Decide:
    """Ends a run's wait. `pause` counts its waits, so a decision fits only one."""

    run: str
    place: Place
    pause: int
    # To allow is to approve the tool's later calls in this run too: all, or those that outside text holds.
    decision: Literal["approved", "allowed", "allowed_if_held", "denied", "answered", "stopped", "expired"]
    answer: int | str = ""  # an option's index, or what was typed


def kind_of(job: type) -> str:
    """Stored with each job, so a job's class keeps its name."""
    return job.__name__.lower()


def dump_job(job: object) -> str:
    fields = to_json(job).decode()[1:-1]
    return f'{{{fields}{"," * bool(fields)}"kind":"{kind_of(type(job))}"}}'
