"""Plays actions against a real bot, and checks the invariants as it goes.

The seed fixes what people do and how the model behaves. How two things race depends on the machine, so a
failure tells the whole story. That is also why Hypothesis does not drive this: to shrink a failure it must
replay it exactly, hundreds of times, and each time would take a new bot.
"""

from contextlib import asynccontextmanager
from dataclasses import replace

from tests.random_use.actions import ACTIONS
from tests.random_use.invariants import INVARIANTS
from tests.random_use.scene import staged

ROUND = 15  # actions between two checks. Slow requests last no longer than their round


class Breach(AssertionError):
    pass


@asynccontextmanager
async def playing(seed, redis_url, folder, bot_id):
    async with staged(seed, redis_url, folder, bot_id) as scene:
        try:
            yield scene
        except Exception as error:
            lanes = {key: jobs for key, jobs in (await scene.world.stored()).items() if ":lane:" in key}
            (folder / "chats.txt").write_text(f"{everything_shown(scene)}\n\n{lanes}\n")
            story = "\n".join(scene.record.story)
            what = str(error) if isinstance(error, AssertionError) else repr(error)
            where = f"Seed {seed} fails. Its chats and logs are in {folder}."
            raise Breach(f"{story}\n\n{where}\n{what}") from error


async def act(scene, action, spot):
    scene.record.story.append(f"{action.__name__}: {spot}")
    await action(scene, spot)
    await scene.settle()


async def check(scene):
    scene.record.story.append("all work ends")
    await scene.finish()
    breaches = [f"{each.__name__}: {breach}" for each in INVARIANTS for breach in dict.fromkeys(each(scene))]
    if breaches:
        raise Breach("\n".join(breaches))


async def play_at_random(scene, count):
    """People mostly stay where they are, since that is where features meet."""
    rng, spot = scene.rng, scene.any_spot()
    for number, action in enumerate(rng.choices([*ACTIONS], [*ACTIONS.values()], k=count), 1):
        if rng.random() < 0.2:
            spot = scene.any_spot()
        elif not spot.chat.person and rng.random() < 0.25:
            spot = replace(spot, person=rng.choice(scene.people))
        await act(scene, action, spot)
        if number % ROUND == 0 or number == count:
            await check(scene)


def everything_shown(scene):
    lines = []
    for chat in scene.telegram.chats.values():
        lines.append(repr(chat))
        for message in sorted([*chat.messages.values(), *chat.ephemeral.values()], key=first_shown):
            lines.append(f"  {message}")
            lines += [f"      before: {old.text[:300]!r} {old.buttons}" for old in message.versions[:-1]]
    return "\n".join(lines)


def first_shown(message):
    return message.versions[0].time
