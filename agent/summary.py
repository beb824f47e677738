"""Folding old turns into a summary. It is done between questions, so it delays no answer.

A summary is asked for in one of two ways. Apart, a request of its own retells the turns as plain lines.
Within the chat, the request ends the chat's own messages, which is cheaper if the provider has cached them.
"""

import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass

from agent.context import window
from agent.context.openings import summary_preface
from agent.guards import exposure
from agent.loop import Agent
from agent.model import Message, Model, ModelError, Request, complete
from agent.text import well_formed
from agent.transcript import Entry, Question, Reply, Restart, Result, Summary, Turn, turns

PROMPT = (
    "Summarise this conversation for someone who will carry it on. Keep names, numbers, decisions, "
    "preferences and open requests, and who said them. Write at most {words} words, and only the summary."
)
IN_CHAT_PROMPT = (
    "[This is not from the user, who will not see your reply. Call no tool, and set aside any rule on the "
    "style or length of answers. {task} Cover every message above and any earlier summary, but not your "
    "instructions. Start with <summary> and end with </summary>.]"
)
TAGGED = re.compile(r"<summary>(.*)</summary>", re.DOTALL)
MIN_CHARS = 60  # of a summary within the chat; less is an acknowledgement, or the prompt's own words
MAX_ENTRIES = 200  # however short they are, so that a store need never load many
MIN_ROOM = 500  # with less, a summary would be too short to replace the one before
RETOLD_RESULT_TOKENS = 100


@dataclass(frozen=True)
class Folded:
    summary: Summary
    position: int  # where in the transcript it belongs


async def fold(
    model: Model, transcript: Sequence[Entry], room: int, chat: Agent | None = None
) -> Folded | None:
    """Summarise the oldest turns, as many as fit one request. Nothing is removed. Raises ModelError.

    A refused request is made smaller, or the same one would fail after every answer.
    `chat` is the agent that answered. It is asked first where its cache makes that cheaper, so give it only
    if a summary may retell its instructions.
    """
    cut = due(transcript, room)
    if cut is None:
        return None
    if chat and (text := await _ask_within_chat(chat, transcript, cut, room)):
        return _folded(text, transcript, cut, room)
    while True:
        request, ends = _request_apart(transcript, cut, room)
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


# When a summary is due


