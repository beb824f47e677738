"""Calls that wait for a person, and the operator's own tools through the whole bot."""

import json
import os

import pytest

from tests.fakes.mcp_server import running_mcp
from tests.fakes.model import Say
from tests.fakes.shop import API_KEY, free_port, running_shop
from tests.stories.world import calls, eventually

TOOLS = '''
from pathlib import Path
from agent import tool

@tool(approval=True)
def pay(to: str) -> str:
    """Pay someone."""
    with (Path(__file__).parent / "paid").open("a") as ledger:
        ledger.write(to + "\\n")
    return "Paid."
'''


@pytest.fixture
def paid(world):
    """Gives the bot a `pay` tool, and gives the test a way to see who was paid."""
    folder = world.folder / "tools"
    folder.mkdir()
    (folder / "pay.py").write_text(TOOLS)
    (folder / "broken.py").write_text("def (")
    (folder / "paid").touch()
    world.environment["TOOLS_DIR"] = folder
    return lambda: (folder / "paid").read_text().split()


async def paused(world, person, chat=None, to="Bo"):
    world.model.script(calls("pay", "I will pay.", to=to))
    card = await world.ask(person, "Pay up", chat)
    assert card.buttons[:2] == ["Approve", "Deny"]
    return card


async def test_a_double_press_runs_the_call_once_and_waiting_holds_no_worker(world, paid, caplog):
    await world.start()
    card = await paused(world, world.admin)
    assert "pay" in card.text
    assert card.styled("pre") == ["Bo"]
    assert "turns:due" not in await world.stored()
    world.model.script("Bo is paid.")
    world.admin.press(card, "Approve")
    await world.press(world.admin, card, "Approve")
    assert (paid(), world.admin.chat.sent, card.buttons) == (["Bo"], [card], [])
    assert card.text.startswith("Bo is paid.")
    assert "broken.py" in caplog.text


async def test_each_call_gets_its_own_verdict_and_an_old_button_decides_nothing(world, paid):
    await world.start()
    world.model.script(Say(calls=[("pay", {"to": "Bo"}), ("pay", {"to": "Cy"})]), "Bo only.")
    card = await world.ask(world.admin, "Pay both")
    first = card.keyboard[0][0]["callback_data"]
    await world.press(world.admin, card, "Approve")
    assert await world.press(world.admin, card, data=first) == "That button no longer works."
    assert card.styled("pre") == ["Cy"]
    await world.press(world.admin, card, "Deny")
    assert paid() == ["Bo"]
    assert "did not approve" in world.model.requests[-1].last


async def test_the_whole_arguments_are_shown_however_long_or_hidden(world, paid):
    await world.start()
    to = " ".join(f"n{n}" for n in range(1500)) + "\u202e\u200b"
    await paused(world, world.admin, to=to)
    shown = " ".join(block for message in world.admin.chat.shown for block in message.styled("pre"))
    assert "\\u202e\\u200b" in shown
    assert shown.split().count("n777") == 1
    assert [bool(message.buttons) for message in world.admin.chat.shown] == [False, True]


async def test_a_wait_survives_kill_9(world, paid):
    process = await world.spawn()
    card = await paused(world, world.admin)
    await process.end()
    await world.redis.zadd(world.prefix + "poll:due", {"telegram": 0})  # spares waiting out its lease
    await world.start()
    world.model.script("Done.")
    await world.press(world.admin, card, "Approve")
    assert (paid(), card.text.partition("\n")[0]) == (["Bo"], "Done.")


async def test_a_wait_expires(world, paid):
    await world.start(APPROVAL_SECONDS=0.05)
    world.model.script(calls("pay", to="Bo"))
    question = world.admin.say("Pay up")
    await world.telegram.until(lambda: question.reply and "Nobody approved" in question.reply.text)
    assert (paid(), question.reply.buttons) == ([], [])


@pytest.mark.parametrize("text", ["/stop", "/new", "Never mind"])
async def test_moving_on_closes_the_call(world, paid, text):
    await world.start()
    card = await paused(world, world.admin)
    approve = card.keyboard[0][0]["callback_data"]
    world.model.respond = lambda request: "Fine."
    await world.ask(world.admin, text)
    assert card.buttons == []
    assert await world.press(world.admin, card, data=approve) == "That button no longer works."
    assert (await world.ask(world.admin, "Hello")).text == "Fine."
    assert (paid(), world.model.refusals) == ([], [])
    assert "chores:due" not in await world.stored()


async def test_an_operators_tool_is_off_elsewhere_and_only_a_bot_admin_approves_it(world, paid):
    group = world.group(admins=[world.member])
    await world.start()
    for chat in (None, group):
        world.model.script(calls("pay", to="Bo"), "I cannot.")
        await world.ask(world.member, "Pay up", chat)
        assert "no tool called pay" in world.model.requests[-1].last
    await world.ask(world.admin, "/tools on pay", group)
    card = await paused(world, world.member, group)
    assert "Only a bot admin" in await world.press(world.member, card, "Approve")
    world.model.script("Done.")
    await world.press(world.admin, card, "Approve")
    assert paid() == ["Bo"]


