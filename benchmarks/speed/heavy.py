"""What one chat can ask for that takes much work. Each checks that the work was done."""

import random
import re
from functools import cache
from itertools import accumulate
from string import ascii_lowercase

from agent.transcript import Question, Reply
from benchmarks.speed import stored
from benchmarks.speed.rows import scaled
from benchmarks.speed.stage import PATIENCE_SECONDS, SUMMARY
from bot.chat import Place
from bot.features.search import UNFINISHED
from bot.store import conversations
from tests.fakes.model import Say

REQUEST, DONE = "Something heavy, please.", "All done."
MARKED_LINE = "- **a** `b` *c*\n"
DISTINCT_TURNS = 1000
CALLS_A_STEP = 10


@cache
def vocabulary():
    """The commonest first."""
    chance = random.Random(0)
    return ["".join(chance.choices(ascii_lowercase, k=chance.randint(3, 9))) for _ in range(30_000)]


def sentences(count):
    """Of twelve words, which are as unevenly common as a language's."""
    words = vocabulary()
    weights, chance = [*accumulate(1 / rank for rank in range(1, len(words) + 1))], random.Random(1)
    return [" ".join(chance.choices(words, cum_weights=weights, k=12)) + "." for _ in range(count)]


class Chat:
    """A private chat with a script of its own, beside those that the stage's model serves."""

    def __init__(self, stage):
        self.stage, self.person, self.turns = stage, stage.telegram.person(), 0
        self._lines, self._results = [], []
        self._others, stage.model.respond = stage.model.respond, self._respond

    def _respond(self, request):
        if not (request.tools and self._lines and REQUEST in request.text):
            return self._others(request)
        latest = max(n for n, message in enumerate(request.messages) if message.role != "tool")
        self._results += [message.text for message in request.messages[latest + 1 :]]
        return self._lines.pop(0)

    async def fill(self, turns):
        """With a history of one-tool turns, of which a summary covers all but the last."""
        place, said = Place.private_chat(self.person.id), sentences(2 * DISTINCT_TURNS)
        pairs = zip(said[::2], said[1::2], strict=True)
        entries = [entry for q, a in pairs for entry in (Question(q), *stored.TURN[1:-1], Reply(a))]
        writes, length = conversations.append(place, entries), turns * len(stored.TURN)
        last = length - len(stored.TURN)
        async with stored.database_of(self.stage) as database:
            for start in range(0, length, len(writes)):
                await database.run(*writes[: length - start])
            await database.run(
                conversations.save_summary(place, SUMMARY, last), *stored.latest_turn(self.person.id, last)
            )
        self.turns = turns
        await stored.at_rest(self.stage)

    async def ask(self, *lines, document=None, until=lambda message: DONE in message.text):
        """Gives the results of the calls, once the model has said the lines and such a message shows."""
        chat, self._lines, self._results = self.person.chat, list(lines), []
        before = len(chat.sent)
        if document:
            self.person.send("document", document, name="book.txt", caption=REQUEST)
        else:
            self.person.say(REQUEST)
        await chat.until(lambda: not self._lines and any(map(until, chat.sent[before:])), PATIENCE_SECONDS)
        return self._results

    async def export(self):
        """Gives the bytes of its files."""
        chat, size, missing = self.person.chat, 0, self.turns
        seen = len(chat.sent)
        self.person.say("/export")
        while missing > 0:
            message = (await chat.until(lambda seen=seen: chat.sent[seen:], PATIENCE_SECONDS))[0]
            data, seen = message.file.data, seen + 1
            size, missing = size + len(data), missing - data.count("❓".encode())
        return size


def reads(chat, size):
    """The upload, and then pages from all over it and searches, by turns."""
    book, words = "\n".join(sentences(scaled(125_000, size))).encode()[: scaled(9e6, size)], vocabulary()
    pages = range(1, len(book) // 20_000 + 50)[:: max(1, len(book) // 20_000 // 50)]
    asked = [
        each for n in range(50) for each in ({"page": pages[n]}, {"search": " ".join(words[n:2000:500])})
    ]
    calls = [("read_document", arguments) for arguments in asked]
    steps = [Say("I will read.", calls[n : n + CALLS_A_STEP]) for n in range(0, len(calls), CALLS_A_STEP)]

    async def work():
        results = await chat.ask(*steps, DONE, document=book)
        assert [bool(re.match(r"\[book.txt, page", text)) for text in results] == [True] * len(calls), results

    return f"{len(calls)} reads of a {len(book) / 1e6:.2g} MB file", work


def answer(chat, size):
    """Dense markup, first all at once and then streamed over five seconds."""
    text = (MARKED_LINE * 200_000)[: scaled(200_000, size)]

    async def work():
        for pace in (0, 5 / (len(text) / 16)):
            await chat.ask(Say(text, chunk=16, pace=pace), until=lambda message: message.file)
            assert chat.person.chat.last.file.data.decode().strip() == text.strip()

    return f"an answer of {len(text):,} characters", work


def chart(chat, size):
    chance, points = random.Random(2), scaled(1000, size)
    series = {word: [chance.randrange(1000) for _ in range(points)] for word in vocabulary()[:5]}
    call = ("draw_chart", {"kind": "line", "labels": [*map(str, range(points))], "series": series})

    async def work():
        await chat.ask(Say("I will draw.", [call]), DONE, until=lambda message: message.file)

    return f"a chart of {len(series) * points:,} points", work


def export(chat, _):
    return f"/export of {chat.turns:,} turns", chat.export


def search(chat, _):
    """For the commonest words. The history has no index yet, so it asks until all of it was searched."""
    call = ("search_history", {"query": " ".join(vocabulary()[:5])})

    async def work():
        found = UNFINISHED
        while UNFINISHED in found:
            (found,) = await chat.ask(Say("I will search.", [call]), DONE)
        assert vocabulary()[0] in found, found

    return f"a search in {chat.turns:,} turns", work
