"""Worked examples. They are shown as earlier turns, which teach a small model far more than rules do."""

import re
from collections.abc import Callable, Sequence

from agent.model import Message, Request
from agent.tool import Example, Tool, Use
from agent.transcript import Call, Question, Reply, Result

Turns = list[Message]


def _from_knowledge(question: str, thought: str, answer: str) -> Turns:
    return [Question(question), Reply(answer, reasoning=thought)]


# Without these, a small model calls a tool for everything.
NO_TOOL = [
    _from_knowledge(
        "Which ocean is the largest?", "This is about geography, where I recall the Pacific.", "The Pacific."
    ),
    _from_knowledge(
        "My aunt is called Ada. What is her name?", "This is about you, and you said Ada.", "Ada."
    ),
    _from_knowledge("Translate red into German.", "This is about words, where I recall rot.", "Rot."),
]
BRIEF_WORDS = 10
NAME_OR_FIGURE = re.compile(r"\b[^\Wa-z](?:\w|(?<=\d),(?=\d))*")
FIXED_TOKENS = 400  # for NO_TOOL, and for the labels around the tools' own examples


def worked_examples(tools: Sequence[Tool], budget: int, cost: Callable[[Turns], int]) -> Turns:
    """Fill the budget with the tools' own examples, each tool's first before any second one.

    Those in NO_TOOL are put between them, and do not count towards the budget.
    """
    offered = {tool.name for tool in tools}
    shown: dict[str, list[Turns]] = {tool.name: [] for tool in tools}
    ranked = [(rank, tool.name, example) for tool in tools for rank, example in enumerate(tool.examples)]
    for _, name, example in sorted(ranked, key=lambda found: found[0]):
        if all(use.tool in offered for use in example.uses):
            turns = _as_messages(example)
            price = cost(turns)
            if price <= budget:
                shown[name].insert(0, turns)
                budget -= price
    # Late examples weigh most, so the end goes to the tool that has most, and to the first of those.
    blocks = [turns for own in sorted(shown.values(), key=len) for turns in own]
    every_second_place = range(max(0, len(blocks) - 1), -1, -2)  # from the end backwards
    for example_without_tool, place in zip(NO_TOOL, every_second_place, strict=False):
        blocks.insert(place, example_without_tool)
    return [message for block in blocks for message in block]


def echoes_example(answer: str, request: Request) -> bool:
    """Whether the answer has a word or a figure from the examples that the conversation does not have."""
    uses = [use for tool in request.tools for example in tool.examples for use in example.uses]
    facts = [f"{list(use.arguments.values())} {use.result}" for use in uses]
    facts += [reply.text for _, reply in NO_TOOL]
    calls = (call for message in request.messages if isinstance(message, Reply) for call in message.calls)
    real = [request.system]
    real += [message.text for message in request.messages]
    real += [str(call.arguments) for call in calls]
    shared = _words([answer]) & _words(facts)
    if len(answer.split()) > BRIEF_WORDS:  # then "rain" or "example" is chance, unlike a name or a figure
        shared &= _words(NAME_OR_FIGURE.findall(answer)) & _words(NAME_OR_FIGURE.findall(" ".join(facts)))
    return bool(shared and shared - _words(real))


def _words(texts: Sequence[str]) -> set[str]:
    """Return the words and figures of three characters or more. Shorter ones recur by chance."""
    ungrouped = re.sub(r"(?<=\d),(?=\d{3})", "", " ".join(texts).lower())
    return set(re.findall(r"\w{3,}", ungrouped)) - {"the"}


def _as_messages(example: Example) -> Turns:
    steps: list[list[Use]] = []
    for use in example.uses:
        if use.thought or not steps:
            steps.append([])
        steps[-1].append(use)
    turns: Turns = [Question(example.question)]
    for uses in steps:
        turns.append(Reply(uses[0].thought, tuple(Call("", use.tool, use.arguments) for use in uses)))
        turns += [Result("", use.result) for use in uses]
    # Going on and ending both open with a thought, or a repeat penalty would tip the model toward ending.
    return [*turns, Reply(example.answer, reasoning="That is all.")]
