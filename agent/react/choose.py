"""For small models: one request chooses the step, and another, with no tools in view, writes the answer."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from agent.model import Model, Piece, Request
from agent.react.answering import answer_apart, total
from agent.react.choice import ENDINGS, Exchange, borrows, choosing, exchanges, figures, unused
from agent.react.matching import likeliest
from agent.react.parser import parse
from agent.react.shapes import learnt_calls
from agent.tool import Tool
from agent.transcript import Call, Delta, Reply, Restart, Usage

CUT_OFF = "Your call was cut off, and was not made."


async def stream(model: Model, request: Request) -> AsyncGenerator[Piece, None]:
    """Whatever is no new call leads to the answer."""
    present = exchanges(request.messages)[-1]
    spent, only = Usage(), None
    while not request.last_chance:
        raw = Reply()
        async with aclosing(model.stream(choosing(request, only))) as pieces:
            async for piece in pieces:
                if isinstance(piece, Reply):
                    raw = piece
                elif isinstance(piece, Restart) or piece.channel == "reasoning":
                    yield piece
        spent, read = total(spent, raw.usage), parse(raw.text, request.tools)
        if read.calls and _worth_making(read.calls[0], request, present, pressed=bool(only)):
            yield Delta("thought", read.text)
            yield Reply(read.text, read.calls[:1], raw.reasoning, model=raw.model, usage=spent)
            return
        if raw.cut_off and not only and any(f'"{tool.name}"' in raw.text for tool in request.tools):
            # Or the answer might claim that it was done.
            yield replace(raw, problem=CUT_OFF, usage=spent)
            return
        known = {tool.name for tool in [*request.tools, *ENDINGS]}
        if "find_tools" in known and any(name not in known for name, *_ in learnt_calls(raw.text, True)):
            yield replace(raw, problem="There is no such function.", usage=spent)  # the loop knows more
            return
        if only or not (only := _to_go_on_with(request, present)):
            break
    async with aclosing(answer_apart(model, request, spent)) as pieces:
        async for piece in pieces:
            yield piece


def _worth_making(call: Call, request: Request, present: Exchange, pressed: bool) -> bool:
    if borrows(call, request) or any(
        (use.tool, use.arguments) == (call.tool, call.arguments) for use in present.uses
    ):
        return False
    taken = set(figures(str(call.arguments))) & set(unused(present.asked, present.uses))
    return not pressed or len(taken) > 1


def _to_go_on_with(request: Request, present: Exchange) -> Tool | None:
    """A small model stops after a look-up and does the rest in its head. So it is pressed for one more call.

    That takes two figures that it has not used, and a tool for arithmetic that changes nothing.
    """
    if not present.uses or present.delivered or len(unused(present.asked, present.uses)) < 2:
        return None
    harmless = [tool for tool in request.tools if tool.writes is False and tool.trust == "model"]
    return likeliest("arithmetic", harmless)
