"""/tools with a thousand tools, odd MCP servers, and skills."""

import json
from contextlib import asynccontextmanager

import pytest
from mcp import types
from mcp.server.mcpserver import MCPServer

from tests.fakes.mcp_server import READS, running_listing
from tests.fakes.model import Rules
from tests.fakes.shop import serving
from tests.stories.admin_kit import own_tools, request_for
from tests.stories.world import calls

OBJECT = {"type": "object", "properties": {}}


def listed(name, description="Do one thing.", schema=OBJECT):
    return {
        "name": name,
        "description": description,
        "inputSchema": schema,
        "annotations": {"readOnlyHint": True},
    }


def mcp_config(world, **urls):
    path = world.folder / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {name: {"url": url} for name, url in urls.items()}}))
    return path


@asynccontextmanager
async def github(world):
    tools = [listed(f"{area}_{n}") for area in ("issues", "pulls", "repos", "users") for n in range(250)]
    async with running_listing([*tools, listed("star", "Mark a repository as a favourite.")]) as url:
        await world.start(MCP_CONFIG=mcp_config(world, github=url))
        yield
        await world.stop()


async def count_in(world, person, chat):
    menu = await world.ask(person, "/tools", chat)
    return next((label for label in menu.buttons if "github" in label), "").partition(" ")[2]


async def test_patterns_and_whole_sources_apply_in_order_and_store_next_to_nothing(world):
    ada, group = world.admin, world.group(admins=[world.member])
    async with github(world):
        for text, count in {
            "/tools on github__issues_*": 250,
            "/tools off GITHUB__*_1?": 240,
            "/tools on github__issues_15 github__star": 242,
            "/tools off *_1*": 140,
            "/tools on github": 1001,
            "/tools off github__pulls_*, github__repos_*": 501,
        }.items():
            await world.ask(ada, text, group)
            assert await count_in(world, ada, group) == f"({count}/1001)", text
        assert len(str((await world.stored())[f"options:{group.id}"])) < 300
        world.model.script(calls("github__pulls_1"), calls("github__users_7"), "Done.")
        await world.ask(world.member, "Hello", group)
        first, refused, ran = world.model.requests
        assert first.size < 20_000 and "find_tools" in first.tools
        assert "github__pulls_1" in refused.last and ran.last == "{}"
        assert len((await world.ask(ada, "/status", group)).text) < 1000
        await world.ask(ada, "/tools default", group)
        assert await count_in(world, ada, group) == "(0/1001)"
        assert "no tool called x*" in (await world.ask(ada, "/tools on github__* x*", group)).text
        assert await count_in(world, ada, group) == "(0/1001)" and not world.telegram.refusals


async def test_a_group_admins_pattern_reaches_only_what_is_offered(world):
    ada, gil, group = world.admin, world.member, world.group(admins=[world.member])
    async with github(world):
        assert "Found: 0" in (await world.ask(gil, "/tools github", group)).text
        await world.ask(ada, "/settings offers tools on github__issues_*")
        await world.ask(gil, "/tools on *", group)
        assert await count_in(world, gil, group) == "(250/250)"
        await world.ask(ada, "/tools on github__pulls_*", group)
        await world.ask(gil, "/tools off github", group)
        assert await count_in(world, gil, group) == "(250/500)"
        await world.ask(gil, "/tools on github", group)
        await world.ask(ada, "/settings offers tools off github")
        assert await count_in(world, gil, group) == "(250/250)"
        await world.ask(gil, "/tools default", group)
        assert await count_in(world, gil, group) == "(250/250)"


async def test_a_search_comes_in_pages_and_stays_while_its_tools_are_switched(world):
    ada = world.admin
    async with github(world):
        assert (await world.ask(ada, "/tools Favourite repo")).buttons[0] == "✓ github__star"
        menu = await world.ask(ada, "/tools *users_*")
        await world.press(ada, menu, "››")
        await world.press(ada, menu, label := menu.buttons[3])
        assert menu.text.startswith("🔎 *users_*\nFound: 250 11/16") and menu.buttons[3] == label[2:]
        assert await count_in(world, ada, None) == "(1000/1001)"


async def test_many_sources_come_in_pages_and_a_pattern_takes_in_no_later_source(world):
    group, folder = world.group(), own_tools(world)
    rocket = (folder / "rocket.py").read_text()
    for number in range(120):
        (folder / f"f{number}.py").write_text(rocket.replace("launch", f"job_{number}"))
    await world.start(TOOLS_DIR=folder)
    menu, seen = await world.ask(world.admin, "/tools"), set()
    while seen.update(menu.buttons) or "›" in menu.buttons:
        await world.press(world.admin, menu, "›")
    assert sum("folder:" in label for label in seen) == 121
    await world.ask(world.admin, "/tools on job_*", group)
    (folder / "late.py").write_text(rocket.replace("launch", "job_late"))
    await world.ask(world.admin, "/reload")
    assert "▫️ job_late" in (await world.ask(world.admin, "/tools job_late", group)).text


async def test_ids_that_are_only_in_structured_content_reach_the_model(world):
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool(annotations=READS, structured_output=False)
    async def orders():
        """List the orders."""
        said = types.TextContent(text="2 orders found.")
        return types.CallToolResult(content=[said], structured_content={"ids": ["A-17", "B-23"]})

    async with serving(server.streamable_http_app(), 0) as url:
        await world.start(MCP_CONFIG=mcp_config(world, shop=f"{url}/mcp"))
        world.model.script(calls("shop__orders"), "Two.")
        await world.ask(world.admin, "Which orders?")
        await world.stop()
    assert all(part in world.model.requests[-1].last for part in ("2 orders found.", "A-17", "B-23"))


