import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from agent import Agent, NoAnswer
from agent.models import Models
from agent.providers.vendors import Server
from agent.tools.builtin import builtin_tools
from bot.app import all_features


@pytest.mark.parametrize("wire", ["chat", "responses", "messages"])
@pytest.mark.parametrize("protocol", ["native", "text", "json", "choose"])
async def test_the_first_request_is_small(protocol, wire):
    bodies = []

    async def refuse(request):
        bodies.append(await request.read())
        return web.json_response({"error": {"message": "Bad key"}}, status=401)

    app = web.Application()
    app.router.add_post("/v1/{endpoint:.*}", refuse)
    async with TestServer(app) as server:
        models = Models({}, default=Server(str(server.make_url("/v1")), wire=wire), protocol=protocol)
        tools = [
            *builtin_tools(models.client),
            *(tool for feature in all_features() for tool in feature.tools),
        ]
        with pytest.raises(NoAnswer):
            await Agent(models.get("a-model"), tools, "Be brief. " * 30).ask("What is 90417 * 2683?")
        await models.aclose()
    assert all(tool.name.encode() in bodies[0] for tool in tools)
    assert len(bodies[0]) <= (12_500 if protocol == "choose" else 6_000)
