"""The installed command on a real model: `scripts/test -m live tests/stories/test_real_model.py -n0 -s`."""

import os

import pytest

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]

URL = os.environ.get("LIVE_BASE_URL", "http://127.0.0.1:11434/v1")
MODEL = os.environ.get("LIVE_MODEL", "smollm2")


async def test_a_real_model_thinks_aloud_where_it_needs_a_tool_and_only_there(paced_world):
    world = paced_world
    await world.spawn(OPENAI_BASE_URL=URL, MODEL=MODEL, MODELS="")
    question = world.member.say("What is 90417 * 2683?")
    card = await world.telegram.until(lambda: question.reply, 60)
    await world.telegram.until(lambda: card.deleted or not card.buttons, 800)
    await world.telegram.until(lambda: not question.reply.text.startswith("1 step"))
    for message in world.member.chat.sent:
        print(
            *(f"#{message.id} {version.text!r} {version.buttons}" for version in message.versions), sep="\n"
        )
    steps = [version.text for version in card.versions if version.buttons == ["Stop"]]
    assert any(text.startswith("💭 ") and "\n🔧 calculator  90417" in text for text in steps)
    assert "242588811" in question.reply.text.partition("\n\n1 step")[0].replace(",", "")
    plain = world.member.say("List five vegetables.")
    await world.idle(800)
    print(repr(plain.reply.text))
    assert "carrot" in plain.reply.text.lower() and "🔧" not in plain.reply.text
    assert not world.telegram.refusals
