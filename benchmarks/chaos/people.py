"""What the people of a chaos run do. They only ask: all other use is in tests/random_use."""

from contextlib import suppress

PATIENCE_SECONDS = 90  # for a person's answers, before they ask on; and at the end, for the queues to drain


def words(question):
    return question.text.removeprefix("/ask ")


def ends(question, text):
    return text.startswith(("⚠️", f"Done: {words(question)}."))


def endings(question):
    return [m for m in question.replies if not (m.deleted or m.buttons) and ends(question, m.text)]


async def act(person, rng, numbers, questions):
    """One round: up to three questions at once, so that their order is at stake. True if they ended."""
    for _ in range(rng.randint(1, 3)):
        last = person.say(f"/ask {rng.choice(['buy', 'say'])} {next(numbers)}")
        questions.append(last)
    with suppress(AssertionError):
        return await person.chat.until(lambda: endings(last), PATIENCE_SECONDS)
