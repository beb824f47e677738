"""Figures that a small model gets wrong in ways that can be seen from outside."""

import re
from collections.abc import Sequence

from agent.model import Message, Request
from agent.transcript import Question, Reply, Result

BORROWED = "{} is from an example, and is not real. Look the real figure up."
MISCOPIED = "That is not the result. Answer again, with exactly {}."
FIGURE = re.compile(r"\d{3,}")  # shorter ones recur by chance
GROUPING = re.compile(r"(?<=\d),(?=\d)")


def doubt(reply: Reply, request: Request) -> str | None:
    """Why the reply should go back, if it should.

    A reply that went back is part of the conversation, so a model that means its figure can repeat it.
    """
    written = _figures([reply])
    new = written and written - _figures([Question(request.system), *request.messages])
    if not new:
        return None
    results = (use.result for tool in request.tools for example in tool.examples for use in example.uses)
    if borrowed := new.intersection(FIGURE.findall(" ".join(results))):
        return BORROWED.format(min(borrowed))
    last = request.messages[-1]
    unquoted = isinstance(last, Result) and last.text.isdecimal() and last.text not in written
    if unquoted and not reply.calls and any(figure[:4] == last.text[:4] for figure in new):
        return MISCOPIED.format(last.text)
    return None


def _figures(messages: Sequence[Message]) -> set[str]:
    calls = (str(call.arguments) for m in messages if isinstance(m, Reply) for call in m.calls)
    return set(FIGURE.findall(GROUPING.sub("", " ".join([*(m.text for m in messages), *calls]))))
