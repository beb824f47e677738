import json
import subprocess
import sys
import threading
from dataclasses import replace

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent import Agent, Tool
from agent.context import window
from agent.model import ModelError
from agent.react import with_protocol
from agent.testing import ScriptedModel, calling
from agent.tools.builtin import builtin_tools
from agent.toolsearch import index
from agent.toolsearch.budget import cost, request_bytes
from agent.toolsearch.index import Index
from agent.toolsearch.offer import offer
from agent.toolsearch.shorten import shortened
from agent.transcript import Call, Question, Remark, Reply, Result, Started, dumps, loads
from bot.app import all_features

PROTOCOLS = ["native", "text", "json", "choose"]


def made(name, description, source="mcp:office", /, **properties):
    async def run(arguments, context):
        return f"{name} ran with {arguments}"

    return Tool(name, description, {"type": "object", "properties": properties}, run, source=source)


def record(number):
    note = {"type": "string", "description": "The identifier of the record, as the register has it. " * 3}
    return made(
        f"crm__record_{number}", f"Reads a record of kind k{number}.", "openapi:crm", id=note, of=note
    )


INVOICE = made("office__refund_invoice", "Refund a paid invoice.", number={"type": "string"})
ROOM = made("office__book_room", "Reserve a meeting room.", room={"type": "string"})
MANY = [*map(record, range(500)), replace(INVOICE, source="openapi:crm"), *map(record, range(500, 998))]
MANY += [replace(ROOM, source="openapi:crm")]


def names(request):
    return [tool.name for tool in request.tools]


def results(transcript):
    return [entry.text for entry in transcript if isinstance(entry, Result)]


async def first_request(tools, question, context=4096):
    model = ScriptedModel("Done.", context=context)
    await Agent(model, tools).ask(question)
    return model.requests[0]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_as_many_tools_as_the_bot_has_stay_listed_on_a_small_model(protocol):
    own = [tool for feature in all_features() for tool in (*feature.tools, *feature.extra_tools)]
    tools = [*builtin_tools(httpx.AsyncClient()), *own]
    context = await with_protocol(ScriptedModel(context=4096), protocol).context_tokens()
    assert (await first_request(tools, "Hello", context)).tools == tools


def test_tools_that_fit_load_no_search():
    code = (
        "import asyncio, sys; from agent import Agent; from agent.testing import ScriptedModel;"
        "asyncio.run(Agent(ScriptedModel('Hi')).ask('Hi')); assert 'agent.ranking' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("context", "most"), [(2048, 3_500), (4096, 4_700), (1_000_000, 24_000)])
async def test_a_request_has_what_matches_the_sources_and_a_search(context, most):
    request = await first_request(MANY, "Please refund the invoices of these records", context)
    assert INVOICE.name in names(request) and ROOM.name not in names(request)
    assert "openapi:crm (1000)" in request.tools[0].description and names(request)[0] == "find_tools"
    assert request_bytes(request.tools) <= most


async def test_a_tool_is_found_by_its_name_however_large_its_schema():
    fields = {f"field_{n}": {"description": "The colour of an embed."} for n in range(300)}
    verbs = ["get", "list", "pin", "delete", "crosspost", "report"]
    tools = [*(made(f"{verb}_message", "") for verb in verbs), made("create_message", "", **fields), *MANY]
    assert (await index.Index.of(tools)).best("Send a message", 1) == ["create_message"]


async def test_no_request_has_over_128_tools():
    tiny = [made(f"t{number}", "", f"folder:{number}.py") for number in range(200)]
    assert len((await first_request(tiny[:128], "Hi", 1_000_000)).tools) == 128
    listed = names(await first_request(tiny, "Use t199", 1_000_000))
    assert len(listed) == 128 and {"t199", "find_tools"} <= set(listed)


async def test_built_in_tools_and_skills_are_listed_whatever_is_asked():
    menu = "\n".join(f"- skill-{n}: {'About other things. ' * 15}" for n in range(20))
    skills = made("use_skill", f"Read a skill.\n{menu}\n- zoo: Feeding giraffes.", "skills")
    own = builtin_tools(httpx.AsyncClient())
    request = await first_request([*own, *MANY, skills], "Сколько будет 17 * 23?")
    assert names(request) == ["use_skill", *(tool.name for tool in own), "find_tools"]
    request = await first_request([*own, *MANY, skills], "What does a giraffe eat?")
    assert "- zoo: Feeding giraffes." in request.tools[0].description


async def test_what_is_found_is_listed_in_that_turn_after_a_crash_and_for_a_follow_up():
    transcript = [Question("Забронируй переговорную")]
    model = ScriptedModel(calling("find_tools", query="reserve meeting room"), context=4096)
    async for event in Agent(model, MANY).run(transcript):
        if isinstance(event, Result):
            break
    assert ROOM.name not in names(model.requests[0])
    transcript, model = loads(dumps(transcript)), ScriptedModel("Какую?", "Готово.", context=4096)
    async for _ in Agent(model, MANY).run(transcript):
        pass
    await Agent(model, MANY).ask("The record one", transcript)
    assert all(ROOM.name in names(request) for request in model.requests)


async def test_a_remark_and_a_name_in_a_result_bring_their_tools():
    model = ScriptedModel("Done.", context=4096)
    told = [calling("crm__record_1"), Result("call_1", f"Now call {INVOICE.name}."), Remark("And a room!")]
    async for _ in Agent(model, MANY).run([Question("Go"), *told]):
        pass
    assert {"crm__record_1", INVOICE.name, ROOM.name} <= set(names(model.requests[0]))


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("native", calling(ROOM.name, room="Oak")),
        ("native", '<tool_call>{"name": "office__book_room", "arguments": {"room": "Oak"}}</tool_call>'),
        ("native", '{"name": "office__book_room", "arguments": {"room": "Oak"}}'),
        ("text", "Thought: I book it.\nAction: office__book_room\nAction Input: Oak"),
        ("text", "I book it.\nAction: office__book_room\nAction Input: Oak\nObservation: Booked."),
        ("choose", '[{"name":"office__book_room","arguments":{"room":"Oak"},"thought":"I book it."}]'),
        ("json", '{"thought": "I book it.", "action": "office__book_room", "action_input": {"room": "Oak"}}'),
    ],
)
async def test_a_tool_runs_though_it_was_not_listed(protocol, reply):
    model, transcript = ScriptedModel(reply, "Готово.", "Готово.", context=4096), []
    assert await Agent(with_protocol(model, protocol), MANY).ask("Да", transcript) == "Готово."
    assert ROOM.name not in repr(model.requests[0])
    assert results(transcript) == ["office__book_room ran with {'room': 'Oak'}"]


