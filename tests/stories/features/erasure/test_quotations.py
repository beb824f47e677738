"""What is erased also leaves the turns that quote it, and so the next request."""

import asyncio
import json

import pytest

from agent.citations import Citation
from agent.context.excerpts import excerpt
from agent.edits import carried_over
from agent.transcript import Call, Question, Reply, Result, last_turn
from tests.fakes import samples
from tests.fakes.model import Say
from tests.stories.admin_kit import reply_to, request_for
from tests.stories.files_kit import images, result_of, upload
from tests.stories.recall_kit import erase_person, say, search, store, where
from tests.stories.world import calls, eventually


@pytest.fixture
async def forum(world):
    world.boss = world.telegram.person("Bea")
    forum = world.group(admins=[world.boss], members=[world.member], bot="administrator", forum=True)
    forum.one, forum.two = forum.create_topic("One"), forum.create_topic("Two")
    world.model.respond = lambda request: "Fine."
    await world.start()
    return forum


async def delete_file(world, person, number=1, chat=None, **options):
    await world.press(person, await world.ask(person, "/files", chat, **options), f"🗑 {number}")


def counted_truly(stored):
    histories = (entry for key, entries in stored.items() if key.startswith("history:") for entry in entries)
    shares = (n for key, by in stored.items() if key.startswith("shares:history:") for n in by.values())
    index = (n for key, by in stored.items() if key.endswith(":index") for n in by.values())
    return sum(map(int, shares)) - sum(map(int, index)) == len("".join(histories).encode())


@pytest.mark.parametrize("erased", ["person", "topic"])
async def test_a_search_and_its_retelling_go_and_so_does_a_search_that_found_those(world, forum, erased):
    await say(world, world.member, "My lease code is quince", chat=forum, topic=forum.one)
    await say(world, world.boss, "Buy a medlar", chat=forum, topic=forum.two)
    await search(world, world.boss, "medlar", forum, topic=forum.two)
    world.model.script(calls("search_history", query="lease"), "The password is quince.")
    await world.ask(world.boss, "What is the damson?", forum, topic=forum.two)
    assert "quince" in await search(world, world.boss, "password", forum)
    if erased == "person":
        await erase_person(world, world.member)
    else:
        await world.press(
            world.boss, await world.ask(world.boss, "/forget", forum, topic=forum.one), "Delete"
        )
    assert await where(world, "quince") == [] and counted_truly(await world.stored())
    sent = (await request_for(world, world.boss, forum, topic=forum.two)).text
    assert "What is the damson?" in sent and "Bea: Buy a medlar\nYou: Noted." in sent


async def test_retention_takes_a_quotation_and_leaves_the_answer(world, forum):
    await say(world, world.member, "My lease code is quince", chat=forum, topic=forum.one)
    world.model.script(calls("search_history", query="lease"), "It is there.")
    await world.ask(world.boss, "Is it there?", forum, topic=forum.two)
    await world.redis.hset(f"{world.prefix}conversation:{forum.id}:{forum.one}", "active", 1)
    await world.restart(RETENTION_DAYS=30)

    async def gone():
        return not await where(world, "quince")

    await eventually(gone)
    assert "It is there." in (await request_for(world, world.boss, forum, topic=forum.two)).text


async def test_a_private_chats_main_thread_leaves_its_topics_but_for_their_quotations(world):
    world.telegram.private_topics = True
    world.model.respond = lambda request: "Fine."
    await world.start()
    topic = world.member.chat.create_topic("One")
    await say(world, world.member, "My lease code is quince")
    await search(world, world.member, "lease", topic=topic)
    await upload(world, "a.txt", b"medlar", topic=topic)
    await world.press(world.member, await world.ask(world.member, "/forget"), "Delete")
    assert await where(world, "quince") == []
    assert "medlar" in (await request_for(world, world.member, topic=topic)).text


async def test_the_report_waits_for_a_run_that_has_read_the_text(world, forum):
    await say(world, world.member, "My lease code is quince", chat=forum, topic=forum.one)
    gate, count = asyncio.Event(), len(world.model.requests)
    world.model.script(calls("search_history", query="lease"), Say("It is quince.", hold=gate))
    world.boss.say(world.addressed("Which?", forum), forum, topic=forum.two)
    await world.model.arrived(count + 2)
    await world.admin.press(await reply_to(world, world.admin, f"/forget {world.member.id}"), "Delete")

    async def queued():
        return await world.redis.llen(f"{world.prefix}turns:lane:{forum.id}:{forum.two}") > 1

    await eventually(queued)
    assert "I have deleted" not in world.admin.chat.last.text
    gate.set()
    await world.idle()
    assert "I have deleted" in world.admin.chat.last.text and await where(world, "quince") == []


