"""The pages of /settings, as one visitor sees them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from agent import Tool
from bot.access import Role, Visitor
from bot.language import LANGUAGES, t
from bot.options import Options
from bot.view.post import Button, Keyboard, clip, grid

CHAT, DEFAULTS, OFFERS = "c", "d", "o"
STEP_CHOICES = (1, 3, 5, 10, 20, 40)
TOOLS_A_PAGE = 16

Menu = tuple[str, Keyboard]


def digest(name: str) -> str:
    """A button holds 64 bytes, and a position in a list would mean something else after a restart."""
    return hashlib.sha256(name.encode()).hexdigest()[:10]


def prompt_request(scope: str) -> str:
    if scope == CHAT:
        return t("✏️ Reply to this message with the instructions for this chat.")
    return t("✏️ Reply to this message with the default instructions for all chats.")


@dataclass
class Menus:
    visitor: Visitor
    scope: str

    @cached_property
    def options(self) -> Options:
        own = self.visitor.options
        return own if self.scope == CHAT else Options(own.runtime, {}, own.defaults)

    @property
    def _admin(self) -> bool:
        return self.visitor.role is Role.BOT_ADMIN

    @cached_property
    def tools(self) -> list[Tool]:
        """An operator's tool that is neither on nor offered is not even named."""
        options, tools = self.options, self.visitor.runtime.toolbox.tools
        return [tool for tool in tools if self._admin or options.uses(tool) or options.offers_tool(tool)]

    def page_of(self, tool: Tool) -> str:
        position = [other.name for other in self.tools if other.source == tool.source].index(tool.name)
        return f"tools-{digest(tool.source)}-{position // TOOLS_A_PAGE}"

    def page(self, name: str) -> Menu | None:
        pages = {"home": self._home, "model": self._model, "tools": self._sources}
        if self.scope != OFFERS:
            pages |= {"steps": self._steps, "thinking": self._thinking, "prompt": self._prompt}
            pages |= {"language": self._language}
        if self.scope == CHAT and not self.visitor.place.private:
            pages |= {"listen": self._listen}
        match name.split("-"):
            case ["tools", source, number] if number.isdecimal():
                menu = self._tools(source, int(number))
            case _:
                menu = pages[name]() if name in pages else None
        if not menu:
            return None
        titles = {DEFAULTS: t("Defaults for all chats"), OFFERS: t("What group admins may pick")}
        back = ((self._link("« " + t("Settings"), "home"),),) if name != "home" else ()
        return f"{titles.get(self.scope, '')}\n{menu[0]}".strip(), (*menu[1], *back)

    def _link(self, label: str, page: str, scope: str = "") -> Button:
        return Button(label, f"menu:{scope or self.scope}:{page}")

    def _choice(self, label: str, option: str, value: str, chosen: bool) -> Button:
        return Button(f"✓ {label}" if chosen else label, f"set:{self.scope}:{option}:{value}")

    def _switch(self, name: str, option: str, on: bool) -> Button:
        return self._choice(name, option, f"{digest(name)}={'off' if on else 'on'}", on)

    def _home(self) -> Menu:
        options = self.options
        links = {"model": t("Model"), "tools": t("Tools")}
        lines = []
        if self.scope != OFFERS:
            links |= {"prompt": t("Instructions"), "steps": t("Step limit"), "thinking": t("Thinking")}
            links |= {"language": t("Language")}
            lines = [
                t("Model: {name}", name=options.model),
                t("Tools switched on: {count}", count=len(options.tools)),
                t("Instructions: {text}", text=clip(options.prompt, 100) or "—"),
                t("Step limit: {count}", count=options.steps),
                t("Thinking shown: {level}", level=_thinking_labels()[options.thinking]),
            ]
        if self.scope == CHAT and not self.visitor.place.private:
            links["listen"] = t("Listening")
        scopes = {CHAT: t("This chat"), DEFAULTS: t("Defaults"), OFFERS: t("Offers")}
        others = [self._link(f"{label} »", "home", to) for to, label in scopes.items() if to != self.scope]
        buttons = grid((self._link(label, page) for page, label in links.items()), 2)
        return "\n".join(lines), buttons + grid(others if self._admin else (), 2)

    def _model(self) -> Menu:
        options, names = self.options, self.visitor.runtime.settings.model_names[:90]
        if self.scope == OFFERS:
            return t("Models"), grid((self._switch(n, "model", options.offers_model(n)) for n in names), 1)
        shown = [name for name in names if self._admin or options.offers_model(name)]
        buttons = (self._choice(name, "model", digest(name), name == options.model) for name in shown)
        return t("Model: {name}", name=options.model), grid(buttons, 1)

    def _is_on(self, tool: Tool) -> bool:
        return self.options.offers_tool(tool) if self.scope == OFFERS else self.options.uses(tool)

    def _sources(self) -> Menu | None:
        sources: dict[str, list[bool]] = {}
        for tool in self.tools:
            sources.setdefault(tool.source, []).append(self._is_on(tool))
        if len(sources) == 1:
            return self._tools(digest(self.tools[0].source), 0)
        labels = {source: f"{source} ({sum(on)}/{len(on)})" for source, on in list(sources.items())[:90]}
        links = (self._link(label, f"tools-{digest(source)}-0") for source, label in labels.items())
        return "\n".join([t("Tools, by source"), *(clip(label, 40) for label in labels.values())]), grid(
            links, 1
        )

    def _tools(self, source: str, number: int) -> Menu | None:
        tools = [tool for tool in self.tools if digest(tool.source) == source]
        if not (shown := tools[number * TOOLS_A_PAGE :][:TOOLS_A_PAGE]):
            return None
        lines = [f"{'✅' if self._is_on(x) else '▫️'} {x.name}: {clip(x.description, 60)}" for x in shown]
        switches = grid((self._switch(tool.name, "tool", self._is_on(tool)) for tool in shown), 2)
        labels = {"on": t("All on"), "off": t("All off")}
        more = [self._choice(label, "source", f"{source}={state}", False) for state, label in labels.items()]
        pages = -(-len(tools) // TOOLS_A_PAGE)
        arrows = {"‹": number - 1, "›": number + 1}
        more += [self._link(arrow, f"tools-{source}-{to}") for arrow, to in arrows.items() if 0 <= to < pages]
        title = shown[0].source + (f" {number + 1}/{pages}" if pages > 1 else "")
        return "\n".join([title, *lines]), (*switches, tuple(more))

    def _steps(self) -> Menu:
        now = self.options.steps
        counts = [n for n in sorted({*STEP_CHOICES, now}) if self._admin or self.options.offers_steps(n)]
        buttons = (self._choice(str(count), "steps", str(count), count == now) for count in counts)
        return t("Step limit: {count}", count=now), grid(buttons, 4)

    def _thinking(self) -> Menu:
        labels, now = _thinking_labels(), self.options.thinking
        buttons = (self._choice(label, "thinking", level, level == now) for level, label in labels.items())
        return t("Thinking shown: {level}", level=labels[now]), grid(buttons, 1)

    def _prompt(self) -> Menu:
        labels = {"write": t("Write"), "default": t("Clear")}
        buttons = (self._choice(label, "prompt", value, False) for value, label in labels.items())
        return t("Instructions: {text}", text=self.options.prompt or "—"), grid(buttons, 2)

    def _language(self) -> Menu:
        labels, now = {"auto": t("Each person's own"), **LANGUAGES}, self.options.value("language") or "auto"
        buttons = (self._choice(label, "language", code, code == now) for code, label in labels.items())
        return t("Language: {name}", name=labels.get(now, now)), grid(buttons, 2)

    def _listen(self) -> Menu:
        on = self.options.listening
        text = (
            t("I keep a log of this group's messages.")
            if on
            else t("I keep no log of this group's messages.")
        )
        if on and not self.visitor.runtime.bot.bot.can_read_all_group_messages:
            text += " " + t("Privacy mode hides most messages from me unless I am an admin of this group.")
        return text, (
            (self._choice(t("On"), "listen", "on", on), self._choice(t("Off"), "listen", "off", not on)),
        )


def _thinking_labels() -> dict[str, str]:
    return {"full": t("Thoughts and actions"), "actions": t("Actions only"), "off": t("Nothing")}
