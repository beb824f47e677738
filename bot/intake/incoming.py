"""One update as a handler sees it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from telegram import Message, Update

from bot.chat import MessageRef, Person, Place
from bot.delivery import ephemeral, outbox
from bot.intake import reading
from bot.language import t
from bot.markdown.text import Text, split
from bot.policy.access import Caller, Right, Role
from bot.runtime import Runtime
from bot.store.ops import Op, Replies, Write
from bot.store.queue import Lease
from bot.view import notices
from bot.view.names import with_names
from bot.view.post import Keyboard, Post

T = TypeVar("T")
U = TypeVar("U")


class Declined(Exception):
    """Ends a handler with this text as its only effect."""


@dataclass
class Incoming:
    """A message or a press, with what its handler has written so far.

    Those writes are committed together with the end of the update's job, so an update acts once.
    """

    caller: Caller
    lease: Lease
    update: Update
    message: Message  # for a button, the bot's message that carries it
    command: str | None = None  # the name of the one that it starts with; another bot's is ""
    text: str = ""  # all else that it says
    for_me: bool = True
    writes: list[Write] = field(default_factory=list)
    toast: str = ""
    personal: bool = False  # its replies concern nobody else
    postscripts: list[str] = field(default_factory=list)  # what else has come of it; they end its reply

    @property
    def runtime(self) -> Runtime:
        return self.caller.runtime

    @property
    def place(self) -> Place:
        return self.caller.place

    @property
    def person(self) -> Person:
        return self.caller.person

    @property
    def pressed(self) -> bool:
        return self.update.callback_query is not None

    async def read(self, op: Op[T]) -> T:
        return await self.runtime.database.read(op)

    async def gather(self, *ops: Op[Any]) -> Replies:
        return await self.runtime.database.gather(*ops)

    async def read_both(self, one: Op[T], other: Op[U]) -> tuple[T, U]:
        """Reads two things in one round trip."""
        got = await self.gather(one, other)
        return got[one], got[other]

    def write(self, *commands: Write) -> None:
        self.writes += commands

    def reply(self, text: Text | str, buttons: Keyboard = (), *, personal: bool = False) -> None:
        """Queues a reply. The reply to a press replaces the message that has the button.

        In a group, a `personal` reply is ephemeral where Telegram allows it. So is a reply with buttons, and
        one to an ephemeral message, unless the handler has changed something that the group should see.
        """
        text = Text() + text + "".join(f"\n\n{postscript}" for postscript in self.postscripts)
        to_ephemeral = bool(reading.ephemeral_id(self.message))
        if self.pressed and not to_ephemeral:
            here = MessageRef(self.place.address, self.message.message_id)
            self.write(outbox.post(self.place, Post(split(text)[0], buttons, here, only_replace=True)))
            return
        if self.personal or ((buttons or to_ephemeral) and not self._has_changed_something):
            personal = True
        if personal or self.pressed:
            self._reply_unseen(text, buttons)
        if personal:
            return
        if to_ephemeral:  # the group has not seen who asked for the change
            name = self.person.name
            text = with_names(t("Changed by {name}:", name=name), name) + "\n" + text
        self.write(*outbox.say(self.place, text, () if self.pressed else buttons, self.reply_to))

    def _reply_unseen(self, text: Text, buttons: Keyboard) -> None:
        pages = split(text)
        if self.pressed:
            pages = pages[:1]
        for page in pages:
            self.post_unseen(Post(page, buttons if page is pages[-1] else (), reply_to=self.reply_to))

    def post_unseen(self, post: Post, once: str = "") -> None:
        """Posts for this person alone, if possible. With `once`, it posts that at most once a day."""
        press = self.update.callback_query
        reader = ephemeral.Reader(
            self.person.id, press.id if press else "", reading.ephemeral_id(self.message)
        )
        self.write(ephemeral.post(self.place, post, reader, once))

    @property
    def _has_changed_something(self) -> bool:
        return not all(isinstance(write, outbox.Posting) for write in self.writes)

    def prompt(self, text: str) -> None:
        """Opens the person's keyboard on a reply, which reaches the bot even in privacy mode."""
        force = self.place.private or not self.pressed  # with no message to aim at, it would open everyone's
        self.write(outbox.post(self.place, Post(Text(text), reply_to=self.reply_to, force_reply=force)))

    @property
    def reply_to(self) -> int:
        return 0 if self.pressed else self.message.message_id

    @property
    def replied_author(self) -> Person | None:
        """Who wrote the message that this one replies to, unless the bot, a channel or the group did."""
        target = reading.replied(self.message)
        if not target or target.is_automatic_forward:
            return None
        author = reading.author(target)
        if not author or author.id in (self.runtime.bot.id, self.place.address):
            return None
        return author

    @property
    def replied_person(self) -> int | None:
        author = self.replied_author
        return author.id if author else None

    async def require(self, right: Right, owner: int | None = None) -> None:
        """Raises Declined unless the person has this right. `owner` owns the thing that it is about."""
        if await self.caller.may(right, owner):
            return
        if self.caller.role < Role.MEMBER:
            raise Declined(t("This bot is private. Your id is {id}.", id=self.person.id))
        if right is Right.MANAGE:
            raise Declined(notices.only_own())
        if right is Right.APPROVE:
            raise Declined(t("Only the person who asked, or a bot admin, can decide that."))
        if right is Right.ADMINISTER or self.place.private:
            raise Declined(t("Only a bot admin can do that."))
        raise Declined(t("Only an admin can do that."))


@dataclass(frozen=True)
class Personal:
    """Wraps the handler of a command that concerns only its giver. A group sees neither it nor its reply."""

    handler: Callable[[Incoming, str], Awaitable[None]]

    async def __call__(self, incoming: Incoming, text: str) -> None:
        incoming.personal = True
        await self.handler(incoming, text)


def stale() -> Declined:
    return Declined(notices.stale_button())
