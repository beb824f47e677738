"""Summarising, as a chore beside the conversation: no question waits for it, and no history changes."""

import logging
from collections.abc import Sequence

from agent import Agent, summary, window
from agent.model import ModelError
from agent.transcript import Entry, Summary, turns
from bot import quota
from bot.access import visit
from bot.jobs import Summarise
from bot.quota import Account
from bot.runtime import Runtime
from bot.store import conversations, usage
from bot.store.conversations import MAX_LOADED
from bot.store.queue import Lease
from bot.turn import billing
from bot.turn.setup import agent_for

log = logging.getLogger(__name__)


async def room_for(agent: Agent, transcript: Sequence[Entry]) -> int:
    """Many short turns count as a full window, so they are summarised before they stop being loaded."""
    room = await agent.room()
    if len(transcript) <= MAX_LOADED // 2:
        return room
    sent = window.standing(turns(transcript))
    return min(room, sum(window.size(window.past(turn, window.MAX_RESULT_TOKENS)) for turn in sent))


async def summarise(runtime: Runtime, lease: Lease, job: Summarise) -> None:
    visitor = await visit(runtime, job.place, job.author)
    agent = await agent_for(visitor, lease)
    earlier, first = await runtime.database.read(conversations.summary(job.place))
    transcript = [
        Summary(earlier),
        *await runtime.database.read(conversations.history(job.place, first, MAX_LOADED)),
    ]
    try:
        folded = await summary.fold(agent.model, transcript, room := await room_for(agent, transcript))
    except ModelError as error:
        log.warning("No summary for now; the next answer will try again. %s", error)
        folded = None
    if not folded:
        await lease.finish()
        return
    spent = billing.cost(Account(visitor), folded.reply, billing.likely_usage(room))
    await lease.finish(
        conversations.save_summary(job.place, folded.summary.text, first + folded.position - 1),
        usage.add(quota.day(runtime.settings), spent),
    )