async def test_odd_schemas_cost_neither_their_servers_other_tools_nor_a_question(world):
    world.model.models = {"first": Rules(schemas="openai"), "second": Rules(schemas="gemini")}
    either = {"oneOf": [{"properties": {key: {"type": "string"}}, "required": [key]} for key in "ab"]}
    bare = {"type": "object", "properties": {"tags": {"type": "array"}}}
    async with running_listing(
        [listed("plain"), listed("either", schema=either), listed("tag", schema=bare)]
    ) as url:
        await world.start(MCP_CONFIG=mcp_config(world, odd=url))
        for model in world.model.models:
            await world.ask(world.admin, f"/model {model}")
            world.model.script("Fine.")
            assert (await world.ask(world.admin, "Hello")).text == "Fine."
            assert {"odd__plain", "odd__either", "odd__tag"} <= set(world.model.requests[-1].tools)
        world.model.script(calls("odd__plain"), "Done.")
        await world.ask(world.admin, "Use it.")
        await world.stop()
    assert world.model.requests[-1].last == "{}"


async def test_a_skill_is_offered_like_an_operators_tool_and_used(world):
    (folder := world.folder / "skills" / "refunds").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: refunds\ndescription: How to refund.\n---\nSee limits.md.")
    (folder / "limits.md").write_text("Up to 90 euros.")
    await world.start(SKILLS_DIR=folder.parent)
    assert "use_skill" not in (await request_for(world, world.member)).tools
    await world.ask(world.admin, "/settings default tools on skills")
    world.model.script(
        calls("use_skill", name="refunds"), calls("use_skill", name="refunds", file="limits.md"), "90."
    )
    assert (await world.ask(world.member, "How much can I refund?")).text.startswith("90.")
    offered, text, file = world.model.requests[-3:]
    assert "How to refund." in json.dumps(offered.body)
    assert "See limits.md." in text.last and "Up to 90 euros." in file.last


@pytest.mark.parametrize("protocol", ["native", "text", "json"])
async def test_a_greeting_stays_small_beside_a_thousand_tools_and_the_default_ones(world, protocol):
    world.environment |= {"CONTEXT_TOKENS": 4096, "PROTOCOL": protocol}
    world.model.respond = lambda request: '{"thought": "", "answer": "Hi."}' if protocol == "json" else "Hi."
    async with github(world):
        for greeting in ("Hello!", "Good morning, how are you today?", "Привет", "你好"):
            await world.ask(world.admin, "/new")
            count = len(world.model.requests)
            await world.ask(world.admin, greeting)
            first = world.model.requests[count]
            assert first.size <= 6000 and "find_tools" in json.dumps(first.body)


async def test_a_group_finds_only_its_own_tools_and_the_search_hides_nothing_from_it(world):
    ada, group = world.admin, world.group(forum=True)
    async with github(world):
        topic = group.create_topic("Code")
        await world.ask(ada, "/tools on github__issues_*", group)
        await world.ask(ada, "/tools on github__star", group, topic=topic)
        for options, permitted in (({"topic": topic}, True), ({}, False)):
            world.model.script(calls("find_tools", query="favourite"), calls("github__star"), "Done.")
            await world.ask(world.member, "Mark it as a favourite", group, **options)
            first, found, ran = world.model.requests[-3:]
            assert ["github__star" in first.tools, "github__star" in found.last] == [permitted] * 2
            assert (ran.last == "{}") == permitted
        assert "No tool matches" in (await request_for(world, world.telegram.person("Gil"), group)).text


def fall_back_to_a_small_model(world):
    world.environment |= {
        "FALLBACK_MODEL": "second",
        "MODEL_SETTINGS": json.dumps(
            {"first": {"context_tokens": 128_000}, "second": {"context_tokens": 4096}}
        ),
    }
    world.model.models = {"second": Rules(context=4096)}


async def test_a_smaller_fallback_gets_as_many_tools_as_it_has_room_for(world):
    fall_back_to_a_small_model(world)
    await world.start(TOOLS_DIR=own_tools(world, 100))
    world.model.script(calls("find_tools", query="job_77"), calls("job_77"), "Done.")
    await world.ask(world.admin, "Run job_55")
    answer, alert = world.admin.chat.texts
    assert answer.startswith("Done.") and alert.startswith("🔔 The server does not know first")
    large, asked, _, found, _, ran = world.model.requests
    assert len(large.tools) > 100 and {"job_55", "find_tools"} <= set(asked.tools) and asked.size < 7000
    assert "job_77" in found.tools and ran.last == "done"


async def test_a_smaller_fallback_is_told_of_all_the_sources(world):
    fall_back_to_a_small_model(world)
    world.environment["TOOLS_DIR"] = own_tools(world, 60)
    async with github(world):
        world.model.script("Done.")
        await world.ask(world.admin, "Which of the issues is the favourite?")
    large, asked = world.model.requests
    assert large.size > 10_000
    assert asked.model == "second" and asked.size < 7000 and "github (1001)" in json.dumps(asked.body)
    assert [name for name in asked.tools if "find" in name] == [
        "find_tools"
    ] and "github__star" in asked.tools
