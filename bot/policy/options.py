"""A conversation's options. A topic's choice beats its chat's, which beats the defaults and the settings."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from zoneinfo import ZoneInfo

from agent import Tool
from agent.models import Models
from agent.tools.files_and_charts import draw_chart, send_file
from bot.runtime import Runtime
from bot.store.choices import ADDED, OFFER, SOURCE, TOOL, pin, rules

BUILT_IN = "built-in"
THINKING = ("full", "actions", "off")
MAX_PROMPT_CHARS = 2000
FUNCTIONS = [replace(function, source=BUILT_IN) for function in (send_file, draw_chart)]  # of run_python


def switchable(runtime: Runtime) -> list[Tool]:
    """Returns all that /tools can switch. A function of run_python and its tool share one switch."""
    tools = runtime.toolbox.tools
    names = {tool.name for tool in tools if tool.source == BUILT_IN}
    return [*tools, *(function for function in FUNCTIONS if function.name not in names)]


def added_models(models: Models, defaults: Mapping[str, str]) -> list[str]:
    """Returns the models that bot admins have added, except those whose server or key is no longer set."""
    found = []
    for key in sorted(key for key in defaults if key.startswith(ADDED)):
        name = key.removeprefix(ADDED)
        try:
            _, model_id = models.locate(name)
        except ValueError:
            continue
        if model_id == defaults[key]:
            found.append(name)
    return found


@dataclass(frozen=True)
class Options:
    """What is chosen for one conversation, on three levels: its topic, its chat and the defaults.

    A chat may choose only what bot admins offer. That is checked whenever a choice is read, so withdrawing an
    offer also ends the choices that were made under it.
    """

    runtime: Runtime
    chosen: Mapping[str, str]
    defaults: Mapping[str, str]
    admins_chat: bool = False  # a bot admin's private chat
    topic: Mapping[str, str] = field(default_factory=dict)

    def value(self, option: str) -> str | None:
        for level in (self.topic, self.chosen, self.defaults):
            if self.choice_stands(level, option):
                return level[option]
        return None

    def choice_stands(self, level: Mapping[str, str], option: str) -> bool:
        """Whether that level has made a choice which still stands."""
        if option not in level or (option == "model" and level[option] not in self.models):
            return False
        if level is self.defaults or pin(option) in level:
            return True
        if option == "model":
            return self.offers_model(level[option])
        return option != "steps" or self.offers_steps(int(level[option]))

    def offers_model(self, name: str) -> bool:
        return self.defaults.get(f"{OFFER}model:{name}") != "off"

    def offers_tool(self, tool: Tool) -> bool:
        offered = _switched(self.defaults, tool, prefix=OFFER)
        return tool.source == BUILT_IN if offered is None else offered

    def offers_steps(self, steps: int) -> bool:
        return steps <= int(self.defaults.get("steps", self.runtime.settings.max_steps))

    @cached_property
    def added_models(self) -> list[str]:
        return added_models(self.runtime.models, self.defaults)

    @cached_property
    def models(self) -> list[str]:
        return list(dict.fromkeys([*self.runtime.settings.model_names, *self.added_models]))

    @property
    def model(self) -> str:
        return self.value("model") or self.models[0]

    def uses(self, tool: Tool) -> bool:
        offered = self.offers_tool(tool)
        for level in (self.topic, self.chosen, self.defaults):
            on = _switched(level, tool, offered or level is self.defaults)
            if on is not None:
                return on
        return self.admins_chat or (offered and tool.source == BUILT_IN)

    def may_use_source(self, source: str, prefix: str) -> bool:
        """Whether any tool of a source may be on here, for when only their names' prefix is known yet."""
        levels = (self.topic, self.chosen, self.defaults)
        has_rule = any(rule.on for level in levels for rule in rules(level.get(f"{SOURCE}{source}")))
        names_a_tool = any(
            key.startswith(TOOL + prefix) and state == "on"
            for level in levels
            for key, state in level.items()
        )
        return self.admins_chat or has_rule or names_a_tool

    def among(self, tools: Iterable[Tool], test: Callable[[Tool], bool]) -> list[Tool]:
        """Returns the tools that pass `test`, which must depend on these options alone.

        A source may have thousands of tools, so those that no option singles out are tested as one.
        """
        names, sources = self._singled_out
        by_source: dict[str, bool] = {}
        found = []
        for tool in tools:
            if tool.name in names or tool.source in sources:
                passes = test(tool)
            else:
                if tool.source not in by_source:
                    by_source[tool.source] = test(tool)
                passes = by_source[tool.source]
            if passes:
                found.append(tool)
        return found

    @cached_property
    def _singled_out(self) -> tuple[set[str], set[str]]:
        """The tools that some level names, and the sources for which one has a pattern."""
        names = set()
        sources = set()
        for key, stored in (*self.topic.items(), *self.chosen.items(), *self.defaults.items()):
            key = key.removeprefix(OFFER)
            if key.startswith(TOOL):
                names.add(key.removeprefix(TOOL))
            elif key.startswith(SOURCE) and any(rule.pattern != "*" for rule in rules(stored)):
                sources.add(key.removeprefix(SOURCE))
        return names, sources

    @property
    def tools(self) -> list[Tool]:
        return self.among(self.runtime.toolbox.tools, self.uses)

    @property
    def switched_off(self) -> frozenset[str]:
        """The functions that run_python is to lack."""
        return frozenset(function.name for function in FUNCTIONS if not self.uses(function))

    @property
    def steps(self) -> int:
        return int(self.value("steps") or self.runtime.settings.max_steps)

    @property
    def thinking(self) -> str:
        return self.value("thinking") or THINKING[0]

    @property
    def prompt(self) -> str:
        return self.value("prompt") or ""

    @property
    def timezone(self) -> ZoneInfo:
        name = self.value("timezone")
        return ZoneInfo(name) if name else self.runtime.settings.timezone

    def is_on(self, switch: str) -> bool:
        return self.value(switch) == "on" and switch not in self.runtime.hidden_switches


def _switched(level: Mapping[str, str], tool: Tool, offered: bool = True, prefix: str = "") -> bool | None:
    """Whether one level switches a tool on, by its name or else by its source's latest rule.

    It returns None if the level says nothing of the tool.
    """
    if not level:
        return None
    option = f"{prefix}{TOOL}{tool.name}"
    state = level.get(option)
    if state and (offered or state == "off" or pin(option) in level):
        return state == "on"
    for rule in reversed(rules(level.get(f"{prefix}{SOURCE}{tool.source}"))):
        if (offered or rule.pinned) and rule.covers(tool.name):
            return rule.on
    return None
