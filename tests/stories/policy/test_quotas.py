"""Daily caps, the reports of use, and alerts."""

import asyncio

import pytest

from tests.fakes.model import Fail, Say
from tests.stories.admin_kit import request_for
from tests.stories.world import calls

PRICED = {"MODEL": "gpt-4o", "OPENAI_API_KEY": "sk-test-123456"}  # $2.50 a million tokens in, $10 out


async def test_zero_means_none_for_someone_who_is_a_member_only_through_a_group(world):
    group, bob = world.group(), world.telegram.person("Bob")
    await world.start()
    await world.ask(world.admin, "/quota 0", group, reply_to=bob.say("Hello", group))
    assert "Your quota for today is used up" in (await world.ask(bob, "Hello", group)).text
    assert not world.model.requests
    await request_for(world, world.member, group)
    await world.ask(world.admin, f"/quota {bob.id} default")
    await request_for(world, bob, group)


async def test_a_users_cap_spans_chats_and_a_bot_admin_meets_only_the_others(world):
    group = world.group()
    await world.start(USER_DAILY_QUESTIONS=1)
    await world.ask(world.admin, f"/quota {group.id} 2")
    await request_for(world, world.member)
    assert "Your quota" in (await world.ask(world.member, "Hello", group)).text
    await request_for(world, world.admin, group)
    await request_for(world, world.admin, group)
    assert "This group's quota" in (await world.ask(world.admin, "Hello", group)).text
    await world.ask(world.admin, "/quota bot 3")
    assert "The bot's quota" in (await world.ask(world.admin, "Hello")).text


@pytest.mark.parametrize(
    ("cap", "settings"),
    [("3", {}), ("$0.026", PRICED), ("6000 tokens", {})],
    ids=["questions", "usd", "tokens"],
)
async def test_a_burst_over_two_bots_cannot_race_a_cap(world, cap, settings):
    for _ in range(2):
        await world.start(ALLOWED_USER_IDS="*", **settings)
    await world.ask(world.admin, f"/quota bot {cap}")
    gate = asyncio.Event()
    world.model.respond = lambda request: Say("Yes.", hold=gate, usage=(1500, 500))
    asked = [world.telegram.person().say("Well?") for _ in range(20)]
    await world.telegram.until(lambda: sum(bool(m.reply and "used up" in m.reply.text) for m in asked) == 17)
    gate.set()
    await world.idle()
    assert len(world.model.requests) == sum(message.reply.text == "Yes." for message in asked) == 3
    assert sum("80%" in text for text in world.admin.chat.texts) == 1


async def test_a_run_ends_when_its_own_steps_reach_the_cap(world):
    await world.start(**PRICED)
    step = calls("calculator", expression="1+1")
    step.usage = (400_000, 0)
    world.model.script(step)
    assert "Your quota" in (await world.ask(world.member, "Count")).text
    assert "1 / 100 questions, $1.00 / $1.00" in (await world.ask(world.member, "/usage")).text


async def test_usage_and_stats_show_the_true_cost(world):
    group = world.group()
    await world.start(**PRICED)
    world.model.script(Say("Yes.", usage=(100_000, 10_000)), Fail(400, "No."), Say("Yes.", usage=(700, 77)))
    await world.ask(world.member, "One", group)
    await world.ask(world.member, "Two")
    await world.ask(world.admin, "/settings default model second")
    await world.ask(world.member, "Three")
    assert (await world.ask(world.member, "/usage", group)).text == (
        "Today\nYou: 3 / 100 questions, $0.35 / $1.00, 777 / 2,000,000 unpriced tokens\n"
        "Group: 1 / 500 questions, $0.35 / $3.00, 0 / 5,000,000 unpriced tokens"
    )
    stats = (await world.ask(world.admin, "/stats")).text
    for words in ("3 questions, $0.35, 777", "People: 1. Groups: 1.", "100700 in", "Errors: 1", "on average"):
        assert stats.count(words) == 2


async def test_quota_shows_finite_defaults_and_explains_itself(world):
    await world.start(ALLOWED_USER_IDS="*")
    assert "The whole bot: 5,000 questions, $10.00" in (await world.ask(world.admin, "/quota")).text
    for text in ("5", "user -1", "user 1.5", "user $5 tokens", "user 0,5 usd", "everyone 5"):
        assert (await world.ask(world.admin, f"/quota {text}")).text.startswith("To change a cap")
    assert "A member: 100 questions, $0.50" in (await world.ask(world.admin, "/quota User 0.5 USD")).text
    assert "A member: ∞ questions, $0.50" in (await world.ask(world.admin, "/quota user unlimited")).text


async def test_admins_get_one_private_alert_for_a_refused_key_and_one_for_credit(world):
    group = world.group()
    await world.start()
    for failure in (Fail(401, "Bad key."), Fail(402, "Insufficient credits.")):
        world.model.script(failure, failure)
        await world.ask(world.member, "Hello")
        await world.ask(world.member, "Hello", group)
    key, credit = world.admin.chat.texts
    assert "API key" in key and "credit" in credit


async def test_a_refused_key_is_reported_even_when_the_fallback_answers(world):
    await world.start(FALLBACK_MODEL="second")
    world.model.script(Fail(401, "Bad key."), "Hello.")
    assert (await world.ask(world.member, "Hi")).text.startswith("Hello.")
    assert "first refused the API key" in world.admin.chat.last.text
