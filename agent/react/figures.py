"""Figures that a small model gets wrong in ways that can be seen from outside."""

import re
from collections.abc import Iterable, Sequence

from agent.model import Message, Request
from agent.transcript import Question, Reply, Result

BORROWED = "{} is from an example, and is not real. Look the real figure up."
MISCOPIED = "That is not the result. Answer again, with exactly {}."
GUESSED = "Do not work that out in your head. Use the calculator."
SHORT_ANSWER_CHARS = 200  # a longer one is prose or code, where large figures are not results
FIGURE = re.compile(r"(?<!\d)(?<!\d[.,])\d{3,}")  # whole parts only; shorter ones recur by chance
GROUPING = re.compile(r"(?<=\d),(?=\d{3}\b)")


def doubt(reply: Reply, request: Request, with_examples: Request) -> str | None:
    """Why the reply should go back, if it should. A doubt never costs a turn its answer."""
    if request.last_chance or not (written := _figures([reply])):
        return None
    new = written - _figures([Question(request.system), *request.messages])
    results = (use.result for tool in request.tools for example in tool.examples for use in example.uses)
    if borrowed := new & _found_in(results) & _figures(with_examples.messages):
        return BORROWED.format(min(borrowed))
    last = request.messages[-1]
    if reply.calls:
        return None
    if isinstance(last, Question):
        from_numbers = re.search(r"\d", last.text) and len(reply.text) <= SHORT_ANSWER_CHARS
        can_calculate = any(tool.name == "calculator" for tool in request.tools)
        # Five digits, so that years pass.
        return GUESSED if from_numbers and can_calculate and any(len(f) > 4 for f in new) else None
    if not isinstance(last, Result) or not last.text.isdecimal() or last.text in written:
        return None
    # Rounding keeps a figure's length.
    slipped = any(figure[:4] == last.text[:4] and len(figure) != len(last.text) for figure in new)
    return MISCOPIED.format(last.text) if slipped else None


def _figures(messages: Sequence[Message]) -> set[str]:
    calls = (str(call.arguments) for m in messages if isinstance(m, Reply) for call in m.calls)
    return _found_in([*(message.text for message in messages), *calls])


def _found_in(texts: Iterable[str]) -> set[str]:
    return set(FIGURE.findall(GROUPING.sub("", " ".join(texts))))
