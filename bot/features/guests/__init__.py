"""Answering a member in a chat that the bot is not in.

That chat's id is never read. In a chat between two people it is the other person's id, which would name that
person's own chat with the bot.
"""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

from telegram import CallbackQuery, Message, Update, User
from telegram.error import BadRequest, TelegramError

from agent import Agent
from agent.trust import mixed
from bot.ask import Ask, Content, Destination
from bot.chat import ID, Place
from bot.delivery.calls import Gone, toast
from bot.erasures import Erasure
from bot.feature import Feature, Storage
from bot.features.guests import surface
from bot.features.guests.surface import GuestSurface
from bot.intake import reading
from bot.intake.handlers import UpdateHooks
from bot.jobs import Job, dump_job, set_aside
from bot.language import t
from bot.markdown.text import Text
from bot.policy.access import Caller, Right, Role, identify
from bot.run import unattended
from bot.run.hooks import OwnSurface
from bot.run.prepare import Prepare, Scope
from bot.runtime import Runtime
from bot.store import questions
from bot.store.database import Database
from bot.store.ops import Write, reply
from bot.store.queue import DAY, Lease, aside_key, person_lane
from bot.view import notices
from bot.view.post import Post
from bot.worker import NotNow

SURFACE = "guest"
MAX_AT_ONCE = 3  # of one member's
NO_CHAT = -(1 << 53)  # Telegram's ids have 52 bits at most
AS_A_GUEST = (
    "You are a guest in someone else's chat, where all can read your answer. Keep it under 3,000 characters. "
    "You remember nothing of the chat, and can neither open nor send files."
)


@dataclass(frozen=True, slots=True)
class Visit(Job):
    """Shows the card, which the run that follows can then edit."""

    kind: ClassVar[str] = "visit"

    ask: Ask
    query: str

    def apology(self) -> str:
        return ""


def _place(member: int, run: str) -> Place:
    """Return a temporary conversation with the member's rights and options, whose address reaches no chat."""
    return Place(member, NO_CHAT - member, -1 - int(run))


async def summoned(runtime: Runtime, _: Lease, update: Update) -> list[Write]:
    message = update.guest_message
    if not (message and message.guest_query_id and message.from_user and reading.from_a_person(message)):
        return []
    run = str(update.update_id)
    person = reading.person(message.from_user)
    place = _place(person.id, run)
    caller = await identify(runtime, place, person)
    if caller.role is Role.DENIED:
        return []
    content = _content(message, runtime.bot.bot)
    refusal = await _refusal(caller, message, content)
    if refusal:
        with suppress(TelegramError, Gone, NotNow):  # one try, so that a stranger leaves nothing to store
            await surface.answer(runtime.bot, message.guest_query_id, Post(Text(refusal)))
        return []
    ask = Ask(run, place, person, content, time.time(), destination=Destination(SURFACE))
    jobs = [Visit(ask, message.guest_query_id), unattended.Sweep(run, place, person)]
    return [questions.add_pending(ask), *(questions.push_turn(place, job) for job in jobs)]


async def _refusal(caller: Caller, message: Message, content: Content) -> str:
    """Return why the question gets no answer, or an empty text if it does."""
    if message.sender_chat:
        return t("I cannot tell who you are. Ask me in your own name.")
    if caller.role < Role.MEMBER:
        return t("This bot is private. To ask for access, write to it directly.")
    if not content.text:
        return t("Reply to this message with your question.")
    pending = await caller.runtime.database.read(questions.pending(caller.place))
    if sum(other.topic < 0 for other in pending) >= MAX_AT_ONCE:
        return t("I am still on your other questions. Ask again when they are answered.")
    return ""


