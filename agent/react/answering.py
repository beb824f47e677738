"""Has the answer written with no tools, rules or examples in view, so that none can leak into it."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import astuple, replace

from agent.context import window
from agent.model import Message, Model, Piece, Request
from agent.react.exchanges import Exchange, exchanges, is_story
from agent.react.reading.markup import hiding_calls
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
    """Stream the answer. `spent` is what it took to come this far, and is added to the reply's usage."""
    async with aclosing(hiding_calls(model.stream(_without_tools(request)))) as pieces:
        async for piece in pieces:
            if not isinstance(piece, Reply):
                yield piece
                continue
            reply = reread(piece, request).reply
            if reply is not piece:
                yield Restart()
            yield replace(reply, usage=add_usage(spent, piece.usage))


def _without_tools(request: Request) -> Request:
    """Retell the conversation with its results in words. With no calls, a question goes as it was asked."""
    messages: list[Message] = []
    computing = {tool.name for tool in request.tools if tool.trust == "model"} - {ask_user.name}
    for exchange in exchanges(request.messages):
        messages += [
            Question(_with_results(exchange, computing), images=exchange.images),
            Reply(exchange.answer),
        ]
    messages.pop()
    refused = request.messages[-2:][0]  # the last but one, which a repair message may follow
    if isinstance(refused, Reply) and refused.problem:
        messages += [refused, Question(AGAIN)]
    # In a question, a small model would take the time for part of what it is to translate or rewrite.
    opening = request.messages[window.present_start(request.messages)]
    time = f"\nIt is now {opening.time}." if isinstance(opening, Question) and opening.time else ""
    # At its usual temperature, a small model rambles.
    return Request(request.system + time, messages, temperature=request.temperature or 0)


def _with_results(exchange: Exchange, computing: set[str]) -> str:
    """Add the results to the question in words, since a model that is shown a call answers with one."""
    if not exchange.uses:
        return exchange.question
    lines = []
    for use in exchange.uses:
        subject = use.tool.replace("_", " ")
        if given := ", ".join(map(str, use.arguments.values())):
            subject += f" for {given}"
        result = use.result
        # A model that puts in the separators itself also adds or drops digits.
        if use.tool in computing and re.fullmatch(r"-?[1-9][0-9]{4,30}", result):
            result = f"{int(result):,}"
        lines.append(f"- {subject}: {result}")
    if exchange.delivered:
        task = SENT
    elif is_story(exchange.asked):
        task = REASON
    else:
        task = REPORT
    return exchange.question + FOUND.format("\n".join(lines), task)


def add_usage(one: Usage, other: Usage) -> Usage:
    """Add them field by field. A field that neither states, such as the cost, stays None."""
    pairs = zip(astuple(one), astuple(other), strict=True)
    return Usage(*(second if first is None else first + (second or 0) for first, second in pairs))
