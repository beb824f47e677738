"""Images and remarks, as strict servers receive them under each protocol and on each wire."""

import json

import pytest

from agent import Agent, meter
from agent.context.images import NO_IMAGE
from agent.models import Models
from agent.providers.vendors import Server
from agent.testing import calling
from agent.transcript import Call, Image, Question, Remark, Reply, Result, last_turn
from tests.agent.providers.asking import add
from tests.fakes.model import Fail, FakeModel, Rules

PAGE = Image("image/png", "AAAA")
TEMPLATE = "{tools}\n{chat_history}\nQuestion: {input}\n{agent_scratchpad}"
SCANNED = [
    Question("Read it"),
    Reply(calls=(Call("a", "add", {"a": 1}), Call("b", "add", {"a": 2}))),
    Result("a", "Page one", images=(PAGE,)),
    Result("b", "Page two"),
]
PHOTO = [Question("Look", images=(PAGE,)), Reply("A cat."), Question("Its colour?")]


@pytest.fixture
async def fake():
    rules = {"sees": Rules(), "blind": Rules(images=False), "eyes": Rules()}
    async with FakeModel(models=rules) as model:
        yield model


@pytest.fixture(params=["chat", "responses", "messages"])
def wire(request):
    return request.param


@pytest.fixture(params=["native", "text", "json", "choose", "template"])
async def agent_on(request, fake, wire):
    protocol, made = request.param, []
    answer = (
        json.dumps({"action": "Final Answer", "action_input": "Fine."}) if protocol == "json" else "Fine."
    )
    fake.respond = lambda received: "A bill for 42." if received.model == "eyes" else answer
    options = {"template": TEMPLATE} if protocol == "template" else {"protocol": protocol}

    def make(name, **more):
        made.append(Models({}, default=Server(fake.url, wire=wire), **options, **more))
        return Agent(made[-1].get(name), [add])

    yield make
    for models in made:
        await models.aclose()


async def ending(agent, entries):
    transcript = list(entries)
    async for _ in agent.run(transcript):
        pass
    turn = last_turn(transcript)
    return turn.halt.reason if turn.halt else turn.answer.text


def images(received):
    return sum(message.images for message in received.messages)


@pytest.mark.parametrize("entries", [SCANNED, PHOTO])
async def test_an_image_reaches_a_model_that_sees(agent_on, fake, entries):
    assert await ending(agent_on("sees", vision="eyes"), entries) == "Fine."
    assert images(fake.requests[-1]) == 1 and not fake.refusals
    assert {received.model for received in fake.requests} == {"sees"}


@pytest.mark.parametrize(("entries", "note"), [(SCANNED, "which you cannot see"), (PHOTO, NO_IMAGE)])
async def test_a_model_that_cannot_see_gets_a_note(agent_on, fake, entries, note):
    agent = agent_on("blind")
    assert await ending(agent, entries) == "Fine."
    assert note in fake.requests[-1].text
    refused = len(fake.refusals)
    assert await ending(agent, entries) == "Fine." and len(fake.refusals) == refused


async def test_an_image_is_described_once_and_that_is_metered(agent_on, fake):
    paid = []

    class Tab:
        async def admit(self, attempt): ...
        async def follow(self, attempt): ...
        def close(self, attempt):
            paid.append(attempt.model)

    meter.current.set(Tab())
    agent = agent_on("blind", vision="eyes")
    for entries in (SCANNED, [*SCANNED, calling("add", a=3), Result("call_1", "3")]):
        assert await ending(agent, entries) == "Fine."
        assert "A bill for 42." in fake.requests[-1].text
    assert [images(r) for r in fake.requests if r.model == "eyes"] == [1] and paid.count("eyes") == 1


async def test_a_vision_model_that_fails_leaves_a_note(agent_on, fake):
    assert await ending(agent_on("blind", vision="absent"), SCANNED) == "Fine."
    assert "which you cannot see" in fake.requests[-1].text


async def test_one_bad_image_costs_neither_the_turn_nor_the_next_image(agent_on, fake):
    agent = agent_on("sees")
    fake.script(Fail(400, "Could not process image"))
    assert await ending(agent, SCANNED) == "Fine." and not images(fake.requests[-1])
    other = Result("b", "Page two", images=(Image("image/png", "BBBB"),))
    assert await ending(agent, [*SCANNED[:3], other]) == "Fine." and images(fake.requests[-1]) == 1


async def test_the_questions_own_photo_is_never_dropped(agent_on):
    assert await ending(agent_on("blind"), [*PHOTO[:2], Question("This?", images=(PAGE,))]) == "no_vision"


@pytest.mark.parametrize("before", [SCANNED[:1], SCANNED, [*SCANNED, Reply("Five dollars.")]])
@pytest.mark.parametrize("after", [[], [calling("add", a=3), Result("call_1", "3")], PHOTO[1:]])
async def test_a_remark_is_on_the_users_side(agent_on, fake, before, after):
    assert await ending(agent_on("sees"), [*before, Remark("In euros"), *after]) == "Fine."
    for received in fake.requests:
        assert {message.role for message in received.messages if "In euros" in message.text} == {"user"}
        assert "Read it" in received.text and ("Page two" in received.text) == (len(before) > 1)
    assert not fake.refusals