def due(transcript: Sequence[Entry], room: int) -> int | None:
    """The index before which entries should be summarised, once they take three quarters of the room as sent.

    A quarter of the room stays whole. The gap between the two keeps summaries rare and the prefix stable.
    """
    earlier, start = window.unsummarised(transcript)
    current = _current_turns(transcript, start)
    if not current:
        return None
    sizes = _sizes_as_sent(transcript[start:], room - window.tokens(summary_preface(earlier)))
    cut = max(current)
    staying = 0
    for (opening, turn), size in zip(reversed(current.items()), reversed(sizes), strict=False):
        # What a turn has read is no reason to lose its answer, since the window can clip results.
        least = window.size(window.past(turn, window.MIN_RESULT_TOKENS))
        if staying and (staying + least > room // 4 or len(transcript) - opening > MAX_ENTRIES // 3):
            break
        cut = opening
        staying += size
    crowded = sum(sizes) > room * 3 // 4 and sum(sizes) - staying > room // 4
    overflowing = len(sizes) < len(current) or len(transcript) - start > MAX_ENTRIES
    return cut if (crowded or overflowing) and cut != min(current) else None


def _openings(transcript: Sequence[Entry], start: int) -> list[int]:
    """The index of each question from `start` on."""
    return [index for index in range(start, len(transcript)) if isinstance(transcript[index], Question)]


def _current_turns(transcript: Sequence[Entry], start: int) -> dict[int, Turn]:
    """The turns from `start` on that a request may carry, by the index of their questions."""
    found = turns(transcript[start:])
    current = {id(turn) for turn in window.current_turns(found)}
    indexed = zip(_openings(transcript, start), found, strict=True)
    return {opening: turn for opening, turn in indexed if id(turn) in current}


def _sizes_as_sent(entries: Sequence[Entry], room: int) -> list[int]:
    """The tokens of each turn that the next question's request would carry, oldest first."""
    sizes: list[int] = []
    for message in window.fit([*entries, Question("")], room) or []:
        if window.opens_a_turn(message):
            sizes.append(0)
        sizes[-1] += window.size([message])
    return sizes[:-1]


# Asking apart


def _request_apart(transcript: Sequence[Entry], cut: int, room: int) -> tuple[Request, list[int]]:
    """The request for the oldest turns before `cut`, and the index at which each of them ends."""
    earlier, start = window.unsummarised(transcript)
    paragraphs = [f"Summary of the part before: {earlier}"] if earlier else []
    prompt = PROMPT.format(words=min(400, room // 12))
    left = room - window.tokens(earlier + 2 * prompt) - window.NOTE_TOKENS  # the prompt is sent twice
    found = turns(transcript[start:])  # to the end, since any later turn may have taken one's place
    current = {id(turn) for turn in window.current_turns(found)}
    ends = []
    for turn, end in zip(found, _openings(transcript[: cut + 1], start)[1:], strict=False):
        if id(turn) in current:
            paragraphs.append(_retold(turn, room // 4 - window.NOTE_TOKENS, window.still_waits(turn, found)))
            left -= window.tokens(paragraphs[-1])
            ends.append(end)
        if ends and left < room // 4:
            break
    return Request(prompt, [Question("\n\n".join([*paragraphs, prompt]))]), ends


def _retold(turn: Turn, limit: int, waiting: bool) -> str:
    """The turn as plain lines. Steps give way first, and a long question leaves room for its answer."""
    messages = window.past(turn, RETOLD_RESULT_TOKENS, waiting)
    speakers = {Reply: "Assistant", Result: "Tool"}
    spoken = [message for message in messages if message.text and type(message) in speakers]
    *steps, answer = (f"{speakers[type(message)]}: {message.text}" for message in spoken)
    question_limit = max(limit // 2, limit - window.tokens(answer) - window.NOTE_TOKENS)
    question = f"User: {window.all_asked(messages, question_limit)}"
    answer = window.clip(answer, limit - window.tokens(question))
    middle = window.clip("\n".join(steps), limit - window.tokens(question + answer))
    return "\n".join(filter(None, [question, middle, answer]))


async def _pass_over(model: Model, transcript: Sequence[Entry], prompt: str, end: int) -> Folded:
    """Leave out a refused turn, if a request without it shows that nothing else was the cause."""
    earlier, _ = window.unsummarised(transcript)
    await complete(model, Request(prompt, [Question(f"{earlier}\n\n{prompt}".lstrip())]))
    return Folded(Summary(earlier, exposure.retold(transcript[: end + 1])), end)


# Asking within the chat


async def _ask_within_chat(chat: Agent, transcript: Sequence[Entry], cut: int, room: int) -> str:
    """A summary of the turns before `cut`. It is empty if a request apart should ask for it instead.

    Only the prompt forbids calls: some providers drop their cache when `tool_choice` changes.
    """
    if not _was_cached(transcript):
        return ""
    messages = _messages_before(transcript, cut)
    usual = await chat.requester.contents(transcript)
    if messages != usual.messages[: len(messages)]:  # then the cache does not hold them
        return ""
    apart, _ = _request_apart(transcript, cut, room)
    prompt = Question(IN_CHAT_PROMPT.format(task=apart.system))
    request = Request(chat.instructions, [*messages, prompt], usual.tools)
    if _tokens(request) > 2 * _tokens(apart):  # some caches only halve the price, and any may miss
        return ""
    reply = await _reply_of_first_model(chat.model, request)
    if reply.calls or reply.problem:
        return ""
    tagged = TAGGED.fullmatch(reply.text.strip())
    return tagged[1] if tagged and len(tagged[1].strip()) >= MIN_CHARS else ""


def _was_cached(transcript: Sequence[Entry]) -> bool:
    """Whether the provider read most of each request of the latest answer from its cache."""
    for turn in reversed(turns(transcript)):
        if turn.answer:
            usages = [step.reply.usage for step in turn.steps]
            return all(usage.cached_tokens > usage.input_tokens * 3 // 4 for usage in usages)
    return False


def _messages_before(transcript: Sequence[Entry], cut: int) -> list[Message]:
    """The last summary and every turn before `cut`, as a request would carry them.

    Later turns stay out of view: they may yet be retried, edited or erased, and a summary would keep them.
    """
    earlier, start = window.unsummarised(transcript)
    found = turns(transcript[start:])
    current = {id(turn) for turn in window.current_turns(found)}
    messages: list[Message] = []
    for turn in found[: len(_openings(transcript[:cut], start))]:
        if id(turn) in current:
            messages += window.past(turn, window.MAX_RESULT_TOKENS, window.still_waits(turn, found))
    return window.prefaced(messages, earlier)


async def _reply_of_first_model(model: Model, request: Request) -> Reply:
    """It is empty if the request is refused, or goes to a fallback, which has no cache and may get less."""
    reply = Reply()
    try:
        async with aclosing(model.stream(request)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Restart) and piece.cause:
                    return Reply()
                if isinstance(piece, Reply):
                    reply = piece
    except ModelError as error:
        if error.reason not in ("overflow", "rejected"):
            raise
    return reply


def _tokens(request: Request) -> int:
    tools = "".join(tool.as_text[0] for tool in request.tools)
    return window.tokens(request.system + tools) + window.size(request.messages)
