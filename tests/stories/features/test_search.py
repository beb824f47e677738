"""What was said can be found again, in its own chat only."""

import itertools
import json
import random
import re
from datetime import date, timedelta

import pytest

from agent.transcript import AnswerNeeded, Call, Question, Remark, Reply, Result, loads
from benchmarks import search as benchmark
from bot.chat import Place
from bot.features.search import FEATURE, finding, index, search_history
from bot.store import conversations
from bot.store.database import open_database
from tests.stories.admin_kit import request_for
from tests.stories.make_sample import SAMPLES, cast
from tests.stories.policy.test_private_results import look_up, office  # noqa: F401
from tests.stories.recall_kit import erase_person, say, search, set_day, store, store_as_first_release
from tests.stories.store.test_stored_data import command
from tests.stories.world import calls, eventually

# What was said, and how it is looked for.
FACTS = [
    ("We decided to renew the lease for two years.", "decide renewing leases"),
    ("My daughter is allergic to walnuts.", "daughter's walnut"),
    ("The parcel has the code QX-77120.", "qx77120"),
    ("The plumbers charged 340 euros for the boiler.", "plumber charges"),
    ("Мы договорились о встрече с бухгалтером.", "встреча бухгалтера"),
    ("Запасные ключи лежат у соседки.", "запасной ключ"),
    ("Ёлку заказали в питомнике.", "елка питомник"),
    ("我的护照明年三月到期。", "护照什么时候到期"),
    ("房东同意把押金退还给我们。", "退押金"),
    ("家里的WiFi密码是lotus88。", "wifi 密码"),
]
FILLER = [
    "what we should cook for two days my euros code weather train meeting years parcel",
    "мы о погоде поезд ужин заказали лежат вопрос у нас завтра",
    "我们 的 天气 什么 时候 明年 家里 同意 晚饭 火车",
]


async def test_ten_facts_are_found_in_other_words_after_weeks(world, monkeypatch):
    await world.start(USER_DAILY_QUESTIONS=1000)
    world.model.respond = lambda request: "Noted."
    draw, days = random.Random(1), {}
    for week in range(10):
        set_day(monkeypatch, day := date(2026, 3, 2) + timedelta(weeks=week))
        texts = [" ".join(draw.sample(draw.choice(FILLER).split(), 6)) for _ in range(29)]
        texts.insert(draw.randrange(30), FACTS[week][0])
        days[FACTS[week][0]] = day
        for text in texts:
            await world.ask(world.member, text)
        if week % 2:
            await world.ask(world.member, "/new")
    assert int((await world.stored())[f"index:{world.member.id}:0"]["turns"]) >= 250  # with no search yet
    await world.restart(USER_DAILY_QUESTIONS=1000)
    for fact, query in FACTS:
        assert (await search(world, world.member, query)).startswith(
            f"[{days[fact]}] Mel: {fact}\nYou: Noted."
        )


async def test_a_span_of_dates_limits_it_and_needs_no_words(world, monkeypatch):
    await world.start()
    for day, fruit in (("2026-03-01", "quince"), ("2026-03-05", "medlar"), ("2026-04-01", "sloe")):
        set_day(monkeypatch, day)
        await say(world, world.member, f"Buy {fruit}")
    set_day(monkeypatch, "2026-05-01")
    for query, dates, wanted in (
        ("buying", "2026-03-01..2026-03-05", "quince medlar"),
        ("buying", "2026-03-02..", "medlar sloe"),
        ("buying", "..2026-03-04", "quince"),
        ("", "2026-03-05", "medlar"),
        ("buying", "2026-03", "quince medlar"),
        ("buying", "2026", "quince medlar sloe"),
        ("buying", "2026-3-2 to 2026-04", "medlar sloe"),
        ("buying", "2026-03-01T00:00:00Z/2026-03-04T23:59:59.999+00:00", "quince"),
    ):
        found = await search(world, world.member, query, dates=dates)
        assert [fruit for fruit in ("quince", "medlar", "sloe") if fruit in found] == wanted.split()
    for dates in ("last week", "2026-02-30", "2026-13", "2026/03/05"):
        assert "Write dates as" in await search(world, world.member, "buy", dates=dates)
    assert "earlier date first" in await search(world, world.member, "buy", dates="2026-04-01..2026-03-01")
    assert "Give words" in await search(world, world.member, " ?! ")
    assert "Nothing found" in await search(world, world.member, "damson")


