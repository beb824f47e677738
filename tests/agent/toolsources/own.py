"""What the tests of the operator's tools share."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx

from agent import Context
from agent.toolsources.toolbox import Toolbox


@asynccontextmanager
async def opened(directory, builtin=(), *, servers=None, apis=None, wait=30, **options):
    if servers:
        options["mcp_config"] = directory / "mcp.json"
        options["mcp_config"].write_text(json.dumps({"mcpServers": servers}))
    if apis:
        options["openapi_config"] = directory / "apis.json"
        options["openapi_config"].write_text(json.dumps(apis))
    async with (
        httpx.AsyncClient(verify=False, trust_env=False, follow_redirects=True) as client,
        Toolbox(builtin, client=client, **options) as toolbox,
    ):
        await toolbox.settled(wait)
        yield toolbox


def named(toolbox):
    return {tool.name: tool for tool in toolbox.tools}


async def call(toolbox, name, /, **arguments):
    return await named(toolbox)[name].run(arguments, Context())


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)
