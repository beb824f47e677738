"""The pages of /tools: the sources, one source's tools, and what a search has found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from agent import Tool
from bot.features.settings.page_parts import PAGE_ITEMS, Menu, Pages, digest, paged
from bot.features.settings.scopes import OFFERS
from bot.language import t
from bot.policy.access import Caller, Role
from bot.policy.options import BUILT_IN, switchable
from bot.store.choices import Rule
from bot.view.post import Button, clip, grid

SEARCH_MARK = "🔎 "  # a page's buttons have no room for its query, so it is read back from its text
MAX_SIGN_INS = 8


def is_pattern(word: str) -> bool:
    return "*" in word or "?" in word


def source_title(source: str) -> str:
    return t("built-in") if source == BUILT_IN else clip(source, 60)


def sign_in_note(server: str) -> str:
    return "🔑 " + t("{server} needs a sign-in. Send me /signin {server} in private.", server=server)


def sign_in_button(server: str) -> Button:
    return Button(t("Sign in to {server}", server=clip(server, 40)), f"signin:{digest(server)}")


def sign_ins_due(caller: Caller) -> Menu:
    """For a bot admin."""
    asking = [name for name, asks in caller.runtime.toolbox.sign_ins().items() if asks][:MAX_SIGN_INS]
    servers = asking if caller.role is Role.BOT_ADMIN else []
    buttons = map(sign_in_button, servers if caller.place.private else ())
    return "\n".join(map(sign_in_note, servers)), grid(buttons, 1)


@dataclass
class ToolPages(Pages):
    query: str = ""

    @cached_property
    def tools(self) -> list[Tool]:
        """An operator's tool that is neither on nor offered is not even named."""
        options = self.options
        return options.among(switchable(options.runtime), lambda x: self.may_switch(x) or options.uses(x))

    def may_switch(self, tool: Tool) -> bool:
        return self.admin or self.options.offers_tool(tool)

    @cached_property
    def found(self) -> list[Tool]:
        """By a pattern; or those that have every word, and first those that have them in their name."""
        if is_pattern(self.query) and " " not in self.query:
            return [tool for tool in self.tools if Rule(self.query).covers(tool.name)]
        words = self.query.casefold().split()
        texts = ((x, f"{x.name} {x.source} {x.description}".casefold()) for x in self.tools)
        found = [tool for tool, text in texts if all(word in text for word in words)]
        return sorted(found, key=lambda tool: -sum(word in tool.name.casefold() for word in words))

    def page_of(self, tool: Tool) -> str:
        if tool.name in (found := [other.name for other in self.found] if self.query else []):
            return f"tools-found-{found.index(tool.name) // PAGE_ITEMS}"
        position = [other.name for other in self.tools if other.source == tool.source].index(tool.name)
        return f"tools-{digest(tool.source)}-{position // PAGE_ITEMS}"

    def page(self, which: str = "sources", number: int = 0) -> Menu | None:
        if which == "found":
            return self._found(number) if self.query else None
        if which != "sources":
            return self._source(which, number)
        if not (menu := self._sources(number)):
            return None
        notes, buttons = sign_ins_due(self.caller)
        return f"{menu[0]}\n{notes}".strip(), (*menu[1], *buttons)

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
        links = (self.link(f"{source_title(x)} ({on[x]}/{counts[x]})", f"tools-{digest(x)}-0") for x in shown)
        lines = [t("Tools, by source") + position]
        if len(self.tools) > PAGE_ITEMS:
            lines.append(t("To search, write /tools and some words. To switch many: /tools on PREFIX*"))
        return "\n".join(lines), (*grid(links, 1), *grid(arrows, 4))

    def _source(self, target: str, number: int) -> Menu | None:
        source = next((x for x in {tool.source for tool in self.tools} if digest(x) == target), "")
        tools = [tool for tool in self.tools if tool.source == source]
        if not (menu := self._list(source_title(source), tools, target, number)):
            return None
        labels = {"on": t("All on"), "off": t("All off")}
        more = [self.choice(label, "source", f"{target}={state}", False) for state, label in labels.items()]
        if len(tools) < len(self.tools):
            more.append(self.link("« " + t("Tools"), "tools"))
        return menu[0], (*menu[1], tuple(more))

    def _found(self, number: int) -> Menu | None:
        title = f"{SEARCH_MARK}{self.query}\n" + t("Found: {count}", count=len(self.found))
        menu = self._list(title, self.found, "found", number) if self.found else (title, ())
        return menu and (f"{menu[0]}\n{how_to_switch()}", menu[1])

    def _list(self, title: str, tools: Sequence[Tool], which: str, number: int) -> Menu | None:
        shown, position, arrows = paged(tools, number, lambda to: f"menu:{self.scope}:tools-{which}-{to}")
        if not shown:
            return None
        lines = [f"{'✅' if self._is_on(x) else '▫️'} {x.name}: {clip(x.description, 60)}" for x in shown]
        width = 2 if all(len(tool.name) <= 20 for tool in shown) else 1  # a button cuts a long name's end off
        switches = grid((self.switch(tool.name, "tool", self._is_on(tool)) for tool in shown), width)
        return "\n".join([title + position, *lines]), (*switches, *grid(arrows, 4))


def how_to_switch() -> str:
    return t("Write /tools on NAME or /tools off NAME.")