async def test_it_covers_all_topics_of_a_chat_and_no_other_chat(world):
    forum, other = world.group(forum=True), world.group()
    await world.start()
    one, two = forum.create_topic("One"), forum.create_topic("Two")
    await say(world, world.member, "The key is in the shed", chat=other)
    await say(world, world.member, "The key is in my pocket")
    await say(world, world.admin, "The key is under the mat", chat=forum, topic=one)
    found = await search(world, world.member, "keys", forum, topic=two)
    assert ", another topic] Ada: The key is under the mat" in found and found.count("The key") == 1
    await say(world, world.admin, "The key is lost", chat=forum, topic=forum.create_topic("Later"))
    assert (await search(world, world.member, "keys", forum)).count("The key") == 2


async def test_only_the_latest_copy_of_a_turn_is_found(world):
    await world.start()
    await say(world, world.member, "Name a fruit", "A quince.")
    await say(world, world.member, "/retry", "A medlar.")
    await store(world, f"{world.member.id}:0", [Question("Fruit typo", id="e"), Reply("Damson.")])
    await say(world, world.member, "Something else")
    assert "Damson" in await search(world, world.member, "fruit")
    await store(world, f"{world.member.id}:0", [Question("Fruit edited", id="e"), Reply("Sloe.")])
    found = await search(world, world.member, "fruit")
    assert "medlar" in found and "Sloe" in found and "quince" not in found and "typo" not in found
    await say(world, world.member, "Is a fig ripe?", "No.")
    world.model.script(calls("search_history", query="fig"), "Yes.")
    await world.ask(world.member, "/retry")
    assert "Nothing found" in world.model.requests[-1].last


async def test_remarks_and_chosen_options_are_found(world):
    await world.start()
    asking = [
        Reply(calls=(Call("c", "ask_user", {}),)),
        AnswerNeeded("c", "Which day?", ("Monday", "Friday")),
    ]
    steered = [Question("Price?"), Reply("Nine dollars."), Remark("in euros"), *asking, Result("c", "Friday")]
    await store(world, f"{world.member.id}:0", [*steered, Reply("Eight.")])
    for query in ("euro", "friday"):
        assert "Mel: Price? in euros (Which day?) Friday\nYou: Eight." in await search(
            world, world.member, query
        )
    assert "Nothing found" in await search(world, world.member, "dollars")


async def test_what_a_group_may_not_see_is_neither_indexed_nor_shown(world, office):  # noqa: F811
    group, owner = office
    await look_up(world, world.member, group)
    found = await search(world, owner, "pay Bob earns", group)
    assert "All is in order" in found and "91234" not in found
    assert "91234" not in str(
        {key: v for key, v in (await world.stored()).items() if key.startswith("index")}
    )


async def test_a_result_carries_the_trust_of_the_turns_that_it_shows(world):
    async def trust_of(query):
        await search(world, world.member, query)
        history = loads(f"[{','.join((await world.stored())[f'history:{world.member.id}:0'])}]")
        return history[-2].trust

    await world.start()
    read = [Reply(calls=(Call("c", "read_url", {}),)), Result("c", "A page", trust="reader")]
    await store(world, f"{world.member.id}:0", [Question("quince"), Reply("Hm."), Question("medlar"), *read])
    assert [await trust_of(query) for query in ("sloe", "quince", "medlar")] == [
        "model",
        "unknown",
        "outside",
    ]


