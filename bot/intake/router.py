"""From a stored update to the feature that handles it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from telegram import CallbackQuery, Message, Update

from bot.chat import Person, Place
from bot.delivery import outbox
from bot.delivery.calls import toast
from bot.intake import parsing, reading, usernames
from bot.intake.handlers import OnPress, UpdateHooks, command_named, is_question
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import set_aside
from bot.language import language, t
from bot.markdown.text import Text
from bot.policy.access import Caller, Right, Role, identify_at
from bot.runtime import Runtime
from bot.store import chats, choices
from bot.store.ops import Op, Write
from bot.store.queue import Lease
from bot.view.post import Post
from bot.wiring import upload_reader


async def handle(runtime: Runtime, lease: Lease) -> None:
    for hooks in runtime.declared(UpdateHooks):
        if hooks.screen and await hooks.screen(runtime, lease):
            return
    raw = parsing.plain(json.loads(lease.job), partial(_transcribe_model, runtime))
    update = parsing.parse(raw, runtime.bot, await usernames.own_among(runtime, lease, parsing.named(raw)))
    if _ignored(update):
        await lease.finish()
        return
    if (query := update.callback_query) and not query.inline_message_id:
        await _on_press(runtime, lease, update, query)
        return
    writes = await _on_message(runtime, lease, update, update.message) if update.message else []
    for hooks in runtime.declared(UpdateHooks):
        for kind in hooks.on_update.keys() & raw.keys():
            writes += await hooks.on_update[kind](runtime, lease, update)
    await lease.finish(*writes)


def _transcribe_model(runtime: Runtime) -> str | None:
    return upload_reader(runtime.settings, runtime.models).transcribe_model


def _ignored(update: Update) -> bool:
    """A channel's direct messages are many people's private letters to it, in what looks like one group."""
    if update.edited_message and not update.edited_message.message_id:  # nothing tells which it was
        return True
    chat = update.effective_chat
    return bool(chat and chat.is_direct_messages and not update.guest_message)


async def _meet(runtime: Runtime, lease: Lease, message: Message, person: Person) -> Caller:
    caller = await identify_at(runtime, message.chat_id, reading.topic(message), person, lease)
    return replace(caller, place=replace(caller.place, thread=reading.thread(message)))


def _place_of(message: dict[str, Any]) -> Place:
    """By what Telegram calls the chat."""
    address = message["chat"]["id"]
    return Place(address, address, message["message_thread_id"] if message.get("is_topic_message") else 0)


def first_reads(of_a_message: Callable[[Place, int, int], Op[Any]], job: str) -> list[Op[Any]]:
    """From the raw update, which is far quicker to read than the library's.

    `of_a_message` gives what a message's handler reads, by its place, its author and its update's id.
    """
    match json.loads(job):
        case {"message": message, "update_id": number}:
            place = _place_of(message)
            person = (message.get("sender_chat") or message["from"])["id"]
            return [choices.caller_record(place, person), of_a_message(place, person, number)]
        case {"callback_query": {"message": message, "from": {"id": person}}}:
            return [choices.caller_record(_place_of(message), person)]
    return []


async def apologise(runtime: Runtime, lease: Lease) -> list[Write]:
    """From the raw update, since the library may be unable to parse it. A group hears only if it asked."""
    for hooks in runtime.declared(UpdateHooks):
        if hooks.redact:
            lease.job = hooks.redact(runtime, lease.job)
    payload = lease.job
    message = json.loads(payload)["message"]
    place = _place_of(message)
    address = place.address
    if address < 0 and runtime.bot.username.lower() not in payload.lower() and '"bot_command"' not in payload:
        return []
    spoken = reading.base_language(message.get("from", {}).get("language_code"))
    with suppress(ValueError):  # a record that cannot be read may be the very cause
        await identify_at(runtime, address, place.topic, Person(address, "", spoken))
    return outbox.say(place, set_aside(), reply_to=message["message_id"])


async def _on_message(runtime: Runtime, lease: Lease, update: Update, message: Message) -> list[Write]:
    # Both chats announce an upgrade, in no fixed order.
    if message.migrate_to_chat_id:
        return [chats.set_home(message.migrate_to_chat_id, message.chat_id)]
    if message.migrate_from_chat_id:
        return [chats.set_home(message.chat_id, message.migrate_from_chat_id)]
    author, me = reading.author(message), runtime.bot.bot
    if not author or not reading.from_a_person(message) or not reading.has_content(message):
        return []
    caller = await _meet(runtime, lease, message, author)
    name, text = reading.command(message, me) or (None, reading.words(message, me))
    is_my_command = command_named(runtime, name) is not None
    for_me = caller.place.private or is_my_command or (name != "" and reading.addressed(message, me))
    incoming = Incoming(caller, lease, update, message, name, text, for_me)
    try:
        await _route(incoming)
    except Declined as refusal:
        incoming.writes.clear()
        incoming.reply(str(refusal), personal=True)
    ids = {caller.place.chat, caller.place.address} if caller.record.gone else ()
    return [*incoming.writes, *(chats.set_gone(chat, False) for chat in ids)]


async def _route(incoming: Incoming) -> None:
    caller = incoming.caller
    runtime = incoming.runtime
    for hooks in runtime.declared(UpdateHooks):
        if hooks.intercept and await hooks.intercept(incoming):
            return
    if caller.role < Role.MEMBER:
        return
    asks = is_question(runtime, incoming.command)
    if asks and reading.ephemeral_id(incoming.message):
        raise Declined(t("Only you and I see this, but I answer for all to see. Ask in an ordinary message."))
    command = command_named(runtime, incoming.command)
    if command:
        await incoming.require(command.right)
        await command.handler(incoming, incoming.text)
        if not asks and caller.options.admins_chat:
            incoming.write(*caller.note_language())
    elif incoming.command is None:
        for hooks in runtime.declared(UpdateHooks):
            if hooks.on_message and await hooks.on_message(incoming):
                break
    elif incoming.for_me:
        raise Declined(t("I do not know that command. /help lists them."))
    if asks and incoming.for_me and not incoming.writes:
        _say_if_unreadable(incoming)


def _say_if_unreadable(incoming: Incoming) -> None:
    """So that nothing that is meant for the bot ends in silence. An album hears it once."""
    message, place = incoming.message, incoming.place
    if not (incoming.text or message.text or message.location or reading.attachment(message)):
        sorry = Text(t("I can read text, voice, photos, documents and locations, but not this."))
        once = f"unusable:{place.chat}:{message.media_group_id}" if message.media_group_id else ""
        incoming.write(outbox.post(place, Post(sorry, reply_to=incoming.reply_to), once=once, every=600))


async def _on_press(runtime: Runtime, lease: Lease, update: Update, query: CallbackQuery) -> None:
    writes, text = [], ""
    language.set(reading.base_language(query.from_user.language_code))  # until the chat is known
    try:
        if not isinstance(message := query.message, Message):
            raise stale()
        caller = await _meet(runtime, lease, message, reading.person(query.from_user))
        await _route_press(incoming := Incoming(caller, lease, update, message), query.data or "")
        writes, text = incoming.writes, incoming.toast
    except Declined as refusal:
        text = str(refusal)
    await lease.finish(*writes)
    await toast(runtime.bot, query.id, text)


async def _route_press(incoming: Incoming, data: str) -> None:
    """Data that matches no button is stale or forged."""
    for button in incoming.runtime.declared(OnPress):
        if found := re.fullmatch(button.pattern, data):
            if button.right:
                await incoming.require(button.right)
            await button.handler(incoming, *found.groups())
            return
    await incoming.require(Right.ASK)
    raise stale()
