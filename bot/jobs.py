"""What waits on the turn and chore queues. These are stored, so a new field needs a default."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, TypeAdapter

from agent.trust import Trust
from bot.chat import Person, Place


@dataclass(frozen=True, slots=True)
class Attachment:
    file_id: str
    name: str
    size: int = 0
    speech: bool = False
    seconds: int = 0
    own: bool = False  # the asker recorded it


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
    attachments: tuple[Attachment, ...] = ()
    series: str = ""  # the run whose question this is a further part of
    more_until: float = 0  # further parts are likely until then
    unread: bool = False  # the history's question does not yet say all of this
    heard: str = ""
    earlier: tuple[str, ...] = ()  # the runs of this question that /retry has replaced
    continues: str = ""  # the run that this one carries on from the step limit
    origin: str = ""  # the run that asked the question, if this one only carries it on
    typed: str | None = None  # these two as in a Question
    trust: Trust = "model"
    first_asker: int = 0  # if an admin retries or continues someone else's question
    kind: Literal["ask"] = "ask"

    @property
    def owner(self) -> int:
        """With whose data the turn is counted and erased."""
        return self.first_asker or self.author.id

    @property
    def own_words(self) -> str:
        return self.text if self.typed is None else self.typed

    @property
    def first_run(self) -> str:
        return self.origin or self.run


@dataclass(frozen=True, slots=True)
class Decide:
    """Ends the wait for an approval. `pause` counts the run's waits, so a decision fits only one."""

    run: str
    place: Place
    pause: int
    decision: Literal["approved", "denied", "stopped", "expired"]
    kind: Literal["decide"] = "decide"


@dataclass(frozen=True, slots=True)
class Clear:
    """/new, or /forget."""

    place: Place
    author: Person
    message_id: int
    erase: Literal["", "conversation", "chat"] = ""
    kind: Literal["clear"] = "clear"


@dataclass(frozen=True, slots=True)
class Erase:
    """All about a person or a group. A chore finds the conversations, and it then visits the lane of each."""

    place: Place  # where it was asked for
    author: Person
    subject: int
    left: tuple[Place, ...] = ()
    kind: Literal["erase"] = "erase"


@dataclass(frozen=True, slots=True)
class Purge:
    """Ends an erasure: clears the disk, and says how that went."""

    place: Place
    author: Person
    subject: int = 0  # none if it was the conversation
    kind: Literal["purge"] = "purge"


@dataclass(frozen=True, slots=True)
class Summarise:
    place: Place
    author: Person
    kind: Literal["summarise"] = "summarise"


@dataclass(frozen=True, slots=True)
class Export:
    place: Place
    author: Person
    kind: Literal["export"] = "export"


@dataclass(frozen=True, slots=True)
class Remind:
    place: Place
    reminder: str
    kind: Literal["remind"] = "remind"


@dataclass(frozen=True, slots=True)
class Rezone:
    kind: Literal["rezone"] = "rezone"


Job: TypeAlias = Ask | Decide | Clear | Erase | Purge | Summarise | Export | Remind | Rezone
_JOB: TypeAdapter[Job] = TypeAdapter(Annotated[Job, Field(discriminator="kind")])


def dump_job(job: Job) -> str:
    return _JOB.dump_json(job).decode()


def load_job(payload: str) -> Job:
    return _JOB.validate_json(payload)
