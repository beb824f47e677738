"""The few things that every layer names: where, who, and which message."""

from dataclasses import dataclass, field
from enum import Enum, auto

NAME_CHARS = 64
ID = r"-?[1-9][0-9]{0,18}"  # a person's or a chat's, as a pattern


class Audience(Enum):
    """Who reads what the bot shows."""

    ASKER = auto()
    GROUP = auto()
    STRANGERS = auto()  # in a chat that the bot is not in
    NOBODY = auto()


@dataclass(frozen=True, slots=True)
class Place:
    """A conversation: a chat and its forum topic."""

    chat: int  # what its data is stored under; it outlives a group's upgrade to a supergroup
    address: int  # what Telegram calls the chat now
    topic: int = 0
    # Under a channel's post, the message that comments reply to.
    thread: int = field(default=0, compare=False)

    @classmethod
    def private_chat(cls, user: int) -> "Place":
        return cls(user, user)

    @property
    def private(self) -> bool:
        """Whether its rights, options and data are one person's. Who reads a run is up to its surface."""
        return self.chat > 0

    @property
    def temporary(self) -> bool:
        """Whether it is one unattended run's own conversation, which no chat shows."""
        return self.topic < 0

    @property
    def audience(self) -> Audience:
        if self.temporary:
            return Audience.NOBODY
        return Audience.ASKER if self.private else Audience.GROUP

    @property
    def key(self) -> str:
        return f"{self.chat}:{self.topic}"


@dataclass(frozen=True, slots=True)
class Person:
    id: int  # a chat's id for someone who writes as that chat, as anonymous admins do
    name: str
    language: str = "en"


@dataclass(frozen=True, slots=True)
class MessageRef:
    address: int
    id: int
