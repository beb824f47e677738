"""A guest's one message, which can only be edited."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup
from telegram import InlineQueryResultArticle as Article
from telegram import InputTextMessageContent as Content
from telegram.error import BadRequest

from agent.transcript import Question, Turn, last_turn
from bot.backoff import backoff
from bot.chat import MessageRef
from bot.delivery.calls import Flooded, Gone, Missing, call_with_json, translated
from bot.delivery.fields import words
from bot.delivery.sender import Record, Sender
from bot.jobs import Ask
from bot.language import t
from bot.markdown.text import Text
from bot.policy.access import meet
from bot.run.state import Delivering, Run
from bot.runtime import Runtime
from bot.store import conversations, pacing
from bot.store.pacing import Urgency
from bot.store.queue import Lease
from bot.view import card, notices
from bot.view.post import Button, Post
from bot.worker import NotNow


def working(ask: Ask, turn: Turn | None = None, thinking: str = "off") -> Post:
    text = card.working(turn or Turn(Question("")), card.Live(), card.Look(False, thinking))
    return Post(text, ((Button(t("Stop"), f"guest:{ask.author.id}:{ask.run}"),),))


async def answer(bot: Bot, query: str, post: Post) -> str:
    """Gives the id by which the message is edited."""
    article = Article("1", bot.first_name, Content(post.text.text), _keyboard(post))
    with translated():
        return (await bot.answer_guest_query(query, article)).inline_message_id


async def edit(bot: Bot, message: str, post: Post) -> None:
    """Raises Gone if it has been deleted."""
    try:
        with translated():
            where = {"inline_message_id": message, "reply_markup": _keyboard(post)}
            await call_with_json(bot, "editMessageText", where | words(post.text))
    except Missing:
        raise Gone("The guest's message is deleted.") from None
    except BadRequest as error:
        if "not modified" in error.message.lower():
            return
        if not post.text.spans:
            raise
        await edit(bot, message, replace(post, text=Text(post.text.text)))


def _keyboard(post: Post) -> InlineKeyboardMarkup | None:
    buttons = [InlineKeyboardButton(b.label, callback_data=b.data) for row in post.buttons for b in row]
    return InlineKeyboardMarkup.from_row(buttons) if buttons else None


class GuestSurface(Sender):
    """The run's place is its asker's, and so private. What others read is drawn here, as for a group."""

    def __init__(self, runtime: Runtime, lease: Lease, ask: Ask) -> None:
        super().__init__(runtime.bot, lease, ask.place)
        self._runtime, self._ask = runtime, ask
        self._shown: Post | None = None

    async def send(self, draw: Callable[[], Post], urgency: Urgency, record: Record) -> None:
        text = draw().text
        if urgency is Urgency.CARD:  # it is there already
            self._shown = working(self._ask)
        else:  # no other feature's button works here
            await self._put(await self._progress() if urgency is Urgency.PROGRESS else Post(text), urgency)
        await record(MessageRef(self.place.address, 0))

    def ending(self, turn: Turn, look: card.Look, run: Run, phase: Delivering) -> list[Post]:
        look = replace(look, private=False)
        pages = card.pages(turn, look, phase.seconds, False)
        if len(pages) > 1:  # the steps give way first
            pages = card.pages(turn, replace(look, thinking="off"), phase.seconds, False)
        return [Post(notices.in_one_message(Text.join("\n", pages)))]

    async def _put(self, post: Post, urgency: Urgency) -> None:
        delays = backoff(0.25)
        while post != self._shown:
            await self.take_slot(urgency)
            try:
                async with self.lease.sending:
                    await edit(self.bot, self._ask.target, post)
                self._shown = post
            except Flooded as flood:
                await self.lease.commit(pacing.block(self.place.address, flood.seconds))
            except NotNow:
                await asyncio.sleep(next(delays))

    async def _progress(self) -> Post:
        ask, runtime = self._ask, self._runtime
        caller, stored = await asyncio.gather(
            meet(runtime, ask.place, ask.author),
            runtime.database.read(conversations.recent(ask.place)),
        )
        return working(ask, last_turn(stored.transcript), caller.options.thinking)
