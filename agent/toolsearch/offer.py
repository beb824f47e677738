"""How an agent offers its tools: all of them while they fit, and else a few and a search for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from agent.model import Request
from agent.tool import Tool
from agent.toolsearch import budget
from agent.transcript import Entry, Reply, Result, Turn


class Offer(Protocol):
    """How one agent's tools reach its model: `AllTools` if they fit, and otherwise a `ToolSearch`."""

    def listed(self, transcript: Sequence[Entry], instructions: str) -> Sequence[Tool]:
        """Return the tools that the next request lists."""

    def likeliest(self, transcript: Sequence[Entry]) -> str:
        """Return the name of the tool that a search finds plainly best for the question, or ""."""

    def heaviest(self) -> Sequence[Tool]:
        """Return a list that is as large as any that `listed` can give."""

    def callable(self) -> dict[str, Tool]:
        """Return every tool that may be called, listed or not, by its name."""

    def misses(self, turn: Turn) -> list[Result]:
        """Return results for the open calls that name no tool, if there are too many tools to name all."""

    def reread(self, reply: Reply, request: Request) -> Reply:
        """Add the calls of unlisted tools that the reply's text holds. With none, return the same object."""


@dataclass(frozen=True)
class AllTools:
    """The offer of tools that all fit. The list never changes, so a server can cache it."""

    tools: Sequence[Tool]

    def listed(self, transcript: Sequence[Entry], instructions: str) -> Sequence[Tool]:
        return self.tools

    def likeliest(self, transcript: Sequence[Entry]) -> str:
        return ""

    def heaviest(self) -> Sequence[Tool]:
        return self.tools

    def callable(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools}

    def misses(self, turn: Turn) -> list[Result]:
        return []

    def reread(self, reply: Reply, request: Request) -> Reply:
        return reply


async def offer(tools: Sequence[Tool], context_tokens: int, refusals: int = 0) -> Offer:
    """Choose how to offer the tools. They get fewer bytes each time a server finds the request too long."""
    allowed = budget.allowance(context_tokens)
    allowed = max(allowed // 4**refusals, min(allowed, budget.SMALL_BYTES))
    if budget.fit(tools, allowed):
        return AllTools(tools)
    from agent.toolsearch.listing import ToolSearch  # here, so that few tools cost nothing

    return await ToolSearch.of(tools, allowed)


async def relisted(request: Request, context_tokens: int) -> Request:
    """Cut a request's tools down for a model that may be smaller than the one that it was made for."""
    allowed = max(budget.allowance(context_tokens), budget.SMALL_BYTES)
    if budget.fit(request.tools, allowed):
        return request
    from agent.toolsearch.listing import fewer

    return replace(request, tools=await fewer(request, allowed))
