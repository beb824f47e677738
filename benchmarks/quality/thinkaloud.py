"""Thinkaloud's agent as it comes, with its six built-in tools and the custom one."""

from dataclasses import replace

import httpx
from aiohttp import web
from aiohttp.test_utils import TestServer

from agent import Agent, Example, NoAnswer, Tool, Use, tool
from agent.models import Models
from agent.providers.vendors import Server
from agent.tool import Arguments, Context
from agent.tools.builtin import Services, builtin_tools
from agent.transcript import Entry, Reply, Result
from benchmarks.quality.harness import MAX_REPLY_TOKENS, MAX_STEPS, Attempt, compete
from benchmarks.quality.questions import check_stock

EXAMPLES = [
    Example(
        "How many nozzles are in stock?",
        [
            Use(
                "This is about inventory.",
                "check_stock",
                {"item": "nozzles"},
                "731 nozzles in stock",
            )
        ],
        "There are 731 nozzles in stock.",
    ),
    Example(
        "A cable is 290 m long. How long are the cables in stock?",
        [
            Use(
                "This is about inventory, so first I count the cables.",
                "check_stock",
                {"item": "cables"},
                "6405 cables in stock",
            ),
            Use("Next I multiply by 290.", "calculator", {"expression": "6405*290"}, "1857450"),
        ],
        "The result is 1857450 m.",
    ),
    Example(
        "How many bolts and nozzles do we have in all?",
        [
            Use(
                "This is about inventory, so first I count both items.",
                "check_stock",
                {"item": "bolts"},
                "205 bolts in stock",
            ),
            Use("", "check_stock", {"item": "nozzles"}, "731 nozzles in stock"),
            Use("Next I add them.", "calculator", {"expression": "205+731"}, "936"),
        ],
        "The result is 936.",
    ),
    Example(
        "Get the stock of pins, then divide it by 8.",
        [
            Use(
                "This is about inventory, so first I count the pins.",
                "check_stock",
                {"item": "pins"},
                "4136 pins in stock",
            ),
            Use("Next I divide by 8.", "calculator", {"expression": "4136/8"}, "517"),
        ],
        "The result is 517.",
    ),
]


async def nothing_found(request: web.Request) -> web.Response:
    return web.json_response({"results": []})


async def no_page(arguments: Arguments, context: Context) -> str:
    return "The page is empty."


def offline_tools(client: httpx.AsyncClient, url: str) -> list[Tool]:
    """The services are all at `url`. read_url would go wherever the model says, so it goes nowhere."""
    services = Services(geocoding_url=url, forecast_url=url, wikipedia_url=url, searxng_url=url)
    tools = builtin_tools(client, services)
    return [replace(t, run=no_page, approval=False) if t.name == "read_url" else t for t in tools]


async def attempt(question: str, model: str, base_url: str) -> Attempt:
    services = web.Application()
    services.router.add_get("/{path:.*}", nothing_found)
    server = Server(base_url, extra_body={"max_tokens": MAX_REPLY_TOKENS})
    models = Models({}, default=server, first_token_timeout=900)
    transcript: list[Entry] = []
    async with TestServer(services) as stand_in:
        tools = [
            *offline_tools(models.client, str(stand_in.make_url("/"))),
            tool(examples=EXAMPLES)(check_stock),
        ]
        try:
            answer = await Agent(models.get(model), tools, max_steps=MAX_STEPS).ask(question, transcript)
        except NoAnswer:
            answer = ""
        finally:
            await models.aclose()
    usages = [entry.usage for entry in transcript if isinstance(entry, Reply)]
    steps = [
        " ".join([entry.text, *(f"{call.tool}{call.arguments}" for call in entry.calls)])
        if isinstance(entry, Reply)
        else f"-> {entry.text}"
        for entry in transcript
        if isinstance(entry, Reply | Result)
    ]
    return Attempt(answer, sum(u.input_tokens for u in usages), sum(u.output_tokens for u in usages), steps)


if __name__ == "__main__":
    compete("thinkaloud", attempt)
