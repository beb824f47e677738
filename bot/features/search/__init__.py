"""`search_history`: what was said in this chat, in any topic and before any /new."""

import math
from dataclasses import dataclass

from agent import Agent, Context, ToolError, clock, ranking, sight, tool, window
from agent.documents.paging import page_tokens
from agent.tool import in_thread
from agent.trust import mixed
from bot.chat import Place
from bot.feature import Erasure, Feature
from bot.features.search import finding, index, words
from bot.features.search.dates import span
from bot.features.search.finding import Hit
from bot.run.journal import Journal
from bot.run.prepare import Scope
from bot.runtime import Runtime
from bot.store.database import Database
from bot.store.ops import Write
from bot.store.queue import Lease, push_chore

MAX_UNINDEXED = 100  # entries; a search indexes what is left
ASKED_CHARS, ANSWERED_CHARS = 300, 500
NOTHING = "Nothing found. Try other words, in the language that was used then."
UNFINISHED = "Part of this chat's history is still being indexed, and was not searched. Say so."


@dataclass(frozen=True, slots=True)
class IndexHistory:
    place: Place

    def apology(self) -> str:
        return ""


@tool(repeatable=True, trust="model")
async def search_history(query: str, context: Context, dates: str = "") -> str:
    """Search what was said or decided earlier in this chat. dates: YYYY-MM-DD..YYYY-MM-DD"""
    scope: Scope = context.env
    if not (ranking.terms(query) or dates.strip()):
        raise ToolError("Give words that are particular to the subject, or dates.")
    found = await finding.find(scope.lease.database, scope.caller.place, query, *span(dates))
    if found.unindexed:
        await scope.lease.commit(*map(_chore, found.unindexed))
    shown, room = list[str](), page_tokens(context.room) - window.tokens(UNFINISHED)
    texts = await in_thread(lambda: [_worded(each, query, scope) for each in found.hits])
    for hit, text in zip(found.hits, texts, strict=True):
        if (room := room - window.tokens(text)) < 0 and shown:
            break
        shown.append(text)
        # An old answer may retell what its turn read, or any turn before it.
        context.quotes(mixed("unknown", sight.read_in(hit.turn)))
    return "\n\n".join([*(shown or [NOTHING]), *([UNFINISHED] if found.unindexed else [])])


def _worded(hit: Hit, query: str, scope: Scope) -> str:
    question, caller = hit.turn.question, scope.caller
    undated = f"undated, no later than {hit.no_later_than}" if hit.no_later_than else "undated"
    when = f"{clock.day_of(question.time) or undated}{', another topic' * (hit.topic != caller.place.topic)}"
    author = "A reminder" if question.dictated else question.author or caller.person.name
    sides = (author, words.asked(hit.turn), ASKED_CHARS), ("You", words.answered(hit.turn), ANSWERED_CHARS)
    # On one line each, so that nobody's text can pass for another turn.
    lines = [f"{who}: {' '.join(ranking.snippet(text, query, n).split())}" for who, text, n in sides if text]
    return f"[{when}] " + "\n".join(lines)


def _chore(place: Place) -> tuple[str | int, ...]:
    return push_chore(f"index:{place.key}", IndexHistory(place))


async def when_due(journal: Journal, _: Agent) -> list[Write]:
    place = journal.run.ask.place
    writes: list[Write] = [("SADD", finding.topics_key(place), place.topic)] if place.topic else []
    if any(offered.name == search_history.name for offered in journal.caller.options.tools):
        writes.append(("push_if_unindexed", place.key, MAX_UNINDEXED, *_chore(place)[1:]))
    return writes


async def index_history(runtime: Runtime, lease: Lease, job: IndexHistory) -> None:
    await index.catch_up(runtime.database, job.place, math.inf)
    await lease.finish()


async def erase(_: Database, erasure: Erasure) -> list[Write]:
    """The index itself goes in the very step that takes entries from its history: see index.lua."""
    gone = erasure.reach in ("idle", "topic")
    return [("SREM", finding.topics_key(erasure.place), erasure.place.topic)] if gone else []


FEATURE = Feature(
    tools=[search_history],
    on_end=when_due,
    jobs={IndexHistory: index_history},
    keys={
        "index:CONV": "how far a history is indexed, and each question's latest turn; as long as the history",
        "index:CONV:N": "the turns that have each word, in a stretch of a history; counts toward the caps",
        "searchable:CHAT": "the topics that have a history",
    },
    erase=erase,
)
