"""The few tools that one request lists, out of more than fit."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from agent.model import Request
from agent.tool import Tool
from agent.toolsearch import finder
from agent.toolsearch.budget import MAX_TOOLS, SMALL_BYTES, cost
from agent.toolsearch.index import Index
from agent.toolsearch.offer import Offer
from agent.toolsearch.preselect import asked, need
from agent.toolsearch.shorten import shortened
from agent.transcript import Entry, Reply, Result, Turn, last_turn

MAX_BYTES = 24_000
MIN_TOOL_BYTES = 450
FIRST_SOURCES = ("skills", "built-in")


@dataclass(frozen=True)
class Search(Offer):
    index: Index
    size: int  # the most bytes that a list takes, without its examples

    @classmethod
    async def of(cls, tools: Sequence[Tool], allowed: int) -> Self:
        return cls(tools, await Index.of(tools), min(allowed * 5 // 6, MAX_BYTES))

    def listed(self, transcript: Sequence[Entry], instructions: str) -> list[Tool]:
        """Those that every request has come first, and all keep their order, for the servers' caches."""
        index, standing, search = self.index, self._standing(), self._finder()
        question, wanted = need(index, transcript, instructions, 5 if self.size < 2 * SMALL_BYTES else 10)
        # The likeliest get more room than a guess does.
        limits = {name: self.size // 4 for name in standing if index.tools[name].source in FIRST_SOURCES}
        limits |= dict(zip(wanted, (self.size // 3, self.size // 5), strict=False))
        chosen: dict[str, Tool] = {}
        left = self.size - cost(search)
        for name in dict.fromkeys([*wanted, *standing]):
            tool, price = index.tools[name], index.costs[name]
            limit = max(limits.get(name, self.size // 10), MIN_TOOL_BYTES)
            if price > limit and left > MIN_TOOL_BYTES // 2:
                price = cost(tool := shortened(tool, min(limit, left), question))
            if price <= left and len(chosen) < MAX_TOOLS - 1:
                chosen[name], left = tool, left - price
        some_unlisted = len(chosen) < len(index.tools)
        tools = [chosen.pop(name) for name in standing if name in chosen] + [search] * some_unlisted
        tools += [chosen[name] for name in index.tools if name in chosen]
        return _with_few_examples(tools, self.size // 6)

    def likeliest(self, transcript: Sequence[Entry]) -> str:
        return self.index.plain_match(asked(last_turn(transcript)))

    def heaviest(self) -> list[Tool]:
        return [replace(self._finder(), description="x" * (self.size + self.size // 6))]

    def callable(self) -> dict[str, Tool]:
        search = self._finder()
        return self.index.tools | {search.name: search}

    def misses(self, turn: Turn) -> list[Result]:
        tools, started = self.callable(), turn.steps[-1].started
        unknown = [call for call in turn.open_calls if call.tool not in tools and call.id not in started]
        return [finder.no_such_tool(call, self.index) for call in unknown]

    def reread(self, reply: Reply, request: Request) -> Reply:
        return finder.with_unlisted_calls(reply, request, self.index)

    def _finder(self) -> Tool:
        return finder.find_tools(self.index, self.size // 6)

    def _standing(self) -> list[str]:
        """Whole sources that are small. Of a large one, the tools that somebody wrote examples for."""
        sources = defaultdict[str, list[Tool]](list, {source: [] for source in FIRST_SOURCES})
        costs: Counter[str] = Counter()
        for tool in self.tools:
            sources[tool.source].append(tool)
            costs[tool.source] += min(self.index.costs[tool.name], self.size // 4)
        names: list[str] = []
        for source, tools in sources.items():
            small = costs[source] <= max(self.size // 2, SMALL_BYTES * (source in FIRST_SOURCES))
            names += [tool.name for tool in tools if small or tool.examples]
        return names


async def fewer(request: Request, allowed: int) -> list[Tool]:
    """Its own `find_tools` stays, if it has one, since that knows of the sources that it does not list."""
    kept = [shortened(tool, allowed // 6, "") for tool in request.tools if finder.is_finder(tool)]
    others = [tool for tool in request.tools if not finder.is_finder(tool)]
    listed = (await Search.of(others, allowed - sum(map(cost, kept)))).listed(
        request.messages, request.system
    )
    return [tool for tool in listed if not (kept and finder.is_finder(tool))] + kept


def _with_few_examples(tools: Sequence[Tool], room: int) -> list[Tool]:
    kept = []
    for tool in tools:
        examples = tool.examples[:1] if len(repr(tool.examples[:1])) <= room else ()
        room -= len(repr(examples))
        kept.append(tool if len(examples) == len(tool.examples) else replace(tool, examples=examples))
    return kept
