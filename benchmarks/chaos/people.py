"""What the people of a chaos run do, and the model that answers them."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass

from tests.fakes.telegram import Message
from tests.stories.world import calls

PATIENCE_SECONDS = 90  # for a person's answers, before they ask on; and at the end, for the queues to drain
OPTIONS = ["red", "green", "blue"]
WORDS = re.compile(r"(buy|say|pick|also) (\d+)( please)?")


@dataclass
class Exchange:
    """A question, and what its asker did about it afterwards."""

    message: Message
    remark: Message | None = None
    choice: str = ""

    @property
    def words(self):
        return self.message.text.removeprefix("/ask ")

    def ends_with(self, text):
        """A remark that is taken in has the last word."""
        said = [f"{self.words} {self.choice}".strip(), *([self.remark.text] if self.remark else [])]
        return text.startswith(("⚠️", *(f"Done: {words}." for words in said)))

    def endings(self, message=None):
        replies = (message or self.message).replies
        return [m for m in replies if not (m.deleted or m.buttons) and self.ends_with(m.text)]

    @property
    def taken_in(self):
        """By the card's history, since an error may end the turn that took it."""
        signs = (f"Done: {self.remark.text}.", f"↪️ {self.remark.text}\n") if self.remark else ()
        return any(sign in v.text for m in self.endings() for v in m.versions for sign in signs)

    @property
    def settled(self):
        return self.endings() and (not self.remark or self.taken_in or self.endings(self.remark))


def model(request):
    """It calls by the count of results alone, so it is the bot that must keep it from paying twice."""
    start = max(at for at, message in enumerate(request.messages) if message.role == "user")
    *_, said = WORDS.finditer(request.messages[start].text)
    results = [message.text for message in request.messages[start:] if message.role == "tool"]
    if said[1] == "buy" and len(results) < 2:
        return calls(("look_up", "pay")[len(results)], "Next.", item=said[2])
    if said[1] == "pick":
        return (
            f"Done: {said[0]} {results[0]}." if results else calls("ask_user", question="?", options=OPTIONS)
        )
    return f"Done: {said[0]}."


async def act(person, rng, numbers, exchanges):
    """One round: up to three questions at once, so that their order is at stake, or one with a sequel."""

    def ask(verb):
        exchanges.append(exchange := Exchange(person.say(f"/ask {verb} {next(numbers)}")))
        return exchange

    def offer():
        return next((m for m in last.message.replies if m.buttons == OPTIONS and not m.deleted), None)

    kind = rng.choice(["burst", "burst", "edit", "remark", "pick"])
    for _ in range(rng.randint(1, 3) if kind == "burst" else 1):
        last = ask("pick" if kind == "pick" else rng.choice(["buy", "say"]))
    with suppress(AssertionError):
        if kind == "edit":
            await asyncio.sleep(rng.random() / 10)
            person.edit(last.message, f"{last.message.text} please")
        elif kind == "remark":
            await person.chat.until(lambda: last.message.replies, PATIENCE_SECONDS)
            last.remark = person.say(f"also {next(numbers)}")
        elif kind == "pick":
            last.choice, typed = rng.choice(OPTIONS), rng.random() < 0.5
            await person.chat.until(lambda: offer() or last.endings(), PATIENCE_SECONDS)
            if offer() and typed:
                person.say(last.choice)
            elif card := offer():
                for label in (last.choice, OPTIONS[0]):  # only the first press may count
                    person.press(card, label)
        return await person.chat.until(lambda: last.settled, PATIENCE_SECONDS)
