"""Stop while the model's code runs."""

from tests.stories.files_kit import result_of, start
from tests.stories.world import calls

ENDLESS = 'open("half.txt", "w").write("x")\nopen("work/half.txt", "w").write("x")\nwhile True: pass'


async def test_stop_ends_the_code_and_nothing_of_it_is_sent_or_kept(world):
    await start(world)
    await result_of(world, "run_python", code="1")  # so that the next call's code starts at once
    world.model.script(calls("run_python", code=ENDLESS))
    question = world.member.say("Count for ever")
    await world.telegram.until(lambda: question.reply and "run_python" in question.reply.text)
    await world.press(world.member, question.reply, "Stop")
    await world.telegram.until(lambda: "Stopped" in question.reply.text)
    assert await result_of(world, "run_python", code='import os\nos.listdir("work")') == "[]"
    assert not any(message.file for message in world.member.chat.shown)
