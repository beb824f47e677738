"""Voice, photos, files and locations as questions, and one question in several messages."""

import asyncio
import base64
import json
import os

import pytest

from bot.features.files import file_store
from bot.questions import series
from tests.fakes import samples
from tests.fakes.model import Fail, Rules, Say
from tests.stories.faults import give_tools
from tests.stories.world import calls, untimed

NOTES = b"The boiler code is 7341."


@pytest.fixture(autouse=True)
def short_wait(monkeypatch):
    monkeypatch.setattr(series, "QUIET_SECONDS", 0.3)


async def sent(world, kind, data=b"", person=None, **options):
    """Send a file, wait until all is done, and give the bot's reply to it."""
    message = (person or world.member).send(kind, data, **options)
    await world.idle()
    return message.reply


def images(request):
    return sum(message.images for message in request.messages)


@pytest.mark.parametrize("kind", ["voice", "audio", "video_note"])
async def test_speech_is_transcribed_shown_answered_and_counted(world, kind):
    await world.start(TRANSCRIBE_MODEL="ears")
    world.model.script(Say("Noon.", usage=(10, 1)))
    card = await sent(world, kind, samples.ogg("What time is it?"))
    assert card.text == "🎙 What time is it?\n\nNoon."
    assert [untimed(message.text) for message in world.model.requests[0].messages[1:]] == ["What time is it?"]
    assert (world.ears.requests[0].filename, world.ears.refusals) == ("audio.ogg", [])
    assert " 86 / " in (await world.ask(world.member, "/usage")).text  # 3 s of speech, and 11 tokens


async def test_speech_that_cannot_be_transcribed_says_why_and_can_be_retried(world):
    await world.start()
    assert "TRANSCRIBE_MODEL" in (await sent(world, "voice", samples.ogg("Hello"))).text
    await world.restart(TRANSCRIBE_MODEL="ears")
    world.ears.script(Fail(401))
    assert "ears refused the API key" in (await world.ask(world.member, "/retry")).text
    world.model.script("Hi.")
    assert (await world.ask(world.member, "/retry")).text == "🎙 Hello\n\nHi."
    assert len(world.model.requests[0].messages) == 2


async def test_someone_over_their_quota_costs_no_transcription(world):
    await world.start(TRANSCRIBE_MODEL="ears", USER_DAILY_QUESTIONS=0)
    assert "quota" in (await sent(world, "voice", samples.ogg("Hello"))).text
    assert not world.ears.requests


async def test_a_photo_goes_as_data_and_never_breaks_a_text_only_model(world):
    world.model.models = {"first": Rules(), "second": Rules(images=False)}
    await world.start()
    world.model.respond = lambda request: "Red."
    await sent(world, "photo", samples.jpeg(), world.admin, caption="What colour?")
    body = json.dumps(world.model.requests[0].body)
    assert base64.b64encode(samples.jpeg()).decode() in body
    assert world.telegram.token not in body
    assert base64.b64encode(samples.jpeg()).decode() not in str(
        (await world.stored())[f"history:{world.admin.id}:0"]
    )
    await world.ask(world.admin, "/model second")
    assert [(await world.ask(world.admin, text)).text for text in ("Sure?", "Really?")] == ["Red."] * 2
    assert images(world.model.requests[-1]) == 0
    assert "An image was here" in world.model.requests[-1].text


async def test_a_model_that_cannot_see_gets_a_description_or_the_bot_says_so(world):
    world.model.models = {"first": Rules(images=False), "eyes": Rules()}
    await world.start()
    assert "cannot see images" in (await sent(world, "photo", samples.jpeg(), caption="What colour?")).text
    await world.restart(VISION_MODEL="eyes")
    world.model.script(Say("A red square.", usage=(700, 3)), Say("Red.", usage=(10, 1)))
    assert (await world.ask(world.member, "/retry")).text == "Red."
    assert "A red square." in world.model.requests[-1].last
    assert " 714 / " in (await world.ask(world.member, "/usage")).text


