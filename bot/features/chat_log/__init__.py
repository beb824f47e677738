"""What a group said while the bot was listening."""

import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from agent import Agent, Context, ToolError, tool
from agent.citations import Citation, cite
from agent.text.paging import page_tokens
from agent.tool import Output, in_thread
from agent.transcript import last_turn
from bot.delivery import outbox
from bot.delivery.calls import group_admins
from bot.erasures import Erasure, Withdraw
from bot.feature import Feature, Storage, Switch
from bot.features.chat_log import log_pages, log_store
from bot.features.chat_log.log_pages import LogLine
from bot.features.chat_log.log_store import KEPT_SECONDS, lines
from bot.features.settings import switch_command
from bot.intake.handlers import UpdateHooks
from bot.intake.incoming import Incoming
from bot.language import t
from bot.policy.access import Caller
from bot.run.hooks import RunHooks
from bot.run.prepare import Prepare, Scope
from bot.store import conversations

MAX_LINES = 5000
HEADING_TOKENS = 220
EMPTY = "The log has no messages from the past two days."
LACKS = "It lacks messages to and from bots, and what is in files, photos and voice notes."
HIDDEN = "Privacy mode hides most of this group's messages from you. Say so in your answer."


async def overhear(incoming: Incoming) -> bool:
    if incoming.caller.options.is_on("listen"):
        await log_store.add(incoming, MAX_LINES)
    return False


@tool(repeatable=True, trust="outside")
async def read_chat_log(
    context: Context, search: str = "", today: bool = False, all_topics: bool = False, page: int = 1
) -> Output:
    """Read or search what people wrote in this group lately. Page 1 is newest."""
    scope: Scope = context.env
    zone = scope.caller.options.timezone
    topic = scope.caller.place.topic
    now = time.time()
    midnight = datetime.fromtimestamp(now, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    since = midnight.timestamp() if today else now - KEPT_SECONDS
    kept = list((await lines(scope.lease.database, scope.caller.place)).values())
    cite(
        *{Citation("log", line.author_id, line.topic, "" if line.author_id else line.author) for line in kept}
    )
    hidden = [] if await _hears_all(scope.caller) else [HIDDEN]
    # Up to the question, so that the pages stay as they are while the group writes on.
    recent = [line for line in kept if since <= line.at <= scope.ask.asked_at]
    if not recent:
        earlier = sum(now - KEPT_SECONDS <= line.at < since for line in kept)
        nothing = f"The log has nothing from today, and {earlier} earlier messages." if earlier else EMPTY
        return Output(nothing, note=" ".join(hidden))
    here = [line for line in recent if line.topic == topic]
    notes = [f"It is now {log_pages.moment(now, zone)}."]
    heard = recent if all_topics or not here else here
    if not (here or all_topics):
        notes.append("The log has nothing from this topic, so this is from the others.")
    elif len(heard) < len(recent):
        notes.append(f"This topic only; all_topics=true adds {len(recent) - len(heard)} messages.")
    if len(kept) >= MAX_LINES and kept[0].at > since:
        notes.append(
            f"Say that the log is full, and has nothing before {log_pages.moment(kept[0].at, zone)}."
        )
    elif kept[0].at > since:
        notes.append(f"The log begins at {log_pages.moment(kept[0].at, zone)}.")
    read = await in_thread(_read, heard, kept, search, page, context)
    return Output(read.text, note=f"[{' '.join([*notes, LACKS, *hidden, read.note]).strip()}]")


async def _hears_all(caller: Caller) -> bool:
    bot = caller.runtime.bot
    return bot.can_read_all_group_messages or bot.id in await group_admins(bot, caller.place)


def _read(heard: list[LogLine], kept: list[LogLine], search: str, page: int, context: Context) -> Output:
    """Return one page of the `heard` lines, or those that match. A reply may quote any of the `kept` ones."""
    caller: Caller = context.env.caller
    zone = caller.options.timezone
    tokens = page_tokens(context.room)
    with_topics = any(line.topic != caller.place.topic for line in heard)
    worded = log_pages.worded(heard, {line.id: line for line in kept}, zone, with_topics)
    if search.strip():
        return Output(log_pages.matching(heard, worded, search, tokens - HEADING_TOKENS))
    # The rest of the room is for the question, the answer and the turn before.
    fitting_pages = max(1, context.room * 3 // 4 // tokens)
    steps_left = max(0, caller.options.steps - len(last_turn(context.transcript).latest_steps))
    pages = log_pages.paged(worded, tokens - HEADING_TOKENS)
    if not 1 <= page <= len(pages):
        raise ToolError(f"The log has pages 1 to {len(pages)}.")
    last_readable = max(page, min(fitting_pages, page + steps_left))
    note = log_pages.how_to_go_on(heard, pages, page, last_readable, zone)
    heading = log_pages.coverage(heard, pages, page)
    return Output("\n".join([heading, *(worded[number] for number in pages[page - 1])]), note=note)


async def offer(_: None, scope: Scope, agent: Agent) -> Agent:
    if not scope.caller.options.is_on("listen"):
        return agent
    return replace(agent, tools=[*agent.tools, read_chat_log])


def describe(caller: Caller) -> str:
    if not caller.options.is_on("listen"):
        return t("I keep no log of this group's messages.")
    text = t("I keep a log of this group's messages.")
    if not caller.runtime.bot.can_read_all_group_messages:
        text += " " + t("Privacy mode hides most messages from me unless I am an admin of this group.")
    return text


async def announce(incoming: Incoming, option: str, before: Caller) -> None:
    """Tell the group when listening begins. When it ends, delete the log and whatever quotes it."""
    if not incoming.caller.options.is_on("listen"):
        incoming.write(("DEL", f"heard:{incoming.place.chat}"))
        if before.options.is_on("listen"):
            place = incoming.place
            incoming.write(Withdraw(place, (Erasure(place, "log"),), (place,)).queued())
            incoming.write(conversations.note_erasure())
    elif not before.options.is_on("listen"):
        news = t(
            "👂 From now on I keep this group's last {count} messages, so that I can answer questions "
            "about the past two days. An admin can end this, and delete them, with /listen off.",
            count=MAX_LINES,
        )
        incoming.write(*outbox.say(incoming.place, news, droppable=False))


LISTEN = Switch(
    "listen",
    lambda: t("Listening"),
    describe,
    lambda: t("/listen is for groups, each of which decides for itself."),
)
FEATURE = Feature(
    commands=[switch_command(LISTEN, "Keep a log of a group")],
    switches=[LISTEN],
    on_option=announce,
    extra_tools=[read_chat_log],
    storage=Storage(
        keys={"heard:CHAT": f"the log of /listen; {MAX_LINES} lines, for 2 days"},
        lua=[Path(__file__).with_name("log.lua")],
        erase=log_store.erase,
    ),
    updates=UpdateHooks(on_message=overhear, on_update={"edited_message": log_store.follow_edit}),
    runs=RunHooks(prepare=Prepare(offer)),
)
