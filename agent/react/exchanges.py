"""A conversation as questions with their calls and answers, and the figures that those hold."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agent.context.openings import parts_of
from agent.model import Aside, Message
from agent.tool import Tool, Use
from agent.transcript import Call, Image, Question, Result

REQUEST_CHARS = 600  # from the end of a question, since its files come first
STORY_WORDS = 25
BARE_RESULT_CHARS = 100
NUMBER = re.compile(r"(?<![A-Za-z_\d])\d+(?:\.\d+)?")
GROUPING = re.compile(r"(?<=\d),(?=\d{3}\b)")


@dataclass
class Exchange:
    """A turn, real or made up."""

    question: str
    uses: Sequence[Use] = ()
    ending: str | None = "answer"  # the pretended function with which it ends, if it has ended
    hint: Tool | None = None
    answer: str = ""
    images: tuple[Image, ...] = ()
    delivered: frozenset[str] = frozenset()  # the tools that have given the person a file
    background_chars: int = 0  # at the start of `question`: a summary, and files

    @property
    def asked(self) -> str:
        """The request itself. A summary's or a file's words and figures are no part of it."""
        words = self.question[self.background_chars :].lstrip() if self.background_chars else self.question
        return words[-REQUEST_CHARS:]


def exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """Without a reply that was sent back, and its repair message. A remark becomes part of its question."""
    found: list[Exchange] = []
    calls: dict[str, tuple[str, Call]] = {}
    for message in messages:
        if isinstance(message, Aside):
            found[-1].question += f"\n{message.own_words}"
            found[-1].answer, found[-1].delivered = "", frozenset()
        elif isinstance(message, Question):
            parts = parts_of(message)
            found.append(
                Exchange(
                    parts.without_time(), images=message.images, background_chars=parts.background_chars()
                )
            )
        elif isinstance(message, Result):
            thought, call = calls[message.call_id]
            found[-1].uses = [*found[-1].uses, Use(thought, call.tool, call.arguments, message.text)]
            found[-1].images += message.images
            if message.delivered:
                found[-1].delivered |= {call.tool}
        elif message.problem:
            break
        elif message.calls:
            calls = {call.id: (message.text, call) for call in message.calls}
        else:
            found[-1].answer = message.text
    return found


def unused(asked: str, uses: Sequence[Use]) -> list[str]:
    """The figures that no call has taken: the question's, and those that are a result by themselves."""
    left = figures(asked)
    for use in uses:
        taken, given = figures(tight_json(use.arguments), grouped=False), figures(use.result)
        left = [figure for figure in left if figure not in taken]
        given = [figure for figure in given if figure not in taken]
        left += given if len(given) == 1 and len(use.result) <= BARE_RESULT_CHARS else []
    return left


def figures(text: str, grouped: bool = True) -> list[str]:
    """In JSON a comma parts two numbers, so those are not `grouped`."""
    return list(dict.fromkeys(NUMBER.findall(GROUPING.sub("", text) if grouped else text)))


def is_story(asked: str) -> bool:
    """Long and with figures, as a problem that takes reasoning is."""
    return len(asked.split()) >= STORY_WORDS and bool(figures(asked))


def tight_json(value: Any) -> str:
    """Some servers split a space from the quote after it, and a model that copies that writes junk."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