def _content(message: Message, me: User) -> Content:
    """Return the question with the message that it replies to, which is all the context that there is."""
    target = reading.replied(message)
    own = reading.words(message, me)
    quotation = reading.quotation(message, me)
    if target and reading.written_by(target, me) and not message.quote:  # whole, since no history has it
        quotation = f"[In reply to your message: {reading.words(target, me)}]"
    unread = any(each and reading.attachment(each) for each in (message, target))
    file_note = "[A file is attached that you cannot open here.]" if unread else ""
    content = Content("\n".join(filter(None, [quotation, *reading.notes(message), file_note, own])))
    if reading.passed_on(message):
        content = replace(content, typed="", trust=reading.trust(message, me))
    elif quotation:
        content = replace(content, typed=own)
    if quotation:
        content = replace(content, trust=mixed(content.trust, reading.trust(target, me)))
    return content


async def visit(runtime: Runtime, lease: Lease, job: Visit) -> None:
    """Show the card and queue the run.

    Telegram takes only one answer to a query. If its reply to that is lost, only a press can find the card.
    """
    ask = job.ask
    await identify(runtime, ask.place, ask.author)
    async with lease.sending:
        try:
            shown = await surface.answer(runtime.bot, job.query, surface.first_card(ask))
        except (BadRequest, Gone):
            await lease.finish(("SET", f"unanswered:{ask.run}", 1, "EX", 7 * DAY))
        else:
            destination = Destination(SURFACE, inline_message=shown)
            asking = dump_job(replace(ask, destination=destination, asked_at=time.time()))
            await lease.finish(("LINSERT", f"turns:lane:{ask.place.key}", "AFTER", lease.job, asking))


async def pressed(runtime: Runtime, lease: Lease, update: Update) -> list[Write]:
    query = update.callback_query
    if query and query.inline_message_id:
        await toast(runtime.bot, query.id, await _stop(runtime, lease, query, query.inline_message_id))
    return []


async def _stop(runtime: Runtime, lease: Lease, query: CallbackQuery, card: str) -> str:
    """Act on a press of Stop, and return what to tell whoever pressed."""
    person = reading.person(query.from_user)
    caller = await identify(runtime, Place.private_chat(person.id), person)
    found = re.fullmatch(rf"guest:({ID}):([0-9]{{1,18}})", query.data or "")
    if not found:
        return notices.stale_button()
    asker = int(found[1])
    run = found[2]
    if asker != person.id and not await caller.may(Right.MANAGE, asker):
        return notices.only_own()
    place = _place(asker, run)
    pending = questions.pending(place)
    lost = reply("EXISTS", f"unanswered:{run}")
    got = await runtime.database.gather(pending, lost)
    if got[lost]:
        with suppress(TelegramError, Gone, NotNow):
            await surface.edit(runtime.bot, card, Post(Text(set_aside())))
    elif any(other.run == run and other.topic == place.topic for other in got[pending]):
        await lease.commit(*questions.stop(place, run))
    else:
        return notices.stale_button()
    return t("Stopped.")


async def as_a_guest(_: None, scope: Scope, agent: Agent) -> Agent:
    caller = scope.caller
    told = [caller.runtime.settings.system_prompt, caller.record.defaults.get("prompt"), AS_A_GUEST]
    tools = [unattended.unattended(tool) for tool in agent.tools if unattended.self_contained(tool)]
    return replace(agent, tools=tools, instructions="\n".join(filter(None, told)))


async def erase(_: Database, erasure: Erasure) -> list[Write]:
    whole = erasure.reach == "chat" and erasure.place.private
    return [("DEL", aside_key("updates", person_lane(erasure.place.chat)))] if whole else []


FEATURE = Feature(
    surfaces=[OwnSurface(SURFACE, GuestSurface, Prepare(as_a_guest))],
    jobs={Visit: visit, unattended.Sweep: unattended.sweep},
    storage=Storage(
        keys={"unanswered:RUN": "marks a guest's question whose card could not be found or shown; 7 days"},
        erase=erase,
    ),
    updates=UpdateHooks(on_update={"guest_message": summoned, "callback_query": pressed}),
)
