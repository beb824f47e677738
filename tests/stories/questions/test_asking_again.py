"""An edit, /retry, a remark and Stop, beside calls that have an effect."""

import asyncio
import re
import signal

import pytest

from bot.features.reminders.store import MAX_REMINDERS
from tests.fakes.model import Fail, Say
from tests.stories.admin_kit import handled
from tests.stories.faults import give_tools, launch, progress
from tests.stories.recall_kit import erase_person
from tests.stories.talk_kit import said, working
from tests.stories.world import calls, eventually

PAY = calls("pay", item="tea")


@pytest.fixture(params=["", '(writes=True, trust="model")'], ids=["undeclared", "declared"])
def effects(world, request):
    effects = give_tools(world)
    file = world.folder / "tools" / "shop.py"
    file.write_text(file.read_text().replace("@tool\ndef pay", f"@tool{request.param}\ndef pay"))
    return effects


async def asked(world, text, *script, person=None, chat=None):
    world.model.script(*script)
    question = (person or world.admin).say(world.addressed(text, chat), chat)
    await world.idle()
    return question


async def edited(world, question, text, *script):
    world.model.script(*script)
    world.admin.edit(question, text)
    await world.idle()


@pytest.mark.parametrize("ending", ["Paid.", Fail(400, "Bad request")], ids=["answered", "failed"])
async def test_retry_shows_the_model_the_payment_and_does_not_pay_again(world, effects, ending):
    await world.start(MODELS="first")
    world.model.respond = lambda request: ending
    await asked(world, "buy tea", PAY)
    count = len(world.model.requests)
    retry = await asked(world, "/retry", PAY, "It is paid.")
    assert "paid for tea" in world.model.requests[count].last
    assert effects() == ["pay tea"]
    assert retry.reply.text.startswith("It is paid.")
    assert "[" not in retry.reply.text and "call it again" not in retry.reply.text


async def test_the_retry_that_the_bot_suggests_does_not_pay_again(world, effects):
    await world.start(APPROVAL_SECONDS=1)
    question = await asked(world, "buy tea", PAY, calls("ask_user", question="Receipt?", options=["a", "b"]))
    await world.telegram.until(lambda: "/retry" in question.reply.text)
    await asked(world, "/retry", PAY, "It is paid.")
    assert effects() == ["pay tea"]


async def test_an_impatient_retry_does_not_pay_again(world, effects):
    await world.start()
    _, gate = await working(world, world.admin, "buy tea", calls=PAY.calls)
    world.model.script("Paid.", PAY, "It is paid.")
    world.admin.say("/retry")
    await handled(world)
    gate.set()
    await world.idle()
    assert effects() == ["pay tea"] and world.admin.chat.last.text.startswith("It is paid.")


async def test_an_edit_after_a_failed_retry_still_knows_the_payment(world, effects):
    await world.start(MODELS="first")
    question = await asked(world, "buy tea", PAY, "Paid.")
    await asked(world, "/retry", Fail(401))
    await edited(world, question, "buy tea!", PAY, "It is paid.")
    assert effects() == ["pay tea"]


async def test_a_retry_of_a_refused_edit_still_knows_the_payment(world, effects):
    await world.start()
    question = await asked(world, "buy tea", PAY, "Paid.")
    await world.restart(STALE_SECONDS=0.001)
    await edited(world, question, "buy tea!")
    assert "while I was away" in world.admin.chat.last.text
    await world.restart()
    await asked(world, "/retry", PAY, "It is paid.")
    assert effects() == ["pay tea"] and said(world.model.requests[-1]) == ["buy tea!"]


async def test_a_retry_asks_before_it_pays_again_in_other_words(world, effects):
    await world.start()
    await asked(world, "buy tea", PAY, "Paid.")
    retry = await asked(world, "/retry", calls("pay", item="Tea"))
    assert effects() == ["pay tea"] and "Approve" in retry.reply.buttons


