"""What a group said while the bot was listening."""

import time
from dataclasses import replace
from datetime import datetime

from agent import Agent, Context, ToolError, tool
from agent.documents.paging import page_tokens
from agent.tool import in_thread
from agent.transcript import last_turn
from bot.access import Caller
from bot.chat import Place
from bot.delivery import outbox
from bot.feature import Erasure, Feature, Switch
from bot.features.chat_log import pages
from bot.features.chat_log.pages import LogLine
from bot.features.settings import switch_command
from bot.intake.incoming import Incoming
from bot.language import t
from bot.run.prepare import Prepare, Scope
from bot.store.database import Database
from bot.store.ops import Write, dump, load, reply
from bot.store.queue import DAY
from bot.view.post import clip

MAX_LINES = 5000
LINES_AT_ONCE = 250
MAX_LINE_CHARS = 1000
KEPT_SECONDS = 2 * DAY
HEADING_TOKENS = 150
EMPTY = "The log has no messages from the past two days."


async def lines(database: Database, place: Place) -> dict[str, LogLine]:
    """Of all the chat's topics, oldest first, by their stored form."""
    found: dict[str, LogLine] = {}
    after = "-inf"
    while read := await database.read(
        reply("ZRANGEBYSCORE", f"heard:{place.chat}", after, "+inf", "WITHSCORES", "LIMIT", 0, LINES_AT_ONCE)
    ):
        found |= {stored: load(LogLine, stored) for stored in read[::2]}
        after = f"({read[-1]}"
    return found


async def overhear(incoming: Incoming) -> bool:
    place, person, at = incoming.place, incoming.person, incoming.message.date.timestamp()
    if incoming.caller.options.is_on("listen") and incoming.text:
        key, now = f"heard:{place.chat}", time.time_ns() // 1000
        opening = (first := incoming.message.reply_to_message) and first.forum_topic_created
        text, topic_name = clip(incoming.text, MAX_LINE_CHARS), clip(opening.name, 30) if opening else ""
        line = LogLine(at, place.topic, person.name, text, person.id, topic_name)
        incoming.write(
            ("ZADD", key, now, dump(line)), ("ZREMRANGEBYSCORE", key, 0, now - KEPT_SECONDS * 10**6)
        )
        incoming.write(("ZREMRANGEBYRANK", key, 0, -MAX_LINES - 1), ("EXPIRE", key, KEPT_SECONDS))
    return False


@tool(repeatable=True, trust="outside")
async def read_chat_log(
    context: Context, search: str = "", today: bool = False, all_topics: bool = False, page: int = 1
) -> str:
    """Read or search what people wrote in this group lately. Page 1 is newest."""
    scope: Scope = context.env
    zone, topic, now = scope.caller.options.timezone, scope.caller.place.topic, time.time()
    midnight = datetime.fromtimestamp(now, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    since = midnight.timestamp() if today else now - KEPT_SECONDS
    kept = list((await lines(scope.lease.database, scope.caller.place)).values())
    # Up to the question, so that the pages stay as they are while the group writes on.
    recent = [line for line in kept if since <= line.at <= scope.ask.asked_at]
    if not recent:
        earlier = sum(now - KEPT_SECONDS <= line.at < since for line in kept)
        return f"The log has nothing from today, and {earlier} earlier messages." if earlier else EMPTY
    here, notes = [line for line in recent if line.topic == topic], [f"It is now {pages.moment(now, zone)}."]
    heard = recent if all_topics or not here else here
    if not (here or all_topics):
        notes.append("Nothing was written in this topic, so this is from the others.")
    elif others := len(recent) - len(heard):
        notes.append(f"This topic only; all_topics=true adds {others} messages.")
    if len(kept) >= MAX_LINES and kept[0].at > since:
        notes.append(f"Say that the log is full, and has nothing before {pages.moment(kept[0].at, zone)}.")
    text = await in_thread(_read, heard, search, page, context)
    return f"{' '.join(notes)}\n{text}"


def _read(heard: list[LogLine], search: str, page: int, context: Context) -> str:
    caller: Caller = context.env.caller
    zone, tokens = caller.options.timezone, page_tokens(context.room)
    worded = pages.worded(heard, zone, any(line.topic != caller.place.topic for line in heard))
    if search.strip():
        return pages.matching(heard, worded, search, tokens - HEADING_TOKENS)
    # The rest of the room is for the question, the answer and the turn before.
    fitting = max(1, context.room * 3 // 4 // tokens)
    steps_left = max(0, caller.options.steps - len(last_turn(context.transcript).latest_steps))
    cut = pages.paged(worded, tokens - HEADING_TOKENS)
    if not 1 <= page <= len(cut):
        raise ToolError(f"The log has pages 1 to {len(cut)}.")
    heading = pages.coverage(heard, cut, page, max(page, min(fitting, page + steps_left)), zone)
    return "\n".join([heading, *(worded[number] for number in cut[page - 1])])


async def offer(_: None, scope: Scope, agent: Agent) -> Agent:
    return (
        replace(agent, tools=[*agent.tools, read_chat_log]) if scope.caller.options.is_on("listen") else agent
    )


def describe(caller: Caller) -> str:
    if not caller.options.is_on("listen"):
        return t("I keep no log of this group's messages.")
    hidden = " " + t("Privacy mode hides most messages from me unless I am an admin of this group.")
    return t("I keep a log of this group's messages.") + hidden * (
        not caller.runtime.bot.can_read_all_group_messages
    )


async def announce(incoming: Incoming, option: str, before: Caller) -> None:
    if not incoming.caller.options.is_on("listen"):
        incoming.write(("DEL", f"heard:{incoming.place.chat}"))
    elif not before.options.is_on("listen"):
        news = t(
            "👂 From now on I keep this group's last {count} messages, so that I can answer questions "
            "about the past two days. An admin can end this, and delete them, with /listen off.",
            count=MAX_LINES,
        )
        incoming.write(*outbox.say(incoming.place, news, droppable=False))


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    if erasure.reach not in ("person", "topic"):  # with the chat, the key goes whole
        return []
    found = (await lines(database, erasure.place)).items()
    key = f"heard:{erasure.place.chat}"
    return [("ZREM", key, stored) for stored, x in found if erasure.takes(x.topic, x.author_id, x.author)]


LISTEN = Switch(
    "listen",
    lambda: t("Listening"),
    describe,
    lambda: t("/listen is for groups, each of which decides for itself."),
)
FEATURE = Feature(
    commands=[switch_command(LISTEN, "Keep a log of a group")],
    switches=[LISTEN],
    on_message=overhear,
    on_option=announce,
    extra_tools=[read_chat_log],
    prepare=Prepare(offer),
    keys={"heard:CHAT": f"the log of /listen; {MAX_LINES} lines, for 2 days"},
    erase=erase,
)
