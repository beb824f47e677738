"""The Model wrapper that picks a protocol for its model."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from agent.context import window
from agent.model import Model, ModelError, ModelWrapper, Piece, Request
from agent.react import choose
from agent.react.reading.announced_calls import UNKEPT
from agent.react.reading.markup import veiled
from agent.react.reading.reread import reread
from agent.react.text import examples, prompt, streaming
from agent.react.text.template import check_template
from agent.transcript import Reply, Restart

ProtocolName: TypeAlias = Literal["auto", "native", "text", "json", "choose"]
Size: TypeAlias = Callable[[], Awaitable[float | None]]

SMALL = 4e9  # parameters; below this, native calls are unsteady
# It asks for a note to the user, since Anthropic refuses prompts that ask for the model's reasoning.
ANNOUNCE = "With each tool call, tell the user in one short sentence what you are doing."


async def _unknown() -> None:
    return None


def with_protocol(
    model: Model, protocol: ProtocolName = "auto", template: str | None = None, *, size: Size = _unknown
) -> Model:
    """Keep the result: it remembers what its model cannot do. With a template, "auto" means "text".

    `size` gives the model's parameters, if its server tells them and can hold a reply to a schema.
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
        in_text = window.tokens(self.template or prompt.TEXT.rules + prompt.BEGINNING) + examples.FIXED_TOKENS
        context = await self.model.context_tokens()
        await self._settle()
        fixed = {"native": window.tokens(ANNOUNCE), "choose": choose.FIXED_TOKENS}
        return context - fixed.get(self.protocol, in_text)

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        await self._settle()
        protocol = self.protocol
        try:
            async with aclosing(self._source(request)) as pieces:
                async for piece in pieces:
                    yield piece
            return
        except ModelError as error:
            if error.reason != "no_tools" or protocol != "auto":
                raise
        self.protocol = "choose" if await self.size() else "text"
        async with aclosing(self._source(request)) as pieces:
            async for piece in pieces:
                yield piece

    async def _settle(self) -> None:
        if self.protocol == "auto" and (await self.size() or SMALL) < SMALL:
            self.protocol = "choose"

    def _source(self, request: Request) -> AsyncGenerator[Piece, None]:
        if not request.tools:
            return self.model.stream(request)
        if self.protocol == "choose":
            return choose.stream(self.model, request)
        if self.protocol in ("auto", "native"):
            return veiled(self._native(request))
        dialect = prompt.JSON if self.protocol == "json" else prompt.TEXT
        return streaming.stream(self.model, request, dialect, self.template)

    async def _native(self, request: Request) -> AsyncGenerator[Piece, None]:
        asks = self.announces and not await self.size()  # a model on one's own machine is too easily put off
        sent = replace(request, system=f"{ANNOUNCE}\n{request.system}") if asks else request
        async with aclosing(self.model.stream(sent)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Reply) and (reply := reread(piece, request)) is not piece:
                    self.announces &= reply.problem != UNKEPT
                    yield Restart()
                    yield reply
                else:
                    yield piece
