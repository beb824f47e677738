"""The group in which a person's latest form waits, so that what they type in private finds it."""

import math

from bot.ask import Ask
from bot.chat import Place
from bot.records import dump, load
from bot.store.ops import Op, Write, reply

KEYS = {"form:CHAT": "the group whose form this person fills in here; until that wait ends at the latest"}


def expect(ask: Ask, until: float) -> Write:
    return ("SET", f"form:{ask.author.id}", dump(ask.place), "EXAT", math.ceil(until))


def expected(person: int) -> Op[Place | None]:
    return reply("GET", f"form:{person}").map(lambda stored: load(Place, stored) if stored else None)
