"""Fills a running bot's Redis with what long use leaves, through the store's own functions."""

import time
from contextlib import asynccontextmanager

from agent import summary
from agent.transcript import Call, Question, Reply, Result, Usage
from benchmarks.speed.bots import CHEAPEST_CALLS
from benchmarks.speed.stage import SENTENCE, SUMMARY, THOUGHT, question_text
from bot.ask import Ask, Content
from bot.chat import Person, Place
from bot.run import state
from bot.store import conversations
from bot.store.database import open_database
from bot.store.embedded.server import running_server

ROOM = 12_000  # about what a default request has. Turns this short fall due by their count long before.
TURN = [
    Question(question_text(0)),
    Reply(THOUGHT, (Call("call_0", "calculator", CHEAPEST_CALLS["calculator"]),), model="scripted"),
    Result("call_0", "42"),
    Reply(SENTENCE, model="scripted", usage=Usage(1500, 12)),
]


@asynccontextmanager
async def database_of(stage):
    url = await running_server(stage.home / "data")
    async with open_database(url, stage.telegram.bot_id, timeout=60) as database:
        yield database


def latest_turn(chat, index):
    place = Place.private_chat(chat)
    ask = Ask(str(chat), place, Person(chat, "Ann"), Content(TURN[0].text), time.time())
    run = state.Run(ask, "", time.time(), state.Done())
    return [conversations.mark_turn(place, index), *state.advance(run)[1]]


async def idle_chats(stage, count):
    """Each has had one turn."""
    async with database_of(stage) as database:
        for start in range(0, count, 500):
            writes = []
            for chat in range(10**9 + start, 10**9 + min(start + 500, count)):
                writes += [*conversations.append(Place.private_chat(chat), TURN), *latest_turn(chat, 0)]
            await database.run(*writes)


async def long_chats(stage, turns, count):
    """People whose chats have at least `turns` turns, with a summary made each time that one fell due.

    What follows the summary grows until the next, so the chats are spread evenly over that cycle.
    """
    covered, cycle, length = 0, [], 0  # `cycle` has the lengths of the history since the latest summary
    while True:
        length += len(TURN)
        if cut := summary.due(TURN * ((length - covered) // len(TURN)), ROOM):
            if cycle[0] >= turns * len(TURN):
                break
            covered, cycle = covered + cut, []
        cycle.append(length)
    people = [stage.telegram.person() for _ in range(count)]
    async with database_of(stage) as database:
        for number, person in enumerate(people):
            place, length = Place.private_chat(person.id), cycle[number * len(cycle) // count]
            await database.run(
                *conversations.append(place, TURN) * (length // len(TURN)),
                conversations.save_summary(place, SUMMARY, covered),
                *latest_turn(person.id, length - len(TURN)),
            )
    return people


async def at_rest(stage):
    """So much new data makes Redis rewrite its file, which is not what the row is about."""
    async with database_of(stage) as database:
        while True:
            await stage.quiet()
            if not (await database.client.info("persistence"))["aof_rewrite_in_progress"]:
                return
