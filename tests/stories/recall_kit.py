"""What the stories about earlier turns share."""

import json

from agent.context import clock
from agent.transcript import dumps
from tests.stories.world import calls, untimed


async def use(world, person, tool, chat=None, topic=None, **arguments):
    """What the model reads of that call."""
    world.model.script(calls(tool, **arguments), "Done.")
    await world.ask(person, "Please", chat, **({"topic": topic} if topic else {}))
    return untimed(world.model.requests[-1].last)


async def search(world, person, query, chat=None, **arguments):
    return await use(world, person, "search_history", chat, query=query, **arguments)


async def say(world, person, question, answer="Noted.", chat=None, **options):
    world.model.script(answer)
    return await world.ask(person, question, chat, **options)


def set_day(monkeypatch, day):
    monkeypatch.setattr(clock, "now", lambda zone: f"Monday {day} 12:00 UTC+00:00")


async def store(world, conversation, entries):
    await world.redis.rpush(f"{world.prefix}history:{conversation}", *(dumps([e])[1:-1] for e in entries))


async def store_as_first_release(world, conversation, pairs, **record):
    """Its questions have no time, and no id of their own or of their author."""
    entries = []
    for question, answer in pairs:
        asked = question if isinstance(question, dict) else {"text": question}
        entries += [asked | {"kind": "question"}, {"text": answer, "kind": "reply"}]
    await world.redis.rpush(f"{world.prefix}history:{conversation}", *map(json.dumps, entries))
    if record:
        await world.redis.hset(f"{world.prefix}conversation:{conversation}", mapping=record)


async def erase_person(world, person):
    await world.press(world.admin, await world.ask(world.admin, f"/forget {person.id}"), "Delete")
    assert "I have deleted" in world.admin.chat.last.text


async def exported(world, person, chat=None):
    return (await world.ask(person, "/export", chat)).file.data.decode()


async def where(world, word):
    """The keys that hold it."""
    return sorted(key for key, value in (await world.stored()).items() if word in f"{key} {value}".lower())
