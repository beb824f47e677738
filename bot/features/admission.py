"""Strangers, admission, and the bot's own comings and goings."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from telegram import Update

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
    """Takes the one-time link, which makes the first admin, and turns outsiders away."""
    linked = incoming.command == "start" and incoming.text and incoming.place.private
    claim = chats.claim_admin(incoming.text, incoming.person.id)
    if (
        linked
        and not incoming.runtime.settings.admin_user_ids
        and (await incoming.lease.commit(claim))[claim]
    ):
        incoming.write(command_menus.refresh(), *incoming.caller.note_language())
        incoming.reply(t("You are this bot's admin now. Send me a question, or see /help."))
        return True
    if incoming.caller.role < Role.MEMBER and incoming.for_me:
        _turn_away(incoming)
    return False


def _turn_away(incoming: Incoming) -> None:
    """Once a day, so that a stranger cannot make the bot talk."""
    place, person = incoming.place, incoming.person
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
    if not (writes := await _request(incoming.caller, incoming.message.chat.title)):
        raise Declined(t("The admins have been asked already, or there are none yet."))
    incoming.write(*writes)
    incoming.reply(t("I have asked the admins. Your id is {id}.", id=incoming.person.id), personal=True)


async def _request(caller: Caller, title: str | None) -> list[Write]:
    runtime, person, subject = caller.runtime, caller.person, caller.place.chat
    admins = await admin_languages(runtime)
    asked_before = await runtime.database.read(chats.requested_in(subject))
    if asked_before or not admins:
        return []
    writes = [chats.note_request(subject, caller.language)]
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


async def rule(incoming: Incoming, text: str, verb: str) -> None:
    if text and not re.fullmatch(ID, text):
        raise Declined(t("Give a numeric id, or send this as a reply to the person's message."))
    if not (address := int(text) if text else incoming.replied_person):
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
    if (spoken := await incoming.read(chats.requested_in(subject))) and subject != incoming.place.chat:
        place = Place(subject, address)
        await identify(incoming.runtime, place, Person(subject, "", spoken))
        welcome = t("An admin has let you in. /help says how to ask.")
        incoming.write(outbox.post(place, Post(Text(welcome)), once=f"welcome:{subject}"))


async def _list(incoming: Incoming) -> None:
    """In a group, only that group's state: the list is nobody else's business."""
    if not incoming.place.private:
        admitted = incoming.caller.group_admitted
        text = t("This group is admitted.") if admitted else t("This group is not admitted.")
        incoming.reply(text, _verdict_buttons(incoming.place.chat))
        return
    settings, stored = incoming.runtime.settings, await incoming.read(chats.access_list())
    denied = {subject for subject, access in stored.items() if access == "denied"}
    allowed = {*stored, *map(str, settings.allowed_user_ids | settings.allowed_chat_ids)} - denied
    admins = [*map(str, await bot_admins(incoming.runtime))]
    names = await labels.of(incoming, [int(x) for x in {*admins, *allowed, *denied} - {"*"}])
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
    if not (change := update.my_chat_member) or change.chat.type == change.chat.CHANNEL:
        return []
    caller = await identify_at(runtime, change.chat.id, 0, reading.person(change.from_user))
    place = caller.place
    was_in, is_in = (
        getattr(member, "is_member", member.status not in (member.LEFT, member.BANNED))
        for member in (change.old_chat_member, change.new_chat_member)
    )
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


async def greet(runtime: Runtime, lease: Lease, job: Greet) -> None:
    """Unless the join has turned out to be an upgrade, or is undone."""
    caller = await identify_at(runtime, job.place.address, 0, job.author)
    await lease.finish(*([] if caller.record.home or caller.record.gone else await _greeting(caller, job)))


async def _greeting(caller: Caller, job: Greet) -> list[Write]:
    text, writes = how_to_ask(caller, job.as_admin), caller.note_language()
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
