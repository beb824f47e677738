"""What an ask is for. `bot.questions` has the file that carries out each."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field


@dataclass(frozen=True, slots=True)
class New:
    """A question."""

    more_until: float = 0  # further parts are likely until then
    kind: Literal["new"] = "new"


@dataclass(frozen=True, slots=True)
class Scheduled:
    """A question that was set for this time."""

    repeats: bool = False  # its schedule will ask it again
    kind: Literal["scheduled"] = "scheduled"


@dataclass(frozen=True, slots=True)
class Part:
    """A further message of a question, such as an album's next photo."""

    series: str  # the id of the run that the first message asked for; empty once that cannot take it
    more_until: float = 0
    completes: int = 0  # the first message's id, if a part that comes too late is to ask the question anew
    kind: Literal["part"] = "part"


@dataclass(frozen=True, slots=True)
class Edit:
    """The ask's message was edited, so its question is asked anew."""

    kind: Literal["edit"] = "edit"


@dataclass(frozen=True, slots=True)
class Remark:
    """More from the asker, for a run at work. If that has ended, it is a question."""

    question: str  # the id of the question that it adds to
    kind: Literal["remark"] = "remark"


@dataclass(frozen=True, slots=True)
class Answer:
    """What the asker typed for a run that waits. If that wait is over, it is a remark."""

    question: str  # the id of the question whose run waits
    pause: int  # which of the run's waits it ends
    kind: Literal["answer"] = "answer"


@dataclass(frozen=True, slots=True)
class Retry:
    """The conversation's last question, once more."""

    kind: Literal["retry"] = "retry"


@dataclass(frozen=True, slots=True)
class Continue:
    """More steps for a run that ended at its limit."""

    run: str
    kind: Literal["continue"] = "continue"


Intent: TypeAlias = Annotated[
    New | Scheduled | Part | Edit | Remark | Answer | Retry | Continue, Field(discriminator="kind")
]