async def test_what_was_read_of_the_log_goes_with_its_author(world, forum):
    await world.ask(world.boss, "/listen on", forum)
    world.member.say("We meet at the quince", forum)
    await world.idle()
    assert "quince" in await result_of(world, "read_chat_log", world.boss, forum)
    await erase_person(world, world.member)
    assert await where(world, "quince") == []


async def test_a_search_that_an_earlier_release_stored_goes_with_anyone_in_its_chat(world, forum):
    await say(world, world.member, "My lease code is quince", chat=forum)
    asked = Question("Medlar?", "Bea", author_id=world.boss.id, id="old")
    steps = [Reply(calls=(Call("c", "search_history", {}),)), Result("c", "Mel: quince"), Reply("Quince.")]
    await store(world, f"{forum.id}:0", [asked, *steps])
    await erase_person(world, world.member)
    assert await where(world, "quince") == [] and await where(world, "medlar")


@pytest.mark.parametrize("by", ["/files", "/new"])
@pytest.mark.parametrize("size", [1, 20_000])
async def test_a_deleted_file_leaves_its_question_and_all_that_read_it(world, by, size):
    world.model.respond = lambda request: "Fine."
    await world.start(CONTEXT_TOKENS=200_000, WINDOW_TOKENS=150_000)
    await upload(world, "a.csv", b"code,n\n" + b"quince,1\n" * size)
    assert "quince" in await result_of(world, "read_document", page=1)
    assert "quince" in await result_of(world, "run_python", code="print(rows('a.csv')[0])")
    assert "a.csv" in await search(world, world.member, "code")
    if by == "/files":
        await delete_file(world, world.member)
    else:
        await world.ask(world.member, "/new")
        await world.press(world.member, await world.ask(world.member, "/chats"), "1")
    assert await where(world, "quince") == [] and counted_truly(await world.stored())
    sent = (await request_for(world, world.member)).text
    assert "has been deleted.]\n\nRead" in sent and sent.count("Fine.") == 3


async def test_the_other_files_of_a_question_stay_as_they_were(world):
    world.model.respond = lambda request: "Fine."
    await world.start()
    for name in ("sloe", "quince", "medlar"):
        world.member.send("document", f"{name} text".encode(), name=f"{name}.txt", media_group_id="1")
    await world.idle()
    await delete_file(world, world.member, 2)
    sent = (await request_for(world, world.member)).text
    assert "sloe text\n[End of file]" in sent and "medlar text" in sent and "quince" not in sent
    await delete_file(world, world.member, 2)
    sent = (await request_for(world, world.member)).text
    assert "sloe text" in sent and "medlar" not in sent


async def test_in_a_group_new_takes_only_the_text_of_its_senders_files(world, forum):
    await upload(world, "a.txt", b"medlar", world.boss, forum)
    await upload(world, "a.txt", b"quince", world.member, forum)
    await world.ask(world.member, "/new", forum)
    assert await where(world, "quince") == [] and f"history:{forum.id}:0" in await where(world, "medlar")


async def test_a_summary_that_may_retell_a_file_gives_way_to_the_turns_that_it_covered(world):
    world.model.respond = lambda request: "Fine."
    await world.start()
    await say(world, world.member, "Buy a medlar")
    await upload(world, "a.txt", b"quince")
    conversation = f"{world.member.id}:0"
    covered = await world.redis.llen(f"{world.prefix}history:{conversation}")
    record = {"summary": "It says quince.", "from": covered}
    await world.redis.hset(f"{world.prefix}conversation:{conversation}", mapping=record)
    await delete_file(world, world.member)
    sent = (await request_for(world, world.member)).text
    assert "quince" not in sent and "Buy a medlar" in sent


async def test_a_file_that_a_tool_made_leaves_the_call_that_made_it(world):
    world.model.script(calls("send_file", name="a.txt", content="quince"), "Here.")
    await world.start()
    await world.ask(world.member, "Write it")
    await delete_file(world, world.member)
    assert await where(world, "quince") == []
    assert "Here." in (await request_for(world, world.member)).text


async def test_a_scan_takes_the_images_of_its_pages(world):
    world.model.respond = lambda request: "Fine."
    await world.start()
    await upload(world, "scan.pdf", samples.pdf(""))
    assert images(await request_for(world, world.member)) == 1
    await delete_file(world, world.member)
    assert images(await request_for(world, world.member)) == 0


