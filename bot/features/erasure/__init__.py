"""/new, and /forget with its confirmation."""

import re
import secrets
import time
from dataclasses import replace

from bot.chat import ID, Place
from bot.delivery import outbox
from bot.erasures import Withdraw
from bot.feature import Feature, ProcessHooks, Storage
from bot.features.erasure import jobs, topics, withdrawal
from bot.features.erasure.jobs import Clear, Erase, Purge
from bot.intake import reading
from bot.intake.handlers import Command, OnPress, UpdateHooks
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import dump_job
from bot.language import t
from bot.markdown.text import Text
from bot.policy.access import Right, Role
from bot.records import dump, load
from bot.store import chats, conversations, questions
from bot.store.ops import Op, Write, reply
from bot.store.queue import push
from bot.view.post import Button, Keyboard, Post, grid

CONFIRM_SECONDS = 600
ON_A_PAGE = 8


async def new(incoming: Incoming, _: str) -> None:
    if await incoming.read(questions.turn_jobs(incoming.place)) >= 2 * questions.MAX_PENDING_A_CHAT:
        raise Declined(t("Too many questions are waiting here. Ask again when some are answered."))
    incoming.write(
        questions.push_turn(incoming.place, Clear(incoming.place, incoming.person, incoming.reply_to))
    )


async def forget(incoming: Incoming, whom: str) -> None:
    """Ask for a confirmation, and offer the chat's other topics if it has any."""
    if whom:
        await incoming.require(Right.ADMINISTER)
        if not re.fullmatch(ID, whom):
            raise Declined(t("Give a person's or a group's numeric id, or none for this conversation."))
        incoming.reply(_all_about(int(whom)), _buttons(whom))
        return
    place = incoming.place
    text = t("Delete this conversation's history, files, memories and reminders? This cannot be undone.")
    if place.topic:
        text += " " + t("This topic's settings go too.")
    elif not incoming.message.chat.is_forum:
        text += " " + t("This chat's settings go too.")
    known = await _topics_to_offer(incoming)
    if all(other == place for other in known):
        incoming.reply(text, _buttons("yes"))
        return
    more = [Button(t("Choose a topic"), "forget_topics:0")]
    deleted = []
    if not place.private:
        more.append(Button(t("The whole group"), "forget_group"))
        deleted = await topics.deleted(incoming.runtime, known)
    if not deleted:
        incoming.reply(text, (*_buttons("yes"), tuple(more)))
        return
    note = t("These topics seem to be deleted in Telegram, and go too:")
    lines = [text, "", note, *await _numbered(incoming, deleted, 1)]
    answer = f"also{secrets.token_hex(4)}"
    incoming.reply("\n".join(lines), (*_buttons(answer), tuple(more)))
    listed = dump([other.topic for other in deleted])
    incoming.write(("SET", f"forgetting:{answer}", listed, "EX", CONFIRM_SECONDS))


async def _topics_to_offer(incoming: Incoming) -> list[Place]:
    place = incoming.place
    if place.private:
        offers_topics = any(await incoming.read(conversations.topics(place)))
    else:  # a forum offers them in General, the one topic that cannot be deleted
        offers_topics = bool(incoming.message.chat.is_forum) and not place.topic
    return await topics.with_history(incoming.runtime.database, place) if offers_topics else []


async def choose_topic(incoming: Incoming, page: str) -> None:
    known = await topics.with_history(incoming.runtime.database, incoming.place)
    last_page = max(0, len(known) - 1) // ON_A_PAGE
    current = min(int(page), last_page)
    start = current * ON_A_PAGE
    shown = known[start : start + ON_A_PAGE]
    lines = await _numbered(incoming, shown, start + 1)
    numbers = [
        Button(str(number), f"forget_topic:{other.topic}") for number, other in enumerate(shown, start + 1)
    ]
    targets = {"◀": current - 1, "▶": current + 1}
    arrows = [Button(arrow, f"forget_topics:{to}") for arrow, to in targets.items() if 0 <= to <= last_page]
    text = "\n".join([t("The topics, by their first questions. Press the number of one to delete."), *lines])
    incoming.reply(text, (*grid(numbers, 4), *grid(arrows, 2), (Button(t("Cancel"), "forget:no"),)))


async def offer_topic(incoming: Incoming, topic: str) -> None:
    title = await incoming.read(topics.heading(replace(incoming.place, topic=int(topic))))
    text = t("Delete this topic's history, files, memories, reminders and settings? This cannot be undone.")
    incoming.reply(f"{text}\n{title}", _buttons(f"topic{topic}"))


async def offer_group(incoming: Incoming) -> None:
    text = t("Delete all that I keep of this group, in every topic? This cannot be undone.")
    incoming.reply(text, _buttons("group"))


