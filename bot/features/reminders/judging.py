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
    means_no_news = _letters(news) == _letters(stay_silent.name)
    if not means_no_news and any(name in news.casefold() for name in DECIDING_TOOLS):
        raise ToolError("The user knows nothing of these tools. Give only the news, or call stay_silent.")
    return "Done."


@tool(repeatable=True, trust="model")
async def stay_silent(note: str = "") -> str:
    """There is no news. note: how things stand, for your next check. Ends the check."""
    return "Done."


DECIDING_TOOLS = (tell_user.name, stay_silent.name)


@dataclass(frozen=True, slots=True)
class Judgement:
    news: str = ""
    note: str = ""


def judgement(turn: Turn) -> Judgement | None:
    """Return what the model decided, or None if it decided nothing.

    Words without a call count as news once the model has been asked again, so that no alert is lost.
    """
    succeeded = {}
    for step in turn.steps:
        for call in step.reply.calls:
            result = step.results.get(call.id)
            if result and not result.failed:
                succeeded[call.tool] = call.arguments
    if tell_user.name in succeeded:
        return _as_news(str(succeeded[tell_user.name]["news"]), turn)
    if stay_silent.name in succeeded:
        note = str(succeeded[stay_silent.name].get("note", ""))
        return Judgement(note=clip(note, MAX_NOTE_CHARS))
    if not turn.answer or turn.wrap_up:
        return None
    judged = _as_news(answers.whole(turn), turn)
    return None if judged and _about_the_check(judged.news) else judged


def _as_news(text: str, turn: Turn) -> Judgement | None:
    """Take out the notes that the model was given, which it may echo. Return None if nothing is left."""
    briefed = turn.question.text + TIME_LINE.format(turn.question.time)
    for note in (line for line in briefed.splitlines() if line.startswith("[")):
        text = text.replace(note, "")
    if _letters(text) == _letters(stay_silent.name):
        return Judgement()
    return Judgement(news=text.strip()) if text.strip() else None


def _about_the_check(words: str) -> bool:
    """Whether the words name a call that was not made, or are one bare name, as if for a program."""
    named = any(_letters(name) in _letters(words) for name in DECIDING_TOOLS)
    return named or bool(re.fullmatch(r"[^\w\s]*[A-Za-z_]+[^\w\s]*", words))


def _letters(text: str) -> str:
    """Remove the case, spaces, quotes and markup in which a model may dress a name."""
    return re.sub(r"[\W_]", "", text.casefold())


def briefing(text: str, memory: Memory, changes: Sequence[str]) -> str:
    """Write a check's question: what to watch, what the model did last time, and what has changed since."""
    paragraphs = [text]
    if memory.told:
        paragraphs.append(f"[You last told the user, {memory.told}]")
    if memory.note:
        paragraphs.append(f"[Your note from the last check: {memory.note}]")
    paragraphs += changes or [f"[{source.name} is unchanged]" for source in memory.sources]
    return "\n\n".join(paragraphs)


async def for_a_check(_: None, scope: Scope, __: Agent) -> Agent:
    """Make the agent of a check, with the options of the conversation that the watcher was set in."""
    caller = scope.caller
    ask = scope.ask
    if ask.destination.topic:
        caller = await identify(caller.runtime, replace(ask.place, topic=ask.destination.topic), ask.author)
    agent = with_instruction(plain_agent(caller), WATCHING)
    readers = [reader for reader in sources.readers(agent.tools) if reader.name not in DECIDING_TOOLS]
    model = _Judge(agent.model, scope.transcript)
    return replace(
        agent, model=model, tools=[tell_user, stay_silent, *readers], env=replace(scope, caller=caller)
    )


@dataclass
class _Judge(ModelWrapper):
    """Asks once more after a reply that decides nothing, and makes no request after one that decides."""

    model: Model
    transcript: list[Entry]
    has_asked_again: bool = False

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        if judgement(last_turn(self.transcript)):
            yield Reply("Done.", model=self.name)
            return
        async with aclosing(self.model.stream(request)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Reply) and self._is_to_ask_again(request, piece):
                    self.has_asked_again = True
                    piece = replace(piece, problem=UNDECIDED)
                yield piece

    def _is_to_ask_again(self, request: Request, reply: Reply) -> bool:
        undecided = not (reply.calls or reply.problem)
        return undecided and request.may_call and not self.has_asked_again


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
