"""The default protocol on a real small model. LIVE_MODEL names it."""

import os
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from agent import Agent
from agent.models import connect
from agent.tools.builtin import builtin_tools
from agent.transcript import last_turn
from tests.fakes.web import FakeWeb

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]

URL = os.environ.get("LIVE_BASE_URL", "http://127.0.0.1:11434/v1")
MODEL = os.environ.get("LIVE_MODEL", "smollm2")


@pytest.fixture
async def agent():
    async with FakeWeb() as web, httpx.AsyncClient() as client:
        tools = builtin_tools(client, web.services)
        # read_url would look up whatever name the model gave it.
        tools = [replace(t, approval=True) if t.name == "read_url" else t for t in tools]
        yield Agent(connect(MODEL, base_url=URL), tools, max_steps=4)


async def ask(agent, question):
    transcript = []
    try:
        answer = await agent.ask(question, transcript)
    finally:
        print(*transcript, sep="\n")
    return answer, [step.reply for step in last_turn(transcript).tool_steps]


async def test_a_product_takes_a_thought_and_the_calculator(agent):
    answer, (step,) = await ask(agent, "What is 90417 * 2683?")
    assert step.text and step.calls[0].tool == "calculator"
    assert "242588811" in answer.replace(",", "")


async def test_the_examples_are_not_taken_for_the_conversation(agent):
    answer, _ = await ask(agent, "What did I ask before?")
    subjects = [
        "lima",
        "elm",
        "basalt",
        "example.org",
        "ocean",
        "aunt",
        "german",
        "haiku",
        "hinge",
        "penicillin",
    ]
    assert not [subject for subject in subjects if subject in answer.lower()]


async def test_a_sum_and_the_weather_in_one_question(agent):
    answer, steps = await ask(
        agent,
        "Beijing is 25 degrees and Shanghai is 3 warmer: how warm is Shanghai, "
        "and is today's weather in Guangzhou fit for basketball?",
    )
    assert {call.tool for step in steps for call in step.calls} == {"calculator", "get_weather"}
    assert "Guangzhou" in [call.arguments.get("city") for step in steps for call in step.calls]
    assert "28" in answer


async def test_two_custom_tools(agent, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples")
    from add_and_subtract import add, subtract

    answer, _ = await ask(replace(agent, tools=[add, subtract]), "1+2+3+4-5-6=?")
    assert "-1" in answer.replace("=", " ").replace(".", " ").split()