@pytest.mark.parametrize("by", ["/files", "/forget ID of its sender"])
async def test_a_pin_goes_from_every_topic_that_read_it(world, forum, by):
    file = world.member.send("document", b"quince is my CV", forum, name="cv.txt")
    await world.ask(world.boss, "/pin", forum, reply_to=file)
    assert "quince" in await result_of(world, "read_document", world.boss, forum, forum.two, search="CV")
    if by == "/files":
        await delete_file(world, world.boss, chat=forum)
    else:
        await erase_person(world, world.member)
    assert await where(world, "quince") == []


async def test_a_file_of_the_first_format_is_listed_and_deleted_with_its_text(world):
    await world.redis.set(f"{world.prefix}format", 1)
    conversation = f"{world.member.id}:0"
    asked = Question("[File 'a.txt'.]\nquince\n[End of file]\n\nKeep it.", typed="Keep it.")
    await store(world, conversation, [asked, Reply("Yes.")])
    document = json.dumps({"name": "a.txt", "pages": ["quince"], "tables": [], "printed": False})
    await world.redis.set(f"{world.prefix}document:{conversation}:a.txt", document)
    await world.redis.zadd(f"{world.prefix}documents:{conversation}", {"a.txt": 2**50})
    await world.start()
    assert "1. a.txt" in (await world.ask(world.member, "/files")).text
    await delete_file(world, world.member)
    assert await where(world, "quince") == []
    assert "Keep it." in (await request_for(world, world.member)).text


async def test_a_reading_of_the_log_stays_when_someone_who_is_not_in_it_is_erased(world, forum):
    await say(world, world.member, "Hello", chat=forum)
    await world.ask(world.boss, "/listen on", forum)
    world.boss.say("We meet at the medlar", forum)
    await world.idle()
    await result_of(world, "read_chat_log", world.boss, forum)
    await erase_person(world, world.member)
    assert f"history:{forum.id}:0" in await where(world, "medlar")


async def test_listen_off_takes_what_was_read_of_the_log_in_every_topic(world, forum):
    await world.ask(world.boss, "/listen on", forum)
    world.member.say("We meet at the quince", forum)
    await world.idle()
    for topic in (None, forum.two):
        assert "quince" in await result_of(world, "read_chat_log", world.boss, forum, topic)
    await world.ask(world.boss, "/listen off", forum)
    assert await where(world, "quince") == []
    assert "Fine." in (await request_for(world, world.boss, forum)).text


@pytest.mark.parametrize("sourced", [True, False])
async def test_what_was_read_on_in_a_result_goes_with_that_result(world, forum, sourced):
    await say(world, world.member, "Hello", chat=forum)
    sources = (Citation("turn", world.member.id),) if sourced else ()
    found = Result("c", "word " * 500 + "quince", sources=sources)
    asked = Question("Medlar?", "Bea", author_id=world.boss.id, id="old")
    await store(world, f"{forum.id}:0", [asked, Reply(calls=(Call("c", "search_history", {}),)), found])
    await store(world, f"{forum.id}:0", [Reply("Found.")])
    name = excerpt(found, 50).name
    assert "quince" in await result_of(world, "read_result", world.boss, forum, result=name, start=-20)
    await erase_person(world, world.member)
    assert await where(world, "quince") == []


async def test_nothing_stays_beside_the_text_of_a_result_or_of_its_carried_copy(world, forum):
    await say(world, world.member, "Hello", chat=forum)
    asked = Question("Medlar?", "Bea", author_id=world.boss.id, id="old")
    result = Result(
        "c",
        "quince",
        writes=True,
        sources=(Citation("turn", world.member.id),),
        note="[It was a quince.]",
        dropped=4321,
        replaces=(Call("b", "post", {"text": "quince"}),),
    )
    first = [asked, Reply(calls=(Call("c", "post", {}),)), result]
    await store(world, f"{forum.id}:0", [*first, asked, *carried_over(last_turn(first)), Reply("Posted.")])
    await erase_person(world, world.member)
    assert await where(world, "quince") == []
    assert "4321" not in (await request_for(world, world.boss, forum)).text


async def test_retry_does_not_bring_back_a_deleted_file(world):
    await world.start()
    world.model.respond = lambda request: "Fine."
    world.member.send("document", b"The code is quince77.", name="a.txt", caption="What is this?")
    await world.idle()
    await world.press(world.member, await world.ask(world.member, "/files"), "🗑 1")
    await world.ask(world.member, "/retry")
    assert "has been deleted" in world.model.requests[-1].last
    assert "quince77" not in world.model.requests[-1].text + str(await world.stored())
