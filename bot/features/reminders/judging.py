"""The model's part in a check: what it is told, and how it says whether there is news."""

import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from agent import Agent, ToolError, answers, tool
from agent.context.openings import TIME_LINE
from agent.model import Model, ModelWrapper, Piece, Request
from agent.transcript import Entry, Reply, Turn, last_turn
from bot.chat import Audience
from bot.delivery.sender import Record
from bot.features.reminders import sources
from bot.features.reminders.store import Memory
from bot.policy.access import identify
from bot.run.prepare import Scope, plain_agent, with_instruction
from bot.store.pacing import Urgency
from bot.view.post import Post, clip

SURFACE = "watch"
MAX_NOTE_CHARS = 500
WATCHING = (
    "This is a scheduled check that the user set up, and they do not see it. Look with your tools, unless "
    "the changes quoted are enough. Then call tell_user if what they asked to hear of has happened and they "
    "have not been told, and otherwise stay_silent. A first look is no change."
)
UNDECIDED = (
    "The user has not seen that. Call tell_user if it is news that they asked for, or else stay_silent."
)


@tool(repeatable=True, trust="model")
async def tell_user(news: str) -> str:
    """Send the user the news, briefly and in their language. Ends the check."""
    if not news.strip():
        raise ToolError("Give the news, or call stay_silent.")
    if _letters(news) != _letters(stay_silent.name) and any(name in news.casefold() for name in OWN):
        raise ToolError("The user knows nothing of these tools. Give only the news, or call stay_silent.")
    return "Done."


@tool(repeatable=True, trust="model")
async def stay_silent(note: str = "") -> str:
    """There is no news. note: how things stand, for your next check. Ends the check."""
    return "Done."


OWN = (tell_user.name, stay_silent.name)


@dataclass(frozen=True, slots=True)
class Judgement:
    news: str = ""
    note: str = ""


def judgement(turn: Turn) -> Judgement | None:
    """Words without a call count as news once the model has been asked again, lest an alert be lost."""
    made = {
        call.tool: call.arguments
        for step in turn.steps
        for call in step.reply.calls
        if (result := step.results.get(call.id)) and not result.failed
    }
    if tell_user.name in made:
        return _as_news(str(made[tell_user.name]["news"]), turn)
    if stay_silent.name in made:
        return Judgement(note=clip(str(made[stay_silent.name].get("note", "")), MAX_NOTE_CHARS))
    if not turn.answer or turn.wrap_up:
        return None
    judged = _as_news(answers.whole(turn), turn)
    return None if judged and _about_the_check(judged.news) else judged


def _as_news(text: str, turn: Turn) -> Judgement | None:
    """Without the notes that the model was given, which it may echo. None if that was all."""
    briefed = turn.question.text + TIME_LINE.format(turn.question.time)
    for note in (line for line in briefed.splitlines() if line.startswith("[")):
        text = text.replace(note, "")
    if _letters(text) == _letters(stay_silent.name):
        return Judgement()
    return Judgement(news=text.strip()) if text.strip() else None


def _about_the_check(words: str) -> bool:
    """Whether they speak of a call that was not made, or are a bare name such as a program would read."""
    named = any(_letters(name) in _letters(words) for name in OWN)
    return named or bool(re.fullmatch(r"[^\w\s]*[A-Za-z_]+[^\w\s]*", words))


def _letters(text: str) -> str:
    """Without the case, spaces, quotes and markup in which a model may dress a name."""
    return re.sub(r"[\W_]", "", text.casefold())


def briefing(text: str, memory: Memory, changes: Sequence[str]) -> str:
    same = [source.name for source in memory.sources if not changes]
    lines = [
        text,
        memory.told and f"[You last told the user, {memory.told}]",
        memory.note and f"[Your note from the last check: {memory.note}]",
        *(f"[{name} is unchanged]" for name in same),
        *changes,
    ]
    return "\n\n".join(filter(None, lines))


async def for_a_check(_: None, scope: Scope, __: Agent) -> Agent:
    """With the options of the conversation that the watcher was set in."""
    caller = scope.caller
    ask = scope.ask
    if ask.destination.topic:
        caller = await identify(caller.runtime, replace(ask.place, topic=ask.destination.topic), ask.author)
    agent = with_instruction(plain_agent(caller), WATCHING)
    tools = [tell_user, stay_silent, *(x for x in sources.readers(agent.tools) if x.name not in OWN)]
    model = _Judge(agent.model, scope.transcript)
    return replace(agent, model=model, tools=tools, env=replace(scope, caller=caller))


@dataclass(frozen=True)
class _Judge(ModelWrapper):
    """Asks once more after a reply that decides nothing, and makes no request after one that does."""

    model: Model
    transcript: list[Entry]

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        if judgement(turn := last_turn(self.transcript)):
            yield Reply("Done.", model=self.name)
            return
        again = request.may_call and all(step.reply.problem != UNDECIDED for step in turn.steps)
        async with aclosing(self.model.stream(request)) as pieces:
            async for piece in pieces:
                if again and isinstance(piece, Reply) and not (piece.calls or piece.problem):
                    piece = replace(piece, problem=UNDECIDED)
                yield piece


class Unseen:
    """The surface of a check. What came of it is read from its history afterwards."""

    audience = Audience.NOBODY
    attended = False
    slot_taken_at: float | None = None

    def card(self, *_: object) -> Post:
        return Post()

    async def send(self, draw: Callable[[], Post], urgency: Urgency, record: Record) -> None:
        await record(None)

    def ending(self, *_: object) -> list[Post]:
        return []
