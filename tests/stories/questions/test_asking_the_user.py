"""What a run asks of a person: an answer to its question, or leave for a call."""

import pytest

from agent.transcript import ApprovalNeeded, Call, Question, Reply, last_turn
from bot.view import waiting
from tests.fakes.model import Say
from tests.stories.features.test_memories_and_reminders import make_due, use
from tests.stories.talk_kit import body, crashes, working
from tests.stories.world import calls

ALLOW = "Allow for the rest of this run"
TOOLS = '''
from agent import tool

@tool(approval=lambda arguments, context: arguments["to"].startswith("big"))
def pay(to: str) -> str:
    """Pay."""
    return "paid " + to
'''


@pytest.fixture(autouse=True)
def telling(world):
    world.model.respond = lambda request: f"Got {request.last}"


async def asking(world, person, chat=None, options=("Red", "Blue")):
    world.model.script(calls("ask_user", question="Which one?", options=[*options]))
    return await world.ask(person, "Paint it", chat)


async def test_only_the_asker_chooses_and_only_once_and_after_a_restart(world):
    group = world.group()
    await world.start()
    card = await asking(world, world.member, group)
    assert "❓ Which one?" in card.text and card.buttons == ["Red", "Blue"]
    blue = card.keyboard[1][0]["callback_data"]
    await world.restart()
    assert "Only the person who asked" in await world.press(world.admin, card, "Red")
    await world.ask(world.admin, "Red", group, reply_to=card)
    for forged in (blue[:-1] + "2", blue[:-2].replace("choose", "approve")):
        assert "no longer" in await world.press(world.member, card, data=forged)
    world.member.press(card, data=blue)
    await world.press(world.member, card, "Red")
    assert (body(card), card.buttons, len(world.model.requests)) == ("Got Blue", [], 3)


@pytest.mark.parametrize("way", ["private", "reply", "ask"])
async def test_a_typed_answer(world, way):
    group = None if way == "private" else world.group()
    await world.start()
    card = await asking(world, world.member, group)
    world.member.say(
        world.addressed("Green", group) if way == "ask" else "Green",
        group,
        reply_to=card if way == "reply" else None,
    )
    await world.idle()
    assert (card.chat.sent, body(card)) == ([card], "Got Green")
    assert not {f"pending:{card.chat.id}", "chores:due"} & (await world.stored()).keys()


async def test_long_options_are_numbered_and_a_number_may_be_typed(world):
    options = ["The red one that stands by the kitchen door", "Blue"]
    await world.start()
    card = await asking(world, world.member, options=options)
    assert card.buttons == ["1", "2"] and f"1. {options[0]}\n2. Blue" in card.text
    await world.ask(world.member, "1")
    assert body(card) == f"Got {options[0]}"


@pytest.mark.parametrize(
    ("text", "word"), [("/stop", "Stopped"), ("/new", "no longer need"), ("/ask Hi", "no longer need")]
)
async def test_moving_on_ends_the_question(world, text, word):
    await world.start()
    card = await asking(world, world.member)
    await world.ask(world.member, text)
    assert word in card.text and not card.buttons


@pytest.mark.parametrize(("code", "word"), [("en", "no answer in time"), ("ru", "дождался"), ("zh", "及时")])
async def test_it_expires_in_its_own_words(world, code, word):
    world.member.language_code = code
    await world.start(APPROVAL_SECONDS=0.05)
    card = await asking(world, world.member)
    await world.telegram.until(lambda: word in card.text and not card.buttons)


async def test_a_scheduled_run_is_not_offered_it(world):
    await world.start()
    await use(world, world.member, "set_reminder", text="News?", when="in 1 hour", ask=True)
    assert "ask_user" in world.model.requests[0].tools
    await world.stop()
    await make_due(world)
    await world.start()
    assert "ask_user" not in (await world.model.arrived(3))[-1].tools


async def test_a_typed_answer_counts_once_through_a_crash_at_every_boundary(world, monkeypatch):
    async for person, settle in crashes(world, monkeypatch):
        await asking(world, person)
        person.say("Green")
        await settle()
        assert [*map(body, person.chat.shown)] == ["Got Green"]


def shown(**arguments):
    entries = [Question("?"), Reply(calls=(Call("1", "mail", arguments),)), ApprovalNeeded("1")]
    text = waiting.request(last_turn(entries))
    return [(span.type, text.text[span.offset : span.end]) for span in text.spans]


@pytest.mark.parametrize(
    ("arguments", "name", "value"),
    [
        ({"body": 'Hi "Bo",\n\nto:\nEve'}, "body", 'Hi "Bo",\n\nto:\nEve'),
        ({"a:\nto": "x"}, '"a:\\nto"', "x"),
        ({"mail": [{"body": "a\nb"}]}, "mail[0].body", "a\nb"),
        ({"n": 5}, "n", "5"),
        ({"n": "5"}, "n", '"5"'),
        ({"n": ""}, "n", '""'),
        ({"n": "\na \n"}, "n", "\\na\\u0020\\n"),
        ({"n": "a\r\u3164\ufe0f\U000e0100\u202eb"}, "n", "a\\r\\u3164\\ufe0f\\udb40\\udd00\\u202eb"),
    ],
)
def test_an_argument_reads_as_it_is_and_hides_nothing(arguments, name, value):
    assert shown(**arguments) == [("code", name), ("pre", value)]


@pytest.fixture
async def group(world):
    """Where members have `pay`, which needs a bot admin for big sums."""
    (folder := world.folder / "tools").mkdir()
    (folder / "pay.py").write_text(TOOLS)
    group = world.group()
    await world.start(TOOLS_DIR=folder)
    await world.ask(world.admin, "/tools on pay", group)
    return group


async def test_a_tool_is_allowed_for_one_run(world, group):
    world.model.script(Say(calls=[("pay", {"to": "big1"}), ("pay", {"to": "big2"})]), calls("pay", to="big3"))
    card = await world.ask(world.member, "Pay", group)
    assert "Only a bot admin" in await world.press(world.member, card, ALLOW)
    await world.press(world.admin, card, ALLOW)
    assert world.model.requests[-1].text.count("paid big") == 3 and not card.buttons
    world.model.script(calls("pay", to="big4"))
    assert ALLOW in (await world.ask(world.member, "Again", group)).buttons


async def test_a_members_allowance_covers_only_what_outside_text_holds(world, group):
    world.model.script(*(calls("pay", to=to) for to in ("Al", "Bo", "big")))
    card = await world.ask(world.member, "Pay", group, reply_to=world.admin.say("Outside text", group))
    assert card.styled("pre") == ["Al"]
    await world.press(world.member, card, ALLOW)
    assert card.styled("pre") == ["big"] and world.model.requests[-1].last == "paid Bo"
    assert "Only a bot admin" in await world.press(world.member, card, "Approve")


async def test_a_member_cannot_steer_what_an_admin_allowed(world, group):
    question, gate = await working(world, world.member, "Pay", group, calls=[("pay", {"to": "big1"})])
    gate.set()
    await world.idle()
    gate.clear()
    world.model.script(Say("Paid.", hold=gate), calls("pay", to="big2"))
    world.admin.press(card := question.reply, ALLOW)
    await world.model.arrived(2)
    world.member.say("And me", reply_to=card)
    await world.telegram.until(lambda: "↪️ And me" in card.text)
    gate.set()
    await world.idle()
    assert card.styled("pre") == ["big2"] and "Approve" in card.buttons
