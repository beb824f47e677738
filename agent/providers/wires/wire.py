"""What a wire format provides, and what all of them share."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from io import StringIO
from itertools import count
from typing import Any, Protocol, TypeAlias, TypeGuard

from pydantic_core import from_json

from agent.model import Request
from agent.providers.wires.thinking import ThinkingSplitter
from agent.transcript import Call, Reply, Usage, well_formed

Json: TypeAlias = dict[str, Any]

CUT_OFF = "Your tool call was cut off at the output limit. Make a shorter one."
MALFORMED = "Your tool call was malformed. Name one of the tools, and give its arguments as one JSON object."

compact = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=StringIO.getvalue
).encode


class Wire(Protocol):
    """Each wire format is a module with these names."""

    PATH: str
    LIMIT: str  # the field that limits the reply

    def headers(self, key: str | None) -> dict[str, str]: ...

    def body(self, request: Request, quirks: Collection[str]) -> Json:
        """All but the model, `stream`, the limit and the effort."""

    def effort(self, level: str, quirks: Collection[str]) -> Json:
        """The fields that say how hard to think."""

    def read(self, event: Json, draft: "Draft") -> None:
        """Add one event of the stream to the draft. Raises Fault."""


class EventStream:
    """Server-sent events. Feed it bytes in pieces of any size, and it gives each whole event's data."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False

    def feed(self, received: bytes) -> list[str]:
        events = []
        rest, self._after_cr = received.removeprefix(b"\n" * self._after_cr), received.endswith(b"\r")
        for piece in rest.splitlines(keepends=True):
            self._line.append(piece)
            if piece.endswith((b"\n", b"\r")):
                line, self._line = b"".join(self._line).rstrip(b"\r\n"), []
                if line.startswith(b"data:"):
                    self._data.append(line[5:].removeprefix(b" "))
                elif self._data and not line:
                    events.append(b"\n".join(self._data).decode(errors="replace"))
                    self._data = []
        return events


@dataclass(slots=True)
class DraftCall:
    id: str = ""
    tool: str = ""
    arguments: list[str] = field(default_factory=list)  # pieces of JSON


class Draft(ThinkingSplitter):
    """A reply as it arrives."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[DraftCall] = []
        self.open: dict[int | None, Any] = {}  # the wire's own parts in progress, by index
        self.opaque: Json = {}  # a text that grows may be a StringIO
        self.usage = Usage()
        self.unshown: list[str] = []  # pieces of calls, until they are counted
        self.advanced = False  # the model produced something that `out` does not show
        self.pondering = False  # it is thinking out of sight, so any sign of life is progress
        self.remarks: list[str] = []  # what the wire marks as said on the way, and not as the answer
        self.finished = self.cut_off = False

    def reply(self, model: str) -> Reply:
        text, problem, calls = "".join(self.answer), CUT_OFF if self.calls and self.cut_off else "", []
        reasoning, remarks = "".join(self.reasoning), "\n\n".join(self.remarks)
        if self.calls and not text:
            text = well_formed(remarks)
        elif remarks:
            reasoning = f"{reasoning}\n\n{remarks}".lstrip()
        try:
            taken: set[str] = set()
            for call in self.calls:
                arguments = json.loads("".join(call.arguments).strip() or "{}", strict=False)
                if not call.tool or not isinstance(arguments, dict | None):
                    raise ValueError(call)
                call_id = call.id if call.id and call.id not in taken else unused_id(taken)
                taken.add(call_id)
                calls.append(
                    Call(well_formed(call_id), well_formed(call.tool), _storable_json(arguments or {}))
                )
        except (ValueError, RecursionError):
            problem = problem or MALFORMED
        if problem:
            raw = "\n".join([text, *(f"{call.tool}({''.join(call.arguments)})" for call in self.calls)])
            text, calls = well_formed(raw.strip()), []
        reasoning, opaque = well_formed(reasoning), _storable_json(self.opaque) or None
        return Reply(text, tuple(calls), reasoning, problem, self.cut_off, model, opaque, self.usage)


def _storable_json(value: Json) -> Any:
    return from_json(well_formed(compact(value)))


def stated_cost(usage: Json) -> float | None:
    """In dollars, as xAI and OpenRouter give it. With one's own key, OpenRouter's `cost` is only its fee."""
    if _is_amount(ticks := usage.get("cost_in_usd_ticks")):
        return float(ticks / 10**10)
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    return sum(filter(_is_amount, parts), 0.0) if all(map(_is_amount, parts)) else None


def _is_amount(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and 0 <= value < math.inf


def bearer(key: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def unused_id(taken: Collection[str]) -> str:
    """Nine letters and digits, which is all that the strictest server takes."""
    return next(made for number in count(len(taken) + 1) if (made := f"call{number:05}") not in taken)
