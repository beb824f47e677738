"""A ReAct agent that uses tools on any model. It knows nothing of Telegram or Redis.

The names here are imported on first use. A child process that only reads a file imports this package too,
and the loop with pydantic would take longer to load than most of its jobs take to run.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent.loop import Agent, NoAnswer
    from agent.tool import Context, Example, Tool, ToolError, Use, tool
    from agent.transcript import File

__all__ = ["Agent", "Context", "Example", "File", "NoAnswer", "Tool", "ToolError", "Use", "tool"]

_HOMES = {
    "Agent": "agent.loop",
    "Context": "agent.tool",
    "Example": "agent.tool",
    "File": "agent.transcript",
    "NoAnswer": "agent.loop",
    "Tool": "agent.tool",
    "ToolError": "agent.errors",
    "Use": "agent.tool",
    "tool": "agent.tool",
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'agent' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __setattr__(self, name: str, value: object) -> None:
        # Python binds each submodule to its package, and the module `tool` would then hide the decorator.
        if not (name == "tool" and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *_HOMES})


sys.modules[__name__].__class__ = _Package
