import pytest

from agent import tool
from agent.model import ModelError, Request, complete
from agent.transcript import Question, Result


@tool
def add(a: int, b: int = 0) -> int:
    """Add two numbers."""
    return a + b


HELLO = Question("Hello")


def request(*messages, **options):
    return Request("Be brief.", messages or [HELLO], **options)


async def ask(model, *messages, **options):
    return await complete(model, request(*messages, **options))


async def failure(model, *messages, **options):
    with pytest.raises(ModelError) as caught:
        await ask(model, *messages, **options)
    return caught.value


def answered(reply):
    return [reply, *(Result(call.id, "3") for call in reply.calls)]


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


DONE = "data: [DONE]\n\n"
