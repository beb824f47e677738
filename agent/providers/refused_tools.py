"""Decides which of a request's tools a model is sent, once its server has refused some of them."""

import logging
import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from agent.model import Failure
from agent.providers.errors.faults import Fault
from agent.providers.wires.wire import Json
from agent.tool import Tool

log = logging.getLogger(__name__)

USUAL_MOST = 128
TOO_MANY = re.compile(
    r"\b(tools|functions|function.declarations)\W{1,6}"
    r"(array too long|maximum number of items|\w+ should have at most)"
    r"|too many (tools|functions)|(maximum|at most|more than|up to|limit of)( of)? \d+ (tools|function)"
    r"|(number|count) of (tools|functions)|(tools|functions?) (limit|count)|maximum tools"
)
MOST = re.compile(r"(?:maximum|max|at most|more than|up to|limit)\D{0,40}(\d{1,5})")
ABOUT_A_SCHEMA = re.compile(
    r"schema|function.?declarations|\btools\W{1,3}\d+[\w\W]{0,30}(parameters|description|name)"
    r"|(function|tool)\W.{0,80}\bparameters\b"
)
ABOUT_A_REPLY = re.compile(r"response_format|tool call validation|did not match schema")
# Gemini's declarations are all in tools[0], and Bedrock counts its members from 1.
PLACES = (
    (r"function.?declarations\W(\d+)", 0),
    (r"\btools\.(\d+)\.member", 1),
    (r"\btools\W{1,3}(\d+)", 0),
)


@dataclass(frozen=True)
class LeftOut:
    """The news that a model is no longer sent these tools."""

    model: str
    tools: tuple[str, ...]
    too_many: bool  # otherwise their schemas were refused
    detail: str  # the server's words, fit for a chat


# It is told once of each tool that is left out. Tasks inherit it, so an application sets it as it starts.
listener: ContextVar[Callable[[LeftOut], None] | None] = ContextVar("left_out", default=None)


def reason_for(fault: Fault) -> Failure:
    """Tell a refusal of some tools from a refusal of all tool use, which changes every chat's protocol."""
    if fault.reason in ("rejected", "no_tools") and TOO_MANY.search(fault.said):
        return "rejected"
    blames_tool_use = fault.parameter == "tools" and not ABOUT_A_SCHEMA.search(fault.said)
    if fault.reason == "rejected" and blames_tool_use:
        return "no_tools"
    return fault.reason


@dataclass(frozen=True)
class ToolFilter:
    """What one model's refusals have taught about the tools that it takes.

    Each tool's name is kept with the schema that was refused, so a tool that is mended gets another try.
    """

    all_plain: bool = False  # every schema is sent in the plainest form
    plain: dict[str, Json] = field(default_factory=dict)  # the tools that are sent in that form
    refused: dict[str, Json] = field(default_factory=dict)  # the tools that are not sent at all
    why_refused: dict[str, str] = field(default_factory=dict)  # the server's words on each of those
    max_tools: int | None = None
    why_limited: str = ""  # the server's words on `max_tools`

    def apply(self, tools: Sequence[Tool]) -> list[Tool]:
        """Return the tools that can be sent, each in the form that the model takes."""
        return [_with_plain_schema(tool) if self._is_plain(tool) else tool for tool in self._kept(tools)]

    def after(self, fault: Fault, tools: Sequence[Tool], detail: str) -> "ToolFilter | None":
        """Return the filter to try next, or None if changing the tools would not help."""
        sent = self._kept(tools)
        if TOO_MANY.search(fault.said):
            stated = [int(number) for number in MOST.findall(fault.said)]
            for limit in (*stated, USUAL_MOST, len(sent) // 2):
                if 0 < limit < len(sent):
                    return replace(self, max_tools=limit, why_limited=detail)
            return None
        if not ABOUT_A_SCHEMA.search(fault.said) or ABOUT_A_REPLY.search(fault.said):
            return None
        blamed = _blamed_tools(fault.said, sent)
        mendable = {
            tool.name: tool.parameters
            for tool in blamed or sent
            if not self._is_plain(tool) and _with_plain_schema(tool) != tool
        }
        if mendable:
            return replace(self, plain=self.plain | mendable)
        if not blamed:
            return None
        refused = {tool.name: tool.parameters for tool in blamed}
        why_refused = self.why_refused | dict.fromkeys(refused, detail)
        return replace(self, refused=self.refused | refused, why_refused=why_refused)

    def joined(self, tried: "ToolFilter", model: str, tools: Sequence[Tool]) -> "ToolFilter":
        """Add the filter with which a request has worked, and announce what it newly leaves out.

        Other requests may have learnt the same meanwhile, and then nothing is announced again.
        """
        for name, schema in tried.refused.items():
            if self.refused.get(name) != schema:
                _announce(LeftOut(model, (name,), too_many=False, detail=tried.why_refused[name]))
        if tried.max_tools and (not self.max_tools or tried.max_tools < self.max_tools):
            fitting = {tool.name for tool in tried._kept(tools)}
            over = tuple(tool.name for tool in tried._accepted(tools) if tool.name not in fitting)
            _announce(LeftOut(model, over, too_many=True, detail=tried.why_limited))
        return ToolFilter(
            all_plain=self.all_plain,
            plain=self.plain | tried.plain,
            refused=self.refused | tried.refused,
            why_refused=self.why_refused | tried.why_refused,
            max_tools=min(filter(None, [self.max_tools, tried.max_tools]), default=None),
            why_limited=tried.why_limited or self.why_limited,
        )

    def _accepted(self, tools: Sequence[Tool]) -> list[Tool]:
        return [tool for tool in tools if self.refused.get(tool.name) != tool.parameters]

    def _kept(self, tools: Sequence[Tool]) -> list[Tool]:
        """Return the accepted tools. If they are too many, the built-in ones go first."""
        accepted = self._accepted(tools)
        if self.max_tools and len(accepted) > self.max_tools:
            return sorted(accepted, key=lambda tool: tool.source != "built-in")[: self.max_tools]
        return accepted

    def _is_plain(self, tool: Tool) -> bool:
        return self.all_plain or self.plain.get(tool.name) == tool.parameters


def _announce(news: LeftOut) -> None:
    log.warning("%s is not sent %s: %s", news.model, ", ".join(news.tools), news.detail)
    if hear := listener.get():
        hear(news)


def _blamed_tools(said: str, sent: Sequence[Tool]) -> list[Tool]:
    """Find the tools that an error points to, by a quoted name, by a place in the list or by a bare name."""
    names = set(re.findall(r"\b(?:function|tool)(?: name)?(?::? \W{0,2})([\w-]+)", said))
    quoted = set(re.findall(r"""['"`]([\w-]+)\\?['"`]""", said))
    if named := [tool for tool in sent if tool.name.lower() in names & quoted]:
        return named
    for pattern, first in PLACES:
        if places := {int(place) - first for place in re.findall(pattern, said)}:
            return [tool for place, tool in enumerate(sent) if place in places]
    words = set(re.findall(r"[\w-]*_[\w-]*", said))  # a name without an underscore may be a mere word
    return [tool for tool in sent if tool.name.lower() in words]


def _with_plain_schema(tool: Tool) -> Tool:
    """Simplify the tool's schema as Gemini needs it, which may satisfy other servers too."""
    from agent.toolsources.schema import input_shape  # few set-ups get here
    from agent.toolsources.source import SourceError

    try:
        shape = input_shape(tool.parameters)
    except SourceError:
        return tool
    # Nothing here could give a call its real names back.
    return tool if shape.renames else replace(tool, parameters=shape.parameters(any_item="string"))
