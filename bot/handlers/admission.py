"""Strangers, admission, and the bot's own comings and goings."""

import re

from telegram import ChatMemberUpdated

from bot.access import Role, Visitor, admin_languages, bot_admins, visit
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.handlers import reading
from bot.handlers.incoming import Declined, Incoming
from bot.language import in_language, t
from bot.store import chats, questions
from bot.store.database import Command
from bot.view.post import Button, Keyboard, Post, clip
from bot.view.text import Text

ID = r"-?[1-9][0-9]{0,18}"


def turn_away(incoming: Incoming) -> None:
    """Once a day, so that a stranger cannot make the bot talk."""
    place, person = incoming.place, incoming.person
    text = t("This bot is private. Your id is {id}.", id=person.id)
    if not place.private:
        text += " " + t("This group's id is {id}.", id=place.address)
    may_request = incoming.visitor.role is Role.STRANGER
    buttons = ((Button(t("Request access"), "request"),),) if may_request else ()
    post = Post(Text(text), buttons, reply_to=incoming.reply_to)
    incoming.write(outbox.post(place, post, once=f"stranger:{place.chat}:{person.id}"))


async def claim(incoming: Incoming, code: str) -> bool:
    """Whether this was the one-time link, which has now made the first admin."""
    if not incoming.place.private or incoming.runtime.settings.admin_user_ids:
        return False
    return await incoming.lease.commit(chats.claim_admin(code, incoming.person.id)) == [1]


async def request(incoming: Incoming) -> None:
    if incoming.visitor.role is not Role.STRANGER:
        raise Declined(t("There is nothing to request."))
    if not (writes := await _request(incoming.visitor, incoming.message.chat.title)):
        raise Declined(t("The admins have been asked already, or there are none yet."))
    incoming.write(*writes)
    incoming.reply(t("I have asked the admins. Your id is {id}.", id=incoming.person.id))


async def _request(visitor: Visitor, title: str | None) -> list[Command]:
    runtime, person, subject = visitor.runtime, visitor.person, visitor.place.chat
    admins = await admin_languages(runtime)
    asked_before = await runtime.database.read(chats.requested_in(subject))
    if asked_before or not admins:
        return []
    writes = [chats.note_request(subject, visitor.language)]
    for admin, code in admins.items():
        post = in_language(code, lambda: _request_post(person, subject, title))
        writes.append(outbox.post(Place.private_chat(admin), post, droppable=False))
    return writes


def _request_post(person: Person, subject: int, title: str | None) -> Post:
    who = f"{person.name} ({person.id})"
    if title:
        text = t(
            "{who} asks me to answer in the group {group}.", who=who, group=f"{clip(title, 128)} ({subject})"
        )
    else:
        text = t("{who} asks for access.", who=who)
    # As code, so that Telegram makes no link or command of a stranger's name.
    return Post(Text.styled(text, "code"), _verdict_buttons(subject))


def _verdict_buttons(subject: int) -> Keyboard:
    return ((Button(t("Allow"), f"allow:{subject}"), Button(t("Deny"), f"deny:{subject}")),)


async def allow(incoming: Incoming, text: str) -> None:
    await rule(incoming, "allow", text)


async def deny(incoming: Incoming, text: str) -> None:
    await rule(incoming, "deny", text)


def replied_person(incoming: Incoming) -> int | None:
    """Never an anonymous admin, whose id is the whole group's."""
    target = reading.replied(incoming.message)
    author = reading.author(target) if target else None
    return (
        author.id if author and author.id not in (incoming.runtime.bot.id, incoming.place.address) else None
    )


async def rule(incoming: Incoming, verb: str, text: str) -> None:
    if text and not re.fullmatch(ID, text):
        raise Declined(t("Give a numeric id, or send this as a reply to the person's message."))
    if not (address := int(text) if text else replied_person(incoming)):
        await _list(incoming)
        return
    subject = await incoming.read(chats.home(address))
    if verb == "deny" and subject in await bot_admins(incoming.runtime):
        raise Declined(t("A bot admin cannot be denied."))
    incoming.write(chats.set_access(subject, "allowed" if verb == "allow" else "denied"))
    if verb == "deny":
        incoming.reply(t("{id} is denied.", id=address))
        return
    incoming.reply(t("{id} is allowed.", id=address))
    if (spoken := await incoming.read(chats.requested_in(subject))) and subject != incoming.place.chat:
        place = Place(subject, address)
        code = (await visit(incoming.runtime, place, Person(subject, "", spoken))).language
        welcome = in_language(code, lambda: t("An admin has let you in. /help says how to ask."))
        incoming.write(outbox.post(place, Post(Text(welcome)), once=f"welcome:{subject}"))


async def _list(incoming: Incoming) -> None:
    """In a group, only that group's state: the list is nobody else's business."""
    if not incoming.place.private:
        admitted = incoming.visitor.group_admitted
        text = t("This group is admitted.") if admitted else t("This group is not admitted.")
        incoming.reply(text, _verdict_buttons(incoming.place.chat))
        return
    settings, stored = incoming.runtime.settings, await incoming.read(chats.access_list())
    denied = {subject for subject, access in stored.items() if access == "denied"}
    allowed = {*stored, *map(str, settings.allowed_user_ids | settings.allowed_chat_ids)} - denied
    admins = map(str, await bot_admins(incoming.runtime))
    lines = [
        t("Bot admins: {ids}", ids=", ".join(admins)),
        t("Allowed: {ids}", ids=", ".join(sorted(allowed)) or "—"),
        t("Denied: {ids}", ids=", ".join(sorted(denied)) or "—"),
    ]
    incoming.reply("\n".join(lines))


def how_to_ask(visitor: Visitor, hears_all: bool = False) -> str:
    me = visitor.runtime.bot.bot
    if visitor.place.private:
        return t("Send me a question, and I will show my thinking as I work on it.")
    if hears_all or me.can_read_all_group_messages:
        return t("To ask me, mention @{bot}, reply to one of my messages, or use /ask.", bot=me.username)
    return t(
        "To ask me, write /ask@{bot} and your question, or reply to one of my messages. "
        "Telegram's privacy mode keeps plain mentions from me unless I am an admin here.",
        bot=me.username,
    )


async def membership_changed(visitor: Visitor, change: ChatMemberUpdated) -> list[Command]:
    place = visitor.place
    was_in, is_in = (
        getattr(member, "is_member", member.status not in (member.LEFT, member.BANNED))
        for member in (change.old_chat_member, change.new_chat_member)
    )
    if place.private and visitor.role is Role.STRANGER:  # who must not be able to leave records behind
        return []
    writes = [chats.set_gone(place.address, not is_in)]
    if not is_in:
        pending = await visitor.runtime.database.read(questions.pending(place))
        return [*writes, *(write for other in pending for write in questions.stop(place, other.run))]
    if was_in or place.private:
        return writes
    text = how_to_ask(visitor, change.new_chat_member.status == change.new_chat_member.ADMINISTRATOR)
    if not visitor.group_admitted:
        text += "\n" + t("First a bot admin must admit this group. Its id is {id}.", id=place.address)
        if "denied" not in (visitor.standing.chat_access, visitor.standing.user_access):
            writes += await _request(visitor, change.chat.title)
    return [*writes, *visitor.note_language(), *outbox.say(place, text)]
