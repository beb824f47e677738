"""Summarising, as a chore beside the conversation: no question waits for it, and no history changes."""

import logging
from dataclasses import dataclass
from itertools import chain, islice

from agent import Agent, summary
from agent.model import ModelError
from bot import confidence
from bot.access import meet
from bot.chat import Person, Place
from bot.feature import Feature
from bot.quota import Account
from bot.run.journal import Journal
from bot.run.prepare import plain_agent
from bot.run.tab import Overspent, Tab
from bot.runtime import Runtime
from bot.store import chapters, conversations
from bot.store.ops import Write
from bot.store.queue import Lease, push_chore

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Summarise:
    place: Place
    author: Person

    def apology(self) -> str:
        return ""


async def when_due(journal: Journal, agent: Agent) -> list[Write]:
    ask = journal.run.ask
    due = journal.turn.answer and summary.due(journal.transcript, await agent.room())
    return (
        [push_chore(conversations.summary_lane(ask.place), Summarise(ask.place, ask.author))] if due else []
    )


async def summarise(runtime: Runtime, lease: Lease, job: Summarise) -> None:
    caller = await meet(runtime, job.place, job.author)
    chapter = (await runtime.database.read(chapters.book(job.place))).open
    indices = list(islice(chain(*chapter.uncovered), conversations.MAX_LOADED))
    entries = await runtime.database.read(chapters.oldest_uncovered(job.place, chapter, len(indices)))
    transcript = [chapter.summary, *confidence.for_the_chat(caller, entries)]
    agent, tab, writes = plain_agent(caller), Tab(Account(caller), lease), []
    try:
        async with tab.metering():
            if made := await summary.fold(agent.model, transcript, await agent.room()):
                text, trust = made.summary.text, made.summary.trust
                writes = [conversations.save_summary(job.place, text, indices[made.position - 1], trust)]
    except (ModelError, Overspent) as error:
        log.warning("No summary for now; the next answer will try again. %s", error)
    finally:
        await tab.release()
    await lease.finish(*writes)


FEATURE = Feature(on_end=when_due, jobs={Summarise: summarise})
