"""Worked examples. Shown as earlier chat turns, they teach a small model far more than rules do."""

from collections.abc import Iterator, Sequence

from agent.model import Message
from agent.tool import Tool
from agent.transcript import Call, Question, Reply, Result

NO_TOOL: list[Message] = [
    Question("What do bees make?"),
    Reply("Bees make honey.", reasoning="I know this, so I need no tool."),
]


def worked_examples(tools: Sequence[Tool]) -> Iterator[list[Message]]:
    yield NO_TOOL
    for tool in tools:
        if example := tool.example:
            yield [
                Question(example.question),
                Reply(example.thought, (Call("", tool.name, example.arguments),)),
                Result("", example.result),
                Reply(example.answer),
            ]