async def test_an_answer_that_speaks_of_an_unlisted_tool_stays_an_answer():
    answer = "You could use office__book_room for that."
    assert await Agent(ScriptedModel(answer), MANY).ask("Да") == answer


@pytest.mark.parametrize("protocol", ["json", "choose"])
async def test_a_grammar_lets_the_model_call_what_it_found(protocol):
    def written(name, **arguments):
        if protocol == "json":
            return json.dumps({"thought": "So.", "action": name, "action_input": arguments})
        return json.dumps([{"name": name, "arguments": arguments, "thought": "So."}])

    script = written("find_tools", query="meeting room"), written(ROOM.name, room="Oak"), "好。", "好。"
    model, transcript = ScriptedModel(*script, context=4096), []
    await Agent(with_protocol(model, protocol), MANY).ask("订一间会议室", transcript)
    assert [ROOM.name in json.dumps(r.json_schema) for r in model.requests[:2]] == [False, True]
    assert results(transcript)[1] == "office__book_room ran with {'room': 'Oak'}"


async def test_a_tool_that_is_not_permitted_is_neither_found_nor_run():
    await first_request(MANY, "Reserve a room")  # another chat may use it
    script = calling("find_tools", query="reserve meeting room"), calling(ROOM.name), "No."
    transcript = []
    await Agent(ScriptedModel(*script), MANY[:-1]).ask("Reserve a room", transcript)
    assert results(transcript) == [
        "No tool matches.",
        "There is no tool called office__book_room. These come nearest:\n"
        "office__refund_invoice: Refund a paid invoice.",
    ]


async def test_a_tool_that_went_away_while_it_ran_has_an_unknown_outcome():
    transcript = [Question("Go"), calling(ROOM.name), Started("call_1")]
    async for _ in Agent(ScriptedModel("Sorry."), MANY[:-1]).run(transcript):
        pass
    assert "outcome is unknown" in results(transcript)[0]


async def test_an_operators_own_find_tools_is_kept():
    model, transcript = ScriptedModel(calling("find_tools"), "Done."), []
    await Agent(model, [*MANY, made("find_tools", "Hammers.")]).ask("Hi", transcript)
    assert results(transcript) == ["find_tools ran with {}"] and "find_tools_" in names(model.requests[0])


async def test_a_server_that_finds_the_tools_too_long_gets_fewer():
    model = ScriptedModel(ModelError("overflow", "m"), calling("find_tools", query="k7"), "Done.")
    transcript = []
    assert await Agent(model, MANY[:60]).ask("Hi", transcript) == "Done."
    assert [len(request.tools) for request in model.requests[:2]] == [60, 1]
    assert "\ncrm__record_7: " in results(transcript)[0]


