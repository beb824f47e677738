"""Making the loop's requests: which tools and messages fit, and what to send when a server wants less."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from agent.context import window
from agent.context.excerpts import is_clipped, read_result, with_reader_for
from agent.model import Message, Model, ModelError, Piece, Request
from agent.tool import Tool
from agent.toolsearch.budget import request_bytes
from agent.toolsearch.offer import Offer, offer
from agent.transcript import Entry, Reply, Restart, Result, Turn

MAX_SHRINKS = 3  # times that a request is sent again with less


@dataclass(frozen=True)
class Contents:
    """What a request carries."""

    tools: Sequence[Tool]
    messages: list[Message]  # empty if not even the last turn fits


@dataclass(frozen=True)
class Requester:
    """Its fields are those of the `Agent` that it works for."""

    model: Model
    tools: Sequence[Tool]
    instructions: str
    window_tokens: int
    budget: Callable[[], int]

    async def stream(self, transcript: Sequence[Entry], may_call: bool) -> AsyncGenerator[Piece, None]:
        """Ask with what fits, and with less each time the server says that it did not. Raises ModelError."""
        offered = await self._offer()
        contents = await self._fitted(transcript, offered)
        refusals = 0
        overflow = ModelError("overflow", self.model.name)
        while contents.messages and refusals <= MAX_SHRINKS:
            likeliest = offered.likeliest(transcript)
            request = Request(
                self.instructions, contents.messages, contents.tools, may_call, likeliest=likeliest
            )
            try:
                piece = None
                async with aclosing(self.model.stream(request)) as pieces:
                    async for piece in pieces:
                        if isinstance(piece, Reply):
                            reread = offered.reread(piece, request)
                            if reread is not piece:  # its text was a call of a tool that is not listed
                                yield Restart()
                                piece = reread
                        yield piece
                if not isinstance(piece, Reply):
                    yield Reply(model=self.model.name)  # or the same request would be sent for ever
                return
            except ModelError as error:
                if error.reason != "overflow":
                    raise
                overflow = error
            refusals += 1
            offered = await self._offer(refusals)
            contents = await self._smaller(transcript, offered, contents, last_try=refusals == MAX_SHRINKS)
            yield Restart()
        raise overflow

    async def contents(self, transcript: Sequence[Entry]) -> Contents:
        """What the next request would carry."""
        return await self._fitted(transcript, await self._offer())

    async def capacity(self) -> int:
        """The tokens that a request has for its messages, whichever tools it lists."""
        offered = await self._offer()
        return await self._room_beside(offered.heaviest())

    async def tools_for(self, turn: Turn) -> tuple[dict[str, Tool], list[Result]]:
        """The tools that the open calls may use, and a tool search's results for calls that name none."""
        # The least that any request offered, since this step may come of one that was cut down.
        offered = await self._offer(MAX_SHRINKS)
        tools = offered.callable()
        if any(call.tool == read_result.name for call in turn.open_calls):
            tools.setdefault(read_result.name, read_result)
            return tools, []
        return tools, offered.misses(turn)

    async def _offer(self, refusals: int = 0) -> Offer:
        return await offer(self.tools, await self.model.context_tokens(), refusals)

    async def _room_beside(self, tools: Sequence[Tool]) -> int:
        blank = Request(self.instructions, (), tools)
        return await window.tokens_for_messages(self.model, blank, max(self.window_tokens, self.budget()))

    async def _beside(self, tools: Sequence[Tool], transcript: Sequence[Entry]) -> Contents:
        """These tools, and the messages that fit beside them."""
        messages = window.fit(transcript, await self._room_beside(tools), self.window_tokens)
        return Contents(tools, messages or [])

    async def _fitted(self, transcript: Sequence[Entry], offered: Offer) -> Contents:
        """It lists `read_result` only if a result is clipped, and there is room for that tool."""
        contents = await self._beside(offered.listed(transcript, self.instructions), transcript)
        if not any(map(is_clipped, contents.messages)):
            return contents
        readable = await self._beside(with_reader_for(contents.messages, contents.tools), transcript)
        return readable if readable.messages else contents

    async def _smaller(
        self, transcript: Sequence[Entry], offered: Offer, refused: Contents, last_try: bool
    ) -> Contents:
        """About half of the refused messages, or failing that the same with fewer tools."""
        refitted = await self._fitted(transcript, offered)  # the refusal may have told the model's true size
        messages = refitted.messages
        if not messages or window.size(messages) > window.size(refused.messages) // 2:
            shrunk = window.shrink(transcript, refused.messages, last_try, self.window_tokens)
            if shrunk:
                messages = shrunk
            elif request_bytes(refitted.tools) >= request_bytes(refused.tools):
                messages = []
        return Contents(with_reader_for(messages, refitted.tools), messages)
