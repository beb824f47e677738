"""No model, reply or switch of model breaks a chat."""

import asyncio
import json

import pytest

from agent import summary
from agent.transcript import Question, loads
from tests.fakes.model import Fail, Rules, Say
from tests.stories.world import calls, untimed

FILLER = "All work and no play makes a long conversation. " * 12


def is_summary(request):
    return request.messages[0].text.startswith("Summarise")


async def history(world, person):
    return loads(f"[{','.join((await world.stored())[f'history:{person.id}:0'])}]")


@pytest.mark.parametrize("protocol", ["native", "text", "json"])
@pytest.mark.parametrize("in_group", [False, True])
async def test_the_first_request_with_all_default_tools_fits_6000_bytes(world, protocol, in_group):
    group = world.group() if in_group else None
    await world.start(PROTOCOL=protocol)
    world.model.respond = lambda request: '{"thought": "", "answer": "Hi."}'
    await world.ask(world.member, "What is the weather in Oslo today?", group)
    first = world.model.requests[0]
    tools = "calculator get_weather web_search wikipedia read_url run_python remember forget set_reminder"
    assert all(name in json.dumps(first.body) for name in [*tools.split(), "send_file", "draw_chart"])
    assert first.size <= 6000


async def test_a_small_context_keeps_or_drops_a_call_with_its_result(world):
    await world.start(WINDOW_TOKENS=1000)
    world.model.script(*(calls("calculator", FILLER, expression=f"{n}+1") for n in range(4)), "Four steps.")
    world.model.respond = lambda request: "Fine."
    await world.ask(world.member, "Count")
    assert (await world.ask(world.member, FILLER * 2)).text == "Fine."
    assert not world.model.refusals


async def test_a_failed_summary_loses_nothing_and_is_tried_again(world):
    await world.start(WINDOW_TOKENS=1000)
    reply = Fail(503, headers={"Retry-After": "0"})
    world.model.respond = lambda request: reply if is_summary(request) else "Noted."
    asked = [f"Question {n}. {FILLER}".strip() for n in range(8)]
    for question in asked[:6]:
        assert (await world.ask(world.member, question)).text == "Noted."
    assert any(map(is_summary, world.model.requests))
    reply = "They counted their questions."
    await world.ask(world.member, asked[6])
    assert "Question 0." in world.model.requests[-1].text
    await world.ask(world.member, asked[7])
    last = next(request for request in reversed(world.model.requests) if not is_summary(request))
    assert "They counted their questions." in last.text
    assert "Question 0." not in last.text
    assert [e.text for e in await history(world, world.member) if isinstance(e, Question)] == asked


async def test_no_question_waits_for_a_summary_and_new_discards_it(world):
    await world.start(WINDOW_TOKENS=1000)
    slow = Say("The old secret.", hold=asyncio.Event())
    world.model.respond = lambda request: slow if is_summary(request) else "Noted."
    for text in [*[FILLER] * 6, "/new"]:
        question = world.member.say(text)
        await world.telegram.until(lambda q=question: q.reply and not q.reply.buttons)
    assert any(map(is_summary, world.model.requests))
    slow.hold.set()
    await world.ask(world.member, "Hello")
    assert [untimed(message.text) for message in world.model.requests[-1].messages[1:]] == ["Hello"]


async def test_many_short_turns_are_summarised_before_they_stop_being_loaded(world, monkeypatch):
    monkeypatch.setattr(summary, "MAX_ENTRIES", 10)
    await world.start()
    world.model.respond = lambda request: "They said short things." if is_summary(request) else "Yes."
    for number in range(7):
        await world.ask(world.member, f"Short {number}")
    assert "Short 0" in next(filter(is_summary, world.model.requests)).text
    last = next(request for request in reversed(world.model.requests) if not is_summary(request))
    assert "They said short things." in last.text


@pytest.mark.parametrize("wire", ["chat", "responses", "messages"])
async def test_signed_reasoning_goes_back_only_to_its_model(world, wire):
    world.model.models = {"a": Rules(signs=True), "b": Rules(signs=True)}
    servers = {"own": {"base_url": world.model.url, "wire": wire, "api_key": "own-key-123"}}
    await world.start(SERVERS=json.dumps(servers), MODEL="own:a", MODELS="own:b,a")
    world.model.script(
        Say("", calls=[("calculator", {"expression": "1+1"})], reasoning="Hm."), "Two.", "B.", "A."
    )
    await world.ask(world.admin, "1+1?")
    await world.ask(world.admin, "/model own:b")
    assert (await world.ask(world.admin, "Again?")).text == "B."
    await world.ask(world.admin, "/model a")
    assert (await world.ask(world.admin, "And in another format?")).text == "A."
    assert not world.model.refusals


async def test_null_replies_end_visibly_and_the_next_question_works(world):
    await world.start()
    world.model.script(*[Say(None)] * 3, "Here I am.")
    assert "cannot be used" in (await world.ask(world.member, "Hi")).text
    assert (await world.ask(world.member, "Hi?")).text == "Here I am."
    assert not world.model.refusals


async def test_unclosed_reasoning_is_never_the_answer(world):
    await world.start()
    world.model.script(
        calls("calculator", expression="2+2"), "<think>Private notes.\n<final>It is 4.</final>"
    )
    card = await world.ask(world.member, "2+2?")
    assert card.text.startswith("It is 4.\n\n1 step")
    assert "Private notes" not in card.text


async def test_a_model_that_repeats_one_call_is_stopped_with_what_it_found(world):
    await world.start()
    world.model.respond = lambda request: calls("calculator", expression="2+2")
    card = await world.ask(world.member, "2+2?")
    assert "kept repeating" in card.text
    assert "What I found so far:\ncalculator(2+2): 4" in card.text
    world.model.script("Hello.")
    assert (await world.ask(world.member, "Hi")).text == "Hello."
    assert not world.model.refusals


async def test_at_the_step_limit_the_model_answers_without_tools(world):
    await world.start(MAX_STEPS=2)
    world.model.script(*(calls("calculator", expression=f"{n}+1") for n in range(2)), "About three.")
    card = await world.ask(world.member, "Count")
    assert card.text.startswith("About three.\n\nI reached the step limit")
    assert world.model.requests[-1].body["tool_choice"] == "none"
