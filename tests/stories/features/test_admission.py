"""Strangers, admission and the command menus."""

import re

from tests.stories.admin_kit import handled, hold, reply_to, request_for
from tests.stories.world import eventually


async def test_the_link_makes_one_admin_once(world, capsys):
    await world.start(ADMIN_USER_IDS="")
    code = re.search(r"\?start=(\S+)", capsys.readouterr().out)[1]
    first, second = world.telegram.person("First"), world.telegram.person("Second")
    assert "private" in (await world.ask(first, "/start guess")).text
    assert "admin now" in (await world.ask(first, f"/start {code}")).text
    assert "private" in (await world.ask(second, f"/start {code}")).text
    await eventually(lambda: "quota" in first.menu())
    await world.restart(ADMIN_USER_IDS="")
    assert "?start=" not in capsys.readouterr().out
    assert f"Bot admins: First ({first.id})\n" in (await world.ask(first, "/allow")).text


async def test_a_stranger_gets_one_message_and_may_request_once(world):
    await world.start()
    sam = world.telegram.person("Sam")
    refusal = await world.ask(sam, "Hello")
    assert refusal.text == f"This bot is private. Your id is {sam.id}."
    assert await world.ask(sam, "Hello?") is None
    await world.press(sam, refusal, "Request access")
    assert "already" in await world.press(sam, refusal, data="request")
    (request,) = world.admin.chat.sent
    assert (request.text, request.buttons) == (f"Sam ({sam.id}) asks for access.", ["Allow", "Deny"])
    assert not world.model.requests
    await world.press(world.admin, request, "Allow")
    assert "let you in" in sam.chat.last.text
    await request_for(world, sam)
    await world.ask(world.admin, f"/deny {sam.id}")
    for person, message in ((sam, refusal), (world.admin, request)):
        assert "nothing to request" in await world.press(person, message, data="request")


async def test_a_group_that_a_stranger_adds_the_bot_to_costs_nothing_until_it_is_allowed(world):
    world.telegram.privacy = False
    await world.start()
    sam = world.telegram.person("Sam")
    group = world.telegram.group("Club", admins=[sam], bot="left")
    sam.add_bot(group)
    await world.idle()
    sam.say("@thinkaloud_bot hello", group)
    sam.say("hello", reply_to=group.last)
    await world.ask(sam, "/ask hello", group)
    await world.press(sam, group.last, "Request access")
    (request,) = world.admin.chat.sent
    assert f"Club ({group.id})" in request.text
    assert len(group.sent) == 2 and not world.model.requests
    await world.press(world.admin, request, "Allow")
    await request_for(world, sam, group)
    assert "private" in (await world.ask(sam, "Hello")).text  # a member only there


async def test_allow_and_deny_take_an_id_or_a_reply_and_list_when_bare(world):
    bob, ada = world.telegram.person("Bob"), world.admin
    group = world.group(admins=[bob])
    await world.start()
    await world.ask(ada, "/deny", group, reply_to=bob.say("Spam", group))
    assert "private" in (await world.ask(bob, "Hello", group)).text
    listed = (await world.ask(ada, "/deny")).text
    assert listed == (
        f"Bot admins: Ada ({ada.id})\nAllowed: {world.member.id}, Team ({group.id})\nDenied: Bob ({bob.id})"
    )
    unsigned = bob.say("Who am I?", group, anonymous=True)
    assert (await world.ask(ada, "/deny", group, reply_to=unsigned)).text == "This group is admitted."
    assert "numeric id" in (await world.ask(ada, "/allow @bob")).text
    assert "cannot be denied" in (await world.ask(ada, f"/deny {ada.id}")).text
    await world.ask(ada, f"/allow {bob.id}")
    await request_for(world, bob, group)


async def test_rights_are_checked_again_when_a_waiting_job_starts(world):
    bob = world.telegram.person("Bob")
    group = world.group(admins=[bob])
    await world.start()
    _, gate = await hold(world, world.member, "The word is quince", group)
    await bob.press(await reply_to(world, bob, "/forget", group), "Delete")
    bob.say(world.addressed("/new", group), group)
    waiting = await reply_to(world, bob, "Mine", group)
    world.admin.say(f"/deny {bob.id}")
    await handled(world)
    gate.set()
    await world.idle()
    assert "no longer have access" in waiting.text
    assert "quince" in (await request_for(world, world.member, group)).text


async def test_each_role_has_its_menu_and_no_answer_waits_for_them(world):
    stalled = world.telegram.stall("setMyCommands", when=lambda call: True)
    group = world.group(admins=[world.member])
    await world.start()
    await request_for(world, world.member)
    stalled.end()
    await eventually(lambda: "stats" in world.admin.menu())
    assert world.member.menu() == ["ask", "retry", "stop", "trace", "new", "help"]
    assert {"settings", "listen", "export"} < set(world.member.menu(group))
    assert set(world.admin.menu()) - set(world.member.menu(group)) == {
        "allow",
        "deny",
        "quota",
        "stats",
        "reload",
    }


async def test_a_stranger_who_blocks_the_bot_leaves_no_record(world):
    await world.start()
    world.telegram.person("Sam").block_bot()
    await world.idle()
    assert "gone" not in await world.stored()


async def test_menus_are_registered_though_every_other_call_fails(world):
    calls = world.telegram.calls_to
    world.telegram.fail("setMyCommands", code=502, when=lambda call: len(calls("setMyCommands")) % 2)
    await world.start()
    await world.telegram.until(lambda: sum(call.status == 200 for call in calls("setMyCommands")) == 9)
    assert "stats" in world.admin.menu()


async def test_people_and_groups_are_shown_by_name_and_a_name_stays_text(world):
    ada, eve = world.admin, world.telegram.person("/forget @all evil.example")
    group, label = world.group("Club", type="group"), f"{eve.name} ({eve.id})"
    await world.start(ALLOWED_USER_IDS="*")
    denied = await world.ask(ada, f"/deny {eve.id}", group)
    assert (denied.text, denied.styled("code")) == (f"{label} is denied.", [label])
    assert (await world.ask(ada, f"/quota {eve.id} 7")).text.startswith(f"{label}: 7 questions")
    upgraded = group.migrate()
    upgraded.title = "New club"
    await world.idle()
    assert (await world.ask(ada, f"/quota {upgraded.id} 9")).text.startswith(f"New club ({upgraded.id}): 9")
    listed = await world.ask(ada, "/allow")
    assert listed.styled("code") == [f"Ada ({ada.id})", f"New club ({group.id})", label]
    assert not listed.styled("bot_command") and not listed.styled("url")
    world.telegram.stall("getChat", when=lambda call: True)
    assert label in (await world.ask(ada, "/allow")).text
    await world.press(ada, await world.ask(ada, f"/forget {eve.id}"), "Delete")
    assert "evil.example" not in str(await world.stored())


async def test_start_says_what_the_bot_can_do_here(world):
    await world.start()
    plain = (await world.ask(world.admin, "/start")).text
    assert all(word in plain for word in ("documents", "search", "charts", "remind", "watch"))
    assert "voice" not in plain
    await world.restart(TRANSCRIBE_MODEL="ears")
    await world.ask(world.admin, "/tools off web_search draw_chart set_reminder")
    changed = (await world.ask(world.admin, "/start")).text
    assert "voice" in changed and not any(word in changed for word in ("search", "charts", "remind"))
    for code, words in (("ru", "• строить графики"), ("zh-hans", "• 绘制图表")):
        world.member.language_code = code
        assert words in (await world.ask(world.member, "/start")).text