async def test_a_retry_takes_up_the_offer_to_answer_a_stale_question(world, effects):
    await world.start(STALE_SECONDS=0.001)
    offer = (await asked(world, "buy tea")).reply
    await world.restart()
    world.model.respond = lambda request: "Paid." if progress(request)[1] else PAY
    await asked(world, "/retry")
    await world.press(world.admin, offer, "Answer it")
    assert effects() == ["pay tea"]


async def test_a_retry_of_a_refused_question_leaves_a_colleagues_wait_alone(world):
    group = world.group(members=[world.admin, world.member])
    await world.start()
    card = (
        await asked(world, "buy", calls("ask_user", question="What?", options=["a", "b"]), chat=group)
    ).reply
    await world.restart(STALE_SECONDS=0.001)
    await asked(world, "hello", person=world.member, chat=group)
    await world.restart()
    await asked(world, "/retry", "Hi.", person=world.member, chat=group)
    assert card.buttons == ["a", "b"]


async def test_a_member_can_have_a_call_repeated_and_polled(world):
    effects = give_tools(world)
    await world.start()
    await world.ask(world.admin, "/settings default tools on pay")
    card = (await asked(world, "buy tea", PAY, PAY, person=world.member)).reply
    assert "already run this tool" in card.text and effects() == ["pay tea"]
    world.model.script(PAY, "Paid.")
    await world.press(world.member, card, "Allow for the rest of this run")
    assert card.text.startswith("Paid.") and effects() == ["pay tea"] * 3


@pytest.mark.parametrize("call", [PAY, calls("remember", fact="Ada likes tea")], ids=["pay", "remember"])
async def test_no_effect_begins_between_a_remark_and_the_models_reading_it(world, effects, call):
    await world.start()
    question, gate = await working(world, world.admin, "buy tea", calls=call.calls)
    world.model.script("I did nothing.")
    world.admin.say("Wait, do nothing!")
    await handled(world)
    gate.set()
    await world.idle()
    assert question.reply.text.startswith("I did nothing.") and "Wait" in world.model.requests[-1].last
    assert effects() == [] and "Ada likes" not in (await world.ask(world.admin, "/memory")).text


async def test_a_remark_that_is_over_the_cap_still_comes_before_the_effect(world):
    await world.start(USER_DAILY_QUESTIONS=1)
    call = calls("remember", fact="Mel likes tea")
    question, gate = await working(world, world.member, "note that", calls=call.calls)
    world.member.say("Wait, do nothing!")
    await handled(world)
    gate.set()
    await world.idle()
    assert "the call was not run" in question.reply.text
    assert "Mel likes" not in (await world.ask(world.member, "/memory")).text


async def test_a_remark_behind_an_impatient_retry_comes_before_the_effect(world, effects):
    await world.start()
    _, gate = await working(world, world.admin, "buy tea", calls=PAY.calls)
    world.model.respond = lambda request: "Fine."
    world.admin.say("/retry")
    world.admin.say("Wait, do nothing!")
    await handled(world)
    gate.set()
    await world.idle()
    assert effects() == [] and "Wait" in world.model.requests[-1].last


async def test_a_remark_behind_an_edit_comes_before_the_next_effect(world):
    effects = give_tools(world)
    shop = world.folder / "tools" / "shop.py"
    bank = world.folder / "the bank answers"
    slowly = f"while not os.path.exists({str(bank)!r}): time.sleep(0.01)\n    return "
    shop.write_text("import os, time\n" + shop.read_text().replace('return "paid', slowly + '"paid'))
    await world.start()
    world.model.script(PAY, calls("pay", item="milk"))
    world.model.respond = lambda request: "Fine."
    question = world.admin.say("buy tea")
    await eventually(effects)
    world.admin.edit(question, "buy tea and milk")
    world.admin.say("Wait, no milk!")
    await handled(world)
    bank.touch()
    await world.idle()
    assert effects() == ["pay tea"] and len(world.admin.chat.texts) == 1


