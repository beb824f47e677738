"""Questions that wait: behind others, or through an outage."""

import time

from tests.stories.admin_kit import hold, reply_to, request_for
from tests.stories.world import untimed


async def test_each_asker_sees_a_notice_that_becomes_the_answer_within_the_flood_budget(paced_world):
    world = paced_world
    group = world.group()
    await world.start()
    _, gate = await hold(world, world.member, chat=group)
    world.model.respond = lambda request: f"For {untimed(request.last)}"
    asked = [world.telegram.person(name).say(world.addressed("Me?", group), group) for name in ("Al", "Bo")]
    await world.telegram.until(lambda: all(message.reply for message in asked))
    assert [m.reply.text for m in asked] == [f"⏳ Waiting. Questions ahead of this one: {n}" for n in (1, 2)]
    gate.set()
    await world.idle()
    assert group.texts == ["The end.", "For Al: Me?", "For Bo: Me?"]
    assert not world.telegram.refusals


async def test_a_chat_neither_queues_without_bound_nor_holds_up_another(world):
    group = world.group()
    await world.start()
    await hold(world, world.member, chat=group)
    people = [world.telegram.person() for _ in range(4)]
    asked = [person.say(world.addressed("Me?", group), group) for person in people for _ in range(11)]
    await world.telegram.until(lambda: all(message.reply for message in asked))
    waiting = [message.sender for message in asked if "Waiting" in message.reply.text]
    assert [waiting.count(person) for person in people] == [10, 10, 9, 0]
    assert "Too many" in asked[-1].reply.text
    clearing = [world.member.say(world.addressed("/new", group), group) for _ in range(32)]
    await world.telegram.until(lambda: clearing[-1].reply)
    assert [m.reply and m.reply.text[:8] for m in clearing] == [None] * 30 + ["Too many"] * 2
    assert await world.redis.llen(f"{world.prefix}turns:lane:{group.id}:0") == 60
    world.model.script("At once.")
    card = await reply_to(world, world.member, "And here?")
    await world.telegram.until(lambda: card.text == "At once.")


async def test_stop_takes_back_ones_own_waiting_question(world):
    group, bob = world.group(), world.telegram.person("Bob")
    await world.start()
    card, gate = await hold(world, world.member, chat=group)
    notice = await reply_to(world, bob, "Me?", group)
    assert (await reply_to(world, bob, "/stop", group)).text == "Stopped."
    gate.set()
    await world.idle()
    assert (card.text, notice.text, len(world.model.requests)) == ("The end.", "⏹ Stopped.", 1)


async def test_after_a_long_outage_the_bot_asks_before_it_answers(world):
    old = world.member.say("Is it raining?", date=int(time.time()) - 7200)
    await world.start()
    await world.idle()
    offer = old.reply
    assert offer.buttons == ["Answer it"] and not world.model.requests
    assert "raining" not in (await request_for(world, world.member)).text
    world.model.script("No.")
    await world.press(world.member, offer, "Answer it")
    assert (untimed(world.model.requests[-1].last), old.reply.text) == ("Is it raining?", "No.")
