"""A source of the operator's tools: a Python file, an MCP server or a web API."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from agent.tool import Tool
from agent.toolsources.sign_in import SignIn


class Publish(Protocol):
    def __call__(self, tools: Sequence[Tool], problem: str = "") -> None:
        """Offer these in place of the source's earlier tools. `problem` names what it had to leave out."""


class SourceError(Exception):
    """A failure whose message is meant for the operator."""


@dataclass(frozen=True)
class Source:
    name: str
    serve: Callable[[Publish], Awaitable[None]]  # publishes its tools whenever they change; raises when down
    prefix: str | None = None  # for its tools' names
    secrets: Collection[str] = ()
    retry: bool = True
    version: object = None  # of what it is made from, where its tools do not show a change
    # Only for a lasting connection, which a reload keeps if the version is the same: list the tools again.
    refresh: Callable[[], None] | None = None
    sign_in: Callable[[], Awaitable[SignIn]] | None = None


def with_trust(publish: Publish, trust_links: bool) -> Publish:
    """With `trust_links`, the operator says that the model cannot write what the source's tools return."""

    def trusting(tools: Sequence[Tool], problem: str = "") -> None:
        publish([replace(tool, trust="reader") for tool in tools], problem)

    return trusting if trust_links else publish


def left_out(faults: Mapping[str, str]) -> str:
    """From each tool's name and what is wrong with it."""
    names: dict[str, list[str]] = {}
    for name, fault in faults.items():
        names.setdefault(fault, []).append(name)
    return "; ".join(f"left out {', '.join(group)}: {fault}" for fault, group in names.items())


def cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, SourceError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
