"""How many bytes tools add to a request, and how many they may."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from agent.context import window
from agent.tool import Tool

MAX_TOOLS = 128  # more are refused by some providers
SMALL_BYTES = 5_600  # what even a context of 4,096 tokens gives them
MAX_BYTES = 60_000


def request_bytes(tools: Iterable[Tool]) -> int:
    """Return what listing the tools adds to a request with native calls."""
    return sum(len(_written(tool).encode()) for tool in tools)


def cost(tool: Tool) -> int:
    """Return the tool's size in bytes, with more for digits, which take more of a context."""
    return 3 * window.tokens(_written(tool))


def allowance(context_tokens: int) -> int:
    """Return the bytes that tools may take: about a quarter of the context, or half of a small one."""
    return min(max(context_tokens, min(2 * context_tokens, SMALL_BYTES)), MAX_BYTES)


def fit(tools: Sequence[Tool], allowed: int) -> bool:
    """Whether all the tools can be listed within `allowed` bytes."""
    return len(tools) <= MAX_TOOLS and all(total <= allowed for total in accumulate(map(cost, tools)))


def _written(tool: Tool) -> str:
    return f'{{"type":"function","function":{tool.as_json}}}'
