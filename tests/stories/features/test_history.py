"""/trace and /export."""

import json
import re

import pytest

from agent.transcript import AnswerNeeded, Call, Question, Remark, Reply, Result
from bot.features.history import export, message_index
from tests.stories.admin_kit import hold, reply_to
from tests.stories.recall_kit import erase_person, exported, say, search, store
from tests.stories.world import calls

UNKNOWN = "I do not know the steps of that message, or no longer do."


async def calculate(world, person, expression, answer="Done.", chat=None):
    world.model.script(calls("calculator", expression=expression), answer)
    question = person.say(world.addressed(f"What is {expression}?", chat), chat)
    await world.idle()
    return question


async def test_trace_as_a_reply_shows_the_steps_of_any_page_of_that_answer(world):
    mel = world.member
    await world.start()
    question = await calculate(world, mel, "6*7", "A long answer. " * 700)
    pages = list(mel.chat.shown)
    between = await world.ask(mel, "/status")
    await world.ask(mel, "/new")
    await calculate(world, mel, "1+1")
    await world.restart()
    assert len(pages) == 3
    for message in (question, *pages):
        assert "↳ 42" in (await world.ask(mel, "/trace", reply_to=message)).text
    entries = json.loads((await world.ask(mel, "/trace json", reply_to=pages[1])).file.data)
    assert entries[0]["text"] == "What is 6*7?"
    assert (await world.ask(mel, "/trace", reply_to=between)).text == UNKNOWN
    assert "↳ 2" in (await world.ask(mel, "/trace")).text


async def test_the_first_page_is_known_when_a_file_follows_the_last(world):
    group = world.group()
    await world.start()
    world.model.script(calls("send_file", name="a.txt", content="quince"), "A long answer. " * 400)
    await world.ask(world.member, "Write it", group)
    *pages, file = group.shown
    assert len(pages) == 2 and file.file
    await say(world, world.member, "Other", chat=group)
    for page in pages:
        assert "❓ Write it" in (await world.ask(world.member, "/trace", group, reply_to=page)).text


async def test_an_edit_replaces_the_turn_in_trace_export_and_search(world):
    mel = world.member
    await world.start()
    question = await calculate(world, mel, "6*7")
    card = question.reply
    world.model.script("Hello.")
    mel.edit(question, "What is a quince?")
    await world.idle()
    trace, text = (await world.ask(mel, "/trace", reply_to=card)).text, await exported(world, mel)
    for shown in (trace, text, await search(world, mel, "quince 6*7")):
        assert "What is a quince?" in shown and "6*7" not in shown


async def test_a_retried_answer_keeps_its_own_steps_and_a_card_shows_those_so_far(world):
    await world.start()
    first = (await calculate(world, world.member, "6*7")).reply
    second = await say(world, world.member, "/retry", "By heart.")
    assert "↳ 42" in (await world.ask(world.member, "/trace", reply_to=first)).text
    assert "✅ By heart." in (await world.ask(world.member, "/trace", reply_to=second)).text
    card, gate = await hold(world, world.member, "Slow one")
    assert "❓ Slow one" in (await reply_to(world, world.member, "/trace", reply_to=card)).text
    gate.set()


async def test_under_a_channels_post_trace_shows_the_last_question(world):
    group = world.group()
    post = world.telegram.channel(comments=group).post("News")
    await world.start()
    await say(world, world.member, "Why?", "Because.", group, reply_to=post)
    assert "✅ Because." in (await world.ask(world.member, "/trace", group, reply_to=post)).text


async def test_an_answer_that_is_too_old_or_was_erased_is_not_mistaken_for_another(world, monkeypatch):
    monkeypatch.setattr(message_index, "MAX_ANSWERS", 2)
    group = world.group()
    await world.start()
    old, erased, _ = [
        (await calculate(world, person, "6*7", chat=group)).reply
        for person in (world.admin, world.member, world.admin)
    ]
    await erase_person(world, world.member)
    for card in (old, erased):
        assert (await world.ask(world.admin, "/trace", group, reply_to=card)).text == UNKNOWN


