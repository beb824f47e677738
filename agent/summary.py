"""Folding old turns into a summary. It is done between questions, so it delays no answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent import recap
from agent.context import window
from agent.context.openings import summary_preface
from agent.guards import exposure
from agent.loop import Agent
from agent.model import Model, ModelError, Request, complete
from agent.transcript import Entry, Question, Reply, Result, Summary, Turn, turns, well_formed

PROMPT = (
    "Summarise this conversation for someone who will carry it on. Keep names, numbers, decisions, "
    "preferences and open requests, and who said them. Write at most {words} words, and only the summary."
)
MAX_ENTRIES = 200  # however short they are, so that a store need never load many
MIN_ROOM = 500  # with less, a summary would be too short to replace the one before
SPEAKERS = {Reply: "Assistant", Result: "Tool"}


@dataclass(frozen=True)
class Folded:
    summary: Summary
    position: int  # where in the transcript it belongs


def due(transcript: Sequence[Entry], room: int) -> int | None:
    """The index before which entries should be summarised, once they take three quarters of the room as sent.

    A quarter of the room stays whole. The gap between the two keeps summaries rare and the prefix stable.
    """
    earlier, start = window.unsummarised(transcript)
    openings = [i for i in range(start, len(transcript)) if isinstance(transcript[i], Question)]
    found = turns(transcript[start:])
    current_ids = {id(turn) for turn in window.current_turns(found)}
    current = [(i, turn) for i, turn in zip(openings, found, strict=True) if id(turn) in current_ids]
    if not current:
        return None
    sizes = _sizes_as_sent(transcript[start:], room - window.tokens(summary_preface(earlier)))
    cut, _ = current[-1]
    staying = 0
    for (opening, turn), size in zip(reversed(current), reversed(sizes), strict=False):
        # What a turn has read is no reason to lose its answer, since the window can clip results.
        words = window.size(window.past(turn, window.MIN_RESULT_TOKENS))
        if staying and (staying + words > room // 4 or len(transcript) - opening > MAX_ENTRIES // 3):
            break
        cut = opening
        staying += size
    crowded = sum(sizes) > room * 3 // 4 and sum(sizes) - staying > room // 4
    overflowing = len(sizes) < len(current) or len(transcript) - start > MAX_ENTRIES
    return cut if (crowded or overflowing) and cut != current[0][0] else None


def _sizes_as_sent(entries: Sequence[Entry], room: int) -> list[int]:
    """The tokens of each turn that the next question's request would carry, oldest first."""
    sizes: list[int] = []
    for message in window.fit([*entries, Question("")], room) or []:
        if window.opens_a_turn(message):
            sizes.append(0)
        sizes[-1] += window.size([message])
    return sizes[:-1]


async def fold(
    model: Model, transcript: Sequence[Entry], room: int, chat: Agent | None = None
) -> Folded | None:
    """Summarise the oldest turns, as many as fit one request. Nothing is removed. Raises ModelError.

    A refused request is made smaller, or the same one would fail after every answer.
    `chat` is the agent that answered. It is asked first where its cache makes that cheaper, so give it only
    if a summary may retell its instructions.
    """
    if (cut := due(transcript, room)) is None:
        return None
    if chat and (text := await recap.ask(chat, transcript, cut, _batch(transcript, cut, room)[0])):
        return _folded(text, transcript, cut, room)
    while True:
        request, ends = _batch(transcript, cut, room)
        try:
            reply = await complete(model, request)
        except ModelError as error:
            if error.reason == "overflow" and room // 2 >= MIN_ROOM:
                room //= 2
            elif error.reason != "rejected":
                raise
            elif len(ends) > 1:
                cut = ends[len(ends) // 2 - 1]
            else:
                return await _pass_over(model, transcript, request.system, ends[0])
            continue
        if reply.problem or not reply.text.strip():
            return None
        return _folded(reply.text, transcript, ends[-1], room)


def _folded(text: str, transcript: Sequence[Entry], end: int, room: int) -> Folded:
    text = window.clip(well_formed(text).strip(), room // 4)
    return Folded(Summary(text, exposure.retold(transcript[: end + 1])), end)


async def _pass_over(model: Model, transcript: Sequence[Entry], prompt: str, end: int) -> Folded:
    """Leave out a refused turn, if a request without it shows that nothing else was the cause."""
    earlier, _ = window.unsummarised(transcript)
    await complete(model, Request(prompt, [Question(f"{earlier}\n\n{prompt}".lstrip())]))
    return Folded(Summary(earlier, exposure.retold(transcript[: end + 1])), end)


def _batch(transcript: Sequence[Entry], cut: int, room: int) -> tuple[Request, list[int]]:
    """The request for the oldest turns before `cut`, and the index at which each of them ends."""
    earlier, position = window.unsummarised(transcript)
    parts = [f"Summary of the part before: {earlier}"] if earlier else []
    prompt = PROMPT.format(words=min(400, room // 12))
    left = room - window.tokens(earlier + 2 * prompt) - window.NOTE_TOKENS
    ends = []
    found = turns(transcript[position:])  # to the end, since any later turn may have taken one's place
    current = {id(turn) for turn in window.current_turns(found)}
    openings = [i for i in range(position, cut + 1) if isinstance(transcript[i], Question)]
    for turn, end in zip(found, openings[1:], strict=False):
        if id(turn) in current:
            parts.append(_retold(turn, room // 4 - window.NOTE_TOKENS, window.still_waits(turn, found)))
            left -= window.tokens(parts[-1])
            ends.append(end)
        if ends and left < room // 4:
            break
    return Request(prompt, [Question("\n\n".join([*parts, prompt]))]), ends


def _retold(turn: Turn, limit: int, waiting: bool) -> str:
    """The turn as plain lines. Steps give way first, and a long question leaves room for its answer."""
    messages = window.past(turn, 100, waiting)
    *steps, answer = (f"{SPEAKERS[type(m)]}: {m.text}" for m in messages if m.text and type(m) in SPEAKERS)
    share = max(limit // 2, limit - window.tokens(answer) - window.NOTE_TOKENS)
    question = f"User: {window.all_asked(messages, share)}"
    answer = window.clip(answer, limit - window.tokens(question))
    middle = window.clip("\n".join(steps), limit - window.tokens(question + answer))
    return "\n".join(filter(None, [question, middle, answer]))
