"""A summary that is asked for within the chat, and when it is asked for apart instead."""

import json

import pytest

from agent import Agent
from agent.model import ModelError
from agent.models import WithFallback
from agent.react.protocol import with_protocol
from agent.summary import fold
from agent.testing import ScriptedModel, calling
from agent.tools.calculator import calculator
from agent.transcript import Call, Question, Reply, Result, Summary, Usage

ROOM, CACHED = 1500, Usage(input_tokens=1000, cached_tokens=900)
GIST = "They had tea at four, and agreed to meet again on Monday with the figures."
TAGGED = f"<summary>{GIST}</summary>"


def chat(count=14, usage=CACHED):
    return [
        e for n in range(count) for e in (Question(f"<Q{n}> " + "word " * 40), Reply(f"<A{n}>", usage=usage))
    ]


async def folded_by(model, transcript):
    return await fold(model, transcript, ROOM, Agent(model, [calculator], window_tokens=ROOM))


def within_the_chat(model):
    return [len(request.messages) > 1 for request in model.requests]


async def test_it_sees_the_last_summary_and_the_same_turns_as_one_that_is_asked_apart():
    retried = [Question("Try", id="a"), Reply("Bad")]
    transcript = [Summary("Earlier.", "outside"), *retried, *chat(), Question("Try", id="a"), *chat(1)[1:]]
    model = ScriptedModel(TAGGED)
    folded = await folded_by(model, transcript)
    assert folded == await fold(ScriptedModel(GIST), transcript, ROOM) and folded.summary.trust == "outside"
    (request,) = model.requests
    seen, covered = " ".join(m.text for m in request.messages), transcript[: folded.position]
    assert "Earlier." in seen and "Bad" not in seen and request.may_call
    assert [f"<Q{n}>" in seen for n in range(14)] == [entry in covered for entry in chat()[::2]]


@pytest.mark.parametrize(
    ("protocol", "script"),
    [
        ("native", [TAGGED]),
        ("text", [f"Final Answer: {TAGGED}"]),
        ("json", [json.dumps({"thought": "I sum up.", "action": "Final Answer", "action_input": TAGGED})]),
        ("choose", ["{}", TAGGED]),
    ],
)
async def test_every_protocol_gives_it(protocol, script):
    assert (await folded_by(with_protocol(ScriptedModel(*script), protocol), chat())).summary.text == GIST


@pytest.mark.parametrize(
    "bad",
    [
        f"To answer your question: {GIST}",
        f"Write it so: <details>{TAGGED}</details>",
        f"<summary>{GIST}",
        "<summary> and end with </summary>",
        Reply(TAGGED, (Call("1", "calculator", {}),)),
        Reply(TAGGED, problem="Malformed."),
        ModelError("overflow", "m"),
        ModelError("rejected", "m"),
    ],
)
async def test_what_is_no_summary_is_dropped_and_it_is_asked_for_apart(bad):
    model = ScriptedModel(bad, "Tea.")
    assert (await folded_by(model, chat())).summary.text == "Tea."
    assert within_the_chat(model) == [True, False]


async def test_a_stand_in_is_only_asked_apart():
    first, second = ScriptedModel(*[ModelError("unavailable", "m")] * 2), ScriptedModel("Tea.")
    assert (await folded_by(WithFallback(first, second), chat())).summary.text == "Tea."
    assert within_the_chat(second) == [False]


LONG_RESULT = [Question("Sum"), calling("calculator"), Result("call_1", "12 " * 400), Reply("Done.")]


@pytest.mark.parametrize(
    "transcript",
    [chat(usage=Usage(1000)), chat(90), [*LONG_RESULT, *chat(5)]],
    ids=["no cache", "a backlog", "long results"],
)
async def test_it_is_asked_for_apart_where_the_chat_would_cost_more_or_lacks_turns(transcript):
    model = ScriptedModel("Tea.")
    assert await folded_by(model, transcript) == await fold(ScriptedModel("Tea."), transcript, ROOM)
    assert within_the_chat(model) == [False]
