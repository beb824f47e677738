"""Which tools a turn is likely to need. The transcript alone decides, so a resumed turn gets the same."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, zip_longest

from agent.toolsearch import finder
from agent.toolsearch.index import Index
from agent.transcript import Entry, Turn, last_opening, last_turn

MAX_NAMED = 5
QUESTION_CHARS = 600  # from each end
READ_CHARS = 30_000  # of what may name a tool
EARLIER_TURNS = 2


def need(index: Index, transcript: Sequence[Entry], instructions: str, matches: int) -> tuple[str, list[str]]:
    """What was asked, and the tools' names with the likeliest first."""
    turn, *earlier = _latest_turns(transcript)
    question = asked(turn)
    matching = index.best(question, matches)
    if turn.remarks:
        matching = _in_turns(index.best(turn.remarks[-1].text[:QUESTION_CHARS], 2), matching)
    # A follow-up may say no more than "and tomorrow?", or "yes".
    before = [name for past in earlier for name in _used(index, past)]
    before += index.best(asked(earlier[0]), 2) if earlier and not before else []
    results = (result.text for step in reversed(turn.steps) for result in step.results.values())
    tried = (step.reply.text for step in turn.steps[-1:])
    told = _named(index, [*tried, *results, instructions])
    guesses = _in_turns(told, before, matching[2:])
    names = [*_used(index, turn), *_named(index, [question, turn.question.text]), *matching[:2], *guesses]
    return question, list(dict.fromkeys(names))


def _used(index: Index, turn: Turn) -> list[str]:
    """What it called or found, the latest first."""
    names: list[str] = []
    for step in reversed(turn.steps):
        ranked = [
            [call.tool] if call.tool in index.tools else finder.found_in(result.text, index)
            for call in step.reply.calls
            if (result := step.results.get(call.id))
        ]
        names += _in_turns(*ranked)
    return names


def _named(index: Index, texts: Iterable[str]) -> list[str]:
    """A model that is held to a grammar can call only what is listed, so whatever it reads of must be.

    A name that is a plain word is there by chance.
    """
    names = finder.mentioned("\n".join(text[:READ_CHARS] for text in texts)[:READ_CHARS], index)
    return [name for name in names if not (name.isalpha() and name[1:].islower())][:MAX_NAMED]


def _in_turns(*rankings: Sequence[str]) -> list[str]:
    """The best of each before the second of any."""
    return [name for name in chain.from_iterable(zip_longest(*rankings)) if name]


def asked(turn: Turn) -> str:
    words = turn.question.own_words.strip() or turn.question.text
    words = "\n".join([words, *(remark.text for remark in turn.remarks)])
    long = len(words) > 2 * QUESTION_CHARS
    return f"{words[:QUESTION_CHARS]} {words[-QUESTION_CHARS:]}" if long else words


def _latest_turns(transcript: Sequence[Entry]) -> list[Turn]:
    """The last one first."""
    found = [last_turn(transcript)]
    with suppress(ValueError):  # there is no earlier one
        while len(found) <= EARLIER_TURNS:
            transcript = transcript[: last_opening(transcript)]
            found.append(last_turn(transcript))
    return found
