"""What a wire format provides, and what all of them share."""

import json
import math
from collections.abc import Collection, Iterator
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


MARK = {"type": "ephemeral"}  # Claude caches up to a mark, and keeps that for five minutes


@dataclass(frozen=True)
class Marks:
    """A request's cache marks. Its end has a plain `MARK` too."""

    system: Json
    messages: dict[int, Json] = field(default_factory=dict)  # by position


class Wire(Protocol):
    """Each wire format is a module with these names."""

    PATH: str
    LIMIT: str  # the field that limits the reply

    def headers(self, key: str | None) -> dict[str, str]: ...

    def body(self, request: Request, quirks: Collection[str], marks: Marks | None = None) -> Json:
        """Return all fields of the body but the model, `stream`, the limit and the effort."""

    def effort(self, level: str, quirks: Collection[str]) -> Json:
        """Return the fields that tell the model how hard to think."""

    def read(self, event: Json, draft: "Draft") -> None:
        """Add one event of the stream to the draft. Raises Fault."""


class EventStream:
    """Reads server-sent events from bytes that arrive in pieces of any size."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False

    def feed(self, received: bytes) -> list[str]:
        """Return the data of each event that these bytes complete."""
        ends_in_cr = received.endswith(b"\r")
        if self._after_cr:  # a CRLF may have been cut in two
            received = received.removeprefix(b"\n")
        self._after_cr = ends_in_cr
        events = []
        for piece in received.splitlines(keepends=True):
            self._line.append(piece)
            if not piece.endswith((b"\n", b"\r")):
                continue
            line = b"".join(self._line).rstrip(b"\r\n")
            self._line = []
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
        self.commentary: list[str] = []  # what the wire marks as said on the way, and not as the answer
        self.finished = False
        self.cut_off = False  # it ended at the reply limit

    def reply(self, model: str) -> Reply:
        """Return the finished reply. Calls that cannot be read become its text, with a problem to mend."""
        text = "".join(self.answer)
        reasoning = "".join(self.reasoning)
        commentary = "\n\n".join(self.commentary)
        if self.calls and not text:
            text = well_formed(commentary)
        elif commentary:
            reasoning = f"{reasoning}\n\n{commentary}".lstrip()
        calls: tuple[Call, ...] = ()
        problem = ""
        if self.calls and self.cut_off:
            problem = CUT_OFF
        else:
            try:
                calls = tuple(self._finished_calls())
            except (ValueError, RecursionError):
                problem = MALFORMED
        if problem:
            written = [f"{call.tool}({''.join(call.arguments)})" for call in self.calls]
            text = well_formed("\n".join([text, *written]).strip())
        opaque = _storable_json(self.opaque) or None
        return Reply(text, calls, well_formed(reasoning), problem, self.cut_off, model, opaque, self.usage)

    def _finished_calls(self) -> Iterator[Call]:
        """Yield each call with an id of its own, or raise ValueError at one that is malformed."""
        taken: set[str] = set()
        for call in self.calls:
            arguments = json.loads("".join(call.arguments).strip() or "{}", strict=False)
            if not call.tool or not isinstance(arguments, dict | None):
                raise ValueError(call)
            call_id = call.id if call.id and call.id not in taken else unused_id(taken)
            taken.add(call_id)
            yield Call(well_formed(call_id), well_formed(call.tool), _storable_json(arguments or {}))


def _storable_json(value: Json) -> Any:
    return from_json(well_formed(compact(value)))


def stated_cost(usage: Json) -> float | None:
    """Return the cost in dollars, if xAI or OpenRouter has stated it.

    With one's own key, OpenRouter's `cost` is only its fee, so the upstream cost is added.
    """
    ticks = usage.get("cost_in_usd_ticks")
    if _is_amount(ticks):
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
    """Make a call id of nine letters and digits, which is all that the strictest server takes."""
    ids = (f"call{number:05}" for number in count(len(taken) + 1))
    return next(call_id for call_id in ids if call_id not in taken)
