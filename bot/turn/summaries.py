"""Summarising, as a chore beside the conversation: no question waits for it, and no history changes."""

import logging

from agent import summary
from agent.model import ModelError
from bot import confidence
from bot.access import visit
from bot.jobs import Summarise
from bot.quota import Account
from bot.runtime import Runtime
from bot.store import conversations
from bot.store.conversations import MAX_LOADED
from bot.store.queue import Lease
from bot.tools.scope import Scope
from bot.turn.setup import agent_for
from bot.turn.tab import Overspent, Tab

log = logging.getLogger(__name__)


async def summarise(runtime: Runtime, lease: Lease, job: Summarise) -> None:
    visitor = await visit(runtime, job.place, job.author)
    agent = await agent_for(Scope(visitor, lease))
    earlier, first = await runtime.database.read(conversations.summary(job.place))
    entries = await runtime.database.read(conversations.history(job.place, first, MAX_LOADED))
    transcript = [earlier, *confidence.for_the_chat(visitor, entries)]
    tab, folded = Tab(Account(visitor), lease), None
    try:
        async with tab.metering():
            folded = await summary.fold(agent.model, transcript, await agent.room())
    except (ModelError, Overspent) as error:
        log.warning("No summary for now; the next answer will try again. %s", error)
    finally:
        await tab.release()
    if not folded:
        await lease.finish()
        return
    await lease.finish(
        conversations.save_summary(
            job.place, folded.summary.text, first + folded.position - 1, folded.summary.trust
        )
    )