async def test_falling_back_to_the_vision_model_keeps_the_steps_taken(world):
    effects = give_tools(world)
    world.model.models = {"first": Rules(), "second": Rules(images=False), "eyes": Rules()}
    shop = world.folder / "tools" / "shop.py"
    shop.write_text(shop.read_text().replace("@tool(repeatable=True)", "@tool(approval=True)"))
    await world.start(VISION_MODEL="eyes", TOOLS_WITHOUT_APPROVAL="pay")
    world.model.script(calls("pay", item="tea"), calls("look_up", item="jam"), "A red square.", "Done.")
    photo = world.admin.send("photo", samples.jpeg(), caption="Buy it")
    await world.idle()
    await world.ask(world.admin, "/model second")
    await world.press(world.admin, photo.reply, "Approve")
    assert photo.reply.text.startswith("Done.") and effects() == ["pay tea", "look_up jam"]
    assert all(text in world.model.requests[-1].text for text in ("A red square.", "paid for tea"))


async def test_a_run_with_a_photo_resumes_with_it(world):
    await world.start()
    world.model.script(Say("Hm", hold=asyncio.Event()), "Red.")
    world.member.send("photo", samples.jpeg())
    await world.model.arrived(1)
    await world.restart()
    await world.idle()
    assert ([images(request) for request in world.model.requests], world.member.chat.texts) == (
        [1, 1],
        ["Red."],
    )


async def test_replying_to_a_file_in_a_group_asks_about_it(world):
    group = world.group()
    await world.start()
    file = world.telegram.person("Bob").send("document", NOTES, group, name="NOTES.TXT")
    world.model.script("7341.")
    assert (await world.ask(world.member, "The code?", group, reply_to=file)).text == "7341."
    assert NOTES.decode() in world.model.requests[0].last


async def test_a_long_pdf_and_a_long_sheet_are_answered_from_their_far_ends(world):
    await world.start(CONTEXT_TOKENS=4096)
    gate = asyncio.Event()
    script = {
        "book.pdf": [calls("read_document", page=200), calls("read_document", page=200, part=2), "Done."],
        "sales.xlsx": [calls("run_python", code="sum(r['order'] for r in rows('sales.xlsx'))"), "Done."],
    }

    async def respond(request):
        if untimed(request.last) == "Quick one":
            return "Quick."
        await gate.wait()
        return script["sales.xlsx" if "sales.xlsx" in request.text else "book.pdf"].pop(0)

    world.model.respond = respond
    world.member.send("document", samples.long_pdf(), name="book.pdf", caption="What does page 200 say?")
    world.member.send("document", samples.long_xlsx(), name="sales.xlsx", caption="Sum the orders")
    await world.telegram.until(lambda: world.telegram.calls_to("getFile"))
    other = world.admin.say("Quick one")
    await world.telegram.until(lambda: other.reply and other.reply.text == "Quick.")
    gate.set()
    await world.idle(timeout=60)
    results = [request.last for request in world.model.requests if request.messages[-1].role == "tool"]
    assert "Section 200." in results[0] and "call again with part=2" in results[0]
    assert "heron200" in results[1]
    assert "1250025000" in results[2]
    assert max(request.size for request in world.model.requests) < 4 * 4096


async def test_kept_files_are_bounded_expire_stay_in_their_chat_and_go_with_forget(world, monkeypatch):
    monkeypatch.setattr(file_store, "MAX_DOCUMENTS", 1)
    await world.start()
    world.model.respond = lambda request: "Seen."
    for name in ("old.csv", "new.csv"):
        await sent(world, "document", samples.csv([["pet", "age"], ["quokka", 3]]), name=name)
    (key,) = (key for key in await world.stored() if key.startswith("file:"))
    assert "old.csv" not in (await world.ask(world.member, "/files")).text
    assert 0 < await world.redis.ttl(world.prefix + key) <= file_store.KEPT_SECONDS
    await world.ask(world.member, "And?")
    await world.ask(world.admin, "And?")
    assert ["read_document" in request.tools for request in world.model.requests[-2:]] == [True, False]
    await world.press(world.member, await world.ask(world.member, "/forget"), "Delete")
    stored = str(await world.stored())
    assert "quokka" not in stored
    assert "new.csv" not in stored