async def test_the_room_that_is_promised_is_left_by_any_list():
    agent = Agent(ScriptedModel(context=4096), [*builtin_tools(httpx.AsyncClient()), *MANY])
    request = await first_request(agent.tools, "Read the record of kind k1")
    assert (
        2_000 < await agent.capacity() <= await window.tokens_for_messages(agent.model, request, sys.maxsize)
    )


NODE = {"type": "object", "properties": {f"branch_{n}": {"$ref": "#/$defs/node"} for n in range(30)}}
HUGE = [
    made("plant", "Plant. " * 9_000, id={"type": "string", "description": "Слово " * 9_000}),
    made("plant", "Plant.", id={"type": "string", "enum": [f"v{n}" for n in range(9_000)]}),
    made(
        "plant", "Plant.", **{f"field_{n}": {"type": "string"} for n in range(3_000)}, id={"type": "string"}
    ),
    replace(
        made("plant", "Plant."),
        parameters={"properties": {"id": {"anyOf": [NODE] * 9}, "odd": True}, "$defs": {"node": NODE}},
    ),
]


@pytest.mark.parametrize("huge", HUGE)
async def test_one_huge_schema_is_shortened_and_needs_no_search(huge):
    (listed,) = (await first_request([huge], "Plant the one with this id")).tools
    assert listed.run is huge.run and "id" in listed.parameters["properties"]
    assert request_bytes([listed]) <= 1_600 and "$ref" not in json.dumps(listed.parameters)
    assert all(cost(shortened(huge, limit, "")) <= limit for limit in (250, 450, 900, 8_000))


KEYS = st.sampled_from(
    ["properties", "required", "$ref", "$defs", "items", "anyOf", "allOf", "enum", "type", "description", "a"]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 1, "a", "array", "#/$defs/a", "long " * 99]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, VALUES, max_size=3), st.dictionaries(KEYS, VALUES, max_size=4))
def test_an_odd_schema_is_ranked_and_shortened_like_any_other(root, field):
    odd = replace(ROOM, parameters={"properties": {"a": field}} | root)
    assert index.Index([odd], [index.digest(odd)]).best("meeting", 5) == [ROOM.name]
    assert cost(shortened(odd, 300, "a")) <= 300


async def test_each_tool_is_read_once_and_off_the_loop(monkeypatch):
    threads, digest = [], index.digest
    monkeypatch.setattr(index, "digest", lambda t: threads.append(threading.current_thread()) or digest(t))
    tools = [record(number) for number in range(200)]
    for permitted in (tools, list(tools), tools[20:], [*tools, record(200)]):
        await first_request(permitted, "Read k5")
    assert len(threads) == 201 and threading.current_thread() not in threads


async def test_neither_a_paths_words_nor_a_large_source_crowd_out_a_small_ones_tool():
    large = [made(f"scan_{n}", "Scan the code of a shop for a branch.", "api:big") for n in range(300)]
    index = await Index.of([*large, made("branch_list", "List each branch, local and remote.", "mcp:git")])
    assert "branch_list" in index.best("Which branches does /srv/code/shop have?", 5)
    assert "branch_list" in index.best("Scan a branch, local", 5)


@pytest.mark.parametrize(
    ("question", "pointed_to"),
    [
        ("Refund the invoice in /home/ada/scans/2027/march/acme/final/a17.pdf", "office__refund_invoice"),
        ("Is there room for doubt?", ""),
        ("Tell a long tale of a king, his paid cook, a dragon, two ships, a lost map and an invoice.", ""),
    ],
)
async def test_a_small_model_is_pointed_to_a_plain_match_and_not_to_a_chance_one(question, pointed_to):
    assert (await first_request(MANY, question)).likeliest == pointed_to


async def test_choose_names_the_match_beside_the_question():
    model = ScriptedModel('[{"name":"answer"}]', "Done.", context=4096)
    await Agent(with_protocol(model, "choose"), MANY).ask(
        "Reserve a room: /a/very/long/path/of/many/words/to/it"
    )
    assert model.requests[0].messages[-1].text.startswith("You have office__book_room(")


async def test_what_a_search_found_is_listed_however_its_result_is_worded():
    search = Reply(calls=(Call("a", "find_tools", {"query": "refund invoice"}),))
    transcript = [Question("Help me."), search, Result("a", "Some other words.")]
    offered = await offer(MANY, 4096)
    assert INVOICE.name not in [tool.name for tool in offered.listed(transcript[:1], "")]
    assert INVOICE.name in [tool.name for tool in offered.listed(transcript, "")]