async def test_a_remark_takes_back_an_approval_that_waits_behind_a_colleague(world):
    effects = give_tools(world)
    group = world.group(members=[world.admin, world.member])
    await world.start()
    await world.ask(world.admin, "/settings default tools on pay")
    card = (await asked(world, "buy tea", PAY, PAY, chat=group)).reply
    _, gate = await working(world, world.member, "a story", group)
    await world.admin.press(card, "Approve")
    world.model.respond = lambda request: "Fine."
    world.admin.say("Wait, do nothing!", group, reply_to=card)
    await handled(world)
    gate.set()
    await world.idle()
    assert effects() == ["pay tea"] and card.text.startswith("Fine.")


async def test_stop_covers_a_remark_that_waits(world, effects):
    await world.start()
    question, _ = await working(world, world.admin, "buy tea")
    world.model.respond = lambda request: "Paid." if progress(request)[1] else PAY
    world.admin.say("make it two")
    await handled(world)
    await world.press(world.admin, question.reply, "Stop")
    assert effects() == [] and world.admin.chat.texts == ["⏹ Stopped."]


async def test_stop_covers_an_approval_that_waits_behind_a_colleague(world):
    effects = give_tools(world)
    group = world.group(members=[world.admin, world.member])
    await world.start()
    await world.ask(world.admin, "/settings default tools on pay")
    card = (await asked(world, "buy tea", PAY, PAY, chat=group)).reply
    colleagues, gate = await working(world, world.member, "a story", group)
    await world.admin.press(card, "Approve")
    world.admin.say(world.addressed("/stop", group), group)
    await handled(world)
    gate.set()
    await world.idle()
    assert effects() == ["pay tea"] and "Stopped." in card.text
    assert colleagues.reply.text == "Too early."


def remind(text, when):
    return calls("set_reminder", text=text, when=when)


async def listed(world):
    text = (await world.ask(world.admin, "/reminders")).text
    return sorted(re.findall(r"(\d\d):00 · Ada: (.*)", text))


BO_AT_6, BO_AT_7 = remind("Call Bo", "18:00"), remind("Call Bo", "19:00")
AL_AT_8 = remind("Pay Al", "20:00")


@pytest.mark.parametrize(
    ("text", "script", "left"),
    [
        ("call Bo at 7, pay Al at 8", [BO_AT_7], [("19", "Call Bo"), ("20", "Pay Al")]),
        ("call Bo at 7, pay Al at 8", [BO_AT_7, AL_AT_8], [("19", "Call Bo"), ("20", "Pay Al")]),
        ("call Bob at 6, pay Al at 8", [remind("Call Bob", "18:00")], [("18", "Call Bob"), ("20", "Pay Al")]),
        ("call Bo at 6pm, pay Al at 8", [remind("Call Bo", "6pm")], [("18", "Call Bo"), ("20", "Pay Al")]),
        ("only gym at 9", [remind("Gym", "21:00")], [("21", "Gym")]),
        ("that, and gym at 9", [remind("Gym", "21:00"), AL_AT_8], [("20", "Pay Al"), ("21", "Gym")]),
        ("call Bo at 6; pay Al at 8", [], [("18", "Call Bo"), ("20", "Pay Al")]),
    ],
)
async def test_an_edit_replaces_the_reminders_that_it_outdates(world, text, script, left):
    await world.start()
    question = await asked(world, "call Bo at 6, pay Al at 8", BO_AT_6, AL_AT_8, "Set.")
    await edited(world, question, text, *script, "Set anew.")
    assert await listed(world) == left


async def test_the_answer_says_what_was_replaced_and_an_edit_can_bring_it_back(world):
    await world.start()
    question = await asked(world, "call Bo at 6", BO_AT_6, "Set.")
    await edited(world, question, "call Bo at 7", BO_AT_7, "Set.")
    assert "will cancel" in world.model.requests[-1].last
    assert re.search(r"🗑 Replaced: .*18:00\n✏️ .*19:00$", question.reply.text)
    await edited(world, question, "call Bo at 6", BO_AT_6, "Set.")
    assert await listed(world) == [("18", "Call Bo")]