async def test_a_file_that_cannot_be_used_gets_its_cause_once_and_the_chat_goes_on(world):
    await world.start(PYTHON_SANDBOX="subset")  # or code could open a file of any type
    cases = {
        "over 20 MB": {"data": b"x", "size": 35 << 20},
        "damaged": {"data": samples.pdf("Hello")[:99], "name": "cut.pdf"},
        "encrypted": {"data": samples.pdf("Hello", encrypted=True), "name": "locked.pdf"},
        "type of file": {"data": b"\x7fELF\x02\x01\x01" + bytes(200), "name": "tool.bin"},
    }
    for cause, file in cases.items():
        assert cause in (await sent(world, "document", **file)).text
    world.telegram.fail("getFile", code=400, description="Bad Request: file is too big")
    assert "over 20 MB" in (await sent(world, "document", NOTES)).text
    world.telegram.fail("getFile", code=400, description="Bad Request: invalid file_id")
    assert "send it again" in (await sent(world, "document", NOTES)).text
    world.model.script("Yes.")
    assert (await world.ask(world.member, "Still there?")).text == "Yes."
    assert len(world.member.chat.shown) == len(cases) + 3


async def test_a_location_tells_the_agent_where_the_person_is(world):
    await world.start()
    world.model.script(calls("get_weather", city="59.9100, 10.7500"), "Snow.")
    world.member.send_location(59.91, 10.75)
    await world.idle()
    assert "59.9100, 10.7500" in world.model.requests[0].last
    assert "snow" in world.model.requests[1].last.lower()


@pytest.mark.parametrize("captioned", [0, 1])
@pytest.mark.parametrize("in_group", [False, True])
async def test_an_album_is_one_turn(world, in_group, captioned):
    world.telegram.privacy = False
    chat = world.group() if in_group else world.member.chat
    await world.start()
    world.model.script("The blue one.")
    for number, colour in enumerate(("red", "blue")):
        caption = "@thinkaloud_bot which is cheaper?" if number == captioned else ""
        world.member.send("photo", samples.jpeg(colour), chat, caption=caption, media_group_id="album")
    await world.idle()
    (request,) = world.model.requests
    assert (images(request), chat.texts) == (2, ["The blue one."])
    assert untimed(request.last).endswith("which is cheaper?")


async def test_a_split_paste_is_one_turn_also_across_a_restart(world):
    await world.start()
    paste = "".join(f"word{n} " for n in range(1000)).strip()
    world.member.say(paste[:4096])
    await world.telegram.until(lambda: not world.telegram.updates.pending)
    await world.stop()
    world.member.say(paste[4096:])
    world.model.respond = lambda request: "Read."
    await world.start()
    await world.idle()
    assert (untimed(world.model.requests[-1].last).split(), world.member.chat.texts) == (
        paste.split(),
        ["Read."],
    )


async def test_a_comment_starts_at_once_and_takes_in_the_forwards_that_follow(world):
    await world.start(PYTHON_SANDBOX="subset")  # or the photo would get a label
    world.model.script(Say("Is what", hold=asyncio.Event()), "Both are true.")
    comment = world.member.say("Is this true?")
    (first,) = await world.model.arrived(1)
    await world.telegram.until(lambda: comment.reply)
    world.member.say("Tea is a leaf.", forward_from="Bob", date=comment.date)
    world.member.send("photo", samples.jpeg(), caption="Red.", forward_from=world.admin, date=comment.date)
    await world.idle()
    assert first.cut.is_set()
    (question,) = world.model.requests[1].messages[1:]
    assert (
        untimed(question.text)
        == "Is this true?\n[Forwarded from Bob]\nTea is a leaf.\n[Forwarded from Ada]\nRed."
    )
    assert (question.images, [message.text for message in world.member.chat.sent]) == (1, ["Both are true."])
    assert "You: 1 / 100 questions" in (await world.ask(world.member, "/usage")).text


