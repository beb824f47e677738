"""Takes a stored update to the command, button or hook that handles it.

What the handler writes is committed together with the end of the update's job, so an update acts once.
"""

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

ALBUM_SECONDS = 600  # all the messages of one album arrive within this time


async def handle(runtime: Runtime, lease: Lease) -> None:
    """Does one job of the queue of updates."""
    for hooks in runtime.declared(UpdateHooks):
        if hooks.screen and await hooks.screen(runtime, lease):
            return
    raw = parsing.plain(json.loads(lease.job), partial(_transcribe_model, runtime))
    aliases = await usernames.own_among(runtime, lease, parsing.named(raw))
    update = parsing.parse(raw, runtime.bot, aliases)
    if _ignored(update):
        await lease.finish()
        return
    query = update.callback_query
    if query and not query.inline_message_id:
        await _on_press(runtime, lease, update, query)
        return
    writes: list[Write] = []
    if update.message:
        writes += await _on_message(runtime, lease, update, update.message)
    for hooks in runtime.declared(UpdateHooks):
        for kind in hooks.on_update.keys() & raw.keys():
            writes += await hooks.on_update[kind](runtime, lease, update)
    await lease.finish(*writes)


def _transcribe_model(runtime: Runtime) -> str | None:
    return upload_reader(runtime.settings, runtime.models).transcribe_model


def _ignored(update: Update) -> bool:
    if update.edited_message and not update.edited_message.message_id:
        return True  # nothing tells which message was edited
    # A channel's direct messages look like one group, but are many people's private letters to it.
    chat = update.effective_chat
    return bool(chat and chat.is_direct_messages and not update.guest_message)


async def _caller_of(runtime: Runtime, lease: Lease, message: Message, person: Person) -> Caller:
    caller = await identify_at(runtime, message.chat_id, reading.topic(message), person, lease)
    place = replace(caller.place, thread=reading.thread(message))
    return replace(caller, place=place)


def _place_of(message: dict[str, Any]) -> Place:
    """Returns the place of a raw message, on the assumption that its chat has never changed its id."""
    address = message["chat"]["id"]
    topic = message["message_thread_id"] if message.get("is_topic_message") else 0
    return Place(address, address, topic)


def first_reads(of_a_message: Callable[[Place, int, int], Op[Any]], job: str) -> list[Op[Any]]:
    """Predicts what `handle` will read first, from the raw update, which is quick to parse.

    `of_a_message` is given a message's place, its author and its update's id, and returns what the handler of
    such a message reads.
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
    """Tells the sender that their message was set aside. A group is told only if it asked the bot.

    It reads the raw update, since the failure may be that the library cannot parse it.
    """
    for hooks in runtime.declared(UpdateHooks):
        if hooks.redact:
            lease.job = hooks.redact(runtime, lease.job)
    message = json.loads(lease.job)["message"]
    place = _place_of(message)
    mentions_me = runtime.bot.username.lower() in lease.job.lower()
    has_command = '"bot_command"' in lease.job
    if not (place.private or mentions_me or has_command):
        return []
    spoken = reading.base_language(message.get("from", {}).get("language_code"))
    # This sets the apology's language. A record that cannot be read may be the very cause of the failure.
    with suppress(ValueError):
        await identify_at(runtime, place.address, place.topic, Person(place.address, "", spoken))
    return outbox.say(place, set_aside(), reply_to=message["message_id"])


async def _on_message(runtime: Runtime, lease: Lease, update: Update, message: Message) -> list[Write]:
    # When a group becomes a supergroup, both the old and the new chat say so, in no fixed order.
    if message.migrate_to_chat_id:
        return [chats.set_home(message.migrate_to_chat_id, message.chat_id)]
    if message.migrate_from_chat_id:
        return [chats.set_home(message.chat_id, message.migrate_from_chat_id)]
    author = reading.author(message)
    if not author or not reading.from_a_person(message) or not reading.has_content(message):
        return []
    caller = await _caller_of(runtime, lease, message, author)
    incoming = _as_incoming(caller, lease, update, message)
    try:
        await _route(incoming)
    except Declined as refusal:
        incoming.writes.clear()
        incoming.reply(str(refusal), personal=True)
    if caller.record.gone:  # the chat had shut the bot out, and this message shows that it is back
        for chat in {caller.place.chat, caller.place.address}:
            incoming.write(chats.set_gone(chat, False))
    return incoming.writes


def _as_incoming(caller: Caller, lease: Lease, update: Update, message: Message) -> Incoming:
    me = caller.runtime.bot.bot
    command, text = reading.command(message, me) or (None, reading.words(message, me))
    is_my_command = command_named(caller.runtime, command) is not None
    is_another_bots = command == ""
    for_me = caller.place.private or is_my_command or (not is_another_bots and reading.addressed(message, me))
    return Incoming(caller, lease, update, message, command, text, for_me)


async def _route(incoming: Incoming) -> None:
    """Hands a message to its command, or else to the first hook that takes it. Raises Declined."""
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
    """Answers a message that holds nothing that the bot can read, so that it does not end in silence."""
    message = incoming.message
    place = incoming.place
    if incoming.text or message.text or message.location or reading.attachment(message):
        return
    sorry = Text(t("I can read text, voice, photos, documents and locations, but not this."))
    once_per_album = f"unusable:{place.chat}:{message.media_group_id}" if message.media_group_id else ""
    post = Post(sorry, reply_to=incoming.reply_to)
    incoming.write(outbox.post(place, post, once=once_per_album, every=ALBUM_SECONDS))


async def _on_press(runtime: Runtime, lease: Lease, update: Update, query: CallbackQuery) -> None:
    language.set(reading.base_language(query.from_user.language_code))  # until the chat's own is known
    try:
        if not isinstance(query.message, Message):
            raise stale()
        caller = await _caller_of(runtime, lease, query.message, reading.person(query.from_user))
        incoming = Incoming(caller, lease, update, query.message)
        await _route_press(incoming, query.data or "")
    except Declined as refusal:
        await lease.finish()
        await toast(runtime.bot, query.id, str(refusal))
    else:
        await lease.finish(*incoming.writes)
        await toast(runtime.bot, query.id, incoming.toast)


async def _route_press(incoming: Incoming, data: str) -> None:
    """Hands a press to the button whose pattern its data matches. Other data is stale or forged."""
    for button in incoming.runtime.declared(OnPress):
        if found := re.fullmatch(button.pattern, data):
            if button.right:
                await incoming.require(button.right)
            await button.handler(incoming, *found.groups())
            return
    await incoming.require(Right.ASK)
    raise stale()
