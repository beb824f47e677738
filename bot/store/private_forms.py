"""The groups in which a person's forms wait, so that what they type in private finds them."""

import math

from bot.ask import Ask
from bot.chat import Place
from bot.records import dump
from bot.store.ops import Op, Write, records

KEYS = {"form:CHAT": "the groups whose forms this person fills in here; until the last of those waits ends"}


def expect(ask: Ask, until: float) -> list[Write]:
    key = _key(ask.author.id)
    return [("SADD", key, dump(ask.place)), ("EXPIREAT", key, math.ceil(until))]


def drop(ask: Ask) -> Write:
    return ("SREM", _key(ask.author.id), dump(ask.place))


def expected(person: int) -> Op[list[Place]]:
    return records(Place, ("SMEMBERS", _key(person)))


def _key(person: int) -> str:
    return f"form:{person}"
