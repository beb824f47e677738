"""/new, and /forget with its confirmation."""

import re
import time

from bot.access import Right, Role
from bot.chat import ID
from bot.delivery import outbox
from bot.feature import Command, Feature, OnPress
from bot.features.erasure import jobs
from bot.features.erasure.jobs import Clear, Erase, Purge
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import dump_job
from bot.language import t
from bot.store import chats, questions
from bot.store.ops import Op
from bot.store.queue import forget_once, push
from bot.view.post import Button, Keyboard, Post
from bot.view.text import Text

CONFIRM_SECONDS = 600


async def new(incoming: Incoming, _: str) -> None:
    if await incoming.read(questions.turn_jobs(incoming.place)) >= 2 * questions.MAX_PENDING_A_CHAT:
        raise Declined(t("Too many questions are waiting here. Ask again when some are answered."))
    incoming.write(
        questions.push_turn(incoming.place, Clear(incoming.place, incoming.person, incoming.reply_to))
    )


async def forget(incoming: Incoming, whom: str) -> None:
    if whom:
        await incoming.require(Right.ADMINISTER)
        if not re.fullmatch(ID, whom):
            raise Declined(t("Give a person's or a group's numeric id, or none for this conversation."))
        incoming.reply(_all_about(int(whom)), _buttons(whom))
        return
    text = t("Delete this conversation's history, files, memories and reminders? This cannot be undone.")
    if incoming.place.topic:
        text += " " + t("This topic's settings go too.")
    elif not incoming.message.chat.is_forum:
        text += " " + t("This chat's settings go too.")
    incoming.reply(text, _buttons("yes"))


async def _open_to_outsider(incoming: Incoming) -> bool:
    """Someone who has lost access may still erase their own. A stranger has nothing to erase."""
    place, role = incoming.place, incoming.caller.role
    if role >= Role.MEMBER or not place.private:
        return False
    keys = [
        f"conversation:{place.key}",
        *(f"{k}:{place.chat}" for k in jobs.declared_keys(incoming.runtime, ":CHAT")),
    ]
    return role is Role.DENIED or await incoming.read(
        Op([("EXISTS", k) for k in keys], lambda *got: any(got))
    )


async def offer_to_outsider(incoming: Incoming) -> bool:
    """One offer at a time, so that they cannot keep the bot busy."""
    if incoming.command != "forget" or incoming.text or not await _open_to_outsider(incoming):
        return False
    person = incoming.person.id
    post = Post(Text(_all_about(person)), _buttons(str(person)), reply_to=incoming.reply_to)
    incoming.write(outbox.post(incoming.place, post, once=_offer(incoming), every=CONFIRM_SECONDS))
    return True


async def confirm(incoming: Incoming, answer: str) -> None:
    place, message, person = incoming.place, incoming.message, incoming.person
    if answer not in ("no", str(person.id)) or not await _open_to_outsider(incoming):
        await incoming.require(Right.OWN_CHAT)
    # A confirmation is about the data as it was, so it counts once, and not if it was left lying.
    rows = message.reply_markup.inline_keyboard if message.reply_markup else ()
    unanswered = any(button.callback_data == f"forget:{answer}" for row in rows for button in row)
    if not unanswered or time.time() - message.date.timestamp() > CONFIRM_SECONDS:
        raise stale()
    if answer == "no":
        incoming.write(forget_once(_offer(incoming)))
        incoming.reply(t("Nothing was deleted."))
        return
    if answer == "yes":
        job = Clear(place, person, 0, "conversation" if place.topic or message.chat.is_forum else "chat")
        incoming.write(questions.push_turn(place, job))
    else:
        if not (place.private and int(answer) == person.id):
            await incoming.require(Right.ADMINISTER)
        subject = await incoming.read(chats.home(int(answer)))
        incoming.write(push("chores", "erase", dump_job(Erase(place, person, subject))))
    incoming.reply(t("Deleting…"))


def _all_about(subject: int) -> str:
    return t(
        "Delete the conversations, files, memories, reminders and settings of {id}, in every chat? "
        "This cannot be undone.",
        id=subject,
    )


def _buttons(answer: str) -> Keyboard:
    return ((Button(t("Delete"), f"forget:{answer}"), Button(t("Cancel"), "forget:no")),)


def _offer(incoming: Incoming) -> str:
    return f"forget:{incoming.person.id}"


FEATURE = Feature(
    commands=[
        Command("new", new, "Start a new conversation", menu=Role.MEMBER, aliases=["reset"]),
        Command("forget", forget, "Delete all about the conversation", "[ID]", Right.OWN_CHAT),
    ],
    buttons=[OnPress(rf"forget:(yes|no|{ID})", confirm, right=None)],
    intercept=offer_to_outsider,
    jobs={Clear: jobs.clear, Erase: jobs.erase, Purge: jobs.report},
)
