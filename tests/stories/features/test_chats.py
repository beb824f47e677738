"""/chats goes back to a conversation that /new has closed."""

import re

import pytest

from agent import summary
from bot.store import chapters
from tests.stories.admin_kit import hold, request_for
from tests.stories.recall_kit import erase_person, exported, say, search, set_day, store_as_first_release
from tests.stories.world import calls


async def go_back(world, person, title, chat=None):
    listing = await world.ask(person, "/chats", chat)
    await world.press(person, listing, re.search(rf"(?m)^(\d+)\. .* · {title}", listing.text)[1])
    return listing


async def test_a_press_goes_on_with_a_conversation_and_nothing_is_there_twice(world, monkeypatch):
    mel = world.member
    await world.start()
    assert "no earlier conversations" in (await world.ask(mel, "/chats")).text
    for day, fruit in (("2026-03-01", "quince"), ("2026-03-09", "medlar")):
        set_day(monkeypatch, day)
        await say(world, mel, f"About {fruit}")
        await say(world, mel, f"More {fruit}")
        await world.ask(mel, "/new")
    await world.ask(mel, "/new")
    await say(world, mel, "About sloe")
    listing = await world.ask(mel, "/chats")
    assert listing.text.splitlines()[1:] == ["1. 2026-03-09 · About medlar", "2. 2026-03-01 · About quince"]
    asked, data = len(world.model.requests), listing.keyboard[0][1]["callback_data"]
    await world.press(mel, listing, "2")
    assert listing.text.endswith("2026-03-01 · About quince") and len(world.model.requests) == asked
    assert await world.press(mel, listing, data=data) == "That button no longer works."
    await world.restart()
    sent = (await request_for(world, mel, text="Last quince")).text
    assert re.findall(r"\w+ (?:quince|medlar|sloe)", sent) == ["About quince", "More quince", "Last quince"]
    await go_back(world, mel, "About sloe")
    assert "quince" not in (await request_for(world, mel)).text
    await go_back(world, mel, "About quince")
    assert (await request_for(world, mel)).text.count("quince") == 3
    await say(world, mel, "/retry", "Again.")
    assert world.model.requests[-1].text.count("Hello") == 1
    assert (await exported(world, mel)).count("quince") == 3
    assert (await search(world, mel, "quince")).count("quince") == 3


async def test_it_comes_back_with_its_summary_and_later_summaries_skip_what_lay_between(world, monkeypatch):
    def respond(request):
        summarising = request.messages[0].text.startswith("Summarise")
        return (
            "Gist: " + " ".join(re.findall(r"(?:quince|medlar)\d+", request.text)) if summarising else "Ok."
        )

    monkeypatch.setattr(summary, "MAX_ENTRIES", 12)
    await world.start()
    world.model.respond = respond
    for text in [*(f"quince{n}" for n in range(9)), "/new", "medlar0", "medlar1"]:
        await world.ask(world.member, text)
    await go_back(world, world.member, "quince0")
    for number in range(9, 20):
        count = len(world.model.requests)
        await world.ask(world.member, f"quince{number}")
        sent = world.model.requests[count].text
        assert "Gist: quince0" in sent
        assert re.findall(r"(?:quince|medlar)\d+", sent) == [f"quince{n}" for n in range(number + 1)]
    assert re.search(r"Gist: .*quince12", sent)


async def test_the_list_is_paged_and_bounded(world, monkeypatch):
    monkeypatch.setattr(chapters, "MAX_CLOSED", 10)
    await world.start()
    for number in range(12):
        await say(world, world.member, f"Subject {number} " + "long " * 50)
        await world.ask(world.member, "/new")
    listing = await world.ask(world.member, "/chats")
    assert listing.buttons == [*"12345678", "▶"] and "Subject 11" in listing.text
    await world.press(world.member, listing, "▶")
    assert listing.buttons == ["9", "10", "11", "◀"] and "Subject 0" in listing.text  # the oldest two, as one
    assert len((await world.stored())[f"chapters:{world.member.id}:0"]) == 10


async def test_the_last_new_of_old_data_separates_two_conversations(world, monkeypatch):
    monkeypatch.setattr(summary, "MAX_ENTRIES", 6)
    pairs = [("quince", "Yes."), ("sloe", "Yes."), ("medlar", "No.")]
    await store_as_first_release(world, f"{world.member.id}:0", pairs, summary="", **{"from": 4})
    await world.redis.set(world.prefix + "format", 1)
    await world.start()
    world.model.respond = lambda request: "Fine."
    for _ in range(4):
        await world.ask(world.member, "Go on")
    assert (await world.stored())[f"conversation:{world.member.id}:0"]["summary"] == "Fine."
    assert "no date · quince" in (await go_back(world, world.member, "quince")).text
    sent = (await request_for(world, world.member)).text
    assert "quince" in sent and "sloe" in sent and "medlar" not in sent
    assert (await world.ask(world.member, "/chats")).text.splitlines()[1:] == ["1. no date · medlar"]
    assert (await exported(world, world.member)).count("sloe") == 1


