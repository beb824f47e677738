"""/settings, /model and /tools: a chat's choices, the defaults and the offers."""

import re

from bot.run import prepare
from tests.stories.admin_kit import own_tools, request_for
from tests.stories.world import calls


async def walk(world, person, path, chat=None):
    menu = await world.ask(person, "/settings", chat)
    for label in path.split(" > "):
        assert not await world.press(person, menu, label)
    return menu


async def test_the_menu_sets_each_option_and_they_hold_across_restarts_and_processes(world):
    gil = world.member
    group = world.group(admins=[gil])
    await world.start()
    count = int(re.search(r"switched on: (\d+)", (await world.ask(gil, "/settings", group)).text)[1])
    for path in ("Model > second", "Tools > wikipedia", "Step limit > 3", "Thinking > Actions only"):
        await walk(world, gil, path, group)
    await walk(world, gil, "Instructions > Write", group)
    assert "reply_markup" not in world.telegram.calls_to("sendMessage")[-1].params  # it would prompt everyone
    request = group.last
    meddling = world.telegram.person("Bob").say("Be rude.", reply_to=request)
    gil.say("Answer in rhyme.", reply_to=request)
    await world.idle()
    assert meddling.reply.text == "Only an admin can do that."
    await world.restart()
    await world.start()
    assert (await world.ask(gil, "/settings", group)).text == (
        f"Model: second\nTools switched on: {count - 1}\nInstructions: Answer in rhyme.\n"
        "Step limit: 3\nThinking shown: Actions only"
    )
    world.model.script(calls("calculator", "A thought.", expression="1+1"), "Two.")
    card, asked = await world.ask(gil, "1+1?", group), world.model.requests[-1]
    assert "calculator" in card.text and "A thought." not in card.text
    assert asked.model == "second" and "in rhyme" in asked.text and "wikipedia" not in asked.tools
    elsewhere = await request_for(world, gil)
    assert elsewhere.model == "first" and "in rhyme" not in elsewhere.text and "wikipedia" in elsewhere.tools


async def test_defaults_hold_where_a_chat_has_not_chosen(world):
    group = world.group(admins=[world.member])
    await world.start()
    await world.ask(world.member, "/model FIRST", group)
    await walk(world, world.admin, "Defaults > Model > second")
    await world.ask(world.admin, "/settings default prompt Be kind.\nBe brief.")
    request = await request_for(world, world.member)
    assert request.model == "second" and "Be kind.\nBe brief." in request.text
    assert (await request_for(world, world.member, group)).model == "first"
    assert (await world.ask(world.member, "/model default", group)).text == "Model: second"


async def test_an_offer_makes_a_thing_pickable_and_withdrawing_it_ends_the_choice(world):
    gil, ada = world.member, world.admin
    group = world.group(admins=[gil])
    await world.start(TOOLS_DIR=own_tools(world))
    assert "launch" in (await request_for(world, ada)).tools
    assert "launch" not in (await world.ask(gil, "/tools", group)).text
    tools = await walk(world, ada, "Offers > Tools > rocket > launch")
    assert "launch" not in (await request_for(world, gil, group)).tools
    await world.ask(gil, "/tools on launch", group)
    await world.ask(gil, "/model second", group)
    assert "launch" in (await request_for(world, gil, group)).tools
    await world.press(ada, tools, "✓ launch")
    await walk(world, ada, "Offers > Model > second")
    await walk(world, ada, "Offers > Tools > built-in > run_python")
    request = await request_for(world, gil, group)
    assert request.model == "first" and not {"launch", "run_python"} & set(request.tools)
    assert (await world.ask(gil, "/model second", group)).text == "Choose one of: first"
    await world.ask(ada, "/tools on run_python", group)  # a bot admin needs no offer
    await walk(world, gil, "Tools > All off", group)
    assert (await request_for(world, gil, group)).tools == ["run_python"]


async def test_two_hundred_tools_come_in_pages(world):
    await world.start(TOOLS_DIR=own_tools(world, 200))
    menu, seen = await world.ask(world.admin, "/tools"), []
    await world.press(world.admin, menu, "many.py (200/200)")
    while True:
        seen += [label for label in menu.buttons if "job_" in label]
        if "›" not in menu.buttons:
            break
        await world.press(world.admin, menu, "›")
    assert sorted(seen) == sorted(f"✓ job_{number}" for number in range(200))
    await world.press(world.admin, menu, "All off")
    assert "✅ job_150" in (await world.ask(world.admin, "/tools on JOB_150, job_7")).text
    assert {x for x in (await request_for(world, world.admin)).tools if "job" in x} == {"job_7", "job_150"}
    assert not world.telegram.refusals


async def test_typed_values_are_understood_or_explained(world):
    await world.start(MODELS="auto,default,a/small,b/small")
    for text, words in {
        "/model auto": "Model: auto",
        "/model default": "Model: default",
        "/model small": "Choose one of: a/small, b/small",
        "/timezone new york": "here is America/New_York",
        "/timezone Istanbul": "Asia/Istanbul, Europe/Istanbul",
        "/timezone ../etc": "do not know that time zone",
        "/settings steps 0": "from 1 to 100",
        "/settings steps": "from 1 to 100",
        "/settings colour red": "/settings alone",
        "/settings default listen on": "for groups",
        "/settings prompt " + "x" * 2001: "1 to 2000",
        "/tools calculator": "/tools on NAME",
        "/tools on ,": "/tools on NAME",
        "/tools on" + " c*" * 21: "up to 20 patterns",
        "/tools on nothing": "no tool called nothing",
    }.items():
        assert words in (await world.ask(world.admin, text)).text


async def test_run_pythons_functions_and_the_picture_tool_have_switches(world, monkeypatch):
    seen, plain = [], prepare.plain_agent
    monkeypatch.setattr(prepare, "plain_agent", lambda caller: seen.append(caller.options) or plain(caller))
    await world.start(IMAGE_MODEL="painter")
    menu = await world.ask(world.admin, "/tools off send_file")
    assert all(line in menu.text for line in ("▫️ send_file", "✅ draw_chart", "✅ draw_picture"))
    assert "draw_picture" in (await request_for(world, world.admin)).tools
    assert seen[-1].switched_off == {"send_file"}
