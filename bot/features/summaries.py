"""Summarising, as a chore beside the conversation: no question waits for it, and no history changes."""

import logging
from dataclasses import dataclass
from itertools import chain, islice
from typing import ClassVar

from agent import Agent, summary
from agent.model import ModelError
from agent.transcript import Entry
from bot.ask import Ask, Content
from bot.chat import Person, Place
from bot.feature import Feature
from bot.jobs import Job
from bot.policy import private_results
from bot.policy.access import Caller, identify
from bot.policy.quota import Account
from bot.policy.spending import Overspent, SpendMeter
from bot.run.hooks import RunHooks, RunView, prepares_for
from bot.run.prepare import Scope, agent_for, loading, plain_agent
from bot.runtime import Runtime
from bot.store import chapters, conversations
from bot.store.ops import Write
from bot.store.queue import Lease, push_chore

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Summarise(Job):
    kind: ClassVar[str] = "summarise"

    place: Place
    author: Person

    def apology(self) -> str:
        return ""


async def when_due(view: RunView) -> list[Write]:
    if not view.turn.answer or not summary.due(view.transcript, await view.agent.room()):
        return []
    ask = view.run.ask
    return [push_chore(conversations.summary_lane(ask.place), Summarise(ask.place, ask.author))]


async def summarise(runtime: Runtime, lease: Lease, job: Summarise) -> None:
    caller = await identify(runtime, job.place, job.author)
    chapter = (await runtime.database.read(chapters.book(job.place))).open
    indices = list(islice(chain(*chapter.uncovered), conversations.MAX_LOADED))
    entries = await runtime.database.read(chapters.oldest_uncovered(job.place, chapter, len(indices)))
    transcript = [chapter.summary, *private_results.for_the_chat(caller, entries)]
    agent = plain_agent(caller)
    meter = SpendMeter(Account(caller), lease)
    writes = []
    try:
        async with meter.metering():
            room = await agent.room()
            chat = await _as_in_the_chat(caller, lease, transcript) if summary.due(transcript, room) else None
            made = await summary.fold(agent.model, transcript, room, chat)
            if made:
                covered_to = indices[made.position - 1]
                writes = [
                    conversations.save_summary(job.place, made.summary.text, covered_to, made.summary.trust)
                ]
    except ModelError as error:  # the next answer will try again
        error.report()
    except Overspent as error:
        log.warning("No summary for now; the next answer will try again. %s", error)
    finally:
        await meter.commit_final()
    await lease.finish(*writes)


async def _as_in_the_chat(caller: Caller, lease: Lease, transcript: list[Entry]) -> Agent | None:
    """Return the agent as a run in this chat has it, so that the provider's cache serves the request.

    It is None if the instructions quote saved facts or pins, which a summary would keep after they are
    deleted.
    """
    ask = Ask("", caller.place, caller.person, Content(""), 0)
    prepares = prepares_for(caller.runtime, ask)
    loaded = await lease.database.read(loading(prepares, caller.place))
    agent = await agent_for(Scope(caller, lease, ask, [*transcript]), loaded)
    return agent if agent.instructions == plain_agent(caller).instructions else None


FEATURE = Feature(
    jobs={Summarise: summarise},
    runs=RunHooks(on_end=when_due),
)
