"""All of a bot's keys at one instant, as plain values, so that any server can take them."""

import json
import re
from dataclasses import dataclass
from typing import Literal

from bot.store import upkeep
from bot.store.database import FORMAT, Database
from bot.store.ops import Words

WRITERS = {"string": "SET", "list": "RPUSH", "set": "SADD", "hash": "HSET", "zset": "ZADD"}
SCORE = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?(e[+-]?[0-9]{1,2})?")
WORDS_AT_ONCE = 1000  # even, to keep pairs together, and well within Lua's stack


@dataclass(frozen=True, slots=True)
class Key:
    name: str
    type: Literal["string", "list", "set", "hash", "zset"]
    ms_left: int  # -1 if it never expires
    words: list[str]  # as its writer takes them

    def __post_init__(self) -> None:
        """A script that fails halfway is not undone, so nothing may reach it that Redis would refuse."""
        count = len(self.words)
        if (
            not count
            or (self.type == "string" and count > 1)
            or (self.type in ("hash", "zset") and count % 2)
        ):
            raise ValueError(f"{self.name} has the wrong number of words")
        if self.type == "zset" and not all(SCORE.fullmatch(score) for score in self.words[::2]):
            raise ValueError(f"{self.name} has a score that is not a number")


async def _listed(database: Database) -> str:
    """Nothing where the script can find the keys itself, and so miss none that is made meanwhile."""
    (can_scan,) = await database.attempt(("can_scan",))
    return "" if can_scan else json.dumps([key async for key in upkeep.keys(database)])


async def take(database: Database) -> list[Key]:
    (found,) = await database.attempt(("snapshot", await _listed(database)))
    return sorted((Key(*key) for key in found), key=lambda key: key.name)


async def restore(database: Database, keys: list[Key], replace: bool, format: int = FORMAT) -> bool:
    """All at once. False if the bot has data there and `replace` is not set."""
    commands: list[Words] = [("make_room", int(replace), await _listed(database)), ("SET", "format", format)]
    for key in {key.name: key for key in keys}.values():
        for start in range(0, len(key.words), WORDS_AT_ONCE):
            commands.append((WRITERS[key.type], key.name, *key.words[start : start + WORDS_AT_ONCE]))
        if key.ms_left >= 0:
            commands.append(("PEXPIRE", key.name, key.ms_left))
    return bool((await database.attempt(*commands, replicated=True))[0])
