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
from bot.store.ops import Op, Replies, Write, commands_of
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
    """What a handler writes is committed together with the end of its job, so an update acts once."""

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
        """In one round trip."""
        got = await self.gather(one, other)
        return got[one], got[other]

    def write(self, *commands: Write) -> None:
        self.writes += commands

    def reply(self, text: Text | str, buttons: Keyboard = (), *, personal: bool = False) -> None:
        """To a button, the reply takes the place of the button's message.

        In a group, a `personal` one is ephemeral where Telegram allows it. So is one with buttons, or to
        an ephemeral message, unless the handler has written a change: the group is to see that.
        """
        text = Text() + text + "".join(f"\n\n{postscript}" for postscript in self.postscripts)
        unseen = reading.ephemeral_id(self.message)
        personal = personal or self.personal or (bool(buttons or unseen) and not self._changed)
        if self.pressed and not unseen:
            here = MessageRef(self.place.address, self.message.message_id)
            self.write(outbox.post(self.place, Post(split(text)[0], buttons, here, only_replace=True)))
            return
        if personal or self.pressed:
            pages = split(text)[: 1 if self.pressed else None]
            for page in pages:
                self.post_unseen(Post(page, buttons if page is pages[-1] else (), reply_to=self.reply_to))
        if not personal:
            name = self.person.name
            shown = with_names(t("Changed by {name}:", name=name), name) + "\n" + text if unseen else text
            self.write(*outbox.say(self.place, shown, () if self.pressed else buttons, self.reply_to))

    def post_unseen(self, post: Post, once: str = "") -> None:
        """For this person alone, if that can be. With `once`, at most one of that name a day."""
        press = self.update.callback_query
        reader = ephemeral.Reader(
            self.person.id, press.id if press else "", reading.ephemeral_id(self.message)
        )
        self.write(ephemeral.post(self.place, post, reader, once))

    @property
    def _changed(self) -> bool:
        """Whether it has written more than posts and their bookkeeping."""
        return not all(map(ephemeral.only_posts, commands_of(self.writes)))

    def prompt(self, text: str) -> None:
        """Opens the person's keyboard on a reply, which reaches the bot even in privacy mode."""
        force = self.place.private or not self.pressed  # with no message to aim at, it would open everyone's
        self.write(outbox.post(self.place, Post(Text(text), reply_to=self.reply_to, force_reply=force)))

    @property
    def reply_to(self) -> int:
        return 0 if self.pressed else self.message.message_id

    @property
    def replied_author(self) -> Person | None:
        """Never an anonymous admin, whose id is the whole group's, nor the channel of a commented post."""
        target = reading.replied(self.message)
        author = reading.author(target) if target and not target.is_automatic_forward else None
        return author if author and author.id not in (self.runtime.bot.id, self.place.address) else None

    @property
    def replied_person(self) -> int | None:
        return author.id if (author := self.replied_author) else None

    async def require(self, right: Right, owner: int | None = None) -> None:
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
