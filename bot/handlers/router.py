"""From a stored update to its handler."""

import json
from contextlib import suppress

from telegram import CallbackQuery, Message, Update

from bot.access import Role, Visitor
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.delivery.calls import toast
from bot.handlers import admission, asking, command_menus, configure, forgetting, lists, reading
from bot.handlers.commands import ALIASES, BUTTONS, COMMANDS
from bot.handlers.incoming import Declined, Incoming, stale
from bot.language import language, t
from bot.runtime import Runtime
from bot.store import chats
from bot.store.database import Command
from bot.store.queue import Lease
from bot.view import notices


async def handle(runtime: Runtime, lease: Lease) -> None:
    update = Update.de_json(json.loads(lease.job), runtime.bot)
    writes: list[Command] = []
    if query := update.callback_query:
        await _on_press(runtime, lease, update, query)
        return
    if (change := update.my_chat_member) and change.chat.type != change.chat.CHANNEL:
        visitor = await _visitor(runtime, change.chat.id, 0, reading.person(change.from_user))
        writes = await admission.membership_changed(visitor, change)
    elif message := update.message:
        writes = await _on_message(runtime, lease, update, message)
    await lease.finish(*writes)


async def apologise(runtime: Runtime, payload: str) -> list[Command]:
    """From the raw update, since the library may be unable to parse it. A group hears only if it asked."""
    message = json.loads(payload)["message"]
    address = message["chat"]["id"]
    if address < 0 and runtime.bot.username.lower() not in payload.lower() and '"bot_command"' not in payload:
        return []
    topic = message["message_thread_id"] if message.get("is_topic_message") else 0
    spoken = reading.base_language(message.get("from", {}).get("language_code"))
    with suppress(ValueError):  # a record that cannot be read may be the very cause
        await _visitor(runtime, address, topic, Person(address, "", spoken))
    return outbox.say(Place(address, address, topic), notices.set_aside(), reply_to=message["message_id"])


async def _visitor(runtime: Runtime, address: int, topic: int, person: Person) -> Visitor:
    place = Place(address, address, topic)
    standing = await runtime.database.read(chats.standing(place, person.id))
    if standing.home:
        place = Place(standing.home, address, topic)
        standing = await runtime.database.read(chats.standing(place, person.id))
    visitor = Visitor(runtime, place, person, standing)
    language.set(visitor.language)
    return visitor


async def _on_message(runtime: Runtime, lease: Lease, update: Update, message: Message) -> list[Command]:
    # Both chats announce an upgrade, in no fixed order.
    if message.migrate_to_chat_id:
        return [chats.set_home(message.migrate_to_chat_id, message.chat_id)]
    if message.migrate_from_chat_id:
        return [chats.set_home(message.chat_id, message.migrate_from_chat_id)]
    author = reading.author(message)
    if not author or not reading.from_a_person(message) or not reading.has_content(message):
        return []
    visitor = await _visitor(runtime, message.chat_id, reading.topic(message), author)
    incoming = Incoming(visitor, lease, update, message)
    try:
        await _route(incoming)
    except Declined as refusal:
        incoming.writes.clear()
        incoming.reply(str(refusal))
    return [*incoming.writes, *([chats.set_gone(message.chat_id, False)] if visitor.standing.gone else [])]


async def _route(incoming: Incoming) -> None:
    message, me, visitor = incoming.message, incoming.runtime.bot.bot, incoming.visitor
    name, text = reading.command(message, me) or (None, reading.words(message, me))
    command = COMMANDS.get(ALIASES.get(name, name)) if name else None
    for_me = bool(command) or (reading.addressed(message, me) if name is None else incoming.place.private)
    if name == "start" and text and await admission.claim(incoming, text):
        incoming.write(command_menus.refresh(), *visitor.note_language())
        incoming.reply(t("You are this bot's admin now. Send me a question, or see /help."))
    elif visitor.role < Role.MEMBER:
        if name == "forget" and not text and await forgetting.open_to_outsider(incoming):
            forgetting.offer_to_outsider(incoming)
        elif for_me:
            admission.turn_away(incoming)
    elif command:
        await incoming.require(command.right)
        await command.handler(incoming, text)
        if name != "ask" and visitor.options.admins_chat:
            incoming.write(*visitor.note_language())
        if name == "start" and visitor.role is Role.BOT_ADMIN:
            incoming.write(command_menus.refresh())
    elif name is not None:
        if for_me:
            incoming.reply(t("I do not know that command. /help lists them."))
    elif not await configure.took_prompt(incoming, text):
        asked = await asking.take(incoming, text, for_me)
        if not asked and visitor.options.listening and text:
            lists.overhear(incoming, text)


async def _on_press(runtime: Runtime, lease: Lease, update: Update, query: CallbackQuery) -> None:
    writes, text = [], ""
    language.set(reading.base_language(query.from_user.language_code))  # until the chat is known
    try:
        if not isinstance(message := query.message, Message):
            raise stale()
        visitor = await _visitor(
            runtime, message.chat_id, reading.topic(message), reading.person(query.from_user)
        )
        incoming = Incoming(visitor, lease, update, message)
        await _route_press(incoming, query.data or "")
        writes, text = incoming.writes, incoming.toast
    except Declined as refusal:
        text = str(refusal)
    await lease.finish(*writes)
    await toast(runtime.bot, query.id, text)


async def _route_press(incoming: Incoming, data: str) -> None:
    if data == "request":
        await admission.request(incoming)
        return
    if incoming.visitor.role < Role.MEMBER:
        if data in ("forget:no", f"forget:{incoming.person.id}") and await forgetting.open_to_outsider(
            incoming
        ):
            await forgetting.confirm(incoming, data.removeprefix("forget:"))
            return
        raise Declined(t("This bot is private. Your id is {id}.", id=incoming.person.id))
    for pattern, (handler, right) in BUTTONS.items():
        if found := pattern.fullmatch(data):
            await incoming.require(right)
            await handler(incoming, *found.groups())
            return
    raise stale()
