"""Pictures and speech, through the bot."""

import asyncio
import json

import pytest

from tests.fakes import samples
from tests.fakes.model import Fail, FakeModel, Say
from tests.fakes.studio import PICTURE, Studio, mp3
from tests.stories.features.sending.test_tool_files import parcel_keys
from tests.stories.world import eventually

FAILED = "🔇 I could not say this aloud."


@pytest.fixture
async def studio(world):
    studio = Studio("local")
    async with FakeModel(routes=studio.routes) as server:
        world.environment |= {
            "SERVERS": json.dumps({"studio": {"base_url": server.url}}),
            "SPEECH_MODEL": "studio:kokoro",
            "IMAGE_MODEL": "studio:painter",
            "TRANSCRIBE_MODEL": "ears",
        }
        yield studio
        await world.stop()


async def switch_on(world, person, title):
    menu = await world.ask(person, "/settings")
    await world.press(person, menu, title)
    await world.press(person, menu, "On")


async def speaking(world):
    await world.start()
    await switch_on(world, world.admin, "Voice answers")


def say_aloud(world, person=None):
    world.model.script(Say("It is **noon**.", usage=(10, 1)))
    return (person or world.admin).send("voice", samples.ogg("What time is it?"))


async def output_tokens(world):
    (counters,) = (value for key, value in (await world.stored()).items() if key.startswith("usage:"))
    return int(counters["output_tokens"])


async def test_a_picture_arrives_and_is_charged(world, studio):
    await world.start()
    draw = Say("", [("draw_picture", {"prompt": "a fox"})], usage=(10, 1))
    world.model.script(draw, Say("A fox.", usage=(10, 1)))
    photo = await world.ask(world.member, "Draw a fox", world.member.chat)
    assert (photo.kind, photo.file.data) == ("photo", PICTURE)
    assert await output_tokens(world) == 1502


async def test_the_switch_shows_only_with_a_speech_model_and_is_off_at_first(world, studio):
    await world.start()
    say_aloud(world)
    await world.idle()
    assert not studio.requests
    await world.restart(SPEECH_MODEL="")
    assert "Voice answers" not in (await world.ask(world.admin, "/settings")).buttons


async def test_the_operator_picks_the_voice(world, studio):
    world.environment["SPEECH_VOICE"] = "zf_xiaobei"
    await speaking(world)
    say_aloud(world)
    await eventually(lambda: studio.requests)
    assert studio.requests[0]["voice"] == "zf_xiaobei"


async def test_a_voice_note_gets_one_after_the_text_and_nothing_waits_for_it(world, studio):
    await speaking(world)
    gate = asyncio.Event()

    async def slowly():
        await gate.wait()

    studio.script(slowly)
    note = say_aloud(world)
    await eventually(lambda: studio.requests)
    assert note.reply.text.endswith("It is noon.")
    world.model.script(Say("Typed.", usage=(10, 1)))
    typed = world.admin.say("And now?")
    await world.telegram.until(lambda: typed.reply and typed.reply.text.startswith("Typed."))
    gate.set()
    await world.idle()
    assert (note.reply.kind, note.reply.file.data) == ("voice", mp3("It is noon."))
    assert len(studio.requests) == 1 and await output_tokens(world) == 2 + 16
    assert not await parcel_keys(world)


async def test_a_long_voice_note_says_how_long_it_is(world, studio):
    await speaking(world)
    silent_frame = b"\xff\xfb\x90\x00".ljust(417, b"\0")  # 1,152 samples at 44,100 Hz
    studio.script(silent_frame * 3_063)
    say_aloud(world)
    await eventually(lambda: studio.requests)
    await world.idle()
    assert world.admin.chat.last.json()["voice"]["duration"] == 80


async def test_a_failure_or_a_refusal_costs_one_line(world, studio):
    await speaking(world)
    studio.script(Fail(400))
    first = say_aloud(world)
    await world.idle()
    world.admin.chat.forbidden = {"voice notes"}
    second = say_aloud(world)
    await world.idle()
    assert [m.text for m in first.replies[1:]] == [FAILED]
    assert [m.text for m in second.replies[1:]] == ["⚠️ I may not send voice notes here."]


async def test_speech_that_was_made_is_not_paid_for_again_after_a_restart(world, studio):
    await speaking(world)
    down = world.telegram.fail("sendVoice", code=502, when=lambda _: True)
    note = say_aloud(world)
    await world.telegram.until(lambda: down.hits)
    await world.stop()
    down.end()
    await world.start()
    await world.idle()
    assert [m.kind for m in note.replies] == [None, "voice"] and len(studio.requests) == 1


async def test_restarts_pay_for_it_twice_at_most(world, studio):
    await speaking(world)
    gate = asyncio.Event()

    async def never():
        await gate.wait()

    studio.script(never, never)
    note = say_aloud(world)
    for tries in (1, 2):
        await eventually(lambda: len(studio.requests) == tries)  # noqa: B023
        await world.restart()
    await world.idle()
    gate.set()
    assert note.reply.text == FAILED and len(studio.requests) == 2


async def test_no_speech_is_asked_for_past_a_cap(world, studio):
    group = world.group(admins=[world.member])
    await world.start(USER_DAILY_TOKENS=50_000)
    menu = await world.ask(world.member, "/settings", group)
    await world.press(world.member, menu, "Voice answers")
    await world.press(world.member, menu, "On")
    world.model.script(Say("Noon.", usage=(60_000, 1)))
    note = world.member.send("voice", samples.ogg("Time?"), group, reply_to=menu)
    await world.idle()
    assert note.reply.text == FAILED and not studio.requests
