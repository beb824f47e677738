"""Finds and deletes a card that Telegram showed, though the bot never learnt its id.

The Bot API cannot read a message, and to try an edit or a deletion on a guess would spoil another. So an
edit that is always refused tells the bot's own messages from the rest, and a reply to one, which is deleted
at once, brings its content.
"""

from contextlib import suppress

from telegram import InlineKeyboardButton, InlineKeyboardMarkup, Message, ReplyParameters
from telegram.error import BadRequest, ChatMigrated

from bot.chat import MessageRef
from bot.delivery.calls import Flooded, Gone, Missing, translated
from bot.delivery.sender import Sender, Strays
from bot.store import pacing
from bot.store.pacing import Urgency
from bot.view.post import Post
from bot.worker import NotNow

MAX_READS = 3
TOO_LONG = InlineKeyboardMarkup([[InlineKeyboardButton("…", callback_data="x" * 65)]])


async def sweep(sender: Sender, strays: Strays) -> None:
    """It gives up at any trouble, since a reply of its own may then be lost too."""
    left, reads = strays.most, MAX_READS
    try:
        with suppress(Gone, ChatMigrated):
            for number in range(strays.newest, strays.oldest - 1, -1):
                if left and reads and await _is_own(sender, number):
                    reads -= 1
                    if _is_stray(await _read(sender, number), strays):
                        left -= 1
                        await _delete(sender, number)
    except Flooded as flood:
        await sender.lease.commit(pacing.block(sender.place.address, flood.seconds))
        raise
    except NotNow:
        pass
    await sender.lease.finish()


async def _is_own(sender: Sender, number: int) -> bool:
    await sender.take_slot(Urgency.PROGRESS)
    try:
        with suppress(Missing), translated():
            await sender.bot.edit_message_reply_markup(sender.place.address, number, reply_markup=TOO_LONG)
    except BadRequest:  # whatever its words, since the reply tells for sure
        return True
    return False


async def _read(sender: Sender, number: int) -> Message | None:
    await sender.take_slot(Urgency.PROGRESS)
    try:
        with translated():
            reply = await sender.bot.send_message(
                sender.place.address,
                "…",
                disable_notification=True,
                message_thread_id=sender.place.topic or None,
                reply_parameters=ReplyParameters(number),
            )
    except BadRequest:
        return None
    await _delete(sender, reply.message_id)
    return reply.reply_to_message


def _is_stray(message: Message | None, strays: Strays) -> bool:
    if not message or not message.reply_markup or strays.text not in ("", message.text):
        return False
    return [b.callback_data for row in message.reply_markup.inline_keyboard for b in row] == [strays.button]


async def _delete(sender: Sender, number: int) -> None:
    post = Post(replaces=MessageRef(sender.place.address, number))
    await sender.send(lambda: post, Urgency.NOTICE, lambda _: sender.lease.commit())
