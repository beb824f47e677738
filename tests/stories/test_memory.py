"""A memory has its date, and can be corrected."""

import json
import re

from bot.features import memory
from tests.stories.admin_kit import request_for
from tests.stories.recall_kit import use
from tests.stories.world import calls


async def test_a_correction_takes_the_facts_place_and_its_own_date_even_when_the_list_is_full(
    world, monkeypatch
):
    monkeypatch.setattr(memory, "MAX_MEMORIES", 2)
    mel, key = world.member, f"{world.prefix}memories:{world.member.id}"
    await world.start()
    for fact in ("The code is 1111.", "Tea is at five."):
        await use(world, mel, "remember", fact=fact)
    for name, stored in (await world.redis.hgetall(key)).items():
        at = 1_772_406_000 + ("Tea" in stored)  # 23:00 UTC on 1 March 2026
        await world.redis.hset(key, name, json.dumps(json.loads(stored) | {"at": at}))
    await world.ask(mel, "/timezone Asia/Tokyo")
    assert '- 2026-03-02 Mel: "Tea is at five."' in (await request_for(world, mel)).text
    for _ in range(2):  # as after a crash
        assert (
            await use(world, mel, "remember", fact="The code is 2222.", replaces="code is 1111") == "Saved."
        )
    assert "No fact matches" in await use(world, mel, "remember", fact="Coffee.", replaces="cocoa")
    first, second = (await world.ask(mel, "/memory")).text.splitlines()
    day = re.fullmatch(r"1\. (\S+) Mel: The code is 2222\.", first)[1]
    assert day > "2026-03-02"
    assert second == "2. 2026-03-02 Mel: Tea is at five."


async def test_a_correction_needs_what_forgetting_needs(world):
    group, otto = world.group(), world.telegram.person("Otto")
    await world.start()
    await use(world, world.member, "remember", group, fact="Lunch is at noon.")
    for person, outcome in ((otto, "Only the person who saved"), (world.admin, "Saved.")):
        world.model.script(calls("remember", fact="Lunch is at one.", replaces="noon"), "Done.")
        card = await world.ask(person, "Please", group)
        await world.press(person, card, "Approve")  # someone else's words are in view
        assert outcome in world.model.requests[-1].last
    assert re.fullmatch(r"1\. \S+ Ada: Lunch is at one\.", (await world.ask(otto, "/memory", group)).text)
