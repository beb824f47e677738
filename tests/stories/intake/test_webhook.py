"""Updates by webhook."""

import json
import signal
import socket

import httpx
import pytest

from bot.errors import SetupError
from bot.http_server import MAX_BODY_BYTES
from tests.stories.faults import answers, shopper
from tests.stories.servers import Server, free_port
from tests.stories.world import eventually

HEADER = "X-Telegram-Bot-Api-Secret-Token"


async def start_hooked(world, port=None, **settings):
    """`World.start` waits for a poll, and there is none."""
    port = port or free_port()
    url, count = f"http://127.0.0.1:{port}/hook/abc", len(world.telegram.calls_to("setWebhook"))
    with pytest.MonkeyPatch.context() as patch:
        calls_to = world.telegram.calls_to
        patch.setattr(
            world.telegram, "calls_to", lambda name: calls_to(name.replace("getUpdates", "setWebhook"))
        )
        await world.start(WEBHOOK_URL=url, PORT=port, **settings)
    await world.telegram.until(
        lambda: world.telegram.calls_to("setWebhook")[count:] and world.telegram.updates.webhook_url
    )
    return url


async def test_only_a_whole_update_with_the_secret_counts_and_only_once(world):
    world.model.respond = shopper
    handler = signal.getsignal(signal.SIGTERM)
    url = await start_hooked(world, WEBHOOK_SECRET="s3cret-s3cret")
    assert signal.getsignal(signal.SIGTERM) is handler
    question = world.member.say("hello")
    (update,) = world.telegram.updates.pending.values()
    await world.idle()

    async def endless():
        for _ in range(MAX_BODY_BYTES // 1000 + 2):
            yield b" " * 1000

    async with httpx.AsyncClient(trust_env=False, verify=False) as client:

        async def post(content, secret=b"s3cret-s3cret"):
            return (
                await client.post(url, content=content, headers={HEADER: secret} if secret else {})
            ).status_code

        unseen = json.dumps(update | {"update_id": 1})
        assert [await post(unseen, secret) for secret in (b"", b"s3cret", "ü".encode())] == [403] * 3
        bodies = (b"", b"\xff", b"[]", b'{"update_id": "1"}', b'{"update_id": true}', b"[" * 100_000)
        assert [await post(body) for body in bodies] == [400] * len(bodies)
        assert await post(json.dumps(update)) == 200
        assert await post(endless()) == 413
    await world.idle()
    assert world.member.chat.sent == answers(question) and len(world.model.requests) == 1


async def test_an_update_is_not_confirmed_until_it_is_stored(world):
    world.model.respond = shopper
    async with Server(world.folder) as server:
        await start_hooked(world, REDIS_URL=server.url)
        await server.redis.config_set("min-replicas-to-write", 1)
        question = world.member.say("hello")
        deliveries = await world.telegram.until(lambda: world.telegram.updates.deliveries)
        assert {status for _, status in deliveries} == {503}
        await server.redis.config_set("min-replicas-to-write", 0)
        await world.telegram.until(lambda: answers(question))
        await world.stop()


async def test_moving_between_polling_and_webhook_loses_and_repeats_nothing(world):
    world.model.respond = shopper
    await world.start()
    unconfirmed = world.telegram.stall("getUpdates", when=lambda call: "offset" in call.params)
    asked = [world.member.say("one")]
    await eventually(lambda: answers(asked[0]))
    await world.stop()
    assert unconfirmed.hits and world.telegram.updates.pending
    asked.append(world.member.say("two"))
    await start_hooked(world)
    await world.idle()
    assert len(world.telegram.calls_to("setWebhook")[0].params["secret_token"]) >= 32
    await world.stop()
    unconfirmed.end()
    asked.append(world.member.say("three"))
    await world.start()
    await world.idle()
    assert world.member.chat.texts == ["Done: one.", "Done: two.", "Done: three."]


async def test_a_port_in_use_or_a_bad_secret_is_named(world):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SetupError, match="Check PORT"):
        await world.start(WEBHOOK_URL="http://127.0.0.1/hook", PORT=taken.getsockname()[1])
    with pytest.raises(SetupError, match="WEBHOOK_SECRET"):
        await world.start(WEBHOOK_SECRET="no spaces")
