from dataclasses import replace
from typing import Literal

import pytest

from agent import tool
from agent.providers import refused_tools
from tests.agent.providers.asking import add, ask, failure
from tests.fakes.model import Fail, Rules

HOPELESS = replace(add, name="x__odd", parameters={"type": "string"}, source="mcp:x")
OTHER = replace(add, name="x__fine", source="mcp:x")


@tool
def roll(sides: Literal[4, 6], marks: list, at: tuple[int, int]) -> int:
    """Roll a die."""


@pytest.fixture
def heard():
    news = []
    token = refused_tools.listener.set(news.append)
    yield news
    refused_tools.listener.reset(token)


@pytest.mark.parametrize("schemas", [None, "gemini"])
async def test_a_refused_tool_is_left_out_for_that_model_until_it_is_mended(
    fake, reach, wire, schemas, heard
):
    fake.models, fake.respond = dict.fromkeys("mn", Rules(schemas=schemas)), lambda request: "Hi."
    model, tools = reach(wire=wire), [add, HOPELESS, OTHER, replace(HOPELESS, name="x__odd2")]
    for _ in range(2):
        assert (await ask(model, tools=tools)).text == "Hi."
        assert fake.requests[-1].tools == ["add", "x__fine"]
    assert len(fake.refusals) == 2
    assert [(n.model, n.tools, n.too_many) for n in heard] == [
        ("m", ("x__odd",), False),
        ("m", ("x__odd2",), False),
    ]
    await ask(model, tools=[replace(HOPELESS, parameters=add.parameters)])
    assert fake.requests[-1].tools == ["x__odd"]
    await ask(reach("n", wire=wire), tools=[HOPELESS])
    assert [request.tools for request in fake.requests[-2:]] == [["x__odd"], []]


@pytest.mark.parametrize(
    ("name", "schemas", "refusals"), [("m", None, 1), ("m", "gemini", 1), ("gemini-3", "gemini", 0)]
)
async def test_a_functions_own_schema_is_repaired_before_it_is_given_up(
    fake, reach, heard, name, schemas, refusals
):
    fake.models, fake.respond, model = {name: Rules(schemas=schemas)}, lambda request: "Hi.", reach(name)
    for _ in range(2):
        await ask(model, tools=[add, roll])
    assert (fake.requests[-1].tools, len(fake.refusals), heard) == (["add", "roll"], refusals, [])


@pytest.mark.parametrize(
    "error",
    [
        {"message": "Invalid schema for function 'x__fine': 'add' is not valid", "param": "tools"},
        {"message": "invalid JSON schema for tool x__fine, tools[1].function.parameters: no"},
        {"message": "Invalid 'tools[1].function.description': string too long."},
        {"message": "Invalid value at 'tools[0].function_declarations[1].parameters.properties[0]'"},
        {"message": "The json schema definition at toolConfig.tools.1.toolSpec.inputSchema is invalid."},
        {"message": "Value at 'toolConfig.tools.2.member.toolSpec.description' failed to satisfy constraint"},
        {"message": {"detail": [{"loc": ["body", "tools", 1, "function", "parameters"], "msg": "bad"}]}},
        {"message": "Provider returned error", "metadata": {"raw": "tools.1.custom.input_schema: invalid"}},
        {"message": "Unsupported schema in x__fine"},
    ],
)
async def test_the_tool_is_found_by_name_or_place(fake, reach, error):
    fake.script(Fail(400, {"error": error}), "Hi.")
    await ask(reach(), tools=[add, OTHER, replace(add, name="schema")])
    assert fake.requests[-1].tools == ["add", "schema"]


async def test_a_schema_error_that_names_no_tool_is_not_a_refusal_of_all_tools(fake, reach):
    fake.respond = lambda request: Fail(400, {"error": {"message": "Invalid schema.", "param": "tools"}})
    assert (await failure(reach(), tools=[add])).reason == "rejected"


async def test_nothing_is_learnt_from_a_request_that_fails_anyway(fake, reach, heard):
    fake.script(Fail(400, "tools.1.custom.input_schema: invalid"), Fail(401), "Hi.")
    await failure(model := reach(), tools=[add, OTHER])
    await ask(model, tools=[add, OTHER])
    assert (fake.requests[-1].tools, heard) == (["add", "x__fine"], [])


async def test_an_outage_that_names_a_tool_drops_it_only_if_it_lasts(fake, reach, heard):
    outage = Fail(500, "Could not compile the schema of x__fine")
    fake.script(outage, "Hi.")
    await ask(model := reach(), tools=[add, OTHER])
    assert (fake.requests[-1].tools, heard) == (["add", "x__fine"], [])
    fake.respond = lambda sent: outage if "x__fine" in sent.tools else "Hi."
    await ask(model, tools=[add, OTHER])
    assert [news.tools for news in heard] == [("x__fine",)]


async def test_too_many_tools_are_cut_and_the_built_in_ones_stay(fake, reach, heard):
    fake.respond, model = lambda request: "Hi.", reach()
    tools = [*(replace(OTHER, name=f"x__{n}") for n in range(130)), add]
    for _ in range(2):
        await ask(model, tools=tools)
        assert len(fake.requests[-1].tools) == 128 and "add" in fake.requests[-1].tools
    assert len(fake.refusals) == 1
    assert [(news.tools, news.too_many) for news in heard] == [(("x__127", "x__128", "x__129"), True)]


@pytest.mark.parametrize(
    ("message", "most"),
    [
        ("'tools' : maximum number of items is 12", 12),
        ("At most 16 function declarations can be specified.", 16),
        ("Maximum tools limit reached. 20 tools have been provided but the maximum is 15.", 15),
        ("Too many tools.", 10),
        ("This model does not support tools beyond a limit of 8 tools.", 8),
    ],
)
async def test_other_servers_limits(fake, reach, message, most):
    fake.script(Fail(400, {"error": {"message": message, "param": "tools"}}), "Hi.")
    await ask(reach(), tools=[replace(OTHER, name=f"x__{n}") for n in range(20)])
    assert len(fake.requests[-1].tools) == most
