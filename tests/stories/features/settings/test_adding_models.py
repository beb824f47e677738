"""A bot admin adds a model with /model."""

import json

import pytest

from tests.fakes.model import Fail, FakeModel, Rules, Say
from tests.stories.admin_kit import request_for
from tests.stories.world import calls

CALL = calls("calculator", expression="1234*5678")
PRICED = {"context_length": 2048, "pricing": {"prompt": "0.00001", "completion": "0.00002"}}


@pytest.fixture
async def lab(world):
    """A second provider, with a key and 300 models."""
    models = {f"maker/m-{number:03}": Rules(listed=PRICED) for number in range(300)}
    async with FakeModel(key="lab-key-123456", models=models) as lab:
        world.environment["SERVERS"] = json.dumps({"lab": {"base_url": lab.url, "api_key": lab.key}})
        yield lab
        await world.stop()


async def test_it_is_tried_charged_kept_for_all_processes_and_can_be_removed(world, lab):
    ada, gil, group = world.admin, world.member, world.group(admins=[world.member])
    await world.start()
    lab.script(Say(calls=CALL.calls, usage=(10_000, 5_000)))
    menu = await world.ask(ada, "/model LAB:maker/m-007")
    assert menu.text.startswith("lab:maker/m-007 answers") and "✓ lab:maker/m-007" in menu.buttons
    assert "$0.20" in (await world.ask(ada, "/usage")).text
    await world.restart()
    await world.ask(gil, "/model m-007", group)
    lab.script(Say("Hi.", usage=(20_000, 5_000)))
    assert (await world.ask(gil, "Hello", group)).text == "Hi."
    assert lab.requests[-1].size < 2048 * 4 and "$0.30" in (await world.ask(gil, "/usage")).text
    assert "Only a bot admin" in (await world.ask(gil, "/model remove m-007", group)).text
    assert "was added with" in (await world.ask(ada, "/model remove second")).text
    await world.ask(ada, "/model remove m-007")
    assert (await request_for(world, gil, group)).model == (await request_for(world, ada)).model == "first"


async def test_one_that_fails_is_not_kept_though_a_fallback_would_answer(world, lab):
    await world.start(FALLBACK_MODEL="second")
    said = await world.ask(world.admin, "/model lab:gone")
    assert said.text.startswith("I have not added lab:gone. The server does not know")
    lab.script(Fail(401, f"Bad key {lab.key}"))
    assert "refused the API key" in (await world.ask(world.admin, "/model lab:maker/m-001")).text
    await world.ask(world.admin, "/quota bot $0")
    assert "I have not added" in (await world.ask(world.admin, "/model lab:maker/m-002")).text
    assert (await world.ask(world.admin, "/model")).buttons[:3] == ["✓ first", "second", "Add or remove…"]
    assert len(lab.requests) == 2 and not world.model.requests


async def test_only_a_bot_admin_adds_and_a_name_cannot_give_an_address(world, lab):
    group = world.group(admins=[world.member])
    await world.start()
    assert (await world.ask(world.member, "/model lab:maker/m-001", group)).text.startswith("Choose one of")
    for name in (world.model.url, f"lab:{world.model.url}", "lab:a b", "lab:" + "x" * 200, "lab:../x?y#z"):
        assert "not a model's name" in (await world.ask(world.admin, f"/model {name}")).text
    for name in ("anthropic:claude", "azure:mine", "groq:"):
        assert (await world.ask(world.admin, f"/model {name}")).text.endswith("for: openai, lab")
    assert (await world.ask(world.admin, "/model openai:second")).text == "Model: second"
    assert not lab.requests and not world.model.requests


async def test_a_providers_list_comes_in_pages_and_a_press_adds(world, lab):
    ada = world.admin
    await world.start()
    menu = await world.ask(ada, "/model")
    for label in ("Add or remove…", "lab »", "››", "›"):
        await world.press(ada, menu, label)
    assert menu.text.startswith("lab: 12/19\nFound: 300")
    lab.script("7006652")
    await world.press(ada, menu, "maker/m-180")
    assert "did not call the tool" in menu.text and menu.text.endswith("Model: lab:maker/m-180")
    await world.press(ada, menu, "Add or remove…")
    await world.press(ada, menu, "🗑 lab:maker/m-180")
    assert (await world.ask(ada, "/model")).text == "Model: first"
    narrowed = await world.ask(ada, "/model lab:*m-2*")
    await world.redis.delete(f"{world.prefix}listed_models:lab")
    await world.press(ada, narrowed, "›")
    assert "Found: 100" in narrowed.text and narrowed.buttons[0] == "maker/m-216"
    assert not world.telegram.refusals


async def test_one_whose_server_has_left_the_settings_goes_to_no_other(world, lab):
    await world.start()
    lab.script(CALL)
    await world.ask(world.admin, "/model lab:maker/m-001")
    await world.restart(SERVERS="")
    assert (await request_for(world, world.admin)).model == "first"
