"""Where the ways of talking meet each other, and the ways of answering."""

import asyncio

import pytest

from tests.fakes import samples
from tests.fakes.model import Say
from tests.stories.admin_kit import handled
from tests.stories.delivery.test_long_answers import ROOMY, TABLE, essay
from tests.stories.features.sending.test_pictures_and_speech import switch_on
from tests.stories.features.sending.test_tool_files import arrived
from tests.stories.questions.test_edits import asked, edit
from tests.stories.talk_kit import body, echo, said, working
from tests.stories.world import calls

NOTES = calls("send_file", name="notes.txt", content="Milk")
CHOICE = ("ask_user", {"question": "Which?", "options": ["Red", "Blue"]})
UNKNOWN_PAGE = ("read_url", {"url": "https://made.up/x"})


@pytest.fixture(autouse=True)
def echoing(world):
    world.model.respond = echo


async def test_an_edit_takes_the_old_answers_own_file_and_leaves_a_tools(world):
    await world.start(**ROOMY)
    world.model.script(NOTES, Say(essay(3000), chunk=5000))
    question = await asked(world, world.member, "a")
    assert arrived(world.member.chat)[1:] == ["answer.md", "notes.txt"]
    await edit(world, question, "b")
    assert arrived(world.member.chat) == ["Re: b", "notes.txt"]


@pytest.mark.parametrize("answered", [True, False])
async def test_an_edit_sends_no_file_twice(world, answered):
    await world.start()
    gate = asyncio.Event()
    world.model.script(NOTES, Say("Here.", hold=gate), NOTES, "Here again.")
    question = world.member.say("a")
    await world.model.arrived(2)
    if answered:
        gate.set()
        await world.idle()
    await edit(world, question, "b")
    assert arrived(world.member.chat) == ["Here again.", "notes.txt"]


async def test_an_edit_that_cuts_a_run_never_shows_it_as_stopped(world):
    await world.start()
    question, _ = await working(world, world.member, "a")
    await edit(world, question, "b")
    assert [v.text for v in question.reply.versions if "Stopped" in v.text] == []


async def test_a_rich_answer_is_edited_in_place(world):
    await world.start()
    await switch_on(world, world.admin, "Rich messages")
    world.model.script(TABLE, TABLE.replace("70", "80"))
    question = await asked(world, world.admin, "a")
    await edit(world, question, "b")
    (answer,) = question.replies
    assert answer.rich and "80" in answer.text and not world.telegram.refusals


async def test_under_a_post_a_choice_an_edit_and_their_pages_stay_in_the_thread(world):
    group = world.group()
    post = world.telegram.channel(comments=group).post("News")
    await world.start()
    world.model.script(Say(calls=[CHOICE]), NOTES, "word " * 1000, "other " * 1000)
    question = await asked(world, world.member, "a", group, reply_to=post)
    world.member.say("Green", reply_to=question.reply)
    await world.idle()
    await edit(world, question, world.addressed("b", group))
    assert [name[:5] for name in arrived(group)] == ["other", "notes", "other"]
    assert all(message in post.comments for message in group.shown)


async def test_a_cut_runs_card_shows_why_its_edit_was_refused(world):
    await world.start()
    question, _ = await working(world, world.member, "a")
    question.fields["edit_date"] = question.date - 7200
    await edit(world, question, "b")
    assert [message.buttons for message in world.member.chat.shown] == [["Answer it"]]


@pytest.mark.parametrize("first", ["choice", "approval"])
async def test_a_choice_and_an_approval_in_one_step_are_asked_in_turn(world, first):
    await world.start()
    world.model.script(Say(calls=[CHOICE, UNKNOWN_PAGE][:: 1 if first == "choice" else -1]), "Done.")
    card = await world.ask(world.member, "a")
    for _ in range(2):
        await world.restart()
        await (
            world.press(world.member, card, "Deny")
            if "Deny" in card.buttons
            else world.ask(world.member, "Green")
        )
    assert (body(card), world.member.chat.shown) == ("Done.", [card])
    assert "Green" in world.model.requests[-1].text and len(world.model.requests) == 2


@pytest.mark.parametrize("where", ["private", "group"])
async def test_a_reply_to_ones_question_or_ask_in_reply_to_the_card_steers(world, where):
    chat = world.group() if where == "group" else world.member.chat
    await world.start()
    question, gate = await working(world, world.member, "a", chat)
    world.member.say(world.addressed("b", chat), reply_to=question.reply if where == "group" else question)
    await handled(world)
    gate.set()
    await world.idle()
    assert [text.replace("Mel: ", "") for text in chat.texts] == ["Re: a | b"]


async def test_a_remark_with_a_photo_on_its_heels_loses_neither(world):
    await world.start()
    _, gate = await working(world, world.member, "a")
    world.member.say("b")
    world.member.send("photo", samples.jpeg())
    await handled(world)
    gate.set()
    await world.idle()
    last = world.model.requests[-1]
    assert sum(m.images for m in last.messages) == 1 and "b" in said(last)[-1]


async def test_an_edit_after_continue_leaves_one_answer(world):
    await world.start(MAX_STEPS=1)
    world.model.script(calls("calculator", expression="1"), "So far.", "The rest.")
    question = await asked(world, world.member, "a")
    await world.press(world.member, question.reply, "Continue")
    await edit(world, question, "b")
    assert world.member.chat.texts == ["Re: b"]
