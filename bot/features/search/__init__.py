"""`search_history`: what was said in this chat, in any topic and before any /new."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from agent import Context, ToolError, ranking, tool
from agent.citations import Citation, cite
from agent.context import clock, window
from agent.guards import exposure
from agent.text.paging import page_tokens, split
from agent.tool import Output, in_thread
from agent.trust import mixed
from bot.chat import Place
from bot.erasures import Erasure
from bot.feature import Feature, Storage
from bot.features.search import finding, index, turn_text
from bot.features.search.dates import span
from bot.features.search.finding import Hit
from bot.jobs import Job
from bot.run.hooks import RunHooks, RunView
from bot.run.prepare import Scope
from bot.runtime import Runtime
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Write
from bot.store.queue import Lease, push_chore

MAX_UNINDEXED = 100  # entries; a search indexes what is left
ASKED_CHARS = 300
ANSWERED_CHARS = 500
NOTHING = "[Try other words, in the language that was used then.]"
CUT = '[Cut at "…": "turn:{}-{}"]'
READ_WHOLE = '[For all of it, search for the "turn:…" under a turn that is cut.]'
UNFINISHED = "[Part of this chat's history is still being indexed, and was not searched. Say so.]"
NO_ROOM = "[No room for {} more turns that match. Give other words or dates to see them.]"
# A query may name a turn by its topic and position, and a part of it. A parameter would cost every request.
ADDRESS = re.compile(r"turn:(\d{1,10})-(\d{1,10})(?:-(\d{1,6}))?")


@dataclass(frozen=True, slots=True)
class IndexHistory(Job):
    kind: ClassVar[str] = "indexhistory"

    place: Place

    def apology(self) -> str:
        return ""


@dataclass(frozen=True, slots=True)
class _Excerpt:
    text: str
    is_cut: bool


@tool(repeatable=True, trust="model")
async def search_history(query: str, context: Context, dates: str = "") -> Output:
    """Search what was said or decided earlier in this chat. dates: YYYY-MM-DD..YYYY-MM-DD"""
    scope: Scope = context.env
    # A result with no source is taken to quote anyone, so it always cites at least the asker.
    cite(Citation("turn", scope.ask.owner, scope.caller.place.topic))
    address = ADDRESS.fullmatch(query.strip())
    if address:
        topic, position, page = map(int, address.groups("1"))
        return await _whole(topic, position, page, context)
    if not (ranking.terms(query) or dates.strip()):
        raise ToolError("Give words that are particular to the subject, or dates.")
    found = await finding.find(scope.lease.database, scope.caller.place, query, *span(dates))
    if found.unindexed:
        await scope.lease.commit(*map(_chore, found.unindexed))
    budget = page_tokens(context.room) - window.tokens(UNFINISHED + NO_ROOM + READ_WHOLE)
    shown = await in_thread(_fitting_excerpts, found.hits, query, scope, budget)
    for hit in found.hits[: len(shown)]:
        _quote(hit, context)
    notes = []
    if not found.hits:
        notes.append(NOTHING)
    if len(shown) < len(found.hits):
        notes.append(NO_ROOM.format(len(found.hits) - len(shown)))
    if any(excerpt.is_cut for excerpt in shown):
        notes.append(READ_WHOLE)
    if found.unindexed:
        notes.append(UNFINISHED)
    text = "\n\n".join(excerpt.text for excerpt in shown)
    return Output(text or "Nothing found.", note="\n".join(notes))


def _fitting_excerpts(hits: list[Hit], query: str, scope: Scope, tokens: int) -> list[_Excerpt]:
    """Return the excerpts of as many hits as fit, and at least that of the best one."""
    if not hits:
        return []
    excerpts = [_excerpt(hit, query, scope) for hit in hits]
    # The best turn's answer comes whole if that crowds out no other turn.
    fuller = [_excerpt(hits[0], query, scope, turn_text.MAX_CHARS), *excerpts[1:]]
    if sum(window.tokens(excerpt.text) for excerpt in fuller) <= tokens:
        return fuller
    fitting: list[_Excerpt] = []
    for excerpt in excerpts:
        tokens -= window.tokens(excerpt.text)
        if tokens < 0 and fitting:
            break
        fitting.append(excerpt)
    return fitting


async def _whole(topic: int, position: int, page: int, context: Context) -> Output:
    """Return one page of a whole turn."""
    scope: Scope = context.env
    unknown = ToolError("No such turn. Search for its words again.")
    turn = await conversations.turn_at(
        scope.lease.database, replace(scope.caller.place, topic=topic), position
    )
    if not turn:
        raise unknown
    hit = Hit(turn, topic, position, None)
    sides = [
        (_asker(hit, scope), turn_text.asked(turn, whole=True)),
        ("You", turn_text.answered(turn, whole=True)),
    ]
    text = "\n".join(f"{who}: {said}" for who, said in sides if said)
    pages = await in_thread(split, text, page_tokens(context.room)) or [""]
    if not 1 <= page <= len(pages):
        raise unknown
    _quote(hit, context)
    heading = f"{_when(hit, scope)}, part {page} of {len(pages)}."
    more = f'[It goes on: search for "turn:{topic}-{position}-{page + 1}".]' if page < len(pages) else ""
    return Output(f"[{heading}]\n{pages[page - 1]}", note=more)


def _quote(hit: Hit, context: Context) -> None:
    """Record whose words the result holds, so that an erasure reaches it.

    An old answer may retell what its turn read, or any turn before it.
    """
    question = hit.turn.question
    context.quotes(mixed("unknown", exposure.read_in(hit.turn)))
    cite(Citation("turn", question.author_id, hit.topic, "" if question.author_id else question.author))
    cite(*(Citation("turn", quote.author_id, hit.topic) for quote in question.quoted))
    cite(*(part.source for part in question.attached if part.source))
    for step in hit.turn.steps:
        for result in step.results.values():
            cite(*result.sources)


def _excerpt(hit: Hit, query: str, scope: Scope, answer_chars: int = ANSWERED_CHARS) -> _Excerpt:
    sides = [
        (_asker(hit, scope), turn_text.asked(hit.turn), ASKED_CHARS),
        ("You", turn_text.answered(hit.turn), answer_chars),
    ]
    lines = []
    for who, said, limit in sides:
        if said:
            # On one line each, so that nobody's text can pass for another turn.
            lines.append(f"{who}: {' '.join(ranking.snippet(said, query, limit).split())}")
    is_cut = any(len(said) > limit for _, said, limit in sides)
    if is_cut:
        lines.append(CUT.format(hit.topic, hit.position))
    return _Excerpt(f"[{_when(hit, scope)}] " + "\n".join(lines), is_cut)


def _asker(hit: Hit, scope: Scope) -> str:
    question = hit.turn.question
    return "A reminder" if question.dictated else question.author or scope.caller.person.name


def _when(hit: Hit, scope: Scope) -> str:
    undated = f"undated, no later than {hit.no_later_than}" if hit.no_later_than else "undated"
    day = str(clock.day_of(hit.turn.question.time) or undated)
    return day if hit.topic == scope.caller.place.topic else f"{day}, another topic"


def _chore(place: Place) -> tuple[str | int, ...]:
    return push_chore(f"index:{place.key}", IndexHistory(place))


async def when_due(view: RunView) -> list[Write]:
    place = view.run.ask.place
    writes: list[Write] = [("SADD", conversations.topics_key(place), place.topic)] if place.topic else []
    if any(offered.name == search_history.name for offered in view.caller.options.tools):
        writes.append(("push_if_unindexed", place.key, MAX_UNINDEXED, *_chore(place)[1:]))
    return writes


async def index_history(runtime: Runtime, lease: Lease, job: IndexHistory) -> None:
    await index.catch_up(runtime.database, job.place, math.inf)
    await lease.finish()


async def erase(_: Database, erasure: Erasure) -> list[Write]:
    """Take a topic off the list. Its index is deleted together with its history: see index.lua."""
    gone = erasure.reach in ("idle", "topic")
    return [("SREM", conversations.topics_key(erasure.place), erasure.place.topic)] if gone else []


FEATURE = Feature(
    tools=[search_history],
    jobs={IndexHistory: index_history},
    storage=Storage(
        keys={
            "index:CONV": "how far a history is indexed, and each question's latest turn",
            "index:CONV:N": "the turns that have each word, in a stretch of a history; within the caps",
            "searchable:CHAT": "the topics that have a history",
        },
        lua=[Path(__file__).with_name("index.lua")],
        erase=erase,
    ),
    runs=RunHooks(on_end=when_due),
)
