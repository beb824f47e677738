"""The pages of /tools: the sources, one source's tools, and what a search has found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from agent import Tool
from bot.feature import source_notices
from bot.features.settings.page_parts import PAGE_ITEMS, Menu, Pages, paged
from bot.features.settings.scopes import OFFERS
from bot.language import t
from bot.policy.options import BUILT_IN, switchable
from bot.store.choices import Rule
from bot.view.post import clip, digest, grid

SEARCH_MARK = "🔎 "  # a page's buttons have no room for its query, so it is read back from its text


def is_pattern(word: str) -> bool:
    return "*" in word or "?" in word


def source_title(source: str) -> str:
    return t("built-in") if source == BUILT_IN else clip(source, 60)


@dataclass
class ToolPages(Pages):
    query: str = ""

    @cached_property
    def tools(self) -> list[Tool]:
        """Those that are listed. An operator's tool that is neither on nor offered is not even named."""
        options = self.options
        return options.among(
            switchable(options.runtime), lambda tool: self.may_switch(tool) or options.uses(tool)
        )

    def may_switch(self, tool: Tool) -> bool:
        return self.admin or self.options.offers_tool(tool)

    @cached_property
    def found(self) -> list[Tool]:
        """Those that match the query's pattern, or have all its words. Words in a name rank higher."""
        if is_pattern(self.query) and " " not in self.query:
            return [tool for tool in self.tools if Rule(self.query).covers(tool.name)]
        words = self.query.casefold().split()
        found = []
        for tool in self.tools:
            text = f"{tool.name} {tool.source} {tool.description}".casefold()
            if all(word in text for word in words):
                found.append(tool)
        return sorted(found, key=lambda tool: -sum(word in tool.name.casefold() for word in words))

    def page_of(self, tool: Tool) -> str:
        """Name the page that shows a tool: one of the search if that found it, or else one of its source."""
        found = [other.name for other in self.found] if self.query else []
        if tool.name in found:
            return f"tools-found-{found.index(tool.name) // PAGE_ITEMS}"
        siblings = [other.name for other in self.tools if other.source == tool.source]
        return f"tools-{digest(tool.source)}-{siblings.index(tool.name) // PAGE_ITEMS}"

    def page(self, which: str = "sources", number: int = 0) -> Menu | None:
        """`which` is "sources", "found" or a source's digest. The result is None if there is no such page."""
        if which == "found":
            return self._found(number) if self.query else None
        if which != "sources":
            return self._source(which, number)
        menu = self._sources(number)
        if not menu:
            return None
        text, buttons = menu
        notice, notice_buttons = source_notices(self.caller)
        return f"{text}\n{notice}".strip(), (*buttons, *notice_buttons)

    def _is_on(self, tool: Tool) -> bool:
        return self.options.offers_tool(tool) if self.scope == OFFERS else self.options.uses(tool)

    def _sources(self, number: int) -> Menu | None:
        counts = Counter(tool.source for tool in self.tools)
        if len(counts) == 1:
            return self._source(digest(self.tools[0].source), 0)
        on = Counter(tool.source for tool in self.options.among(self.tools, self._is_on))
        shown, position, arrows = paged([*counts], number, lambda to: f"menu:{self.scope}:tools-sources-{to}")
        if number and not shown:
            return None
        links = [
            self.link(f"{source_title(source)} ({on[source]}/{counts[source]})", f"tools-{digest(source)}-0")
            for source in shown
        ]
        lines = [t("Tools, by source") + position]
        if len(self.tools) > PAGE_ITEMS:
            lines.append(t("To search, write /tools and some words. To switch many: /tools on PREFIX*"))
        return "\n".join(lines), (*grid(links, 1), *grid(arrows, 4))

    def _source(self, target: str, number: int) -> Menu | None:
        sources = {tool.source for tool in self.tools}
        source = next((name for name in sources if digest(name) == target), "")
        tools = [tool for tool in self.tools if tool.source == source]
        menu = self._list(source_title(source), tools, target, number)
        if not menu:
            return None
        text, buttons = menu
        last_row = [
            self.choice(t("All on"), "source", f"{target}=on", chosen=False),
            self.choice(t("All off"), "source", f"{target}=off", chosen=False),
        ]
        if len(sources) > 1:
            last_row.append(self.link("« " + t("Tools"), "tools"))
        return text, (*buttons, tuple(last_row))

    def _found(self, number: int) -> Menu | None:
        title = f"{SEARCH_MARK}{self.query}\n" + t("Found: {count}", count=len(self.found))
        menu = self._list(title, self.found, "found", number) if self.found else (title, ())
        if not menu:
            return None
        text, buttons = menu
        return f"{text}\n{how_to_switch()}", buttons

    def _list(self, title: str, tools: Sequence[Tool], which: str, number: int) -> Menu | None:
        shown, position, arrows = paged(tools, number, lambda to: f"menu:{self.scope}:tools-{which}-{to}")
        if not shown:
            return None
        lines = [
            f"{'✅' if self._is_on(tool) else '▫️'} {tool.name}: {clip(tool.description, 60)}"
            for tool in shown
        ]
        width = 2 if all(len(tool.name) <= 20 for tool in shown) else 1  # a button cuts a long name's end off
        switches = grid((self.switch(tool.name, "tool", self._is_on(tool)) for tool in shown), width)
        return "\n".join([title + position, *lines]), (*switches, *grid(arrows, 4))


def how_to_switch() -> str:
    return t("Write /tools on NAME or /tools off NAME.")
