"""Where a run is shown: a card while it works, and then its ending."""

from collections.abc import Callable
from datetime import datetime
from typing import Protocol

from agent import Agent
from agent.transcript import Turn
from bot.chat import Audience
from bot.delivery.sender import Record, Sender
from bot.policy import private_results
from bot.policy.access import Caller
from bot.run.prepare import Scope
from bot.run.state import Delivering, Run
from bot.store.pacing import Urgency
from bot.view import forms, notices, waiting
from bot.view.answer import Ending
from bot.view.card import Appearance, Live, stop_button, working
from bot.view.post import Post

RICH = "rich"  # the chat's switch for rich messages


class Surface(Protocol):
    """It draws for itself, and shows what it has drawn."""

    slot_taken_at: float | None  # when a commit took the flood budget's slot for the next post

    @property
    def audience(self) -> Audience:
        """Who reads it."""

    @property
    def attended(self) -> bool:
        """Whether a person can approve a call or answer a question there."""

    def card(self, run: Run, turn: Turn, live: Live, appearance: Appearance) -> Post: ...

    def ending(self, run: Run, turn: Turn, phase: Delivering, appearance: Appearance) -> list[Post]: ...

    async def send(self, draw: Callable[[], Post], urgency: Urgency, record: Record) -> None:
        """As `Sender.send`. To show no card, record None."""


class ChatSurface(Sender):
    attended = True

    @property
    def audience(self) -> Audience:
        return self.place.audience

    def card(self, run: Run, turn: Turn, live: Live, appearance: Appearance) -> Post:
        return Post(working(turn, live, appearance), stop_button(run.ask.run), reply_to=run.ask.message_id)

    def ending(self, run: Run, turn: Turn, phase: Delivering, appearance: Appearance) -> list[Post]:
        notify = phase.notify and run.card is not None
        form = forms.awaited(turn)
        if not form:
            buttons = waiting.closing_buttons(turn, run.ask.run, run.pauses)
        elif self.audience is Audience.ASKER:
            buttons = forms.buttons(form, f"choose:{run.ask.run}:{run.pauses}")
        else:
            buttons = forms.pointer_buttons(run.ask.run)
        return Ending(turn, appearance, phase.seconds, notify, run.card, run.ask.message_id, buttons).posts()


def appearance_of(caller: Caller, run: Run, turn: Turn, agent: Agent) -> Appearance:
    runtime = caller.runtime
    scope: Scope = agent.env
    for_the_asker = caller.audience is Audience.ASKER
    return Appearance(
        caller.audience,
        caller.options.thinking,
        heading=_heading(caller, run),
        model=run.phase.model if isinstance(run.phase, Delivering) else "",
        fallback=runtime.settings.fallback_model,
        public=None if for_the_asker else private_results.public_tools(runtime),
        why_held=waiting.why_held(turn, agent, scope.outside_text_hints),
        rich=caller.options.is_on(RICH),
        wording=runtime.wording,
    )


def _heading(caller: Caller, run: Run) -> str:
    """Nobody has just asked a scheduled question, so its card shows it."""
    if not run.ask.scheduled_by:
        return run.heading
    due = datetime.fromtimestamp(run.ask.asked_at, caller.options.timezone)
    began = datetime.fromtimestamp(run.started_at, caller.options.timezone)
    return f"{notices.scheduled(run.ask.content.text, due, began)}\n{run.heading}".strip()
