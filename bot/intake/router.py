"""From a stored update to the feature that handles it."""

import json
import re
from contextlib import suppress

from telegram import CallbackQuery, Message, Update

from bot.access import Right, Role, meet_at
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.delivery.calls import toast
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming, stale
from bot.language import language, t
from bot.runtime import Runtime
from bot.store import chats
from bot.store.ops import Write
from bot.store.queue import Lease
from bot.view import notices


async def handle(runtime: Runtime, lease: Lease) -> None:
    update = Update.de_json(raw := json.loads(lease.job), runtime.bot)
    if (query := update.callback_query) and not query.inline_message_id:
        await _on_press(runtime, lease, update, query)
        return
    writes = await _on_message(runtime, lease, update, update.message) if update.message else []
    for feature in runtime.features:
        for kind in feature.on_update.keys() & raw.keys():
            writes += await feature.on_update[kind](runtime, lease, update)
    await lease.finish(*writes)


async def apologise(runtime: Runtime, lease: Lease) -> list[Write]:
    """From the raw update, since the library may be unable to parse it. A group hears only if it asked."""
    payload, message = lease.job, json.loads(lease.job)["message"]
    address = message["chat"]["id"]
    if address < 0 and runtime.bot.username.lower() not in payload.lower() and '"bot_command"' not in payload:
        return []
    topic = message["message_thread_id"] if message.get("is_topic_message") else 0
    spoken = reading.base_language(message.get("from", {}).get("language_code"))
    with suppress(ValueError):  # a record that cannot be read may be the very cause
        await meet_at(runtime, address, topic, Person(address, "", spoken))
    return outbox.say(Place(address, address, topic), notices.set_aside(), reply_to=message["message_id"])


async def _on_message(runtime: Runtime, lease: Lease, update: Update, message: Message) -> list[Write]:
    # Both chats announce an upgrade, in no fixed order.
    if message.migrate_to_chat_id:
        return [chats.set_home(message.migrate_to_chat_id, message.chat_id)]
    if message.migrate_from_chat_id:
        return [chats.set_home(message.chat_id, message.migrate_from_chat_id)]
    author, me = reading.author(message), runtime.bot.bot
    if not author or not reading.from_a_person(message) or not reading.has_content(message):
        return []
    caller = await meet_at(runtime, message.chat_id, reading.topic(message), author)
    name, text = reading.command(message, me) or (None, reading.words(message, me))
    for_me = (
        reading.addressed(message, me) if name is None else name in runtime.commands or caller.place.private
    )
    incoming = Incoming(caller, lease, update, message, name, text, for_me)
    try:
        await _route(incoming)
    except Declined as refusal:
        incoming.writes.clear()
        incoming.reply(str(refusal))
    return [*incoming.writes, *([chats.set_gone(message.chat_id, False)] if caller.record.gone else [])]


async def _route(incoming: Incoming) -> None:
    caller, features = incoming.caller, incoming.runtime.features
    for feature in features:
        if feature.intercept and await feature.intercept(incoming):
            return
    if caller.role < Role.MEMBER:
        return
    if command := incoming.runtime.commands.get(incoming.command or ""):
        await incoming.require(command.right)
        await command.handler(incoming, incoming.text)
        if command.name != "ask" and caller.options.admins_chat:
            incoming.write(*caller.note_language())
    elif incoming.command is None:
        for feature in features:
            if feature.on_message and await feature.on_message(incoming):
                return
    elif incoming.for_me:
        incoming.reply(t("I do not know that command. /help lists them."))


async def _on_press(runtime: Runtime, lease: Lease, update: Update, query: CallbackQuery) -> None:
    writes, text = [], ""
    language.set(reading.base_language(query.from_user.language_code))  # until the chat is known
    try:
        if not isinstance(message := query.message, Message):
            raise stale()
        caller = await meet_at(
            runtime, message.chat_id, reading.topic(message), reading.person(query.from_user)
        )
        await _route_press(incoming := Incoming(caller, lease, update, message), query.data or "")
        writes, text = incoming.writes, incoming.toast
    except Declined as refusal:
        text = str(refusal)
    await lease.finish(*writes)
    await toast(runtime.bot, query.id, text)


async def _route_press(incoming: Incoming, data: str) -> None:
    """Data that matches no button is stale or forged."""
    for button in (button for feature in incoming.runtime.features for button in feature.buttons):
        if found := re.fullmatch(button.pattern, data):
            if button.right:
                await incoming.require(button.right)
            await button.handler(incoming, *found.groups())
            return
    await incoming.require(Right.ASK)
    raise stale()
