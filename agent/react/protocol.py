"""The wrapper that picks a protocol for its model, and the native protocol, which is the simplest."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from agent.context import window
from agent.model import Model, ModelError, ModelWrapper, Piece, Request
from agent.react import choose
from agent.react.reading.markup import hiding_calls
from agent.react.reading.reread import reread
from agent.react.text import examples, prompt, streaming
from agent.react.text.template import check_template
from agent.transcript import Reply, Restart

ProtocolName: TypeAlias = Literal["auto", "native", "text", "json", "choose"]
Size: TypeAlias = Callable[[], Awaitable[float | None]]

SMALL_PARAMETERS = 4e9  # below this, native calls are unsteady
# It asks for a note to the user, since Anthropic refuses prompts that ask for the model's reasoning.
ANNOUNCE = "With each tool call, tell the user in one short sentence what you are doing."


def is_small(parameters: float | None) -> bool:
    return bool(parameters and parameters < SMALL_PARAMETERS)


async def _unknown_size() -> None:
    return None


def with_protocol(
    model: Model, protocol: ProtocolName = "auto", template: str | None = None, *, size: Size = _unknown_size
) -> Model:
    """Wrap a model so that it can use tools. Keep the result, which remembers what the model cannot do.

    With a template, "auto" means "text". `size` gives the model's number of parameters, if its server tells
    that and can hold a reply to a schema.
    """
    if template is not None:
        check_template(template)
        if protocol not in ("auto", "text"):
            raise ValueError(f"A prompt template is for the text protocol, so it cannot go with {protocol}.")
        protocol = "text"
    return _WithProtocol(model, protocol, template, size)


@dataclass
class _WithProtocol(ModelWrapper):
    model: Model
    protocol: ProtocolName
    template: str | None
    size: Size
    announces: bool = True  # it can be asked for a note with each call, and still make the call

    async def context_tokens(self) -> int:
        """Return the model's context, less what the protocol itself adds to each request."""
        context = await self.model.context_tokens()
        await self._choose_if_small()
        if self.protocol == "native":
            return context - window.tokens(ANNOUNCE)
        if self.protocol == "choose":
            return context - choose.FIXED_TOKENS
        # "auto" counts as text, to which it may yet fall back.
        rules = self.template or prompt.TEXT.rules + prompt.BEGINNING
        return context - window.tokens(rules) - examples.FIXED_TOKENS

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        await self._choose_if_small()
        protocol = self.protocol
        try:
            async with aclosing(self._stream_in_protocol(request)) as pieces:
                async for piece in pieces:
                    yield piece
            return
        except ModelError as error:
            if error.reason != "no_tools" or protocol != "auto":
                raise
        self.protocol = "choose" if await self.size() else "text"
        try:
            async with aclosing(self._stream_in_protocol(request)) as pieces:
                async for piece in pieces:
                    yield piece
        except ModelError:
            self.protocol = protocol  # nothing has shown that the tools were the cause
            raise

    async def _choose_if_small(self) -> None:
        if self.protocol != "auto":
            return
        if is_small(await self.size()):
            self.protocol = "choose"

    def _stream_in_protocol(self, request: Request) -> AsyncGenerator[Piece, None]:
        if not request.tools:
            return self.model.stream(request)
        if self.protocol == "choose":
            return choose.stream(self.model, request)
        if self.protocol in ("auto", "native"):
            return hiding_calls(self._native(request))
        dialect = prompt.JSON if self.protocol == "json" else prompt.TEXT
        return streaming.stream(self.model, request, dialect, self.template)

    async def _native(self, request: Request) -> AsyncGenerator[Piece, None]:
        """Use the server's own tool calls, and also read those that the model writes as text."""
        sent = request
        # A model whose size is known runs on one's own machine, and is too easily put off by this.
        if self.announces and not await self.size():
            sent = replace(request, system=f"{ANNOUNCE}\n{request.system}")
        async with aclosing(self.model.stream(sent)) as pieces:
            async for piece in pieces:
                if not isinstance(piece, Reply):
                    yield piece
                    continue
                reply, only_announced = reread(piece, request)
                if only_announced:
                    self.announces = False
                if reply is not piece:
                    yield Restart()
                yield reply