async def test_the_first_releases_history_is_found_with_what_is_known_of_its_date(world, monkeypatch):
    monkeypatch.setattr(index, "STRETCH_ENTRIES", 300)
    forum = world.group(forum=True)
    await world.redis.set(world.prefix + "format", 1)
    pairs = [({"text": f"Parcel P{n}", "author": "Olga"}, "Sent.") for n in range(700)]
    pairs.insert(301, ({"text": "Parcel P300", "author": "Olga", "retry": True}, "Lost."))
    await store_as_first_release(world, f"{forum.id}:77", pairs, active=1_772_366_400)  # on 1 March 2026
    await world.start()
    for number in (0, 450, 699):
        found = await search(world, world.member, f"P{number}", forum)
        assert found.startswith(
            f"[undated, no later than 2026-03-02, another topic] Olga: Parcel P{number}\n"
        )
    found = await search(world, world.member, "P300", forum, dates="2025-01-01..2025-12-31")
    assert found.count("P300") == 1 and "P300\nYou: Lost." in found
    assert "Nothing found" in await search(world, world.member, "P300", forum, dates="2026-04-01..")


async def test_a_search_that_cannot_wait_for_the_index_says_so_and_a_chore_goes_on(world, monkeypatch):
    monkeypatch.setattr(finding, "CATCH_UP_SECONDS", -1)
    await world.start()
    await store_as_first_release(world, f"{world.member.id}:0", [("quince", "Yes."), ("medlar", "No.")])
    assert "still being indexed" in await search(world, world.member, "quince")
    assert int((await world.stored())[f"index:{world.member.id}:0"]["turns"]) == 2


@pytest.mark.parametrize("erased", ["topic", "person"])
async def test_an_erasure_leaves_no_word_in_the_index_and_the_rest_is_still_found(world, erased):
    forum = world.group(forum=True)
    await world.start()
    one, two = forum.create_topic("One"), forum.create_topic("Two")
    await say(world, world.member, "zq81 fruit", chat=forum, topic=one)
    await say(world, world.admin, "sloe fruit", chat=forum, topic=one)
    await say(world, world.admin, "medlar fruit", chat=forum, topic=two)
    await search(world, world.admin, "fruit", forum, topic=one)
    assert "zq81" in str((await world.stored())[f"index:{forum.id}:{one}:0"])
    if erased == "topic":
        await world.press(world.admin, await world.ask(world.admin, "/forget", forum, topic=one), "Delete")
    else:
        await erase_person(world, world.member)
    stored = await world.stored()
    assert "zq81" not in str({key: value for key, value in stored.items() if not key.startswith("history")})
    assert int(stored["space"]["bot:0:all"]) == sum(
        len("".join(value).encode()) for key, value in stored.items() if key.startswith("history:")
    )
    found = await search(world, world.admin, "fruit", forum)
    assert "zq81" not in found and "medlar" in found and ("sloe" in found) == (erased == "person")


async def test_the_index_counts_toward_the_caps_and_goes_with_retention(world):
    await world.start()
    await say(world, world.member, "zq81")
    await search(world, world.member, "zq81")
    stored = await world.stored()
    history = len("".join(stored[f"history:{world.member.id}:0"]).encode())
    assert int(stored["space"][f"user:{world.member.id}:all"]) > history
    assert not [name for name in stored["space"] if name.endswith("files")]
    await world.redis.hset(f"{world.prefix}conversation:{world.member.id}:0", "active", 1)
    await world.restart(RETENTION_DAYS=30)

    async def gone():
        return "zq81" not in str(stored := await world.stored()) and "space" not in stored

    await eventually(gone)


async def test_turns_that_are_erased_while_they_are_being_indexed_stay_out(world, monkeypatch):
    place, in_thread = Place.private_chat(5), index.in_thread
    await store_as_first_release(world, place.key, [("zq81", "Yes."), ("medlar", "No.")])
    async with open_database(
        world.environment["REDIS_URL"], world.telegram.bot_id, lua=FEATURE.storage.lua
    ) as database:

        async def erase_first(*arguments):
            await database.run(*conversations.erase(place))
            return await in_thread(*arguments)

        monkeypatch.setattr(index, "in_thread", erase_first)
        assert await index.catch_up(database, place, 60) is None
    assert "zq81" not in str(await world.stored())


