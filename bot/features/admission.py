"""Strangers, admission, and the bot's own comings and goings."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from telegram import ChatMember, Update

from bot.chat import ID, Person, Place
from bot.delivery import outbox
from bot.feature import Feature, Storage
from bot.intake import command_menus, labels, reading
from bot.intake.handlers import Command, OnPress, UpdateHooks
from bot.intake.incoming import Declined, Incoming
from bot.jobs import Job
from bot.language import in_language, t
from bot.markdown.text import Text
from bot.policy.access import (
    Caller,
    Right,
    Role,
    admin_languages,
    bot_admins,
    how_to_ask,
    identify,
    identify_at,
)
from bot.runtime import Runtime
from bot.store import chats, questions
from bot.store.ops import Write
from bot.store.queue import Lease, push_chore
from bot.view.names import with_names
from bot.view.post import Button, Keyboard, Post, clip

UPGRADE_SECONDS = 3  # how long the messages about an upgrade may trail the join that comes with it


@dataclass(frozen=True, slots=True)
class Greet(Job):
    kind: ClassVar[str] = "greet"

    place: Place
    author: Person  # who added the bot
    title: str | None
    as_admin: bool


async def guard(incoming: Incoming) -> bool:
    """Take the one-time link that makes the first admin, and turn outsiders away."""
    if await _claims_admin(incoming):
        incoming.write(command_menus.refresh(), *incoming.caller.note_language())
        incoming.reply(t("You are this bot's admin now. Send me a question, or see /help."))
        return True
    if incoming.caller.role < Role.MEMBER and incoming.for_me:
        _turn_away(incoming)
    return False


async def _claims_admin(incoming: Incoming) -> bool:
    """Whether the message came by the one-time link, which this uses up."""
    by_a_link = incoming.command == "start" and incoming.text and incoming.place.private
    if not by_a_link or incoming.runtime.settings.admin_user_ids:
        return False
    claim = chats.claim_admin(incoming.text, incoming.person.id)
    got = await incoming.lease.commit(claim)
    return bool(got[claim])


def _turn_away(incoming: Incoming) -> None:
    """Say that the bot is private. It does so once a day, so that a stranger cannot make it talk."""
    place = incoming.place
    person = incoming.person
    text = t("This bot is private. Your id is {id}.", id=person.id)
    if not place.private:
        text += " " + t("This group's id is {id}.", id=place.address)
    may_request = incoming.caller.role is Role.STRANGER
    buttons = ((Button(t("Request access"), "request"),),) if may_request else ()
    post = Post(Text(text), buttons, reply_to=incoming.reply_to)
    incoming.post_unseen(post, once=f"stranger:{place.chat}:{person.id}")


async def request(incoming: Incoming) -> None:
    if incoming.caller.role is not Role.STRANGER:
        raise Declined(t("There is nothing to request."))
    writes = await _request(incoming.caller, incoming.message.chat.title)
    if not writes:
        raise Declined(t("The admins have been asked already, or there are none yet."))
    incoming.write(*writes)
    incoming.reply(t("I have asked the admins. Your id is {id}.", id=incoming.person.id), personal=True)


async def _request(caller: Caller, title: str | None) -> list[Write]:
    runtime = caller.runtime
    subject = caller.place.chat
    admins = await admin_languages(runtime)
    asked_before = await runtime.database.read(chats.requested_in(subject))
    if asked_before or not admins:
        return []
    writes = [chats.note_request(subject, caller.language)]
    for admin, code in admins.items():
        post = in_language(code, lambda: _request_post(caller.person, subject, title))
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


async def rule(incoming: Incoming, text: str, verb: str) -> None:
    """Allow or deny a person or a group. With nobody named, show who has access."""
    if text and not re.fullmatch(ID, text):
        raise Declined(t("Give a numeric id, or send this as a reply to the person's message."))
    address = int(text) if text else incoming.replied_person
    if not address:
        await _list(incoming)
        return
    subject = await incoming.read(chats.home(address))
    if verb == "deny" and subject in await bot_admins(incoming.runtime):
        raise Declined(t("A bot admin cannot be denied."))
    incoming.write(chats.set_access(subject, "allowed" if verb == "allow" else "denied"))
    who = await labels.decided_on(incoming, address)
    if verb == "deny":
        incoming.reply(with_names(t("{id} is denied.", id=who), who))
        return
    incoming.reply(with_names(t("{id} is allowed.", id=who), who))
    language = await incoming.read(chats.requested_in(subject))
    if language and subject != incoming.place.chat:  # they asked for access, and wait for the answer
        place = Place(subject, address)
        await identify(incoming.runtime, place, Person(subject, "", language))
        welcome = t("An admin has let you in. /help says how to ask.")
        incoming.write(outbox.post(place, Post(Text(welcome)), once=f"welcome:{subject}"))


async def _list(incoming: Incoming) -> None:
    """Show who has access. A group is shown only its own state, since the list is none of its business."""
    if not incoming.place.private:
        admitted = incoming.caller.group_admitted
        text = t("This group is admitted.") if admitted else t("This group is not admitted.")
        incoming.reply(text, _verdict_buttons(incoming.place.chat))
        return
    settings = incoming.runtime.settings
    stored = await incoming.read(chats.access_list())
    denied = {subject for subject, access in stored.items() if access == "denied"}
    allowed = {*stored, *map(str, settings.allowed_user_ids | settings.allowed_chat_ids)} - denied
    admins = [*map(str, await bot_admins(incoming.runtime))]
    names = await labels.of(incoming, [int(subject) for subject in {*admins, *allowed, *denied} - {"*"}])
    shown = {"*": "*"} | {str(subject): label for subject, label in names.items()}

    def listed(subjects: Iterable[str]) -> str:
        return ", ".join(sorted(shown[subject] for subject in subjects)) or "—"

    lines = [
        t("Bot admins: {ids}", ids=listed(admins)),
        t("Allowed: {ids}", ids=listed(allowed)),
        t("Denied: {ids}", ids=listed(denied)),
    ]
    incoming.reply(with_names("\n".join(lines), *names.values()))


async def membership_changed(runtime: Runtime, _: Lease, update: Update) -> list[Write]:
    change = update.my_chat_member
    if not change or change.chat.type == change.chat.CHANNEL:
        return []
    caller = await identify_at(runtime, change.chat.id, 0, reading.person(change.from_user))
    place = caller.place
    was_in = _is_in(change.old_chat_member)
    is_in = _is_in(change.new_chat_member)
    if place.private and caller.role is Role.STRANGER:  # who must not be able to leave records behind
        return []
    # A reminder from before an upgrade knows only the old id.
    writes = [chats.set_gone(chat, not is_in) for chat in {place.chat, place.address}]
    if not is_in:
        pending = await runtime.database.read(questions.pending(place))
        return [*writes, *(write for other in pending for write in questions.stop(place, other.run))]
    if was_in or place.private:
        return writes
    as_admin = change.new_chat_member.status == change.new_chat_member.ADMINISTRATOR
    job = Greet(place, caller.person, change.chat.title, as_admin)
    if change.chat.type == change.chat.SUPERGROUP and not caller.record.home:
        return [*writes, push_chore(f"greet:{place.address}", job, time.time() + UPGRADE_SECONDS)]
    upgraded = caller.record.home and not caller.record.gone
    return writes if upgraded else [*writes, *await _greeting(caller, job)]


def _is_in(member: ChatMember) -> bool:
    """A restricted member may be in the chat or not, and says which."""
    return getattr(member, "is_member", member.status not in (member.LEFT, member.BANNED))


async def greet(runtime: Runtime, lease: Lease, job: Greet) -> None:
    """Greet a group, unless the join has turned out to be an upgrade or the bot has been removed again."""
    caller = await identify_at(runtime, job.place.address, 0, job.author)
    writes = [] if caller.record.home or caller.record.gone else await _greeting(caller, job)
    await lease.finish(*writes)


async def _greeting(caller: Caller, job: Greet) -> list[Write]:
    text = how_to_ask(caller, job.as_admin)
    writes = caller.note_language()
    if not caller.group_admitted:
        text += "\n" + t("First a bot admin must admit this group. Its id is {id}.", id=caller.place.address)
        if "denied" not in (caller.record.chat_access, caller.record.user_access):
            writes += await _request(caller, job.title)
    return [*writes, *outbox.say(caller.place, text)]


FEATURE = Feature(
    commands=[
        Command(verb, partial(rule, verb=verb), description, "[ID]", Right.ADMINISTER, Role.BOT_ADMIN)
        for verb, description in [
            ("allow", "Admit a person or a group"),
            ("deny", "Shut out a person or a group"),
        ]
    ],
    buttons=[
        OnPress("request", request, right=None),
        OnPress(
            rf"(allow|deny):({ID})", lambda incoming, verb, who: rule(incoming, who, verb), Right.ADMINISTER
        ),
    ],
    jobs={Greet: greet},
    storage=Storage(
        keys={
            "name:CHAT": "the name of a person or group that a bot admin has decided on; one each",
            "usernames": "the bot's own, where getMe does not tell them; 10 minutes",
        }
    ),
    updates=UpdateHooks(intercept=guard, on_update={"my_chat_member": membership_changed}),
)
