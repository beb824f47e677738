"""The few things that every layer names: where, who, and which message."""

from dataclasses import dataclass, field

NAME_CHARS = 64
ID = r"-?[1-9][0-9]{0,18}"  # a person's or a chat's, as a pattern


@dataclass(frozen=True, slots=True)
class Place:
    """A conversation: a chat and its forum topic."""

    chat: int  # what its data is stored under; it outlives a group's upgrade to a supergroup
    address: int  # what Telegram calls the chat now
    topic: int = 0
    thread: int = field(
        default=0, compare=False
    )  # under a channel's post, the message that comments reply to

    @classmethod
    def private_chat(cls, user: int) -> "Place":
        return cls(user, user)

    @property
    def private(self) -> bool:
        return self.chat > 0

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
