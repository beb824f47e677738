"""Health, metrics and logs."""

import json
import logging

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bot import logs
from bot.ask import Ask
from bot.records import load
from bot.settings import Settings
from tests.stories.faults import answers, shopper
from tests.stories.servers import Server, free_port
from tests.stories.world import calls, eventually


@pytest.fixture
async def monitor():
    url = f"http://127.0.0.1:{free_port()}"
    async with httpx.AsyncClient(base_url=url, trust_env=False, verify=False) as client:
        yield client


async def samples(monitor):
    families = text_string_to_metric_families((await monitor.get("/metrics")).text)
    return {
        (s.name.removeprefix("thinkaloud_"), *s.labels.values()): s.value for f in families for s in f.samples
    }


async def test_metrics_count_what_happened(world, monitor):
    await world.start(METRICS_PORT=monitor.base_url.port)
    steps = [calls("calculator", expression="1/0"), calls("calculator", expression="2"), calls("made_up")]
    for step in steps:
        step.usage = (100, 10)
    world.model.script(*steps, "Two.")
    world.telegram.fail("sendMessage", code=429)
    await world.ask(world.member, "Count")
    found = await samples(monitor)
    assert found["turn_seconds_count", "answered"] == 1
    assert found["model_seconds_count", "first"] == 4
    assert 0 < found["model_seconds_sum", "first"] <= found["turn_seconds_sum", "answered"]
    assert found["tokens_total", "output", "first"] == 32
    assert {key[1:]: count for key, count in found.items() if key[0] == "tool_calls_total"} == {
        ("failed", "calculator"): 1,
        ("ok", "calculator"): 1,
        ("failed", "unknown"): 1,  # a model cannot make up labels
    }
    assert found["telegram_errors_total", "429"] == 1
    assert (found["ready",], found["queue_lanes", "turns"], found["queue_age_seconds", "turns"]) == (1, 0, 0)


async def test_queue_age_is_the_wait_of_the_oldest_lane_that_no_worker_takes(world, monitor, monkeypatch):
    async def claim_nothing(*_):
        return 60

    monkeypatch.setattr("bot.worker.Worker._claim", claim_nothing)
    monkeypatch.setattr(world.telegram, "calls_to", lambda _: world.telegram.calls)  # nobody will poll
    await world.start(METRICS_PORT=monitor.base_url.port)
    seconds, _ = await world.redis.time()
    await world.redis.zadd(world.prefix + "turns:due", {"old": (seconds - 100) * 1000, "timer": 2e13})

    async def reported():
        return (found := await samples(monitor))["ready",] and found

    found = await eventually(reported)
    assert found["queue_lanes", "turns"] == 2 and 100 <= found["queue_age_seconds", "turns"] < 130


async def test_without_redis_the_bot_is_healthy_but_not_ready(world, monitor):
    async def statuses_are(*wanted):
        return (
            tuple([(await monitor.get(path)).status_code for path in ("/healthz", "/readyz", "/metrics")])
            == wanted
        )

    async with Server(world.folder) as server:
        await world.start(METRICS_PORT=monitor.base_url.port, REDIS_URL=server.url)
        await eventually(lambda: statuses_are(200, 200, 200))
        await server.kill()
        assert await statuses_are(200, 503, 200)
        await server.start()
        await eventually(lambda: statuses_are(200, 200, 200))
        await world.stop()


async def test_json_logs_name_the_run_and_hold_neither_secrets_nor_messages(world):
    world.model.respond = shopper
    process = await world.spawn(LOG_FORMAT="json", LOG_LEVEL="DEBUG", OPENAI_API_KEY="sk-the-key-123")
    world.telegram.fail("sendMessage", code=502, description=f"{world.telegram.token} sk-the-key-123")
    question = world.member.say("quince")
    (update,) = world.telegram.updates.pending
    await world.telegram.until(lambda: answers(question), 30)
    lines = [json.loads(line) for line in process.output.splitlines()]
    assert any(line["run"] == str(update) and "The run ended" in line["message"] for line in lines)
    assert "[secret]" in process.output
    for hidden in ("quince", "sk-the-key", world.telegram.token.partition(":")[2]):
        assert hidden.lower() not in process.output.lower()


def test_a_record_that_cannot_be_read_is_not_quoted_and_nor_is_a_redis_password():
    logs.hide(
        Settings(redis_url="redis+sentinel://:p%40ssw0rd@a:1,b:2/x?sentinel_password=0ther-0ne").secrets
    )
    with pytest.raises(ValueError, match="quince") as raised:
        load(Ask, '{"kind": "ask", "text": "quince"}')
    failure = (raised.type, raised.value, raised.tb.tb_next)
    line = logs._FORMATTER.format(logging.makeLogRecord({"msg": "p@ssw0rd 0ther-0ne", "exc_info": failure}))
    assert "ValidationError" in line and "[secret] [secret]" in line and "quince" not in line
