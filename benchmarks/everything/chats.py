"""Driving a real bot process through the fake Telegram."""

import signal
from contextlib import asynccontextmanager

from benchmarks.everything.inputs import Sample
from benchmarks.everything.scene import ANSWER, PATIENCE_SECONDS, expect
from benchmarks.speed.bots import family
from bot.chat import Place
from tests.fakes.model import Say
from tests.fakes.telegram import Flood
from tests.fakes.telegram.flood import Budget
from tests.stories.world import calls, eventually

CALLS_A_STEP = 10


async def serve(scene, **settings):
    """Have a bot with these settings running."""
    if scene.bot and scene.bot_settings == settings:
        return
    if scene.bot:
        await scene.bot.end(signal.SIGTERM)
    else:
        scene.telegram.before.append(lambda call: scene.telegram.flood or _rest(scene, call))
    await scene.start_bot(**settings)
    if settings:  # /reload answers once the tools' sources have started
        await say(scene, scene.admin, "/reload")


async def _rest(scene, call):
    """Refill the chat's flood budget, so that each case begins with all of it."""
    if chat := scene.telegram.chats.get(call.params.get("chat_id")):
        chat.budget = Budget(chat.type == "private")
        await scene.redis.delete(f"{scene.prefix}pace:{chat.id}")


@asynccontextmanager
async def timed(scene):
    """Under Telegram's flood limits, until the last thing is shown. The CPU time includes later chores."""
    telegram = scene.telegram
    telegram.calls.clear()
    telegram.refusals.clear()
    telegram.flood = Flood()
    try:
        async with scene.timed(lambda: family(scene.bot.process.pid)) as began:
            yield
            await scene.idle(PATIENCE_SECONDS)
    finally:
        telegram.flood = None
    assert not telegram.refusals, telegram.refusals[0].description
    if shown := [call for call in telegram.calls if call.method.startswith(("send", "edit"))]:
        scene.timing.seconds = shown[-1].time - began
        await _rest(scene, shown[-1])


def seen(chat, since=0):
    """The bot's texts, with those of its files."""
    return "\n".join(
        message.text + (message.file.data.decode(errors="replace") if message.file else "")
        for message in chat.sent[since:]
    )


async def say(scene, person, text, chat=None, **options):
    before = len((chat or person.chat).sent)
    person.say(scene.addressed(text, chat), chat, **options)
    await scene.idle(PATIENCE_SECONDS)
    return seen(chat or person.chat, before)


async def call_for_each(scene, person, tool, arguments):
    each = [(tool, one) for one in arguments]
    scene.lines += [Say(calls=each[n : n + CALLS_A_STEP]) for n in range(0, len(each), CALLS_A_STEP)]
    expect(ANSWER, await say(scene, person, "Please"))


async def regular(scene, s):
    """Someone with a long history, and memories, reminders and pins. Cases share them, by size."""
    if not (known := scene.regulars.get(s.scale)):
        person, old = scene.telegram.person(), Sample(s.random.random(), s.scale)
        await scene.store_history(Place.private_chat(person.id), old)
        facts = [f"{old.secret} {old.words(20)}" for _ in range(old.count(1, 39, "facts", most=39))]
        await call_for_each(scene, person, "remember", [{"fact": fact} for fact in facts])
        await call_for_each(
            scene, person, "set_reminder", [{"text": f, "when": "0 8 1 7 *"} for f in facts[:24]]
        )
        for number, fact in enumerate(facts[:10]):
            person.send("document", fact.encode(), caption="/pin", name=f"{old.secret}-{number}.txt")
            await scene.idle(PATIENCE_SECONDS)
        scene.lines.append(calls("search_history", query=old.secret))  # which has the history indexed
        await say(scene, person, old.needle)
        known = scene.regulars[s.scale] = person, old
    person, old = known
    s.secret, s.label = old.secret, old.label
    return person


async def fall_due(scene, lane):
    """Gives once this timer, which does not repeat, has fired."""
    key = f"{scene.prefix}chores:due"
    await scene.redis.zadd(key, {lane: 0}, xx=True)
    await scene.redis.xadd(f"{scene.prefix}signals", {"name": "chores"})

    async def fired():
        return await scene.redis.zscore(key, lane) is None

    await eventually(fired, PATIENCE_SECONDS)
