"""The short form of benchmarks/random_use.py."""

import re

import pytest

from bot.app import all_features
from tests.random_use.actions import ACTIONS
from tests.random_use.play import act, check, play_at_random, playing

BOT_ID = 7_100_000_000

pytestmark = pytest.mark.timeout(600)  # each wait has its own limit


async def test_every_command_and_button_has_an_action(redis_url, tmp_path):
    async with playing(0, redis_url, tmp_path, BOT_ID) as scene:
        scene.services.careless = False
        for action in ACTIONS:
            await act(scene, action, scene.as_admin)
            await check(scene)
    used = [*commands_sent(scene), *(press.data for press in scene.record.presses)]
    commands = ["/" + "|/".join([c.name, *c.aliases]) for feature in all_features() for c in feature.commands]
    buttons = [button.pattern for feature in all_features() for button in feature.buttons]
    assert [
        pattern for pattern in commands + buttons if not any(re.fullmatch(pattern, x) for x in used)
    ] == []


def commands_sent(scene):
    for chat in scene.telegram.chats.values():
        for message in [*chat.messages.values(), *chat.ephemeral.values()]:
            if message.reached_bot:
                yield from re.findall(r"^/\w+", message.text)


@pytest.mark.parametrize("seed", [1, 2])
async def test_random_use_keeps_every_invariant(redis_url, tmp_path, seed):
    async with playing(seed, redis_url, tmp_path, BOT_ID + seed) as scene:
        await play_at_random(scene, 180)
