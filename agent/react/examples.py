"""Worked examples. Shown as earlier chat turns, they teach a small model far more than rules do."""

from collections.abc import Callable, Sequence

from agent.model import Message
from agent.tool import Example, Tool
from agent.transcript import Call, Question, Reply, Result

Turns = list[Message]


def _known(question: str, answer: str) -> Turns:
    return [Question(question), Reply(answer, reasoning="I know this.")]


# Without these, a small model calls a tool for everything.
NO_TOOL = [
    _known("Which ocean is the largest?", "The Pacific."),
    _known("I like figs. What do I like?", "You like figs."),
    _known("What is 'red' in German?", "It is 'rot'."),
    _known("Who invented the telephone?", "Alexander Graham Bell."),
]
FIXED_TOKENS = 700  # for those, and the labels around the tools' own


def worked_examples(tools: Sequence[Tool], budget: int, cost: Callable[[Turns], int]) -> Turns:
    """The tools' own examples fill the budget in order. The general ones come on top of it."""
    shown: list[tuple[str, Example]] = []
    for tool in tools:
        if tool.example and (price := cost(_one_step(tool.name, tool.example))) <= budget:
            shown.append((tool.name, tool.example))
            budget -= price
    blocks = [_one_step(*pair) for pair in shown]
    # Late examples weigh most, so the end goes to the last tool, often the operator's, and the first.
    blocks = [*blocks[1:], *blocks[:1]]
    for count, known in enumerate(NO_TOOL[: max(1, (len(shown) + 1) // 2)]):
        blocks.insert(len(blocks) - 2 * count, known)
    return [message for block in blocks for message in block]


def _one_step(name: str, example: Example) -> Turns:
    """A small model copies well and decides badly, so the thought names this move and the next.

    No example has two steps: on Ollama, such a model then adds a second to questions that need none.
    """
    thought = f"{example.thought.rstrip('.')}, so I use {name}. Then I answer."
    call = Reply(thought, (Call("", name, example.arguments),))
    answer = Reply(example.answer, reasoning="Now I answer.")
    return [Question(example.question), call, Result("", example.result), answer]
