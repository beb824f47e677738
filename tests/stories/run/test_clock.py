"""The model and its Python have the chat's clock."""

from datetime import datetime
from zoneinfo import ZoneInfo

from tests.stories.world import calls

TOKYO = ZoneInfo("Asia/Tokyo")


async def test_the_model_and_pythons_clock_have_the_chats_zone(world):
    await world.start()
    await world.ask(world.member, "/timezone Asia/Tokyo")
    code = "from datetime import date, datetime\nprint(date.today(), datetime.now().strftime('%H:%M'))"
    world.model.script(calls("run_python", code=code), "Late.")
    before = datetime.now(TOKYO)
    await world.ask(world.member, "What time is it?")
    moments = (before, datetime.now(TOKYO))
    asked, read = (request.last for request in world.model.requests)
    assert asked in [f"What time is it?\n[Local time: {at:%A %Y-%m-%d %H:%M} Asia/Tokyo]" for at in moments]
    assert read in [f"{at:%Y-%m-%d %H:%M}" for at in moments]


async def test_an_earlier_question_keeps_its_time_and_a_retry_gets_the_present_one(world):
    await world.start()
    world.model.respond = lambda request: "Yes."
    await world.ask(world.member, "One")
    await world.ask(world.member, "Two")
    await world.ask(world.member, "/timezone Asia/Tokyo")
    await world.restart()
    await world.ask(world.member, "/retry")
    first, second, again = world.model.requests
    assert again.body["messages"][:2] == first.body["messages"]
    assert second.last.endswith("UTC+00:00]") and again.last.endswith("Asia/Tokyo]")
