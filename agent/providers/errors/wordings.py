"""The refusals whose meaning is known, as `wordings.toml` lists them."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from agent.model import Cause, Failure


@dataclass(frozen=True)
class Figures:
    """The numbers of tokens that a known wording states. `wordings.toml` says what each one counts."""

    context: int | None = None
    per_minute: int | None = None
    reply: int | None = None
    affordable: int | None = None


@dataclass(frozen=True)
class Wording:
    pattern: str
    reason: Failure
    status: int
    example: str | dict[str, Any]
    source: str
    cause: Cause = ""
    figure: int | None = None


@cache
def known_wordings() -> list[Wording]:
    table = tomllib.loads(files(__package__).joinpath("wordings.toml").read_text("utf-8"))
    return [Wording(**entry) for entry in table["wording"]]


def recognise(said: str) -> tuple[Wording | None, Figures]:
    """Return the first wording that occurs in an error, and the figures that it states there."""
    for wording in known_wordings():
        if found := re.search(wording.pattern, said):
            stated = {name: int(digits.replace(",", "")[:12]) for name, digits in found.groupdict().items()}
            return wording, Figures(**stated)
    return None, Figures()
