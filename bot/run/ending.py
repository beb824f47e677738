"""A run's Delivering phase."""

import logging
from dataclasses import replace

from agent import Agent
from bot.chat import MessageRef
from bot.delivery.calls import Gone
from bot.run.journal import Journal
from bot.run.state import Delivering
from bot.run.surface import Surface, look_of
from bot.store.pacing import Urgency

log = logging.getLogger(__name__)


async def deliver(journal: Journal, agent: Agent, surface: Surface) -> None:
    """Each page is recorded as it goes out, the last with the job's end, so a crash repeats none."""
    phase, features = journal.run.phase, journal.features
    assert isinstance(phase, Delivering)
    posts = surface.ending(journal.turn, look_of(journal, agent), journal.run, phase)
    posts += [post for f in features if f.more_posts for post in await f.more_posts(journal)]
    closing = [write for f in features if f.on_end for write in await f.on_end(journal, agent)]
    surface.slot_taken_at = journal.slot_taken_at
    # The last page at least: a change of language or options since a crash may have made them fewer.
    left = posts[min(phase.sent, len(posts) - 1) :]

    async def record(sent: MessageRef | None) -> None:
        del left[0]
        if left:
            await journal.lease.commit(*journal.advance(replace(phase, sent=len(posts) - len(left))))
        else:  # after a wait, the run goes on where the buttons are
            await journal.lease.finish(*journal.advance(phase.then, card=sent), *closing)

    try:
        while left:
            await surface.send(lambda: left[0], Urgency.ANSWER, record)
    except Gone as refusal:
        log.info("The ending cannot be delivered: %s", refusal)
    if not journal.lease.ended:
        await journal.lease.finish(*journal.advance(phase.then), *closing)