@pytest.mark.parametrize(
    ("call", "left"), [(BO_AT_7, [("19", "Call Bo")]), (AL_AT_8, [("18", "Call Bo"), ("20", "Pay Al")])]
)
async def test_a_remark_moves_a_reminder_or_adds_one(world, call, left):
    await world.start()
    gate = asyncio.Event()
    world.model.script(BO_AT_6, Say("Set.", hold=gate), call, "Set anew.")
    world.admin.say("call Bo at 6")
    await world.model.arrived(2)
    await world.telegram.until(lambda: world.admin.chat.shown)
    world.admin.say("sorry, one more thing")
    await handled(world)
    gate.set()
    await world.idle()
    assert await listed(world) == left


async def test_a_try_that_fails_replaces_nothing_until_a_later_one_succeeds(world):
    await world.start(MODELS="first")
    await asked(world, "call Bo at 6, pay Al at 8", BO_AT_6, AL_AT_8, "Set.")
    await asked(world, "/retry", BO_AT_7, Fail(401))
    assert await listed(world) == [("18", "Call Bo"), ("19", "Call Bo"), ("20", "Pay Al")]
    await asked(world, "/retry", AL_AT_8, "Set.")
    assert await listed(world) == [("19", "Call Bo"), ("20", "Pay Al")]


async def test_a_retry_after_a_failure_adds_the_rest(world):
    await world.start(MODELS="first")
    await asked(world, "my two errands", BO_AT_6, Fail(401))
    await asked(world, "/retry", AL_AT_8, "Set.")
    assert await listed(world) == [("18", "Call Bo"), ("20", "Pay Al")]


@pytest.mark.parametrize("failures", [1, 2])
async def test_a_retry_finishes_an_edit_that_failed(world, failures):
    await world.start(MODELS="first")
    question = await asked(world, "call Bo at 6", BO_AT_6, "Set.")
    await edited(world, question, "pay Al at 8", Fail(401))
    for _ in range(failures - 1):
        await asked(world, "/retry", Fail(401))
    await asked(world, "/retry", AL_AT_8, "Set.")
    assert await listed(world) == [("20", "Pay Al")]


async def test_a_retry_keeps_what_a_failed_edit_has_set(world):
    await world.start(MODELS="first")
    question = await asked(world, "hello", "Hi.")
    await edited(world, question, "my two errands", BO_AT_6, Fail(401))
    await asked(world, "/retry", AL_AT_8, "Set.")
    assert await listed(world) == [("18", "Call Bo"), ("20", "Pay Al")]


async def test_continue_after_a_retry_keeps_what_the_failed_try_has_set(world):
    await world.start(MODELS="first", MAX_STEPS=2)
    await asked(world, "my two errands", BO_AT_6, Fail(401))
    sums = [calls("calculator", expression=expression) for expression in ("1+1", "2+2")]
    retry = await asked(world, "/retry", *sums, "I am out of steps.")
    world.model.script(AL_AT_8, "Set.")
    await world.press(world.admin, retry.reply, "Continue")
    assert await listed(world) == [("18", "Call Bo"), ("20", "Pay Al")]


async def test_a_reminder_that_the_model_has_kept_outlasts_a_failure(world):
    await world.start(MODELS="first")
    question = await asked(world, "call Bo at 6", BO_AT_6, "Set.")
    await edited(world, question, "call Bo at 6 and 7", BO_AT_7, BO_AT_6, Fail(401))
    await asked(world, "/retry", "Set.")
    assert await listed(world) == [("18", "Call Bo"), ("19", "Call Bo")]


async def test_a_reminder_that_the_model_has_kept_outlasts_a_remark(world):
    await world.start()
    question = await asked(world, "call Bo at 6", BO_AT_6, "Set.")
    gate = asyncio.Event()
    world.model.script(BO_AT_7, BO_AT_6, Say("Set.", hold=gate), "Set, and you are welcome.")
    world.admin.edit(question, "call Bo at 6 and 7")
    await world.model.arrived(5)
    world.admin.say("thanks")
    await handled(world)
    gate.set()
    await world.idle()
    assert await listed(world) == [("18", "Call Bo"), ("19", "Call Bo")]


