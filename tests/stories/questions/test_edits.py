"""An edited question is answered again, in the same message."""

import time

import pytest

from bot.language import in_language
from bot.view.notices import too_old_to_edit
from tests.fakes import samples
from tests.stories.admin_kit import handled
from tests.stories.faults import give_tools, shopper
from tests.stories.talk_kit import body, crashes, echo, said, used, working
from tests.stories.world import calls, eventually


@pytest.fixture(autouse=True)
def echoing(world):
    world.model.respond = echo


async def asked(world, person, text, chat=None, **options):
    message = person.say(world.addressed(text, chat), chat, **options)
    await world.idle()
    return message


async def edit(world, message, text):
    message.sender.edit(message, text)
    await world.idle()


async def test_the_answer_keeps_its_message_loses_its_pages_and_the_history_has_the_new_one(world):
    await world.start()
    world.model.script("word " * 2000)
    question = await asked(world, world.member, "Capital of Austira?")
    first, *rest = world.member.chat.shown
    await world.restart()
    await edit(world, question, "Capital of Austria?")
    assert len(rest) == 2 and world.member.chat.shown == [first]
    await edit(world, question, "Capital of Australia?")
    assert (world.member.chat.texts, first.buttons) == (["Re: Capital of Australia?"], [])
    assert (await world.ask(world.member, "Why?")).text == "Re: Capital of Australia? | Why?"
    assert await used(world, world.member) == 4 and not world.telegram.refusals


async def test_an_answer_that_came_apart_from_its_steps_is_the_one_that_changes(world, monkeypatch):
    monkeypatch.setattr("bot.run.journal.NOTIFY_AFTER_SECONDS", -1)
    await world.start()
    _, gate = question, _ = await working(
        world, world.member, "a", calls=[("calculator", {"expression": "1"})]
    )
    gate.set()
    await world.idle()
    _, answer = world.member.chat.shown
    await edit(world, question, "b")
    assert (world.member.chat.shown, answer.text) == ([answer], "Re: b")


async def test_an_edit_cuts_the_run_and_goes_ahead_of_colleagues(world):
    group = world.group()
    await world.start()
    question, _ = await working(world, world.member, "old", group)
    world.admin.say(world.addressed("mine", group), group)
    await edit(world, question, world.addressed("new", group))
    await world.model.requests[0].cut.wait()
    assert question.replies[0].text == "Re: Mel: new"
    assert group.texts == ["Re: Mel: new", "Re: Mel: new | Ada: mine"]


async def test_a_queued_question_is_asked_once_in_its_last_words(world):
    await world.start()
    _, gate = await working(world, world.member, "first")
    second = world.member.say("/ask one")
    for text in ("/ask two", "/ask three"):
        world.member.edit(second, text)
    await handled(world)
    gate.set()
    await world.idle()
    assert world.member.chat.texts == ["Too early.", "Re: first | three"]
    assert len(world.model.requests) == await used(world, world.member) == 2


async def test_a_waiting_question_takes_its_buttons_with_it(world):
    await world.start()
    world.model.script(calls("read_url", url="https://made.up/x"))
    question = await asked(world, world.member, "Look")
    approve = question.reply.keyboard[0][0]["callback_data"]
    await edit(world, question, "Never mind")
    assert (world.member.chat.texts, question.reply.buttons) == (["Re: Never mind"], [])
    assert "no longer" in await world.press(world.member, question.reply, data=approve)
    assert "chores:due" not in await world.stored()


async def test_a_question_that_was_held_back_is_answered_in_the_offers_place(world):
    question = world.member.say("Rain?", date=int(time.time()) - 7200)
    await world.start()
    await world.idle()
    await edit(world, question, "Snow?")
    assert (world.member.chat.texts, question.reply.buttons) == (["Re: Snow?"], [])
    assert f"held:{world.member.id}:0" not in await world.stored()


async def test_an_edit_from_a_long_outage_is_offered_first(world):
    await world.start()
    question = await asked(world, world.member, "a")
    question.fields["edit_date"] = question.date - 7200
    await edit(world, question, "b")
    await world.press(world.member, question.reply, "Answer it")
    assert world.member.chat.texts == ["Re: b"]


async def test_over_the_quota_the_old_answer_stays_and_a_run_is_not_cut(world):
    await world.start(USER_DAILY_QUESTIONS=1)
    question, gate = await working(world, world.member, "a")
    world.member.edit(question, "b")
    await handled(world)
    gate.set()
    await edit(world, question, "c")
    answer, refusal = world.member.chat.texts
    assert (answer, "quota" in refusal, len(world.model.requests)) == ("Too early.", True, 1)
    await world.restart(USER_DAILY_QUESTIONS=5)
    await edit(world, question, "d")
    assert world.member.chat.texts == ["Re: d"]


