"""The names by which a model knows a conversation's files."""

from collections.abc import Container, Iterable
from itertools import chain, count

from agent.guards.outputs import plain_name
from agent.tools.workspace import WORK


def folder_name(name: str) -> str:
    """The name as code's folder can have it."""
    plain = plain_name(name)
    return f"_{plain}" if f"{plain}/" == WORK else plain


def distinct(names: Iterable[str]) -> list[str]:
    """The names for one question's files. A name that comes again gets a number in front."""
    found: list[str] = []
    for position, name in enumerate(map(folder_name, names), 1):
        numbered = (folder_name(f"{number}-{name}") for number in count(position))
        found.append(next(each for each in chain([name], numbered) if each not in found))
    return found


def free_name(name: str, taken: Container[str], prefix: str = "older") -> str:
    """The name itself, or with the prefix if a newer file has it."""
    numbered = (f"{prefix}{number}-{name}" for number in count(2))
    return next(each for each in chain([name, f"{prefix}-{name}"], numbered) if each not in taken)
