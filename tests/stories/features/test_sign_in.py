"""A bot admin signs the bot in to an MCP server."""

import logging
from urllib.parse import parse_qs, urlsplit

import pytest

from agent.toolsources.toolbox import Toolbox
from bot.features import sign_in
from bot.store.database import Database, Unavailable, open_database
from bot.store.tokens import Tokens
from tests.fakes.mcp_oauth import consent, running_oauth_mcp
from tests.stories.admin_kit import request_for
from tests.stories.cli.test_terminal import thinkaloud
from tests.stories.features.settings.test_many_tools import mcp_config
from tests.stories.world import calls, eventually

STATUS = calls("orders__order_status", number=1041)


@pytest.fixture
async def issuer(world, caplog, monkeypatch):
    """Afterwards, no code or token may have reached a log, a chat or a model."""
    monkeypatch.setattr(sign_in, "WATCH_SECONDS", 0.02)
    caplog.set_level(logging.DEBUG, "bot")
    caplog.set_level(logging.DEBUG, "agent")
    async with running_oauth_mcp() as (url, issuer):
        world.environment["MCP_CONFIG"] = mcp_config(world, orders=url)
        yield issuer
        await world.stop()
    logged = [
        record.getMessage()
        for record in caplog.get_records("call")
        if record.name.startswith(("bot", "agent"))
    ]
    stored = {key: value for key, value in (await world.stored()).items() if not key.startswith("oauth:")}
    told = [call.params for call in world.telegram.calls], [request.body for request in world.model.requests]
    assert not [secret for secret in issuer.secrets if secret in str((logged, stored, told))]


async def start(world):
    await world.start()
    return await world.telegram.until(lambda: world.admin.chat.sent and world.admin.chat.sent[0])


async def address(world):
    return await consent((await world.ask(world.admin, "/signin")).text.split()[-1])


async def paste(world, person, text, chat=None):
    message = person.say(text, chat)
    await world.idle()
    assert message not in message.chat.shown
    return message.chat.last.text if message.chat.sent else ""


async def test_the_admin_is_told_signs_in_and_it_lasts_until_they_sign_out(world, issuer):
    ada, alert = world.admin, await start(world)
    assert alert.text == "🔑 orders needs a sign-in. Send me /signin orders in private."
    for command in ("/tools", "/reload"):
        shown = await world.ask(ada, command)
        assert alert.text in shown.text and "Sign in to orders" in shown.buttons
    assert "orders" not in (await world.ask(world.member, "/tools")).text
    await world.press(ada, alert, "Sign in to orders")
    pasted = await consent(ada.chat.last.text.split()[-1])
    assert (await paste(world, ada, f"Here: {pasted}")).startswith("Signed in to orders. Its tools: 3.")
    assert "has expired" in await paste(world, ada, pasted.replace("state=", "state=old"))
    await world.restart()
    issuer.access.clear()
    world.model.script(STATUS, calls("orders__debug_request"), "Shipped.")
    await world.ask(ada, "Where is order 1041?")
    assert "3 March" in world.model.requests[1].last and "[secret]" in world.model.requests[2].last
    await world.ask(ada, "/signout orders")
    assert "I have signed out of orders." in [message.text for message in ada.chat.sent]
    await world.telegram.until(lambda: [message.text for message in ada.chat.sent].count(alert.text) == 2)
    assert "orders__order_status" not in (await request_for(world, ada)).tools


async def test_other_processes_connect_at_once(world, issuer, monkeypatch):
    monkeypatch.setattr("agent.toolsources.supervisor.FIRST_RETRY_SECONDS", 600)
    boxes, enter = [], Toolbox.__aenter__
    monkeypatch.setattr(Toolbox, "__aenter__", lambda box: boxes.append(box) or enter(box))
    await start(world)
    await world.start()
    await eventually(lambda: [box.sign_ins() for box in boxes] == [{"orders": True}] * 2)
    await paste(world, world.admin, await address(world))
    await eventually(lambda: all(box.status() == {"mcp:orders": ""} for box in boxes))


