"""What the chat sees of a run: its card while it works, and then its ending."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import datetime

from agent import Agent
from bot import confidence
from bot.chat import MessageRef
from bot.delivery.calls import Gone
from bot.delivery.publisher import Publisher
from bot.delivery.sender import Sender
from bot.store import conversations
from bot.store.pacing import Urgency
from bot.turn.ledger import Ledger
from bot.view import card, notices
from bot.view.post import Post, clip

log = logging.getLogger(__name__)


class Showing:
    def __init__(self, ledger: Ledger, agent: Agent) -> None:
        self._agent = agent
        self._ledger, self._run, self._lease = ledger, ledger.run, ledger.lease
        self._sender = Sender(ledger.visitor.runtime.bot, ledger.lease, ledger.run.ask.place)

    def publisher(self) -> Publisher:
        stop, all_runs = self._ledger.stop, self._ledger.visitor.runtime.running
        return Publisher(self._sender, self._run.card, self._draw, self._keep, stop.pull, all_runs)

    async def deliver(self, finish: Callable[[], Awaitable[None]]) -> None:
        """Each page is recorded as it goes out, the last by `finish`, so a resumed delivery repeats none."""
        run, posts = self._run, self._ending()
        self._sender.slot_taken_at = self._ledger.slot_taken_at

        async def record(sent: MessageRef | None) -> None:
            run.delivered += 1
            if run.delivered < len(posts):
                await self._lease.commit(conversations.save_run(run))
            else:
                run.card = sent  # after a wait for approval, the run goes on where the buttons are
                await finish()

        # The last page at least: a change of language or options since a crash may have made them fewer.
        run.delivered = min(run.delivered, len(posts) - 1)
        try:
            while not run.done:
                await self._sender.send(lambda: posts[run.delivered], Urgency.ANSWER, record)
        except Gone as refusal:
            log.info("The ending cannot be delivered: %s", refusal)
            await finish()

    def _look(self) -> card.Look:
        ask, options = self._run.ask, self._ledger.visitor.options
        heading = ask.heard and f"🎙 {clip(ask.heard, 300)}"
        if ask.scheduled:
            due, began = (
                datetime.fromtimestamp(s, options.timezone) for s in (ask.asked_at, self._run.started_at)
            )
            heading = notices.reminder(ask.text, due, began)
        runtime = self._ledger.visitor.runtime
        models = self._run.asked_model, runtime.settings.fallback_model
        public = None if ask.place.private else confidence.public_tools(runtime)
        why_held = card.why_held(self._ledger.turn, self._agent)
        return card.Look(ask.place.private, options.thinking, heading, *models, public, why_held)

    def _draw(self) -> Post:
        text = card.working(self._ledger.turn, self._ledger.live, self._look())
        return Post(text, card.stop_button(self._run.ask.run), reply_to=self._run.ask.message_id)

    async def _keep(self, sent: MessageRef) -> None:
        self._run.card = sent
        await self._lease.commit(conversations.save_run(self._run))

    def _ending(self) -> Sequence[Post]:
        run = self._run
        apart = run.apart and run.card is not None
        first, *rest = card.pages(self._ledger.turn, self._look(), run.seconds or 0, apart)
        posts = [Post(first, replaces=run.card, only_replace=apart, reply_to=run.ask.message_id)]
        posts += [Post(page, reply_to=run.ask.message_id * (apart and page is rest[0])) for page in rest]
        if self._ledger.turn.paused:
            posts[-1] = replace(posts[-1], buttons=card.approval_buttons(run.ask.run, run.pauses))
        elif self._ledger.turn.may_continue:
            posts[-1] = replace(posts[-1], buttons=card.continue_button(run.ask.run))
        return posts
