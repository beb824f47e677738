"""A memory has its date, and can be corrected."""

import json
import re

import pytest

from bot.features import memory
from tests.stories.admin_kit import request_for
from tests.stories.recall_kit import erase_person, say, use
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


CLAUSES = "Is allergic to walnuts, lives in Tartu, and has a dog called Pip"


@pytest.mark.parametrize(
    ("saved", "part", "alone", "whole"),
    [
        (CLAUSES, "lives in Tartu", "lives in Narva", CLAUSES.replace("Tartu", "Narva")),
        ("Is vegan and lives in Tartu", "Tartu", "Lives in Narva", "Is vegan and lives in Narva."),
        ("对核桃过敏，住在北京", "北京", "住在上海", "对核桃过敏，住在上海"),
    ],
)
async def test_correcting_a_part_of_a_fact_keeps_the_rest(world, saved, part, alone, whole):
    mel = world.member
    await world.start()
    await use(world, mel, "remember", fact=saved)
    refusal = await use(world, mel, "remember", fact=alone, replaces=part)
    assert "Nothing was changed" in refusal and saved in refusal
    assert (await world.ask(mel, "/memory")).text.endswith(f"Mel: {saved}")
    assert await use(world, mel, "remember", fact=whole, replaces=part) == "Saved."
    assert re.fullmatch(rf"1\. \S+ Mel: {whole}", (await world.ask(mel, "/memory")).text)


async def test_forgetting_one_clause_keeps_the_others(world):
    await world.start()
    await use(world, world.member, "remember", fact=CLAUSES)
    for part in ("walnuts", "lives in Tartu", "Pip"):
        assert "Nothing was changed" in await use(world, world.member, "forget", fact=part)
    assert (await world.ask(world.member, "/memory")).text.endswith(CLAUSES)
    assert await use(world, world.member, "forget", fact=f"{CLAUSES.lower()}.") == "Deleted."
    assert f"✏️ forget  {CLAUSES.lower()}" in world.member.chat.last.text


async def test_all_that_forgetting_removes_is_shown_though_the_steps_are_hidden(world):
    group, fact = world.group(), "Is vegan and lives in Tartu"
    await world.start()
    await world.ask(world.admin, "/settings thinking off", group)
    await use(world, world.member, "remember", group, fact=fact)
    assert fact in await use(world, world.member, "forget", group, fact="Tartu")
    assert f"🗑 I have forgotten: {fact}" in group.texts


async def test_what_an_admins_retry_saves_belongs_to_the_asker(world):
    bea = world.telegram.person("Bea")
    group = world.group(admins=[bea], members=[world.member])
    await world.start()
    await say(world, world.member, "Note my quince", chat=group)
    world.model.script(calls("remember", fact="Grows quince"), "Noted.")
    await world.ask(bea, "/retry", group)
    assert (await world.ask(bea, "/memory", group)).text.endswith("Mel: Grows quince")
    await erase_person(world, world.member)
    assert "quince" not in str(await world.stored())
