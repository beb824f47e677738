"""What holds in a chat: its own choices, over the bot admins' defaults, over the settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from agent import Tool
from agent.tools.making import draw_chart, send_file
from bot.runtime import Runtime

BUILT_IN = "built-in"
THINKING = ("full", "actions", "off")
MAX_PROMPT_CHARS = 2000
FUNCTIONS = [replace(function, source=BUILT_IN) for function in (send_file, draw_chart)]  # of run_python


def switchable(runtime: Runtime) -> list[Tool]:
    """A function that is a tool as well has one switch for both."""
    tools = runtime.toolbox.tools
    names = {tool.name for tool in tools if tool.source == BUILT_IN}
    return [*tools, *(function for function in FUNCTIONS if function.name not in names)]


def pin(option: str) -> str:
    """Marks a bot admin's choice, which holds whatever is on offer."""
    return f"pinned:{option}"


@dataclass(frozen=True)
class Options:
    """An offer is checked as a choice is read, so withdrawing it also ends the choices made under it."""

    runtime: Runtime
    chosen: Mapping[str, str]
    defaults: Mapping[str, str]
    admins_chat: bool = False  # a bot admin's private chat

    def value(self, option: str, offered: bool = True) -> str | None:
        if option in self.chosen and (offered or pin(option) in self.chosen):
            return self.chosen[option]
        return self.defaults.get(option)

    def offers_model(self, name: str) -> bool:
        return self.defaults.get(f"offer:model:{name}") != "off"

    def offers_tool(self, tool: Tool) -> bool:
        return self.defaults.get(f"offer:tool:{tool.name}", "on" if tool.source == BUILT_IN else "") == "on"

    def offers_steps(self, steps: int) -> bool:
        return steps <= int(self.defaults.get("steps", self.runtime.settings.max_steps))

    @property
    def model(self) -> str:
        names = self.runtime.settings.model_names
        wanted = self.value("model", self.offers_model(self.chosen.get("model", "")))
        return next(name for name in (wanted, self.defaults.get("model"), names[0]) if name and name in names)

    def uses(self, tool: Tool) -> bool:
        option, offered = f"tool:{tool.name}", self.offers_tool(tool)
        value = self.value(option, offered or self.chosen.get(option) == "off")
        return value == "on" if value else self.admins_chat or (offered and tool.source == BUILT_IN)

    @property
    def tools(self) -> list[Tool]:
        return [tool for tool in self.runtime.toolbox.tools if self.uses(tool)]

    @property
    def switched_off(self) -> frozenset[str]:
        """The functions that run_python is to lack."""
        return frozenset(function.name for function in FUNCTIONS if not self.uses(function))

    @property
    def steps(self) -> int:
        offered = self.offers_steps(int(self.chosen.get("steps", 0)))
        return int(self.value("steps", offered) or self.runtime.settings.max_steps)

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
        declared = (s for feature in self.runtime.features for s in feature.switches if s.name == switch)
        return self.value(switch) == "on" and all(s.when(self.runtime.settings) for s in declared)
