"""What an ask finds, and what its intent makes of that: the start of a run, or a refusal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent.context import clock
from agent.transcript import Entry, Question
from bot.ask import Ask
from bot.chat import MessageRef
from bot.policy import private_results
from bot.policy.access import Caller
from bot.run.state import Run
from bot.run.surface import Surface
from bot.store.conversations import Conversation
from bot.store.ops import Write
from bot.store.queue import Lease
from bot.view.post import Keyboard


@dataclass(frozen=True)
class Found:
    """How things stand as an ask's job begins."""

    caller: Caller
    lease: Lease
    surface: Surface
    conversation: Conversation
    runs: dict[str, Run]
    notice: MessageRef | None  # that the question has had while it waited
    stored_bytes: dict[str, int]


@dataclass(frozen=True)
class Start:
    """All that `admit.begin` commits."""

    ask: Ask  # as the run is to keep it
    question: str  # the id of its turn's question
    entries: Sequence[Entry]  # for the history
    card: MessageRef | None  # a message that the run takes over
    writes: Sequence[Write] = ()
    replaces: Run | None = None  # an earlier try at the same question
    pages: tuple[MessageRef, ...] = ()  # these two as in a Run
    files: tuple[int, ...] = ()
    counted: bool = False  # toward the day's questions, already


class Refused(Exception):
    """The ask starts no run. The asker is told why."""

    def __init__(self, text: str, buttons: Keyboard = (), writes: Sequence[Write] = ()) -> None:
        self.text = text
        self.buttons = buttons
        self.writes = writes


class OverQuota(Refused):
    """Of scheduled questions that repeat, a chat is told this once a day."""


class TooOld(Refused):
    """An edit of a question that is not the asker's latest. There is nothing in it to retry."""


def new(found: Found, ask: Ask) -> Start:
    question = stamped(found, question_of(ask, ask.run))
    return Start(ask, question.id, [question], found.notice)


def question_of(ask: Ask, name: str) -> Question:
    """As it stands before its attachments are read."""
    return Question(
        ask.content.text,
        author="" if ask.place.private else ask.author.name,
        dictated=bool(ask.scheduled_by),
        typed=ask.content.typed,
        trust=ask.content.trust,
        quoted=ask.content.quoted,
        author_id=ask.author.id,
        id=name,
    )


def stamped(found: Found, question: Question) -> Question:
    """With what holds at the moment at which it is asked."""
    confided = private_results.confided(found.caller, found.conversation.transcript)
    return replace(question, time=clock.now(found.caller.options.timezone), confided=confided)