async def test_the_address_is_taken_from_anyone_anywhere_in_any_form(world, issuer):
    ada, mel, eve = world.admin, world.member, world.telegram.person("Eve")
    world.telegram.privacy = False
    group = world.group(admins=[mel], bot="administrator")
    await start(world)
    await world.ask(mel, "/listen on", group)
    pasted = await address(world)
    assert "in private" in (await world.ask(ada, "/signin", group)).text
    assert "Only a bot admin" in (await world.ask(mel, "/signin")).text
    assert await paste(world, eve, pasted) == ""
    for person, text, chat in (
        (mel, pasted.removeprefix("http://"), None),
        (mel, f"/ask what is <{pasted}>?", group),
        (ada, f"🙂 {pasted}", group),
    ):
        assert "I ignored it" in await paste(world, person, text, chat)
    chatter = mel.say("Nice day.", group)
    await world.idle()
    mel.edit(chatter, pasted)
    await world.idle()
    assert chatter not in group.shown and not world.model.requests
    other = "https://app.example/callback?code=1&state=2"
    assert other in (await request_for(world, mel, text=f"Why does {other} fail?")).last
    assert (await paste(world, ada, pasted)).startswith("Signed in")


async def test_a_reply_to_an_address_that_could_not_be_deleted_goes_on_without_it(world, issuer):
    group = world.group()
    await start(world)
    lying = world.member.say(f"Look: {await address(world)}", group)
    assert "Look: ••" in (await request_for(world, world.member, group, "What is this?", reply_to=lying)).last


@pytest.mark.parametrize(
    "failing", ["bot.features.sign_in.pasting.taken_out", "agent.toolsources.toolbox.Toolbox.finish_sign_in"]
)
async def test_a_job_that_is_set_aside_does_not_keep_it(world, issuer, monkeypatch, failing):
    await start(world)
    pasted = await address(world)
    monkeypatch.setattr(failing, lambda *_: 1 / 0)
    await world.ask(world.admin, pasted)
    (aside,) = (value for key, value in (await world.stored()).items() if ":aside:" in key)
    assert issuer.secrets[-1] not in aside
    for key in await world.redis.keys(f"{world.prefix}sign_in_pasted:*"):
        assert 0 < await world.redis.ttl(key) <= sign_in.PASTED_SECONDS
        await world.redis.delete(key)


async def test_a_declined_sign_in_is_explained_in_the_admins_language(world, issuer):
    await start(world)
    await world.ask(world.admin, "/settings language ru")
    pasted = await address(world)
    declined = pasted.replace(f"code={parse_qs(urlsplit(pasted).query)['code'][0]}", "error=access_denied")
    assert "Во входе отказано" in await paste(world, world.admin, declined)


async def test_doctor_and_the_terminal_use_the_bots_sign_in(world, issuer):
    world.model.respond = lambda request: "Shipped." if "3 March" in request.last else STATUS
    assert "shows here only while the bot runs" in (await thinkaloud(world, "doctor", REDIS_URL=""))[1]
    await start(world)
    assert "send /signin orders to the bot" in (await thinkaloud(world, "doctor"))[1]
    await paste(world, world.admin, await address(world))
    assert (await thinkaloud(world, "ask", "Where is 1041?"))[:2] == (0, "Shipped.\n")


async def test_a_swap_is_atomic_and_counts_once_if_its_reply_is_lost(world, monkeypatch):
    async with open_database(world.environment["REDIS_URL"], world.telegram.bot_id) as database:

        async def opened():
            return database

        tokens, attempt, lost = Tokens(opened), Database.attempt, []

        async def losing(*given, **more):
            replies = await attempt(*given, **more)
            if not lost:
                lost.append(replies)
                raise Unavailable
            return replies

        monkeypatch.setattr(Database, "attempt", losing)
        swaps = [(None, "", 60), (None, "b", None), ("", "c", None), ("b", None, None)]
        assert [await tokens.compare_and_set("k", *swap) for swap in swaps] == [True, False, True, False]
        assert (await tokens.get("k"), await world.redis.ttl(f"{world.prefix}oauth:k")) == ("c", -1)
        assert await tokens.compare_and_set("k", "c", None, None) and await tokens.get("k") is None