async def test_the_operator_can_relax_approval(world, paid):
    await world.start(TOOLS_WITHOUT_APPROVAL="pay")
    world.model.script(calls("pay", to="Bo"), "Done.")
    await world.ask(world.admin, "Pay up")
    assert paid() == ["Bo"]


async def test_a_made_up_address_needs_the_askers_approval_and_a_private_one_is_never_opened(world):
    owner = world.telegram.person("Olga")
    group = world.group(admins=[owner])
    await world.start()
    world.model.script(calls("read_url", url=f"{world.web.url}/opera"), "I could not read it.")
    card = await world.ask(world.member, "Look it up", group)
    assert "Only the person who asked" in await world.press(owner, card, "Approve")
    await world.press(world.member, card, "Approve")
    assert card.text.startswith("I could not read it.")
    assert not world.web.requests


def config(world, content):
    (path := world.folder / "config.json").write_text(json.dumps(content))
    return path


async def test_a_web_application_through_its_own_spec(world):
    async with running_shop() as url:
        await world.start(
            OPENAPI_CONFIG=config(world, {"shop": {"spec": f"{url}/openapi.json", "api_key": API_KEY}})
        )
        add, get = "shop__add_item", "shop__get_item"
        world.model.script(calls(add, name="quince", price=3), calls(get, name="quince"), "It is listed.")
        card = await world.ask(world.admin, "List quinces at 3")
        await world.press(world.admin, card, "Approve")
    assert card.text.startswith("It is listed.")
    assert "quince" in world.model.requests[-1].last
    assert all(API_KEY not in json.dumps(request.body) for request in world.model.requests)


async def test_an_mcp_server_that_is_down_at_start_and_restarts_later(world, caplog):
    port = free_port()
    await world.start(
        MCP_CONFIG=config(world, {"mcpServers": {"notes": {"url": f"http://127.0.0.1:{port}/mcp"}}})
    )
    await eventually(lambda: "mcp:notes" in caplog.text, 20)

    async def result():
        world.model.script(calls("notes__add", a=2, b=3), "Done.")
        await world.ask(world.admin, "Add")
        return world.model.requests[-1].last

    async def works():
        return await result() == "5"

    assert "no tool called notes__add" in await result()
    world.model.respond = lambda request: "A summary."
    for _ in range(2):
        async with running_mcp(port):
            await eventually(lambda: listed(world, "notes__add"), 20)
            await eventually(works, 20)
        assert not await works()


async def listed(world, tool):
    return tool in (await world.ask(world.admin, "/status")).text


@pytest.mark.live
async def test_a_third_party_mcp_server(world):
    passed_on = {name: value for name, value in os.environ.items() if name.startswith(("SSL_", "UV_"))}
    server = {"command": "uvx", "args": ["mcp-server-time"], "env": passed_on}
    await world.start(MCP_CONFIG=config(world, {"mcpServers": {"time": server}}))
    await eventually(lambda: listed(world, "time__convert_time"), 100)
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    world.model.script(calls("time__convert_time", time="09:00", **zones), "At 18:00.")
    assert (await world.ask(world.admin, "9:00 UTC in Tokyo?")).text.startswith("At 18:00.")
    assert "T18:00:00+09:00" in world.model.requests[-1].last


async def test_a_switch_of_model_during_a_wait_is_not_called_a_stand_in(world, paid):
    await world.start()
    card = await paused(world, world.admin)
    await world.ask(world.admin, "/model second")
    world.model.script("Done.")
    await world.press(world.admin, card, "Approve")
    assert (world.model.requests[-1].model, card.text.partition(" step")[0]) == ("second", "Done.\n\n1")


@pytest.mark.parametrize("way_out", ["Approve", "Deny", "/stop", "/new", "Never mind"])
async def test_a_wait_outlasts_colleagues_questions_and_their_new(world, paid, monkeypatch, way_out):
    monkeypatch.setattr("bot.store.conversations.ENTRIES_AT_ONCE", 2)
    group = world.group(members=[world.member])
    await world.start()
    await world.ask(world.admin, "/tools on pay", group)
    card = await paused(world, world.admin, group)
    world.model.respond = lambda request: "Fine."
    for text in ("One", "/retry", "/new", "Two"):
        assert await world.ask(world.member, text, group)
    assert "Approve" in card.buttons
    if way_out in card.buttons:
        await world.press(world.admin, card, way_out)
        assert card.text.startswith("Fine.") and "Two" in world.model.requests[-1].text
    else:
        await world.ask(world.admin, way_out, group)
    assert (paid(), card.buttons, world.model.refusals) == (["Bo"] * (way_out == "Approve"), [], [])
    assert "chores:due" not in await world.stored()
    await world.ask(world.admin, "/export", group)
    assert [message.file.data.count(b"Pay up") for message in group.sent if message.file] == [1]


async def test_two_people_wait_at_once(world, paid):
    group = world.group(members=[world.member])
    await world.start()
    await world.ask(world.admin, "/tools on pay", group)
    cards = [
        await paused(world, *asker) for asker in ((world.admin, group, "Bo"), (world.member, group, "Cy"))
    ]
    world.model.respond = lambda request: "Done."
    for card in cards:
        await world.press(world.admin, card, "Approve")
    assert paid() == ["Bo", "Cy"] and all(card.text.startswith("Done.") for card in cards)
