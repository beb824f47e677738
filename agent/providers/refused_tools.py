"""Which of a request's tools one model is sent, once its server has refused some."""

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
    """A model is no longer sent these tools."""

    model: str
    tools: tuple[str, ...]
    too_many: bool  # otherwise their schemas were refused
    detail: str  # the server's words, fit for a chat


# Hears of each once. Tasks inherit it, so an application sets it as it starts.
listener: ContextVar[Callable[[LeftOut], None] | None] = ContextVar("left_out", default=None)


def reason_for(fault: Fault) -> Failure:
    """A refusal of some tools must not pass for one of tools as such, which moves every chat to text."""
    if fault.reason in ("rejected", "no_tools") and TOO_MANY.search(fault.said):
        return "rejected"
    as_such = fault.parameter == "tools" and not ABOUT_A_SCHEMA.search(fault.said)
    return "no_tools" if fault.reason == "rejected" and as_such else fault.reason


@dataclass(frozen=True)
class ToolFilter:
    """A lesson holds for the schema that was refused, so a tool that has been mended gets another try."""

    all_plain: bool = False
    plain: dict[str, Json] = field(default_factory=dict)  # tools that are sent in the plainest form
    refused: dict[str, Json] = field(default_factory=dict)
    most: int | None = None
    details: dict[str, str] = field(default_factory=dict)  # by the tool's name, and under "" for `most`

    def of(self, tools: Sequence[Tool]) -> list[Tool]:
        return [_plainest(tool) if self._is_plain(tool) else tool for tool in self._kept(tools)]

    def after(self, fault: Fault, tools: Sequence[Tool], detail: str) -> "ToolFilter | None":
        """What to try next, if the refusal calls for a change."""
        sent = self._kept(tools)
        if TOO_MANY.search(fault.said):
            stated = [int(number) for number in MOST.findall(fault.said)]
            most = next((most for most in (*stated, USUAL_MOST, len(sent) // 2) if 0 < most < len(sent)), 0)
            return replace(self, most=most, details=self.details | {"": detail}) if most else None
        if not ABOUT_A_SCHEMA.search(fault.said) or ABOUT_A_REPLY.search(fault.said):
            return None
        blamed = _blamed(fault.said, sent)
        if mendable := [t for t in blamed or sent if not self._is_plain(t) and _plainest(t) != t]:
            return replace(self, plain=self.plain | {tool.name: tool.parameters for tool in mendable})
        if not blamed:
            return None
        refused = {tool.name: tool.parameters for tool in blamed}
        return replace(
            self, refused=self.refused | refused, details=self.details | dict.fromkeys(refused, detail)
        )

    def joined(self, tried: "ToolFilter", model: str, tools: Sequence[Tool]) -> "ToolFilter":
        """With what a request that worked has learnt. Others may have learnt it meanwhile."""
        news = [
            LeftOut(model, (name,), False, tried.details[name])
            for name, schema in tried.refused.items()
            if self.refused.get(name) != schema
        ]
        if tried.most and (not self.most or tried.most < self.most):
            fitting = {tool.name for tool in tried._kept(tools)}
            over = tuple(t.name for t in replace(tried, most=None)._kept(tools) if t.name not in fitting)
            news.append(LeftOut(model, over, True, tried.details[""]))
        for each in news:
            log.warning("%s is not sent %s: %s", model, ", ".join(each.tools), each.detail)
            if hear := listener.get():
                hear(each)
        most = min(filter(None, [self.most, tried.most]), default=None)
        plain, refused = self.plain | tried.plain, self.refused | tried.refused
        return ToolFilter(self.all_plain, plain, refused, most, self.details | tried.details)

    def _kept(self, tools: Sequence[Tool]) -> list[Tool]:
        kept = [tool for tool in tools if self.refused.get(tool.name) != tool.parameters]
        if self.most and len(kept) > self.most:
            return sorted(kept, key=lambda tool: tool.source != "built-in")[: self.most]
        return kept

    def _is_plain(self, tool: Tool) -> bool:
        return self.all_plain or self.plain.get(tool.name) == tool.parameters


def _blamed(said: str, sent: Sequence[Tool]) -> list[Tool]:
    names = set(re.findall(r"\b(?:function|tool)(?: name)?(?::? \W{0,2})([\w-]+)", said))
    quoted = set(re.findall(r"""['"`]([\w-]+)\\?['"`]""", said))
    if named := [tool for tool in sent if tool.name.lower() in names & quoted]:
        return named
    for pattern, first in PLACES:
        if places := {int(place) - first for place in re.findall(pattern, said)}:
            return [tool for place, tool in enumerate(sent) if place in places]
    words = set(re.findall(r"[\w-]*_[\w-]*", said))  # a name without an underscore may be a mere word
    return [tool for tool in sent if tool.name.lower() in words]


def _plainest(tool: Tool) -> Tool:
    """As Gemini needs it. A function's own schema has not been repaired, so this may do for others too."""
    from agent.toolsources.schema import input_shape  # few set-ups get here
    from agent.toolsources.source import SourceError

    try:
        shape = input_shape(tool.parameters)
    except SourceError:
        return tool
    # Nothing here could give a call its real names back.
    return tool if shape.renames else replace(tool, parameters=shape.parameters(any_item="string"))
