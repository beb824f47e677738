"""A ReAct agent that uses tools on any model. It knows nothing of Telegram or Redis."""

from agent.loop import Agent, NoAnswer
from agent.tool import Context, Example, Tool, ToolError, Use, tool
from agent.transcript import File

__all__ = ["Agent", "Context", "Example", "File", "NoAnswer", "Tool", "ToolError", "Use", "tool"]