async def test_the_tool_is_small_and_when_it_is_off_nothing_is_indexed(world):
    described = [search_history.name, search_history.description, search_history.parameters]
    assert len(json.dumps(described)) < 260
    await world.start()
    await world.ask(world.admin, "/tools off search_history")
    await store_as_first_release(world, f"{world.admin.id}:0", [("quince", "Yes.")] * 60)
    assert "search_history" not in (await request_for(world, world.admin)).tools
    assert not [key for key in await world.stored() if key.startswith("index")]


async def test_terms_that_share_a_bucket_stay_apart_in_stretches_that_no_batch_lines_up_with(
    world, monkeypatch
):
    monkeypatch.setattr(index, "BUCKETS", 1)
    monkeypatch.setattr(index, "STRETCH_ENTRIES", 7)
    await world.start()
    said = ["1.5", "125", "11.5", "1-5", "quince " * 300, "榅桲", *["nothing"] * 5]
    await store_as_first_release(world, f"{world.member.id}:0", [(text, "Yes.") for text in said * 2])
    for query, wanted in (("125", ["125"]), ("12", []), ("quinces", ["quince"]), ("榅桲", ["榅桲"])):
        assert re.findall(r"\] Mel: …?(\S+)", await search(world, world.member, query)) == wanted * 2
    assert re.findall(r"\] Mel: (\S+)", await search(world, world.member, "1.5"))[:2] == ["1.5"] * 2


async def test_the_index_is_about_as_large_as_its_history(world):
    async with open_database(
        world.environment["REDIS_URL"], world.telegram.bot_id, lua=FEATURE.storage.lua
    ) as database:
        await benchmark.fill(database, benchmark.Speech(), 500)
        await index.catch_up(database, benchmark.PLACE, 60)
        history, indexed = [await benchmark.megabytes(database, f"{k}:*") for k in ("history", "index")]
    assert indexed < 1.5 * history


async def test_a_restored_backup_of_the_first_release_is_searched_at_once_and_forgotten_whole(world):
    sample = json.loads((SAMPLES / "format-1.json").read_bytes())
    cast(world)
    world.telegram.updates._ids = itertools.count(800_000_001)
    (file := world.folder / "sample.json").write_text(json.dumps(sample | {"bot": world.telegram.bot_id}))
    await command(world, "restore", file)
    world.model.respond = lambda request: "Noted."
    await world.start()
    await world.idle()
    assert "Mel: My word is 榅桲." in await search(world, world.member, "榅桲")
    await world.press(world.member, await world.ask(world.member, "/forget"), "Delete")
    assert "榅" not in str(await world.stored())


async def test_the_best_answer_comes_whole_where_there_is_room(world):
    await world.start()
    table = "\n".join(f"| Pump {number} | quiet |" for number in range(40))
    await store(world, f"{world.member.id}:0", [Question("Pumps…"), Reply(table)])
    assert (await search(world, world.member, "pumps")).endswith(f"You: {' '.join(table.split())}")


async def test_a_turn_that_is_cut_says_so_and_can_be_read_whole(world):
    await world.start(CONTEXT_TOKENS=200_000, WINDOW_TOKENS=150_000)
    table = "\n".join(f"| Pump {number} | quiet |" for number in range(5000))
    await store(world, f"{world.member.id}:0", [Question("Pumps?"), Reply(table)])
    await world.ask(world.member, "/new")
    found, parts = await search(world, world.member, "pumps"), []
    while address := re.search(r'"(turn:.+?)"', found):
        _, _, rest = (await search(world, world.member, address[1])).partition("\n")
        part, _, found = rest.partition("\n[It goes on")
        parts.append(part)
    assert "".join(parts) == f"Mel: Pumps?\nYou: {table}" and len(parts) > 1
    for wrong in ("0-1", "0-999", "7-0", "0-0-999"):
        assert "No such turn" in await search(world, world.member, f"turn:{wrong}")


async def test_it_says_how_many_matches_it_had_no_room_for(world):
    await world.start(WINDOW_TOKENS=4000)
    turn = [Question("Pumps? " + "word " * 100), Reply("Pumps. " + "word " * 200)]
    await store(world, f"{world.member.id}:0", turn * 8)
    await world.ask(world.member, "/new")
    found = await search(world, world.member, "pumps")
    assert f"No room for {8 - found.count('Mel: ')} more" in found
