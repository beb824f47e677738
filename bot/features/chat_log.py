"""What a group said while the bot was listening."""

import time
from dataclasses import dataclass, replace
from datetime import datetime

from agent import Agent, Context, tool, window
from agent.documents.paging import page_tokens
from bot.access import Caller
from bot.chat import Place
from bot.delivery import outbox
from bot.feature import Erasure, Feature, Switch
from bot.features.settings import switch_command
from bot.intake.incoming import Incoming
from bot.language import t
from bot.run.prepare import Prepare, Scope
from bot.store.database import Database
from bot.store.ops import Op, Write, dump, load
from bot.store.queue import DAY
from bot.view.post import clip

MAX_LINES = 300
MAX_LINE_CHARS = 1000
KEPT_SECONDS = 2 * DAY


@dataclass(frozen=True, slots=True)
class LogLine:
    at: float
    topic: int
    author: str
    text: str
    author_id: int = 0


def lines(place: Place) -> Op[dict[str, LogLine]]:
    """Of all the chat's topics, oldest first, by their stored form."""
    return Op([("ZRANGE", f"heard:{place.chat}", 0, -1)], lambda got: {s: load(LogLine, s) for s in got})


async def overhear(incoming: Incoming) -> bool:
    place, person, at = incoming.place, incoming.person, incoming.message.date.timestamp()
    if incoming.caller.options.is_on("listen") and incoming.text:
        key, now = f"heard:{place.chat}", time.time_ns() // 1000
        line = LogLine(at, place.topic, person.name, clip(incoming.text, MAX_LINE_CHARS), person.id)
        incoming.write(
            ("ZADD", key, now, dump(line)), ("ZREMRANGEBYSCORE", key, 0, now - KEPT_SECONDS * 10**6)
        )
        incoming.write(("ZREMRANGEBYRANK", key, 0, -MAX_LINES - 1), ("EXPIRE", key, KEPT_SECONDS))
    return False


@tool(repeatable=True, trust="outside")
async def read_chat_log(context: Context, page: int = 1) -> str:
    """Read what people wrote in this group lately, to summarise it or find something. Page 1 is newest."""
    scope: Scope = context.env
    zone, now = scope.caller.options.timezone, time.time()
    pages: list[list[str]] = []
    room = 0
    for heard in reversed((await scope.lease.database.read(lines(scope.caller.place))).values()):
        if heard.at > now - KEPT_SECONDS and heard.topic == scope.caller.place.topic:
            line = f"[{datetime.fromtimestamp(heard.at, zone):%a %H:%M}] {heard.author}: {heard.text}"
            if room < window.tokens(line):
                pages.append([])
                room = page_tokens(context.room)
            pages[-1].append(line)
            room -= window.tokens(line)
    if not 1 <= page <= len(pages):
        return f"The log has {len(pages)} pages." if pages else "Nothing has been written here lately."
    heading = f"Page {page} of {len(pages)}. It is now {datetime.fromtimestamp(now, zone):%a %H:%M}."
    return "\n".join([heading, *reversed(pages[page - 1])])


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
    found = (await database.read(lines(erasure.place))).items()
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