@pytest.mark.parametrize("command", ["/trace", "/export"])
async def test_remarks_and_questions_to_the_asker_are_shown_in_their_order(world, command):
    await world.start()
    asking = [Reply(calls=(Call("c", "ask_user", {}),)), AnswerNeeded("c", "Which day?", ("Mon", "Fri"))]
    turn = [Question("Price?"), Remark("of tea"), *asking, Result("c", "Fri"), Reply("Nine dollars.")]
    await store(world, f"{world.member.id}:0", [*turn, Remark("in euros"), Reply("Eight.")])
    reply = await world.ask(world.member, command)
    text = reply.file.data.decode() if reply.file else reply.text
    parts = ["Price?", "💬 of tea", "❔ Which day? (Mon / Fri)", "↳ Fri", "Nine", "💬 in euros", "Eight."]
    assert re.search(".*".join(map(re.escape, parts)), text, re.DOTALL)


async def test_export_leaves_out_a_replaced_turn_and_shows_one_that_waits(world):
    await world.start()
    turns = [("Typo", "e"), *((f"Other {n}", str(n)) for n in range(150)), ("Edited", "e")]
    await store(
        world, f"{world.member.id}:0", [e for q, id in turns for e in (Question(q, id=id), Reply("Ok."))]
    )
    world.model.script(calls("read_url", url="https://made-up.example/"))
    await world.ask(world.member, "Open it")
    text = await exported(world, world.member)
    assert "Typo" not in text and "Edited" in text and text.count("Other") == 150
    assert "🔧 read_url  https://made-up.example/\n\n⏳ This is waiting" in text


async def long_history(world, conversation, count):
    turns = [
        (Question(f"Turn {n}.", author_id=n % 2 + 1, id=str(n)), Reply("Ok. " * 40)) for n in range(count)
    ]
    await store(world, conversation, [entry for turn in turns for entry in turn])


def turns_in(chat):
    files = [message.file.data.decode() for message in chat.sent if message.file]
    return list(map(int, re.findall(r"Turn (\d+)", "".join(files))))


async def test_all_files_arrive_one_at_a_time_and_through_a_restart(world, monkeypatch):
    monkeypatch.setattr(export, "FILE_CHARS", 500)
    monkeypatch.setattr(export, "OUTBOX_SECONDS", 0.01)
    built, next_file, chat = [], export._next_file, world.member.chat

    async def count_unsent(caller, job, plan):
        built.append(job.sent - len(chat.sent))
        return await next_file(caller, job, plan)

    monkeypatch.setattr(export, "_next_file", count_unsent)
    await long_history(world, f"{chat.id}:0", 80)
    await world.start()
    world.member.say("/export")
    await world.telegram.until(lambda: len(chat.sent) >= 5)
    await world.restart()
    await world.idle(60)
    assert [message.file.name for message in chat.sent] == [f"conversation-{n}.txt" for n in range(1, 41)]
    assert turns_in(chat) == list(range(80)) and set(built) == {0}


async def test_an_erasure_during_an_export_costs_nobody_else_a_turn(world, monkeypatch):
    monkeypatch.setattr(export, "FILE_CHARS", 2000)
    group, next_file = world.group(), export._next_file

    async def erase_meanwhile(caller, job, plan):
        built = await next_file(caller, job, plan)
        if not job.sent:
            await world.admin.press(await reply_to(world, world.admin, "/forget 1"), "Delete")
            await world.telegram.until(lambda: "I have deleted" in world.admin.chat.last.text)
        return built

    monkeypatch.setattr(export, "_next_file", erase_meanwhile)
    await long_history(world, f"{group.id}:0", 30)
    await world.start()
    await world.ask(world.admin, "/export", group)
    assert set(turns_in(group)) >= set(range(1, 30, 2))
