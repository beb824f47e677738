"""Checking a model's reply before it is stored. One that cannot be used gets a `problem`, for it to mend."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent import answers, results
from agent.context import window
from agent.context.excerpts import without_cut_notes
from agent.model import Piece
from agent.text import well_formed
from agent.tool import Tool
from agent.transcript import Delta, Reply, Restart, Turn, dumps, loads

# Calls past MAX_CALLS are refused, and hundreds of refusals would fill the context.
MAX_KEPT_CALLS = 2 * results.MAX_CALLS


@dataclass
class ReplyChecker:
    """Sees each piece of one reply, since the deltas tell whether the model called its text a thought."""

    turn: Turn
    tools: Sequence[Tool]
    labelled_thought: bool = False

    def check(self, piece: Piece) -> Piece:
        if isinstance(piece, Delta):
            if piece.channel == "thought":
                self.labelled_thought = True
        elif isinstance(piece, Restart):
            self.labelled_thought = False
        else:
            return self._checked(piece)
        return piece

    def _checked(self, reply: Reply) -> Reply:
        if reply.calls:
            reply = replace(reply, purpose=answers.purpose(reply, self.tools, self.labelled_thought))
        reply = replace(
            reply,
            text=_without_notes(well_formed(reply.text), self.turn),
            reasoning=well_formed(reply.reasoning),
            calls=reply.calls[:MAX_KEPT_CALLS],
        )
        reply = _storable(reply)
        if reply.problem:
            return replace(reply, calls=())
        return _checked_calls(reply, self.turn) if reply.calls else _checked_answer(reply, self.turn)


def _without_notes(text: str, turn: Turn) -> str:
    """The text without the notes to the model that it has copied."""
    settled = (result for step in turn.steps for result in step.results.values())
    refusals = [result.text for result in settled if not result.began]
    kept = without_cut_notes(text)
    for note in [*window.notes(turn), *refusals, results.UNKNOWN_OUTCOME]:
        kept = kept.replace(note, "")
    return text if kept == text else kept.strip()


def _storable(reply: Reply) -> Reply:
    """An entry that cannot be read back would break its conversation for good."""
    try:
        json.dumps([call.arguments for call in reply.calls], allow_nan=False)
        loads(dumps([reply]))
    except (ValueError, RecursionError):
        problem = "The arguments of your call are not plain JSON." if reply.calls else reply.problem
        return replace(reply, calls=(), opaque=None, problem=well_formed(problem))
    return reply


def _checked_calls(reply: Reply, turn: Turn) -> Reply:
    if reply.cut_off:
        return replace(reply, calls=(), problem="Your call was cut off. Send it again, shorter.")
    if turn.wrap_up and reply.purpose == "answer":
        return replace(reply, calls=(), opaque=None)
    if turn.wrap_up:
        return replace(reply, calls=(), problem="No more tool calls are allowed.")
    ids = {call.id for call in reply.calls if call.id}
    if len(ids) < len(reply.calls):
        numbered = (replace(call, id=f"call_{number}") for number, call in enumerate(reply.calls, 1))
        return replace(reply, calls=tuple(numbered))
    return reply


def _checked_answer(reply: Reply, turn: Turn) -> Reply:
    if reply.text.strip():
        return reply
    given = answers.already_given(turn)
    if given and not reply.cut_off:
        return replace(reply, text=given, opaque=None)
    return replace(reply, problem="Your reply was empty. Answer the question, or call a tool.")