async def _numbered(incoming: Incoming, places: list[Place], first: int) -> list[str]:
    headings = [topics.heading(place) for place in places]
    got = await incoming.gather(*headings)
    return [f"{number}. {got[heading]}" for number, heading in enumerate(headings, first)]


async def _open_to_outsider(incoming: Incoming) -> bool:
    """Whether this is someone who has lost access, and may still erase their own. A stranger has nothing."""
    place = incoming.place
    role = incoming.caller.role
    if role >= Role.MEMBER or not place.private:
        return False
    if role is Role.DENIED:
        return True
    keys = [f"conversation:{place.key}"]
    keys += [f"{kind}:{place.chat}" for kind in jobs.declared_keys(incoming.runtime, ":CHAT")]
    return await incoming.read(Op([("EXISTS", key) for key in keys], lambda *found: any(found)))


async def offer_to_outsider(incoming: Incoming) -> bool:
    """Let someone without access erase their own data.

    They get one offer at a time, so cannot keep the bot busy.
    """
    if incoming.command != "forget" or incoming.text or not await _open_to_outsider(incoming):
        return False
    person = incoming.person.id
    post = Post(Text(_all_about(person)), _buttons(str(person)), reply_to=incoming.reply_to)
    incoming.write(outbox.post(incoming.place, post, once=_offer(incoming), every=CONFIRM_SECONDS))
    return True


async def confirm(incoming: Incoming, answer: str) -> None:
    place = incoming.place
    message = incoming.message
    about_themselves = answer in ("no", str(incoming.person.id))
    if not (about_themselves and await _open_to_outsider(incoming)):
        await incoming.require(Right.OWN_CHAT)
    # A confirmation is about the data as it was, so it counts once, and not if it was left lying.
    rows = message.reply_markup.inline_keyboard if message.reply_markup else ()
    offered = any(button.callback_data == f"forget:{answer}" for row in rows for button in row)
    answered = f"forget:{place.address}:{message.message_id}:{reading.ephemeral_id(message)}"
    left_lying = time.time() - message.date.timestamp() > CONFIRM_SECONDS
    if not offered or left_lying or await incoming.read(reply("EXISTS", f"once:{answered}")):
        raise stale()
    if answer == "no":
        incoming.write(outbox.allow_again(_offer(incoming)))
        incoming.reply(t("Nothing was deleted."))
    else:
        incoming.write(await _job(incoming, answer))
        incoming.reply(t("Deleting…"))
    # A second press may come before the buttons are gone.
    incoming.write(("SET", f"once:{answered}", 1, "EX", CONFIRM_SECONDS))


async def _job(incoming: Incoming, answer: str) -> Write:
    """Queue the erasure that a confirmation's button names."""
    place = incoming.place
    person = incoming.person
    if answer == "yes":
        whole = not (place.topic or incoming.message.chat.is_forum)
        return questions.push_turn(place, Clear(place, person, 0, "chat" if whole else "conversation"))
    if answer.startswith("also"):
        listed = await incoming.read(reply("GET", f"forgetting:{answer}"))
        if not listed:
            raise stale()
        job = Clear(place, person, 0, "conversation", load(tuple[int, ...], listed))
        return questions.push_turn(place, job)
    if answer.startswith("topic"):
        topic = replace(place, topic=int(answer.removeprefix("topic")))
        return questions.push_turn(topic, Erase(place, person, 0, (topic,)))
    if answer == "group":
        return push("chores", "erase", dump_job(Erase(place, person, place.chat)))
    if not (place.private and int(answer) == person.id):
        await incoming.require(Right.ADMINISTER)
    subject = await incoming.read(chats.home(int(answer)))
    return push("chores", "erase", dump_job(Erase(place, person, subject)))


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
    buttons=[
        OnPress(rf"forget:(yes|no|also[0-9a-f]{{8}}|group|topic\d{{1,10}}|{ID})", confirm, right=None),
        OnPress(r"forget_topics:(\d{1,4})", choose_topic, Right.OWN_CHAT),
        OnPress(r"forget_topic:(\d{1,10})", offer_topic, Right.OWN_CHAT),
        OnPress("forget_group", offer_group, Right.OWN_CHAT),
    ],
    jobs={Clear: jobs.clear, Erase: jobs.erase, Purge: jobs.report, Withdraw: withdrawal.withdraw},
    storage=Storage(keys={"forgetting:ID": "the deleted topics that a /forget has named; 10 minutes"}),
    updates=UpdateHooks(intercept=offer_to_outsider),
    process=ProcessHooks(on_start=lambda spawn: spawn(jobs.apply_retention)),
)
