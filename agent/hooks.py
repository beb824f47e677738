"""Code of your own before and after each call of a model or a tool.

A hook is a function, sync or async. It returns a replacement, or None to leave the value as it is.
"""

import inspect
import json
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias, TypeVar

from agent.calls import failure
from agent.model import Model, ModelWrapper, Piece, Request
from agent.tool import Arguments, Context, Output, Tool, ToolError, output_of
from agent.transcript import Delta, Reply, Restart

prompts = logging.getLogger("agent.prompts")

T = TypeVar("T")
Outcome: TypeAlias = T | Awaitable[T | None] | None


def hook_model(
    model: Model,
    *,
    before: Callable[[Request], Outcome[Request]] | None = None,
    after: Callable[[Reply], Outcome[Reply]] | None = None,
    live: bool = False,
) -> Model:
    """The model, with `before` run on each request and `after` on each reply.

    Deltas would get past `after` unseen, so they are held back, unless `live` says that it only reads.
    """

    async def stream(request: Request) -> AsyncGenerator[Piece, None]:
        async with aclosing(model.stream(await _through(before, request))) as pieces:
            async for piece in pieces:
                if isinstance(piece, Reply):
                    yield await _through(after, piece)
                elif live or not after:
                    yield piece

    return _Wrapped(model, stream)


def hook_tool(
    tool: Tool,
    *,
    before: Callable[[str, Arguments], Outcome[Arguments]] | None = None,
    after: Callable[[str, str], Outcome[str]] | None = None,
    live: bool = False,
) -> Tool:
    """The tool, with `before` run on each call's arguments and `after` on the text of its result.

    Each hook gets the tool's name first. `before` refuses a call by raising ToolError.
    `after` gets the text of a failure too. Progress is held back as deltas are in `hook_model`.
    """

    async def run(arguments: Arguments, context: Context) -> str | Output:
        if after and not live:
            context = replace(context, progress=lambda text: None)
        try:
            # A copy, so that a hook that adds a secret in place does not add it to the transcript.
            given = await _through(before, tool.name, deepcopy(arguments))
            output = output_of(await tool.run(given, context))
        except (Exception, SystemExit) as error:
            raise ToolError(await _through(after, tool.name, failure(tool, error))) from None
        # Nothing gets past the hook. A note that it leaves as it is stays the model's alone.
        ending = f"\n{output.note}" if output.note else ""
        text = str(await _through(after, tool.name, output.text + ending))
        note = output.note if text.endswith(ending) else ""
        return replace(output, text=text.removesuffix(ending), note=note).plainest()

    return replace(tool, run=run)


def logged(model: Model) -> Model:
    """Log each request and its reply in full, at DEBUG, to "agent.prompts". Image data is left out."""

    async def stream(request: Request) -> AsyncGenerator[Piece, None]:
        prompts.debug("Request to %s: %s", model.name, _for_the_log(request))
        reply = None
        deltas: list[str] = []
        try:
            async with aclosing(model.stream(request)) as pieces:
                async for piece in pieces:
                    match piece:
                        case Delta():
                            deltas.append(piece.text)
                        case Restart():
                            deltas.clear()
                        case Reply():
                            reply = asdict(piece)
                    yield piece
        finally:  # Stop, an error and the text protocol all end a stream before its reply
            raw = reply or {"unfinished": "".join(deltas)}
            prompts.debug("Reply from %s: %s", model.name, json.dumps(raw, ensure_ascii=False))

    def stream_logged_if_wanted(request: Request) -> AsyncGenerator[Piece, None]:
        return stream(request) if prompts.isEnabledFor(logging.DEBUG) else model.stream(request)

    return _Wrapped(model, stream_logged_if_wanted)


def _for_the_log(request: Request) -> str:
    shown = asdict(replace(request, tools=()))
    shown["tools"] = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in request.tools
    ]
    for message in shown["messages"]:
        message.pop("parts", None)  # its text holds them
        message.pop("outlined", None)
        for image in message.get("images", ()):
            del image["data"]
    return json.dumps(shown, ensure_ascii=False)


async def _through(hook: Callable[..., Any] | None, *arguments: Any) -> Any:
    """The last of `arguments`, or what the hook gives in its place."""
    value = hook(*arguments) if hook else None
    if inspect.isawaitable(value):
        value = await value
    return arguments[-1] if value is None else value


@dataclass(frozen=True)
class _Wrapped(ModelWrapper):
    model: Model
    streamer: Callable[[Request], AsyncGenerator[Piece, None]]

    def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        return self.streamer(request)
