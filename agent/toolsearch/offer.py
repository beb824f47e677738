"""How an agent offers its tools: all of them while they fit, and else a few and a search for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent.model import Request
from agent.tool import Tool
from agent.toolsearch import budget
from agent.transcript import Entry, Reply, Result, Turn


@dataclass(frozen=True)
class Offer:
    """Of tools that fit. The list never changes, so a server can cache it."""

    tools: Sequence[Tool]

    def listed(self, transcript: Sequence[Entry], instructions: str) -> Sequence[Tool]:
        """What the next request carries."""
        return self.tools

    def likeliest(self, transcript: Sequence[Entry]) -> str:
        """The name of the tool that a search finds plainly best for the question, if any."""
        return ""

    def heaviest(self) -> Sequence[Tool]:
        """Takes as much room as any list can."""
        return self.tools

    def callable(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools}

    def misses(self, turn: Turn) -> list[Result]:
        """For the open calls that name no tool, if there are too many to tell the model all."""
        return []

    def reread(self, reply: Reply, request: Request) -> Reply:
        """With the calls of unlisted tools that its text holds. The same object if there are none."""
        return reply


async def offer(tools: Sequence[Tool], context_tokens: int, refusals: int = 0) -> Offer:
    """Each time that a server finds the request too long, the tools get less of it."""
    allowed = budget.allowance(context_tokens)
    allowed = max(allowed // 4**refusals, min(allowed, budget.SMALL_BYTES))
    if budget.fit(tools, allowed):
        return Offer(tools)
    from agent.toolsearch.listing import Search  # here, so that few tools cost nothing

    return await Search.of(tools, allowed)


async def relisted(request: Request, context_tokens: int) -> Request:
    """For a model that may be smaller than the one it was made for. It lists no tool that it did not."""
    allowed = max(budget.allowance(context_tokens), budget.SMALL_BYTES)
    if budget.fit(request.tools, allowed):
        return request
    from agent.toolsearch.listing import fewer

    return replace(request, tools=await fewer(request, allowed))
