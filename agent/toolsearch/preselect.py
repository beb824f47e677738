"""Guesses which tools a turn will need. It reads only the transcript, so a resumed turn gets the same."""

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


def likely_tools(
    index: Index, transcript: Sequence[Entry], instructions: str, matches: int
) -> tuple[str, list[str]]:
    """Return the words of the question, and the names of tools with the likeliest first."""
    turn, *earlier = _latest_turns(transcript)
    question = question_words(turn)
    matching = index.best(question, matches)
    if turn.remarks:
        matching = _interleaved(index.best(turn.remarks[-1].text[:QUESTION_CHARS], 2), matching)

    # A follow-up may say no more than "and tomorrow?", or "yes".
    from_earlier = [name for past in earlier for name in _used(index, past)]
    if earlier and not from_earlier:
        from_earlier = index.best(question_words(earlier[0]), 2)

    last_reply = [step.reply.text for step in turn.steps[-1:]]
    results = [result.text for step in reversed(turn.steps) for result in step.results.values()]
    read_of = _named(index, [*last_reply, *results, instructions])

    asked_for = _named(index, [question, turn.question.text])
    guesses = _interleaved(read_of, from_earlier, matching[2:])
    names = [*_used(index, turn), *asked_for, *matching[:2], *guesses]
    return question, list(dict.fromkeys(names))


def _used(index: Index, turn: Turn) -> list[str]:
    """Return the tools that the turn has called or found, the latest first."""
    names: list[str] = []
    for step in reversed(turn.steps):
        by_call = []
        for call in step.reply.calls:
            if call.id not in step.results:
                continue
            if call.tool in index.tools:
                by_call.append([call.tool])
            else:
                by_call.append(finder.found_by(call, step.results[call.id], index))
        names += _interleaved(*by_call)
    return names


def _named(index: Index, texts: Iterable[str]) -> list[str]:
    """Return the tools that the texts name, unless the name is a plain word that may be there by chance.

    A model that is held to a grammar can call only what is listed, so each tool that it reads of must be.
    """
    names = finder.mentioned("\n".join(text[:READ_CHARS] for text in texts)[:READ_CHARS], index)
    return [name for name in names if not (name.isalpha() and name[1:].islower())][:MAX_NAMED]


def _interleaved(*rankings: Sequence[str]) -> list[str]:
    """Merge rankings, with the best of each before the second of any."""
    return [name for name in chain.from_iterable(zip_longest(*rankings)) if name]


def question_words(turn: Turn) -> str:
    """Return the question and the remarks on it, or both ends of them if they are long."""
    words = turn.question.own_words.strip() or turn.question.text
    words = "\n".join([words, *(remark.text for remark in turn.remarks)])
    long = len(words) > 2 * QUESTION_CHARS
    return f"{words[:QUESTION_CHARS]} {words[-QUESTION_CHARS:]}" if long else words


def _latest_turns(transcript: Sequence[Entry]) -> list[Turn]:
    """Return the last few turns, the last one first."""
    found = [last_turn(transcript)]
    with suppress(ValueError):  # there is no earlier one
        while len(found) <= EARLIER_TURNS:
            transcript = transcript[: last_opening(transcript)]
            found.append(last_turn(transcript))
    return found
