"""The refusals whose meaning is known, as `wordings.toml` lists them."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from agent.model import Cause, Failure

_ESCAPED_QUOTE = re.compile(r'\\{1,15}"')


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


class Reading(NamedTuple):
    wording: Wording | None
    figures: Figures
    phrase: str  # the words in which it was found


@cache
def known_wordings() -> list[Wording]:
    table = tomllib.loads(files(__package__).joinpath("wordings.toml").read_text("utf-8"))
    return [Wording(**entry) for entry in table["wording"]]


def recognise(said: str) -> Reading:
    """Return the first wording that occurs in an error, and the figures that it states there."""
    plain = _ESCAPED_QUOTE.sub('"', said)  # a gateway quotes the provider's JSON inside its own
    for wording in known_wordings():
        if found := re.search(wording.pattern, plain):
            stated = {name: int(digits.replace(",", "")[:12]) for name, digits in found.groupdict().items()}
            return Reading(wording, Figures(**stated), found[0])
    return Reading(None, Figures(), "")
