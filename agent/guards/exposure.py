"""Whose words the model has before it, beside the asker's. `agent.steering` draws the consequences."""

from collections.abc import Sequence

from agent.context import window
from agent.transcript import Entry, Summary, Turn, last_turn, turns
from agent.trust import Trust, mixed


def in_view(transcript: Sequence[Entry], history: int) -> Trust:
    """Whose words are in the last turn, and in all that a request may carry of others in `history` tokens."""
    summary_trust, found = _unsummarised(transcript)
    last = last_turn(transcript)
    trusts = [summary_trust, read_in(last)]
    for turns_back, turn in enumerate(reversed(window.earlier_turns(found))):
        trust = read_in(turn)
        if not turn.question.same_asker(last.question):
            trust = mixed(trust, "unknown")
        if turns_back and history >= 0:  # the turn before is shortened, but never left out
            question, *_, answer = window.past(turn, 0)  # the least that it takes
            history -= window.size([question, answer])
        if history < 0 and trust != "model":
            trust = "unknown"  # the turn is out of view, but later answers may quote it
        trusts.append(trust)
    return mixed(*trusts)


def retold(entries: Sequence[Entry]) -> Trust:
    """Whose words a summary of all but the last turn has. It keeps open requests, other people's too."""
    summary_trust, found = _unsummarised(entries)
    earlier = window.earlier_turns(found)
    shared: Trust = "unknown" if any(turn.question.author for turn in earlier) else "model"
    return mixed(summary_trust, shared, *map(read_in, earlier))


def _unsummarised(transcript: Sequence[Entry]) -> tuple[Trust, list[Turn]]:
    """The trust of the latest summary, and the turns after it."""
    text, start = window.unsummarised(transcript)
    summary = transcript[start - 1] if text else None
    trust = summary.trust if isinstance(summary, Summary) else "model"
    return trust, turns(transcript[start:])


def read_in(turn: Turn) -> Trust:
    """Whose words the turn's question and results hold."""
    results = (result.trust for step in turn.steps for result in step.results.values())
    return mixed("outside" if turn.question.images else turn.question.trust, *results)
