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
    """A question with the calls that were made for it, from the conversation or made up as an example."""

    question: str
    uses: Sequence[Use] = ()
    ending: str | None = "answer"  # the pretended function with which it ends, if it has ended
    hint: Tool | None = None  # the tool that the model is reminded of beside the question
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
    """Group messages by their question. A remark joins it, and a reply that was sent back is left out."""
    found: list[Exchange] = []
    calls: dict[str, tuple[str, Call]] = {}
    for message in messages:
        if isinstance(message, Aside):
            found[-1].question += f"\n{message.own_words}"
            found[-1].answer = ""
            found[-1].delivered = frozenset()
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


def unused_figures(asked: str, uses: Sequence[Use]) -> list[str]:
    """Return the figures that no call has taken, from the question and from results that are one figure."""
    left = figures(asked)
    for use in uses:
        taken = figures(tight_json(use.arguments), grouped=False)
        given = figures(use.result)
        left = [figure for figure in left if figure not in taken]
        given = [figure for figure in given if figure not in taken]
        if len(given) == 1 and len(use.result) <= BARE_RESULT_CHARS:
            left += given
    return left


def figures(text: str, grouped: bool = True) -> list[str]:
    """Return the distinct numbers in a text. Pass `grouped=False` for JSON, where a comma parts two."""
    return list(dict.fromkeys(NUMBER.findall(GROUPING.sub("", text) if grouped else text)))


def is_story(asked: str) -> bool:
    """Whether a question is long and has figures, as a problem that takes reasoning does."""
    return len(asked.split()) >= STORY_WORDS and bool(figures(asked))


def tight_json(value: Any) -> str:
    """Write JSON with no spaces. Some servers split a space from a quote, and a model copies that as junk."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
