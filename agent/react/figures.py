"""Figures that a small model gets wrong in ways that can be seen from outside."""

import re
from collections.abc import Iterable, Sequence

from agent.model import Message, Request
from agent.transcript import Question, Reply, Result

BORROWED = "{} is from an example, and is not real. Look the real figure up."
MISCOPIED = "That is not the result. Answer again, with exactly {}."
FIGURE = re.compile(r"(?<!\d)(?<!\d[.,])\d{3,}")  # whole parts only; shorter ones recur by chance
GROUPING = re.compile(r"(?<=\d),(?=\d{3}\b)")


def doubt(reply: Reply, request: Request, with_examples: Request) -> str | None:
    """Why the reply should go back, if it should. A doubt never costs a turn its answer."""
    second_try = any(isinstance(m, Reply) and m.problem for m in request.messages[-2:])
    if second_try or not request.may_call or not (written := _figures([reply])):
        return None
    new = written - _figures([Question(request.system), *request.messages])
    results = (use.result for tool in request.tools for example in tool.examples for use in example.uses)
    if borrowed := new & _found_in(results) & _figures(with_examples.messages):
        return BORROWED.format(min(borrowed))
    last = request.messages[-1]
    if reply.calls or not isinstance(last, Result) or not last.text.isdecimal() or last.text in written:
        return None
    # Rounding keeps a figure's length.
    slipped = any(figure[:4] == last.text[:4] and len(figure) != len(last.text) for figure in new)
    return MISCOPIED.format(last.text) if slipped else None


def _figures(messages: Sequence[Message]) -> set[str]:
    calls = (str(call.arguments) for m in messages if isinstance(m, Reply) for call in m.calls)
    return _found_in([*(message.text for message in messages), *calls])


def _found_in(texts: Iterable[str]) -> set[str]:
    return set(FIGURE.findall(GROUPING.sub("", " ".join(texts))))
