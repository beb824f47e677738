"""The jobs of a run. Jobs are stored, so a new field needs a default. A feature defines its own."""

from dataclasses import dataclass
from typing import Literal

from pydantic_core import to_json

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
    earlier: tuple[str, ...] = ()  # the runs of this question that /retry has replaced
    continues: str = ""  # the run that this one carries on from the step limit
    origin: str = ""  # the run that asked the question, if this one only carries it on
    typed: str | None = None  # these two as in a Question
    trust: Trust = "model"
    first_asker: int = 0  # if an admin retries or continues someone else's question
    surface: str = "chat"  # where the answer is shown
    target: str = ""  # what that surface needs to find the spot
    scratch: bool = False  # its conversation is its own, and only its surface's feature has a part in the run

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
    """Ends a run's wait. `pause` counts its waits, so a decision fits only one."""

    run: str
    place: Place
    pause: int
    decision: Literal["approved", "denied", "stopped", "expired"]


def kind_of(job: type) -> str:
    """Stored with each job, so a job's class keeps its name."""
    return job.__name__.lower()


def dump_job(job: object) -> str:
    fields = to_json(job).decode()[1:-1]
    return f'{{{fields}{"," * bool(fields)}"kind":"{kind_of(type(job))}"}}'
