"""An overflow in words that nobody has seen before."""

from contextlib import aclosing

import pytest

from agent import Agent, NoAnswer, tool
from agent.models import Models
from agent.providers.vendors import Server
from agent.transcript import Question, Reply, last_turn
from tests.fakes.model import Fail, Raw, Say

ODD = "Die Eingabe passt nicht"


def history():
    return [Question("word " * 400), Reply("Noted.")] * 20


@pytest.fixture
async def models(fake):
    async with aclosing(Models({}, default=Server(fake.url, context_tokens=100_000))) as models:
        yield models


@pytest.mark.parametrize(
    "line", [Fail(400, ODD), Fail(413, ODD), Fail(422, ODD), Fail(500, ODD), Raw([{"error": ODD}])]
)
async def test_a_long_conversation_is_answered_from_its_end(fake, models, line):
    fake.respond = lambda request: line if request.size > 14_000 else "Here."
    assert await Agent(models.get("m")).ask("Well?", history()) == "Here."
    assert "Well?" in fake.requests[-1].last
    assert len(fake.requests[-1].messages) > 4


async def test_a_long_question_stays_whole(fake, models):
    fake.respond = lambda request: Fail(400, ODD) if request.size > 60_000 else "Here."
    assert await Agent(models.get("m")).ask(question := "why? " * 10_000, history()) == "Here."
    assert question.strip() in fake.requests[-1].last


async def test_a_long_result_is_clipped(fake, models):
    @tool
    def read() -> str:
        """Read it."""
        return "word " * 1500

    fake.script(Say(calls=[("read", {})]))
    fake.respond = lambda request: Fail(400, ODD) if request.size > 5000 else "Here."
    assert await Agent(models.get("m"), [read]).ask("Well?") == "Here."
    assert "clipped" in fake.requests[-1].last


@pytest.mark.parametrize(("status", "reason", "most"), [(400, "rejected", 4), (500, "unavailable", 12)])
@pytest.mark.parametrize("long", ["history", "question"])
async def test_a_refusal_that_was_no_overflow_keeps_its_cause(fake, models, status, reason, most, long):
    fake.respond = lambda request: Fail(status, ODD)
    transcript, question = (history(), "Well?") if long == "history" else ([], "word " * 8000)
    with pytest.raises(NoAnswer, match=ODD):
        await Agent(models.get("m")).ask(question, transcript)
    assert last_turn(transcript).halt.reason == reason
    assert len(fake.requests) <= most


@pytest.mark.parametrize(
    ("turns", "line"),
    [
        (2, Fail(400, ODD)),
        (40, Fail(400, "Your input was flagged")),
        (40, Fail(400, "Invalid schema for function 'x'")),
        (40, Fail(401, ODD)),
        (40, Fail(500, ODD, {"Retry-After": "3600"})),
    ],
)
async def test_a_small_request_or_a_known_cause_gets_no_second_try(fake, models, turns, line):
    fake.script(line)
    with pytest.raises(NoAnswer):
        await Agent(models.get("m")).ask("Well?", history()[:turns])
    assert len(fake.requests) == 1
