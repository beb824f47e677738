"""What is to be erased. Each feature takes out its own part."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from agent.citations import Citation
from bot.chat import Place
from bot.jobs import Job, dump_job
from bot.language import t
from bot.store import questions
from bot.store.ops import Write
from bot.store.queue import push


@dataclass(frozen=True)
class Erasure:
    """What is to go from one conversation: by /files, /listen off, /new, retention or /forget."""

    place: Place
    reach: Literal["file", "log", "new", "idle", "topic", "chat", "person"]
    person: int = 0
    names: tuple[str, ...] = ()  # the person's, for older records that have no id
    files: tuple[Citation, ...] = ()  # those that /files or /new deletes

    def takes(self, topic: int, author: int, name: str = "") -> bool:
        """Whether it erases a record that the whole chat keeps, and that outlives /new and retention."""
        if self.reach == "person":
            return author == self.person if author else name in self.names
        return self.reach == "chat" or (self.reach == "topic" and topic == self.place.topic)

    def covers(self, source: Citation) -> bool:
        """Whether it also erases what other turns have quoted from that source."""
        here = source.kind != "pin" and source.topic == self.place.topic
        match self.reach:
            case "file":
                return source in self.files
            case "log":
                return source.kind == "log"
            case "new":  # also their earlier files, which were deleted to free storage for later ones
                own_file = source.kind == "file" and source.author_id == self.person
                return source in self.files or (here and own_file)
            case "idle":
                return here and source.kind != "log"
            case "topic":
                return here
            case "chat":  # a private chat's other topics keep their histories
                return here or source.kind in ("pin", "log")
            case "person":
                return source.sender == self.person or self.takes(source.topic, source.author_id, source.name)


@dataclass(frozen=True)
class Withdraw(Job):
    """The job that takes erased things out of the turns that quote them. Any feature may queue one."""

    kind: ClassVar[str] = "withdraw"

    place: Place  # where it was asked for
    erased: tuple[Erasure, ...]
    left: tuple[Place, ...] = ()  # the conversations to visit next
    looked: bool = False  # whether it has searched for such conversations once already
    then: tuple[str, str] | None = None  # a chore to follow it: its lane, and the job

    def queued(self) -> Write:
        if self.left:
            return questions.push_turn(self.left[0], self)
        return push("chores", f"withdraw:{self.place.chat}", dump_job(self))

    def apology(self) -> str:
        if self.erased[0].reach == "idle":
            return ""
        return "⚠️ " + t("Something went wrong, and quotations of what was deleted may remain.")
