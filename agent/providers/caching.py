"""Decides how long a provider is asked to keep a request in its cache.

A longer life costs more to write. So a chat gets it only if that would have been cheaper over its own pauses.
"""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from agent.context import clock, window
from agent.context.openings import has_outline
from agent.model import Request
from agent.providers.limits import input_tokens
from agent.providers.wires.wire import MARK, Json, Marks
from agent.transcript import Question, Reply, Usage

# Prices are multiples of that of plain input. These two are the same at Anthropic and at OpenAI.
READ = 0.1
WRITE = 1.25
MARGIN = 2  # how many times the savings so far must cover the surcharge on the whole chat


@dataclass(frozen=True)
class Lifetimes:
    usual: timedelta
    long: timedelta
    long_write: float  # the price of a write that is kept for long


ANTHROPIC = Lifetimes(timedelta(minutes=5), timedelta(hours=1), 2)
OPENAI = Lifetimes(timedelta(minutes=30), timedelta(hours=12), 2.5)
HOUR_MARK = MARK | {"ttl": "1h"}


def claude_marks(request: Request) -> Marks:
    """Mark the system prompt, and for an hour also the earlier turns.

    The turn under way is never kept for an hour, since later requests carry it shortened. The turn before
    it has a mark at each end, as Claude looks back only twenty blocks for what it has cached.
    """
    if not long_life_pays(request, ANTHROPIC):
        return Marks(MARK)
    starts = list(_times(request))
    return Marks(HOUR_MARK, {start - 1: HOUR_MARK for start in starts[-2:] if start})


def openai_fields(request: Request, model_id: str) -> Json:
    """Route requests with one system prompt to one cache, and keep a turn's first request for long."""
    fields: Json = {
        "prompt_cache_key": hashlib.sha256(request.system.encode(errors="replace")).hexdigest()[:16]
    }
    last = request.messages[-1]
    stays_as_it_is = isinstance(last, Question) and last.time and not (last.images or has_outline(last))
    if stays_as_it_is and _charges_for_writes(request, model_id) and long_life_pays(request, OPENAI):
        fields["prompt_cache_options"] = {"ttl": "12h"}
    return fields


def _charges_for_writes(request: Request, model_id: str) -> bool:
    """Older models do not. They keep a cache for up to a day unasked, and refuse to be given a lifetime."""
    replies = (message for message in request.messages if isinstance(message, Reply))
    return any(reply.model.endswith(model_id) and reply.usage.cache_write_tokens for reply in replies)


def long_life_pays(request: Request, lifetimes: Lifetimes) -> bool:
    """Bill the earlier turns in both ways. The turn under way plays no part, so all its steps agree."""
    times = _times(request)
    if len(times) < 2:
        return False
    cached = input_tokens(Request(request.system, request.messages[: min(times)], request.tools))
    surcharge = lifetimes.long_write - WRITE
    saved = -surcharge * cached
    shifting = False
    missing = False
    for start, end in pairwise(times):
        added = window.size(request.messages[start:end])
        pause = times[end] - times[start]
        before = _first_usage(request, start)
        after = _first_usage(request, end)
        if before.input_tokens and after.input_tokens and end != max(times):
            # A request that hardly grew had lost its oldest turns, and so could not use the cache.
            shifting = after.input_tokens - before.input_tokens < added / 4
            # A miss within the cache's life shows that the tools or the system prompt change between turns.
            if pause < (lifetimes.long if before.long_write_tokens else lifetimes.usual):
                missing = bool(after.cache_write_tokens and not after.cached_tokens)
        saved -= surcharge * added
        if shifting or missing or pause > lifetimes.long:
            saved -= surcharge * cached
        elif pause > lifetimes.usual:
            saved += (WRITE - READ) * cached
        cached += added
    # One surcharge is lost when the chat ends, and a few pauses may be chance.
    return saved > MARGIN * surcharge * cached


def _first_usage(request: Request, start: int) -> Usage:
    """Return what the first request for the question at `start` used, or nothing if that is unknown."""
    following = request.messages[start + 1 : start + 2]
    return next((reply.usage for reply in following if isinstance(reply, Reply)), Usage())


def _times(request: Request) -> dict[int, datetime]:
    """Return when each turn began, by the position of its question."""
    times = {}
    for at, message in enumerate(request.messages):
        moment = clock.local_time(message.time) if isinstance(message, Question) else None
        if moment:
            times[at] = moment
    return times
