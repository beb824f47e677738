"""A guest's one message, which can only be edited."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup
from telegram import InlineQueryResultArticle as Article
from telegram import InputTextMessageContent as Content
from telegram.error import BadRequest

from agent.transcript import Question, Turn
from bot.ask import Ask
from bot.backoff import backoff
from bot.chat import Audience, MessageRef
from bot.delivery.calls import Flooded, Gone, Missing, call_with_json, text_fields, translated
from bot.delivery.sender import Record, Sender
from bot.language import t
from bot.markdown.text import Text
from bot.run.state import Delivering, Run
from bot.runtime import Runtime
from bot.store import pacing
from bot.store.pacing import Urgency
from bot.store.queue import Lease
from bot.view import notices
from bot.view.card import Appearance, Live, pages, working
from bot.view.post import Button, Post
from bot.worker import NotNow


def first_card(ask: Ask) -> Post:
    """What Telegram shows before the run begins."""
    return _card(ask, working(Turn(Question("")), Live(), Appearance(Audience.STRANGERS)))


def _card(ask: Ask, text: Text) -> Post:
    return Post(text, ((Button(t("Stop"), f"guest:{ask.author.id}:{ask.run}"),),))


async def answer(bot: Bot, query: str, post: Post) -> str:
    """Show the message, and return the id by which it is edited."""
    article = Article("1", bot.first_name, Content(post.text.text), _keyboard(post))
    with translated():
        return (await bot.answer_guest_query(query, article)).inline_message_id


async def edit(bot: Bot, message: str, post: Post) -> None:
    """Change the message. Raises Gone if it has been deleted."""
    try:
        with translated():
            where = {"inline_message_id": message, "reply_markup": _keyboard(post)}
            await call_with_json(bot, "editMessageText", where | text_fields(post.text))
    except Missing:
        raise Gone("The guest's message is deleted.") from None
    except BadRequest as error:
        if "not modified" in error.message.lower():
            return
        if not post.text.spans:
            raise
        await edit(bot, message, replace(post, text=Text(post.text.text)))


def _keyboard(post: Post) -> InlineKeyboardMarkup | None:
    buttons = [
        InlineKeyboardButton(each.label, callback_data=each.data) for row in post.buttons for each in row
    ]
    return InlineKeyboardMarkup.from_row(buttons) if buttons else None


class GuestSurface(Sender):
    audience = Audience.STRANGERS
    attended = False

    def __init__(self, runtime: Runtime, lease: Lease, ask: Ask) -> None:
        super().__init__(runtime.bot, lease, ask.place)
        self._ask = ask
        self._shown: Post | None = None

    def card(self, run: Run, turn: Turn, live: Live, appearance: Appearance) -> Post:
        return _card(run.ask, working(turn, live, appearance))

    def ending(self, run: Run, turn: Turn, phase: Delivering, appearance: Appearance) -> list[Post]:
        texts = pages(turn, appearance, phase.seconds, False)
        if len(texts) > 1:  # the steps give way first
            texts = pages(turn, replace(appearance, thinking="off"), phase.seconds, False)
        return [Post(notices.in_one_message(Text.join("\n", texts)))]

    async def send(self, draw: Callable[[], Post], urgency: Urgency, record: Record) -> None:
        post = draw()
        if urgency is Urgency.CARD:  # it is there already
            self._shown = first_card(self._ask)
        elif urgency is Urgency.PROGRESS:
            await self._put(Post(post.text, post.buttons), urgency)
        else:  # no button but the card's own works here
            await self._put(Post(post.text), urgency)
        await record(MessageRef(self.place.address, 0))

    async def _put(self, post: Post, urgency: Urgency) -> None:
        delays = backoff(0.25)
        while post != self._shown:
            await self.take_slot(urgency)
            try:
                async with self.lease.sending:
                    await edit(self.bot, self._ask.destination.inline_message, post)
                self._shown = post
            except Flooded as flood:
                await self.lease.commit(pacing.block(self.place.address, flood.seconds))
            except NotNow:
                await asyncio.sleep(next(delays))
