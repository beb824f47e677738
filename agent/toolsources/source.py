"""What a source of tools is: a Python file, the skills, an MCP server or a web API."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from agent.tool import Tool
from agent.toolsources.sign_in import SignIn


class Publish(Protocol):
    def __call__(self, tools: Sequence[Tool], problem: str = "", needs_sign_in: bool = False) -> None:
        """Offer these in place of the source's earlier tools. `problem` names what it had to leave out."""


class SourceError(Exception):
    """A failure whose message is meant for the operator."""


class SignInNeeded(SourceError):
    """The server gives no tools until somebody signs in."""


class ConfigError(ValueError):
    """A file or a folder that the settings name cannot be used."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path}: {problem}")
        self.problem = problem


@dataclass(frozen=True)
class Source:
    name: str
    serve: Callable[[Publish], Awaitable[None]]  # publishes its tools whenever they change; raises when down
    prefix: str | None = None  # for its tools' names
    secrets: Collection[str] = ()
    retry: bool = True
    version: object = None  # changes when the source is edited, even if its tools look the same
    # Makes a lasting connection list its tools again. A reload keeps such a source unless it is edited.
    refresh: Callable[[], None] | None = None
    sign_in: Callable[[], Awaitable[SignIn]] | None = None
    note: str = ""  # what its settings say that is not followed


def with_trust(publish: Publish, trust_links: bool) -> Publish:
    """Mark the tools as readers if `trust_links` is set: the model cannot write what they return."""

    def trusting(tools: Sequence[Tool], problem: str = "", needs_sign_in: bool = False) -> None:
        publish([replace(tool, trust="reader") for tool in tools], problem, needs_sign_in)

    return trusting if trust_links else publish


def left_out(faults: Mapping[str, str]) -> str:
    """Tell the operator which tools are left out, given each one's name and what is wrong with it."""
    names: dict[str, list[str]] = {}
    for name, fault in faults.items():
        names.setdefault(fault, []).append(name)
    return "; ".join(f"left out {', '.join(group)}: {fault}" for fault, group in names.items())


def innermost(error: BaseException) -> BaseException:
    """Return the first error in a group of them, however deeply it is nested."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def cause(error: BaseException) -> str:
    """Describe an error in a line for the operator."""
    error = innermost(error)
    if isinstance(error, SourceError):
        return str(error)
    kind = type(error).__name__
    return f"{kind}: {error}" if str(error) else kind