async def test_what_was_done_is_not_done_again(world):
    effects = give_tools(world)
    await world.start()
    world.model.script(calls("pay", item="tea"), "Paid.", calls("pay", item="tea"), "Paid before.")
    question = await asked(world, world.admin, "buy tea plaese")
    await edit(world, question, "buy tea please")
    assert "paid for tea" in world.model.requests[2].last
    assert (effects(), body(question.reply)) == (["pay tea"], "Paid before.")


async def test_a_call_with_an_effect_is_let_finish(world):
    effects, go = give_tools(world), world.folder / "go"
    shop = world.folder / "tools" / "shop.py"
    wait = f'import os, time\n    while not os.path.exists({str(go)!r}): time.sleep(0.01)\n    return "paid'
    shop.write_text(shop.read_text().replace('return "paid', wait))
    await world.start()
    world.model.script(calls("pay", item="tea"))
    question = world.admin.say("buy tea")
    await eventually(effects)
    world.admin.edit(question, "buy tea now")
    await handled(world)
    go.touch()
    await world.idle()
    assert "paid for tea" in world.model.requests[1].last and body(question.reply) == "Re: buy tea now"


async def test_a_caption_keeps_its_photo_and_one_part_of_a_paste_keeps_the_others(world):
    await world.start(PYTHON_SANDBOX="subset")  # or the photo would get a label
    photo = world.member.send("photo", samples.jpeg(), caption="Waht?")
    await world.idle()
    await edit(world, photo, "What?")
    assert [m.images for m in world.model.requests[-1].messages[1:]] == [1]
    assert photo.reply.text.startswith("Re: What?")
    world.member.say("x" * 4000)
    await edit(world, await asked(world, world.member, "Cout them"), "Count them")
    assert said(world.model.requests[-1])[1:] == ["x" * 4000 + "\nCount them"]


async def test_an_edit_after_retry_changes_the_newer_answer(world):
    await world.start()
    question = await asked(world, world.member, "a")
    await world.ask(world.member, "/retry")
    await edit(world, question, "b")
    assert world.member.chat.texts == ["Re: a", "Re: b"]


async def test_an_edit_that_changes_no_words_or_is_not_for_the_bot_does_nothing(world):
    world.telegram.privacy = False
    group, stranger = world.group(), world.telegram.person()
    await world.start()
    older, latest = await asked(world, world.member, "a"), await asked(world, world.member, "b")
    place = world.member.send_location(1, 2)
    chatter, knock = world.member.say("hi all", group), stranger.say("hi")
    await world.idle()
    before = len(world.model.requests), len(world.telegram.calls_to("sendMessage"))
    for message, text in ((older, "a"), (latest, "b"), (place, ""), (chatter, "hello all"), (knock, "hey")):
        await edit(world, message, text)
    assert before == (len(world.model.requests), len(world.telegram.calls_to("sendMessage")))


@pytest.mark.parametrize("code", ["en", "ru", "zh"])
@pytest.mark.parametrize("since", ["b", "/new"])
async def test_an_edit_of_an_older_question_gets_one_word(world, code, since):
    world.member.language_code = code
    await world.start()
    question = await asked(world, world.member, "a")
    await world.ask(world.member, since)
    for _ in range(2):
        await edit(world, question, "c")
    assert [reply.text for reply in question.replies] == ["Re: a", in_language(code, too_old_to_edit)]
    assert (question.reply.text == too_old_to_edit()) == (code == "en")


async def test_in_a_group_each_edits_their_own_latest_and_an_added_mention_asks(world):
    world.telegram.privacy = False
    group, me = world.group(), f"@{world.telegram.username}"
    await world.start()
    question = await asked(world, world.member, "a", group)
    other = world.admin.say("b", group)
    await edit(world, other, f"{me} b")
    await edit(world, question, f"{me} c")
    assert group.texts == ["Re: Ada: b | Mel: c", "Re: Mel: a | Ada: b"]
    await world.press(world.admin, await world.ask(world.admin, f"/forget {world.member.id}"), "Delete")
    assert str(world.member.id) not in str((await world.stored())[f"said:{group.id}:0"])


async def test_an_edit_is_answered_once_through_a_crash_at_every_boundary(world, monkeypatch):
    effects = give_tools(world)
    world.model.respond = shopper
    async for person, settle in crashes(world, monkeypatch):
        question = await asked(world, person, f"buy {person.id}")
        person.edit(question, "hello")
        await settle()
        assert [body(message) for message in person.chat.shown] == ["Done: hello."]
        assert said(world.model.requests[-1]) == ["hello"] and effects().count(f"pay {person.id}") == 1
