"""Chooses the few tools that one request lists, out of more than fit."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from agent.model import Request
from agent.tool import Tool
from agent.toolsearch import finder
from agent.toolsearch.budget import MAX_TOOLS, SMALL_BYTES, cost
from agent.toolsearch.finder import Finder
from agent.toolsearch.index import Index
from agent.toolsearch.preselect import likely_tools, question_words
from agent.toolsearch.shorten import shortened
from agent.transcript import Entry, Reply, Result, Turn, last_turn

MAX_BYTES = 24_000
MIN_TOOL_BYTES = 450
FIRST_SOURCES = ("skills", "built-in")


@dataclass(frozen=True)
class ToolSearch:
    """An `Offer` that lists the likeliest tools, and `find_tools` for the rest."""

    tools: Sequence[Tool]
    index: Index
    size: int  # the most bytes that a list takes, without its examples

    @classmethod
    async def of(cls, tools: Sequence[Tool], allowed: int) -> Self:
        return cls(tools, await Index.of(tools), min(allowed * 5 // 6, MAX_BYTES))

    def listed(self, transcript: Sequence[Entry], instructions: str) -> list[Tool]:
        """Those that every request lists come first, and all keep their order, for the servers' caches."""
        always_listed = self._always_listed()
        search = self._finder()
        matches = 5 if self.size < 2 * SMALL_BYTES else 10
        question, likely = likely_tools(self.index, transcript, instructions, matches)
        # Our own tools and the two likeliest get more bytes than a mere guess does.
        limits = {
            name: self.size // 4 for name in always_listed if self.index.tools[name].source in FIRST_SOURCES
        }
        limits |= dict(zip(likely, (self.size // 3, self.size // 5), strict=False))
        chosen = self._fitting([*likely, *always_listed], limits, self.size - cost(search), question)

        some_unlisted = len(chosen) < len(self.index.tools)
        tools = [chosen.pop(name) for name in always_listed if name in chosen]
        if some_unlisted:
            tools.append(search)
        tools += [chosen[name] for name in self.index.tools if name in chosen]
        return _with_few_examples(tools, self.size // 6)

    def _fitting(
        self, names: Sequence[str], limits: Mapping[str, int], bytes_left: int, question: str
    ) -> dict[str, Tool]:
        """Take tools in this order while there are bytes left, and shorten each that is over its limit."""
        chosen: dict[str, Tool] = {}
        for name in dict.fromkeys(names):
            tool = self.index.tools[name]
            price = self.index.costs[name]
            limit = max(limits.get(name, self.size // 10), MIN_TOOL_BYTES)
            if price > limit and bytes_left > MIN_TOOL_BYTES // 2:
                tool = shortened(tool, min(limit, bytes_left), question)
                price = cost(tool)
            if price <= bytes_left and len(chosen) < MAX_TOOLS - 1:
                chosen[name] = tool
                bytes_left -= price
        return chosen

    def likeliest(self, transcript: Sequence[Entry]) -> str:
        return self.index.plain_match(question_words(last_turn(transcript)))

    def heaviest(self) -> list[Tool]:
        return [replace(self._finder(), description="x" * (self.size + self.size // 6))]

    def callable(self) -> dict[str, Tool]:
        search = self._finder()
        return self.index.tools | {search.name: search}

    def misses(self, turn: Turn) -> list[Result]:
        tools = self.callable()
        started = turn.steps[-1].started
        unknown = [call for call in turn.open_calls if call.tool not in tools and call.id not in started]
        return [finder.no_such_tool(call, self.index) for call in unknown]

    def reread(self, reply: Reply, request: Request) -> Reply:
        return finder.with_unlisted_calls(reply, request, self.index)

    def _finder(self) -> Tool:
        return finder.find_tools(self.index, self.size // 6)

    def _always_listed(self) -> list[str]:
        """Name every tool of each small source, and of a large one those that have examples."""
        sources = defaultdict[str, list[Tool]](list, {source: [] for source in FIRST_SOURCES})
        costs: Counter[str] = Counter()
        for tool in self.tools:
            sources[tool.source].append(tool)
            costs[tool.source] += min(self.index.costs[tool.name], self.size // 4)
        names: list[str] = []
        for source, tools in sources.items():
            limit = self.size // 2
            if source in FIRST_SOURCES:
                limit = max(limit, SMALL_BYTES)
            names += [tool.name for tool in tools if costs[source] <= limit or tool.examples]
        return names


async def fewer(request: Request, allowed: int) -> list[Tool]:
    """Choose among a request's tools. If it has a `find_tools`, that stays: it knows the unlisted ones."""
    finders = [shortened(tool, allowed // 6, "") for tool in request.tools if isinstance(tool, Finder)]
    others = [tool for tool in request.tools if not isinstance(tool, Finder)]
    search = await ToolSearch.of(others, allowed - sum(map(cost, finders)))
    listed = search.listed(request.messages, request.system)
    if not finders:
        return listed
    return [tool for tool in listed if not isinstance(tool, Finder)] + finders


def _with_few_examples(tools: Sequence[Tool], bytes_left: int) -> list[Tool]:
    """Leave each tool at most its first example, for as long as there are bytes left."""
    kept = []
    for tool in tools:
        examples = tool.examples[:1] if len(repr(tool.examples[:1])) <= bytes_left else ()
        bytes_left -= len(repr(examples))
        kept.append(tool if len(examples) == len(tool.examples) else replace(tool, examples=examples))
    return kept
