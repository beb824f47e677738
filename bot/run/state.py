"""A run's phases, and the one function that moves a run from one to another. Nothing here does I/O."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

from bot.ask import Ask, Decide
from bot.chat import MessageRef, Place
from bot.delivery import outbox
from bot.records import dump
from bot.store import private_forms, questions
from bot.store.ops import Op, Write, records
from bot.store.queue import drop, push_chore
from bot.store.usage import Reservation


@dataclass(frozen=True, slots=True)
class Reading:
    """The question's files or later parts have yet to be read into the history."""

    kind: Literal["reading"] = "reading"


@dataclass(frozen=True, slots=True)
class Working:
    kind: Literal["working"] = "working"


@dataclass(frozen=True, slots=True)
class Waiting:
    """The run waits for a person. It has no lease meanwhile, so other questions go ahead."""

    tool: str
    held: bool  # the call waits because of outside text, and not by its tool's own rule
    seconds: float  # of work so far
    until: float
    options: int = 0  # how many there are to choose from, if it waits for an answer and not for a verdict
    in_private: bool = False  # the run is a group's, and its asker fills in a form in their private chat
    kind: Literal["waiting"] = "waiting"


@dataclass(frozen=True, slots=True)
class Done:
    may_continue: bool = False  # it ended at the step limit
    gave_way: bool = False  # to an edit, which takes over its card as it is
    kind: Literal["done"] = "done"


@dataclass(frozen=True, slots=True)
class Delivering:
    """The ending is being sent. Its fields are fixed, so a resumed delivery cuts the same pages."""

    then: Annotated[Waiting | Done, Field(discriminator="kind")]
    seconds: float
    notify: bool  # the ending comes as a new message
    model: str  # the one that was asked
    sent: int = 0  # pages
    kind: Literal["delivering"] = "delivering"


Phase: TypeAlias = Reading | Working | Delivering | Waiting | Done
# Any phase may also go straight to Done, when its job is set aside.
MOVES: dict[type[Phase], tuple[type[Phase], ...]] = {
    Reading: (Working, Delivering),
    Working: (Reading, Delivering),
    Delivering: (Working, Waiting, Done),  # back only before anything is sent
    Waiting: (Working, Done),
    Done: (),
}


@dataclass(frozen=True, slots=True)
class Run:
    """All that another worker needs, beside the history, to go on with a question."""

    ask: Ask
    question: str  # the id of its turn's question
    started_at: float
    phase: Annotated[Phase, Field(discriminator="kind")]
    reservation: Reservation = field(default_factory=Reservation)
    card: MessageRef | None = None
    pauses: int = 0  # how often it has waited
    heading: str = ""  # stands above all else on its card
    pages: tuple[MessageRef, ...] = ()  # the messages of its endings; the first is where the last began
    files: tuple[int, ...] = ()  # checksums of those that this question has had, before an edit too
    private_form: MessageRef | None = None  # the message that shows its form in the asker's private chat
    suspended: tuple[str, ...] = ()  # the keys of its calls that a process may keep open for a form

    @property
    def outcome(self) -> Waiting | Done | None:
        """How it has ended or paused, if it has. That is known as soon as its delivery begins."""
        phase = self.phase.then if isinstance(self.phase, Delivering) else self.phase
        return phase if isinstance(phase, Waiting | Done) else None


def advance(run: Run, phase: Phase | None = None, **changes: Any) -> tuple[Run, list[Write]]:
    """Returns the changed run, and the writes that store it and that follow from its new phase."""
    moved = replace(run, phase=phase or run.phase, **changes)
    closing = []
    if isinstance(moved.phase, Done):
        closing = _without_forms(moved)
        moved = replace(moved, private_form=None, suspended=())
    ask = run.ask
    old = type(run.phase)
    new = type(moved.phase)
    if new not in (old, Done, *MOVES[old]):
        raise ValueError(f"A run cannot go from {old.__name__} to {new.__name__}.")
    writes: list[Write] = [("HSET", f"runs:{ask.place.key}", ask.run, dump(moved)), *closing]
    if new is old:
        return moved, writes
    if old is Waiting:
        writes.append(drop("chores", _timer(ask)))
        if new is Working:
            writes.append(questions.add_pending(ask))
    elif new in (Waiting, Done):
        writes += questions.settled(ask)
    if isinstance(moved.phase, Waiting):
        expiry = Decide(ask.run, ask.place, moved.pauses, "expired")
        writes.append(push_chore(_timer(ask), expiry, moved.phase.until))
    return moved, writes


def forget(run: Run) -> list[Write]:
    deleted = ("HDEL", f"runs:{run.ask.place.key}", run.ask.run)
    return [deleted, drop("chores", _timer(run.ask)), *_without_forms(run)]


def _without_forms(run: Run) -> list[Write]:
    """Ends the calls that still wait for a form, and deletes the private message that shows one."""
    writes = [questions.signal(questions.LET_GO_SIGNAL, key) for key in run.suspended]
    if run.private_form:
        writes.append(outbox.delete(Place.private_chat(run.private_form.address), run.private_form))
        writes.append(private_forms.drop(run.ask))
    return writes


def runs(place: Place) -> Op[dict[str, Run]]:
    """Reads a conversation's runs by their names, the oldest first.

    Those that wait are stored, and the latest one of each of the last few people to ask.
    """

    def by_name(found: list[Run]) -> dict[str, Run]:
        return {run.ask.run: run for run in sorted(found, key=lambda run: run.started_at)}

    return records(Run, ("HVALS", f"runs:{place.key}")).map(by_name)


def _timer(ask: Ask) -> str:
    """The lane of the chore that ends its wait."""
    return f"approval:{ask.place.key}:{ask.run}"
