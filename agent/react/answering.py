"""Writing the answer with no tools, rules or examples in view, so that none can leak into it."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import astuple, replace

from agent.context import window
from agent.model import Message, Model, Piece, Request
from agent.react.exchanges import Exchange, exchanges, is_story
from agent.react.reading.markup import veiled
from agent.react.reading.reread import reread
from agent.tools.ask_user import ask_user
from agent.transcript import Question, Reply, Restart, Usage

AGAIN = "That was no answer, and nothing more can be looked up or done. Answer now with what you have."
FOUND = "\n\nHere is what was found:\n{}\n\n{}"
REPORT = "Answer my message in a full sentence, with the exact figures."
SENT = "I have those files now. Say briefly what they hold, and answer anything else that I asked."
# One sentence would leave no room to reason.
REASON = "Ignore what does not help, and work the answer out step by step."


async def answer_apart(model: Model, request: Request, spent: Usage) -> AsyncGenerator[Piece, None]:
    """`spent` is what it took to come this far, and is added to the reply's usage."""
    async with aclosing(veiled(model.stream(_plain(request)))) as pieces:
        async for piece in pieces:
            if not isinstance(piece, Reply):
                yield piece
                continue
            if (reply := reread(piece, request)) is not piece:
                yield Restart()
            yield replace(reply, usage=total(spent, piece.usage))


def _plain(request: Request) -> Request:
    """The conversation and what its calls gave. With no calls, the question goes as it was asked."""
    messages: list[Message] = []
    computing = {tool.name for tool in request.tools if tool.trust == "model"} - {ask_user.name}
    for exchange in exchanges(request.messages):
        messages += [
            Question(_with_results(exchange, computing), images=exchange.images),
            Reply(exchange.answer),
        ]
    messages.pop()
    if isinstance(refused := request.messages[-2:][0], Reply) and refused.problem:
        messages += [refused, Question(AGAIN)]
    # In a question, a small model would take the time for part of what it is to translate or rewrite.
    opening = request.messages[window.present_start(request.messages)]
    time = f"\nIt is now {opening.time}." if isinstance(opening, Question) and opening.time else ""
    # Ollama's default temperature is 1, at which a small model rambles.
    return Request(request.system + time, messages, temperature=request.temperature or 0)


def _with_results(exchange: Exchange, computing: set[str]) -> str:
    """In words, since a model that is shown a call answers with one."""
    lines = []
    for use in exchange.uses:
        given = ", ".join(map(str, use.arguments.values()))
        # A model that puts in the separators itself also adds or drops digits.
        long = use.tool in computing and re.fullmatch(r"-?[1-9][0-9]{4,30}", use.result)
        result = f"{int(use.result):,}" if long else use.result
        lines.append(f"- {use.tool.replace('_', ' ')}{given and f' for {given}'}: {result}")
    task = SENT if exchange.delivered else REASON if is_story(exchange.asked) else REPORT
    return exchange.question + (FOUND.format("\n".join(lines), task) if lines else "")


def total(one: Usage, other: Usage) -> Usage:
    pairs = zip(astuple(one), astuple(other), strict=True)
    return Usage(*(b if a is None else a + (b or 0) for a, b in pairs))
