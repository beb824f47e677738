"""Tools and a model that the protocol's tests share."""

from agent import Example, Use, tool
from agent.model import Request
from agent.providers.wires.thinking import ThinkingSplitter
from agent.react import with_protocol
from agent.transcript import Delta, Question, Reply, Restart, Usage

PRODUCT = Example(
    "What is 6 * 7?", [Use("I multiply.", "calculator", {"expression": "6 * 7"}, "42")], "It is 42."
)


@tool(examples=[PRODUCT])
def calculator(expression: str) -> str:
    """Arithmetic."""
    return f"<{expression}>"


@tool
def get_weather(city: str, days: int = 1) -> str:
    """The forecast."""
    return f"Rain in {city}"


@tool
def add(numbers: list[float]) -> float:
    """Add numbers."""
    return sum(numbers)


@tool
def run_python(code: str) -> str:
    """Run code."""
    return code


@tool
def convert(amount: float, unit: str, exact: bool | None = None) -> str:
    """Convert units."""
    return unit


@tool
def clock() -> str:
    """The time."""
    return "noon"


TOOLS = [calculator, get_weather, add, run_python, convert, clock]


class Chunked:
    """Streams given chunks as a provider does, with reasoning split off."""

    name = "chunked"

    def __init__(self, chunks, cut_off=False):
        self.chunks, self.cut_off, self.sent, self.closed = chunks, cut_off, 0, False

    async def stream(self, request):
        splitter = ThinkingSplitter()
        try:
            for chunk in [*self.chunks, None]:
                self.sent += 1
                splitter.feed(chunk or "", last=chunk is None)
                while splitter.out:
                    yield splitter.out.pop(0)
            text, reasoning = "".join(splitter.answer), "".join(splitter.reasoning)
            yield Reply(text, (), reasoning, cut_off=self.cut_off, model=self.name, usage=Usage(7, 3))
        finally:
            self.closed = True


async def hear(model, protocol="text"):
    """The reply, and what was left on show in each channel."""
    shown = {"text": "", "thought": "", "reasoning": ""}
    async for piece in with_protocol(model, protocol).stream(Request("", [Question("?")], TOOLS)):
        if isinstance(piece, Restart):
            shown = dict.fromkeys(shown, "")
        elif isinstance(piece, Delta):
            shown[piece.channel] += piece.text
    return piece, shown


def reading(reply):
    if reply.problem:
        return "repair"
    return [(call.tool, call.arguments) for call in reply.calls] or reply.text