async def test_a_part_that_comes_after_the_answer_is_still_answered(world):
    await world.start()
    world.model.respond = lambda request: "Seen."
    for colour in ("red", "blue"):
        await sent(world, "photo", samples.jpeg(colour), media_group_id="slow")
    assert world.member.chat.texts == ["Seen."] * 2
    assert not [key for key in await world.stored() if key.startswith("pending:")]


@pytest.mark.live
async def test_a_real_voice_note_through_a_real_whisper(world):
    servers = {"whisper": {"base_url": os.environ.get("WHISPER_URL", "http://127.0.0.1:8178/v1")}}
    await world.start(SERVERS=json.dumps(servers), TRANSCRIBE_MODEL="whisper:whisper")
    world.model.script("Rainy.")
    note = world.member.send("voice", samples.voice_note("What is the weather like in London today?"))
    await world.idle(timeout=100)
    assert "weather like in london" in world.model.requests[0].last.lower()
    assert note.reply.text == f"🎙 {untimed(world.model.requests[0].last)}\n\nRainy."


async def test_a_conversation_that_began_with_a_file_can_be_exported(world):
    await world.start()
    world.model.script("Seen.")
    await sent(world, "document", NOTES)
    exported = await world.ask(world.member, "/export")
    assert exported.file.data.count(NOTES) == 1
    assert "remember: 1\n" in (await world.ask(world.member, "/status")).text


async def test_a_file_that_never_downloads_ends_its_question_and_can_be_retried(world):
    await world.start()
    world.telegram.fail("download", 4, code=502)
    assert "send it again" in (await sent(world, "document", NOTES)).text
    world.model.script("7341.")
    assert (await world.ask(world.member, "/retry")).text == "7341."


async def test_speech_is_counted_even_if_its_question_must_start_over(world):
    await world.start(TRANSCRIBE_MODEL="ears")
    world.model.script(Say("Noon.", usage=(10, 1)))
    world.telegram.fail("getFile", 1, code=429, when=lambda _: bool(world.ears.requests))
    for words in ("One", "Two"):
        world.member.send("voice", samples.ogg(words), forward_from="Bob")
    await world.idle()
    assert len(world.ears.requests) == 3
    assert " 236 / " in (await world.ask(world.member, "/usage")).text  # 9 s of speech, and 11 tokens


async def test_an_album_gets_one_reply_with_ask_on_its_last_item_or_with_only_videos(world):
    await world.start()
    world.model.respond = lambda request: "Alike."
    for caption in ("", "/ask Compare them"):
        world.member.send("document", NOTES, caption=caption, media_group_id="files")
    await world.idle()
    assert (world.member.chat.texts, world.model.requests[-1].last.count("7341")) == (["Alike."], 2)
    for _ in range(3):
        world.member.send("animation", b"x", media_group_id="videos")
    await world.idle()
    assert ["not this" in text for text in world.member.chat.texts] == [False, True]


async def test_of_two_files_of_one_name_the_newer_has_it_and_both_are_kept(world):
    await world.start()
    world.model.respond = lambda request: "Seen."
    for pet in ("quokka", "wombat"):
        await sent(world, "document", samples.csv([["pet", "age"], [pet, 3]]), name="export.csv")
    assert "older-export.csv" in world.model.requests[-1].last
    code = "[rows(name)[0]['pet'] for name in ('export.csv', 'older-export.csv')]"
    world.model.script(calls("run_python", code=code))
    await world.ask(world.member, "Which pets?")
    assert world.model.requests[-1].last == "['wombat', 'quokka']"
