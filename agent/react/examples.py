"""Worked examples. Shown as earlier chat turns, they teach a small model far more than rules do."""

import re
from collections.abc import Callable, Sequence

from agent.model import Message
from agent.tool import Arguments, Example, Tool
from agent.transcript import Call, Question, Reply, Result

Turns = list[Message]


def _known(question: str, answer: str) -> Turns:
    return [Question(question), Reply(answer, reasoning="I know this.")]


def _step(thought: str, tool: str, arguments: Arguments, result: str) -> Turns:
    return [Reply(thought, (Call("", tool, arguments),)), Result("", result)]


# Without these, a small model calls a tool for everything.
NO_TOOL = [
    _known("Which ocean is the largest?", "The Pacific."),
    _known("I like figs. What do I like?", "You like figs."),
    _known("What is 'red' in German?", "It is 'rot'."),
    _known("Who invented the telephone?", "Alexander Graham Bell."),
]
FIXED_TOKENS = 700  # for those, the two-step examples, and the labels around the tools' own
SUMS = [
    ("One costs $29. {} What are they worth?", "multiply it by 29", "*"),
    ("{} How many remain if 29 are sold?", "subtract 29", "-"),
]
COUNT = re.compile(r"\d{1,9} ")


def worked_examples(tools: Sequence[Tool], budget: int, cost: Callable[[Turns], int]) -> Turns:
    """The tools' own examples fill the budget in order. The general ones come on top of it."""
    shown: list[tuple[str, Example]] = []
    for tool in tools:
        if tool.example and (price := cost(_one_step(tool.name, tool.example))) <= budget:
            shown.append((tool.name, tool.example))
            budget -= price
    blocks = [_one_step(*pair) for pair in shown]
    counting = [pair for pair in shown if COUNT.match(pair[1].result)]
    sums = SUMS if any(tool.name == "calculator" for tool in tools) else []
    chains = [_two_steps(*pair, *task) for pair, task in zip(reversed(counting), sums, strict=False)]
    # Late examples weigh most, so the end goes to the last tool, often the operator's, and the first.
    blocks = [*blocks[1:-1], *chains[1:], *blocks[1:][-1:], *blocks[:1], *chains[:1]]
    for count, known in enumerate(NO_TOOL[: max(1, (len(shown) + 1) // 2)]):
        blocks.insert(len(blocks) - 2 * count, known)
    return [message for block in blocks for message in block]


def _first_step(name: str, example: Example, then: str) -> Turns:
    """A small model copies well and decides badly, so the thought names this move and the next."""
    thought = f"{example.thought.rstrip('.')}, so I use {name}. Then I {then}."
    return _step(thought, name, example.arguments, example.result)


def _one_step(name: str, example: Example) -> Turns:
    answer = Reply(example.answer, reasoning="Now I answer.")
    return [Question(example.question), *_first_step(name, example, "answer"), answer]


def _two_steps(name: str, example: Example, question: str, move: str, sign: str) -> Turns:
    """An example that finds a count, carried on into a sum, which models otherwise do in their heads."""
    count = int(example.result.split()[0])
    result = count * 29 if sign == "*" else count - 29
    thought = f"Now I {move}. Then I answer."
    return [
        Question(question.format(example.question)),
        *_first_step(name, example, move),
        *_step(thought, "calculator", {"expression": f"{count}{sign}29"}, str(result)),
        Reply(f"The result is {result}.", reasoning="Now I answer."),
    ]
