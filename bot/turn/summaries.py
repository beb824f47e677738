"""Summarising, as a chore beside the conversation: no question waits for it, and no history changes."""

import logging

from agent import summary
from agent.model import ModelError
from agent.transcript import Summary
from bot import quota
from bot.access import visit
from bot.jobs import Summarise
from bot.quota import Account
from bot.runtime import Runtime
from bot.store import conversations, usage
from bot.store.conversations import MAX_LOADED
from bot.store.queue import Lease
from bot.tools.scope import Scope
from bot.turn import billing
from bot.turn.setup import agent_for

log = logging.getLogger(__name__)


async def summarise(runtime: Runtime, lease: Lease, job: Summarise) -> None:
    visitor = await visit(runtime, job.place, job.author)
    agent = await agent_for(Scope(visitor, lease))
    earlier, first = await runtime.database.read(conversations.summary(job.place))
    transcript = [
        Summary(earlier),
        *await runtime.database.read(conversations.history(job.place, first, MAX_LOADED)),
    ]
    try:
        folded = await summary.fold(agent.model, transcript, room := await agent.room())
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
