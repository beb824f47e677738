"""The pages of /settings, as one caller sees them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from agent import Tool
from bot.access import Caller, Role
from bot.feature import Switch
from bot.language import LANGUAGES, catalogue, t
from bot.options import BUILT_IN, Options, switchable
from bot.runtime import Runtime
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


def switches(runtime: Runtime) -> dict[str, Switch]:
    return {s.name: s for feature in runtime.features for s in feature.switches if s.when(runtime.settings)}


def _title(source: str) -> str:
    return t("built-in") if source == BUILT_IN else source


@dataclass
class Menus:
    caller: Caller
    scope: str

    @cached_property
    def options(self) -> Options:
        own = self.caller.options
        return own if self.scope == CHAT else Options(own.runtime, {}, own.defaults)

    @property
    def _admin(self) -> bool:
        return self.caller.role is Role.BOT_ADMIN

    @cached_property
    def tools(self) -> list[Tool]:
        """An operator's tool that is neither on nor offered is not even named."""
        return [x for x in switchable(self.caller.runtime) if self.may_switch(x) or self.options.uses(x)]

    @property
    def models(self) -> list[str]:
        names = self.caller.runtime.settings.model_names
        return [name for name in names if self._admin or self.options.offers_model(name)]

    def may_switch(self, tool: Tool) -> bool:
        return self._admin or self.options.offers_tool(tool)

    def page_of(self, tool: Tool) -> str:
        position = [other.name for other in self.tools if other.source == tool.source].index(tool.name)
        return f"tools-{digest(tool.source)}-{position // TOOLS_A_PAGE}"

    @property
    def _pages(self) -> dict[str, tuple[str, Callable[[], Menu | None]]]:
        pages = {"model": (t("Model"), self._model), "tools": (t("Tools"), self._sources)}
        if self.scope != OFFERS:
            pages |= {"prompt": (t("Instructions"), self._prompt), "steps": (t("Step limit"), self._steps)}
            pages |= {
                "thinking": (t("Thinking"), self._thinking),
                "language": (t("Language"), self._language),
            }
            in_a_group = self.scope == CHAT and not self.caller.place.private
            offered = (x for x in switches(self.caller.runtime).values() if in_a_group or not x.refusal)
            pages |= {switch.name: (switch.title(), partial(self._on_or_off, switch)) for switch in offered}
        return pages

    def page(self, name: str) -> Menu | None:
        match name.split("-"):
            case ["tools", source, number] if number.isdecimal():
                menu = self._tools(source, int(number))
            case _ if name in self._pages:
                menu = self._pages[name][1]()
            case _:
                menu = self._home() if name == "home" else None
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

    def _choices(self, option: str, labels: dict[str, str], now: str, width: int) -> Keyboard:
        return grid((self._choice(label, option, x, x == now) for x, label in labels.items()), width)

    def _home(self) -> Menu:
        options = self.options
        lines = [
            t("Model: {name}", name=options.model),
            t("Tools switched on: {count}", count=len(options.tools)),
            t("Instructions: {text}", text=clip(options.prompt, 100) or "—"),
            t("Step limit: {count}", count=options.steps),
            self._thinking()[0],
        ]
        scopes = {CHAT: t("This chat"), DEFAULTS: t("Defaults"), OFFERS: t("Offers")}
        others = [self._link(f"{label} »", "home", to) for to, label in scopes.items() if to != self.scope]
        buttons = grid((self._link(label, page) for page, (label, _) in self._pages.items()), 2)
        return "\n".join(lines if self.scope != OFFERS else ()), buttons + grid(
            others if self._admin else (), 2
        )

    def _model(self) -> Menu:
        options, names = self.options, self.models[:90]
        if self.scope == OFFERS:
            return t("Models"), grid((self._switch(n, "model", options.offers_model(n)) for n in names), 1)
        buttons = (self._choice(name, "model", digest(name), name == options.model) for name in names)
        return t("Model: {name}", name=options.model), grid(buttons, 1)

    def _is_on(self, tool: Tool) -> bool:
        return self.options.offers_tool(tool) if self.scope == OFFERS else self.options.uses(tool)

    def _sources(self) -> Menu | None:
        sources: dict[str, list[bool]] = {}
        for tool in self.tools:
            sources.setdefault(tool.source, []).append(self._is_on(tool))
        if len(sources) == 1:
            return self._tools(digest(self.tools[0].source), 0)
        labels = {
            source: f"{_title(source)} ({sum(on)}/{len(on)})" for source, on in list(sources.items())[:90]
        }
        links = (self._link(label, f"tools-{digest(source)}-0") for source, label in labels.items())
        return t("Tools, by source"), grid(links, 1)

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
        title = _title(shown[0].source) + (f" {number + 1}/{pages}" if pages > 1 else "")
        return "\n".join([title, *lines]), (*switches, tuple(more))

    def _steps(self) -> Menu:
        now = self.options.steps
        counts = [n for n in sorted({*STEP_CHOICES, now}) if self._admin or self.options.offers_steps(n)]
        labels = {str(count): str(count) for count in counts}
        return t("Step limit: {count}", count=now), self._choices("steps", labels, str(now), 4)

    def _thinking(self) -> Menu:
        labels = {"full": t("Thoughts and actions"), "actions": t("Actions only"), "off": t("Nothing")}
        now = self.options.thinking
        return t("Thinking shown: {level}", level=labels[now]), self._choices("thinking", labels, now, 1)

    def _prompt(self) -> Menu:
        write = Button(t("Write"), f"write:{self.scope}")
        clear = self._choice(t("Clear"), "prompt", "default", False)
        return t("Instructions: {text}", text=self.options.prompt or "—"), ((write, clear),)

    def _language(self) -> Menu:
        labels = {"auto": t("Each person's own")} | {code: catalogue(code)["name"] for code in LANGUAGES}
        now = self.options.value("language") or "auto"
        return t("Language: {name}", name=labels.get(now, now)), self._choices("language", labels, now, 2)

    def _on_or_off(self, switch: Switch) -> Menu:
        now = "on" if self.options.is_on(switch.name) else "off"
        return switch.describe(self.caller), self._choices(
            switch.name, {"on": t("On"), "off": t("Off")}, now, 2
        )
