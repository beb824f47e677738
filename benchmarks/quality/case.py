"""A question with its tools and its marking, and what a contestant made of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agent import Tool
from agent.files.attachments import Upload


class Made(NamedTuple):
    """A call that a contestant made."""

    tool: str
    arguments: dict


@dataclass
class Attempt:
    answer: str = ""
    calls: list[Made] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Case:
    id: str
    kind: str
    question: str
    tools: Sequence[Tool]
    is_right: Callable[[Attempt], bool]
    # Whether the calls so far decide the mark, so that the answer need not be waited for.
    is_decided: Callable[[Attempt], bool] = lambda attempt: False
    system: str = ""
    upload: Upload | None = None
