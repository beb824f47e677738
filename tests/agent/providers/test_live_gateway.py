"""A real LiteLLM proxy in front of the fake model server: three endpoints, each with a GPT and a Claude.

LITELLM names the proxy's command, from an environment that has `litellm[proxy]`. Nothing leaves loopback.
"""

import json
import os
import subprocess
from contextlib import aclosing, suppress

import httpx
import pytest

from agent import Agent
from agent.models import Models
from agent.providers.vendors import Server
from agent.transcript import Question, Reply, Result
from bot.prices import Prices
from tests.agent.providers.test_gateway import web_search
from tests.fakes.model import FakeModel, Say
from tests.stories.servers import free_port
from tests.stories.world import eventually

pytestmark = [pytest.mark.live, pytest.mark.timeout(300)]

KEY = "sk-gateway-master-key"
UPSTREAMS = {"company-gpt": ("openai/gpt-4o", "/v1"), "company-claude": ("anthropic/claude-sonnet-4-5", "")}
MICRO_USD = {"company-gpt": 1000 * 2.5 + 100 * 10, "company-claude": 1000 * 3 + 100 * 15}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    """Yields the proxy's address, and the port on which it expects the model server."""
    if "LITELLM" not in os.environ:
        pytest.skip("LITELLM does not name the proxy's command.")
    port = free_port()
    upstream = free_port()
    deployments = [
        {
            "model_name": alias,
            "litellm_params": {
                "model": model,
                "api_base": f"http://127.0.0.1:{upstream}{path}",
                "api_key": "k",
            },
        }
        for alias, (model, path) in UPSTREAMS.items()
    ]
    config = {
        "model_list": deployments,
        "general_settings": {"master_key": KEY},
        "litellm_settings": {"telemetry": False},
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
    }
    folder = tmp_path_factory.mktemp("litellm")
    (folder / "config.yaml").write_text(json.dumps(config))
    command = [os.environ["LITELLM"], "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    environment = {"PATH": os.environ["PATH"], "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        yield f"http://127.0.0.1:{port}", upstream
        process.kill()


async def is_up(client, url):
    with suppress(httpx.TransportError):
        return (await client.get(f"{url}/health/liveliness")).is_success


def respond(request):
    if request.messages[-1].role == "tool":
        return Say(request.last, usage=(1000, 100))
    (name,) = request.tools  # a hosted search has no name
    calls = [(name, {"query": query}) for query in ("tea", "milk")]
    return Say("I will look.", calls=calls, usage=(1000, 100))


@pytest.mark.parametrize("alias", UPSTREAMS)
async def test_a_tool_turn_is_carried_cached_and_priced(proxy, wire, alias):
    url, upstream = proxy
    transcript = []
    for minute in range(0, 60, 10):  # pauses for which Claude's hour pays
        transcript += [Question("Hi", time=f"Monday 2027-01-04 09:{minute:02} UTC+00:00"), Reply("Hello.")]
    transcript.append(Question("Is there tea and milk?", time="Monday 2027-01-04 10:00 UTC+00:00"))
    async with (
        FakeModel(respond=respond, port=upstream) as fake,
        aclosing(Models({}, default=Server(url, KEY, wire))) as models,
    ):
        await eventually(lambda: is_up(models.client, url), 200)
        agent = Agent(models.get(alias), [web_search], "Be brief. " * 300)
        events = [event async for event in agent.run(transcript)]
        replies = [event for event in events if isinstance(event, Reply)]
        charged = [Prices(models).micro_usd(alias, reply.usage) for reply in replies]
    assert sorted(event.text for event in events if isinstance(event, Result)) == [
        "Found milk.",
        "Found tea.",
    ]
    assert (transcript[-1].text, fake.refusals) == ("Found milk.", [])
    assert charged == [MICRO_USD[alias]] * 2
    sent = json.dumps(fake.requests[-1].body)
    marks = (sent.count("cache_control"), sent.count('"1h"'))
    # Responses does not tell which writes were for the hour, so it could not be charged there.
    for_claude = (2, 0) if wire == "responses" else (4, 3)
    assert marks == (for_claude if alias == "company-claude" else (0, 0))
