"""What a tool tells the model alone is on no card, and in no trace or export."""

import itertools
import time
from types import SimpleNamespace

import pytest

from agent.results import REPEATED
from bot.features import chat_log
from tests.stories.files_kit import start, upload
from tests.stories.recall_kit import exported, say
from tests.stories.world import calls


@pytest.mark.parametrize(
    ("tool", "arguments", "label", "note"),
    [
        ("read_document", {"page": 2}, "a.txt, page 2 of", "For more, call again"),
        ("read_document", {"search": "fee"}, "a.txt, page", "In your answer"),
        ("read_document", {"search": "zebra"}, "Nothing matches", "Try other words"),
        ("search_history", {"query": "zebra"}, "Nothing found", "Try other words"),
        ("search_history", {"query": "medlar"}, "Buy a medlar", "For all of it"),
        ("set_reminder", {"text": "Tea", "when": "in 90 minutes"}, "Set for", "lists and cancels"),
        ("read_chat_log", {}, "All 1 logged", "It lacks messages"),
    ],
)
async def test_people_see_a_results_label_and_the_model_its_note_too(world, tool, arguments, label, note):
    group = world.group(admins=[world.member], bot="administrator")
    await start(world)
    await world.ask(world.member, "/listen on", group)
    world.member.say("We meet at noon", group)
    chat = group if tool == "read_chat_log" else None  # a group's card shows no results
    await say(world, world.member, "Buy a medlar. " * 40, chat=chat)
    await upload(world, "a.txt", b"The fee is due. " * 20_000, chat=chat)
    world.model.script(calls(tool, **arguments), "Done.")
    card = await world.ask(world.member, "Look", chat)
    told = [message.text for message in world.model.requests[-1].messages if message.role == "tool"][-1]
    assert label in told and note in told
    trace = await world.ask(world.member, "/trace", chat)
    as_json = (await world.ask(world.member, "/trace json", chat)).file.data.decode()
    assert label in (trace if chat else card).text and label in as_json
    for shown in (card.text, trace.text, as_json, await exported(world, world.member, chat)):
        assert note not in shown


async def test_a_reading_whose_note_alone_has_changed_brings_nothing_new(world, monkeypatch):
    group = world.group(admins=[world.member], bot="administrator")
    await start(world)
    await world.ask(world.member, "/listen on", group)
    world.member.say("We meet at noon", group)
    await world.idle()
    seconds = itertools.count(time.time() + 60, 60)
    monkeypatch.setattr(chat_log, "time", SimpleNamespace(time=lambda: next(seconds)))
    world.model.script(calls("read_chat_log"), calls("read_chat_log"), "Done.")
    await world.ask(world.member, "Look", group)
    assert REPEATED in world.model.requests[-1].last


async def test_a_search_that_finds_a_file_shows_its_words_and_not_its_labels(world):
    await world.start()
    world.model.script("Fine.", calls("search_history", query="code"), "It is 77.")
    world.member.send("document", b"The code is 77.", name="a.txt", caption="Keep this")
    await world.idle()
    card = await world.ask(world.member, "What is the code?")
    assert "a.txt The code is 77. Keep this" in card.text