async def test_a_press_waits_for_the_question_before_it(world):
    await world.start()
    await say(world, world.member, "quince")
    await world.ask(world.member, "/new")
    listing = await world.ask(world.member, "/chats")
    _, gate = await hold(world, world.member, "medlar")
    await world.member.press(listing, "1")
    await world.member.press(listing, "1")
    gate.set()
    await world.idle()
    assert "no longer" not in str(world.member.chat.texts)
    sent = (await request_for(world, world.member)).text
    assert "quince" in sent and "medlar" not in sent and "The end." not in sent


async def test_a_colleagues_approval_outlasts_both_switches(world):
    group = world.group()
    await world.start()
    world.model.script(calls("read_url", url="https://made-up.example/"))
    card = await world.ask(world.admin, "quince", group)
    await world.ask(world.member, "/new", group)
    await say(world, world.member, "medlar", "Sour.", group)
    await go_back(world, world.member, "quince", group)
    world.model.script("Not read.")
    await world.press(world.admin, card, "Deny")
    text = await exported(world, world.admin, group)
    assert re.findall(r"quince|medlar|Sour|Not read", text) == ["medlar", "Sour", "quince", "Not read"]


async def test_an_erased_person_leaves_no_title_or_summary_and_the_others_go_on(world, monkeypatch):
    monkeypatch.setattr(summary, "MAX_ENTRIES", 6)
    group, ada, mel = world.group(), world.admin, world.member
    await world.start()
    world.model.respond = lambda request: " ".join(re.findall(r"quince|damson", request.text)) or "Ok."
    for turns in (
        [(mel, "quince")],
        [(mel, "quince"), *[(ada, "sloe")] * 3],
        [(ada, "damson"), *[(ada, "fig")] * 3],
    ):
        for person, text in turns:
            world.model.script("Ok.")
            await world.ask(person, text, group)
        await world.ask(ada, "/new", group)
    await say(world, ada, "medlar", chat=group)
    assert "quince" in str((await world.stored())[f"chapters:{group.id}:0"])
    await erase_person(world, mel)
    assert "quince" not in str(await world.stored())
    assert re.findall(r"· (\w+)", (await world.ask(ada, "/chats", group)).text) == ["damson", "sloe"]
    for title, wanted in (("damson", {"damson", "fig"}), ("sloe", {"sloe"}), ("medlar", {"medlar"})):
        await go_back(world, ada, title, group)
        assert (
            set(re.findall("damson|fig|sloe|medlar", (await request_for(world, ada, group)).text)) == wanted
        )
    await world.press(ada, await world.ask(ada, "/forget", group), "Delete")
    assert "damson" not in str(await world.stored())


@pytest.mark.parametrize(("language", "word"), [("ru", "Прежние разговоры"), ("zh", "之前的对话")])
async def test_it_speaks_the_chats_language(world, language, word):
    await world.start()
    await world.ask(world.member, f"/settings language {language}")
    await say(world, world.member, "quince")
    await world.ask(world.member, "/new")
    assert word in (await world.ask(world.member, "/chats")).text


async def test_a_private_topic_without_a_name_is_named_after_its_first_question(world):
    world.telegram.private_topics, chat = True, world.member.chat
    await world.start()
    implicit, named, renamed = chat.create_topic(), chat.create_topic("Mine"), chat.create_topic()
    chat.rename_topic(renamed, "My own")
    for topic in (implicit, named, renamed):
        for text in ("When do\nquinces ripen?", "And medlars?"):
            await say(world, world.member, text, topic=topic)
    assert [chat.topic_names[t] for t in (implicit, named, renamed)] == [
        "When do quinces ripen?",
        "Mine",
        "My own",
    ]
    assert len(world.telegram.calls_to("editForumTopic")) == 1


async def test_a_refused_name_is_no_ones_trouble_and_a_stranger_stores_nothing(world):
    world.telegram.private_topics = True
    await world.start()
    world.telegram.person().chat.create_topic()
    world.telegram.fail("editForumTopic", code=400, description="Bad Request: TOPIC_ID_INVALID")
    assert (await say(world, world.member, "Hi", topic=world.member.chat.create_topic())).text == "Noted."
    assert not [key for key in await world.stored() if "unnamed" in key or "aside" in key]