async def test_the_model_is_not_told_that_a_reminder_still_counts_when_it_is_about_to_go(world):
    await world.start(MODELS="first")
    question = await asked(world, "call Bo at 6", BO_AT_6, "Set.")
    await edited(world, question, "call Bo at 7", BO_AT_7, Fail(401))
    await asked(world, "/retry", "Set.")
    at_6, at_7 = (message.text for message in world.model.requests[-1].messages if message.role == "tool")
    assert "will undo it" in at_6 and "still counts" in at_7


async def test_a_reminder_can_be_moved_in_a_full_chat(world):
    await world.start()
    many = [remind(f"Errand {n}", "12:00").calls[0] for n in range(MAX_REMINDERS - 1)]
    await asked(world, "errands", *(Say(calls=many[n : n + 8]) for n in (0, 8, 16)), "Set.")
    question = await asked(world, "call Bo at 6", BO_AT_6, "Set.")
    await edited(world, question, "call Bo at 7", BO_AT_7, "Set.")
    assert [row for row in await listed(world) if row[0] != "12"] == [("19", "Call Bo")]


async def test_what_an_admins_retry_sets_is_the_askers(world):
    group = world.group(members=[world.admin, world.member])
    await world.start()
    await asked(world, "remind me", Fail(401), person=world.member, chat=group)
    await asked(world, "/retry", remind("quince", "18:00"), "Set.", chat=group)
    assert "Mel: quince" in (await world.ask(world.admin, "/reminders", group)).text
    await erase_person(world, world.member)
    assert "quince" not in str(await world.stored())


@pytest.mark.parametrize("by_id", [False, True])
async def test_an_edit_that_changes_nothing_brings_no_erased_question_back(world, by_id):
    group = world.group(admins=[world.admin], members=[world.member])
    await world.start()
    question = await asked(world, "quince", "Fine.", person=world.member, chat=group)
    if by_id:
        await erase_person(world, world.member)
    else:
        await world.press(world.admin, await world.ask(world.admin, "/forget", group), "Delete")
    sent = len(group.sent)
    world.member.edit(question, question.text)
    await world.idle()
    assert (len(world.model.requests), len(group.sent)) == (1, sent)
    assert "quince" not in str(await world.stored())


async def test_an_edit_that_changes_nothing_does_nothing_in_a_busy_group(world, monkeypatch):
    monkeypatch.setattr("bot.questions.checksums.MAX_KEPT", 3)
    group = world.group(members=[world.admin, world.member])
    await world.start()
    question = await asked(world, "first", "Fine.", person=world.member, chat=group)
    for number in range(3):
        await asked(world, f"later {number}", "Fine.", chat=group)
    world.member.edit(question, question.text)
    await world.idle()
    assert len(world.model.requests) == 4


async def test_a_notice_that_a_frozen_process_sends_late_is_taken_away(world):
    world.model.respond = lambda request: "Fine."
    frozen = await launch(world, TEST_LEASE_SECONDS=1)
    _, gate = await working(world, world.member, "first")
    stall = world.telegram.stall("sendMessage", when=lambda call: "Waiting" in call.params["text"], times=1)
    world.member.say("/ask second")
    await eventually(lambda: stall.hits)
    frozen.process.send_signal(signal.SIGSTOP)
    gate.set()
    await launch(world, TEST_LEASE_SECONDS=1)
    await world.idle(60)
    stall.end()
    late = await world.telegram.until(lambda: [m for m in world.member.chat.sent if "Waiting" in m.text])
    frozen.process.send_signal(signal.SIGCONT)
    await world.telegram.until(lambda: late[0].deleted, 30)


async def test_allow_on_a_repeat_covers_the_tools_later_calls(world):
    give_tools(world)
    shop = world.folder / "tools" / "shop.py"
    shop.write_text(shop.read_text().replace("@tool\ndef pay", "@tool(approval=True)\ndef pay"))
    await world.start()
    card = (await asked(world, "buy tea", PAY)).reply
    world.model.script(PAY, PAY)
    await world.press(world.admin, card, "Approve")
    world.model.script(calls("pay", item="milk"), "Paid.")
    await world.press(world.admin, card, "Allow for the rest of this run")
    assert card.text.startswith("Paid.")
