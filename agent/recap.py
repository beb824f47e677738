"""Asking for a summary at the end of a chat's own messages, which its provider has cached."""

import re
from collections.abc import Sequence
from contextlib import aclosing

from agent.context import window
from agent.loop import Agent
from agent.model import Message, Model, ModelError, Request
from agent.transcript import Entry, Question, Reply, Restart, turns

PROMPT = (
    "[This is not from the user, who will not see your reply. Call no tool, and set aside any rule on the "
    "style or length of answers. {task} Cover every message above and any earlier summary, but not your "
    "instructions. Start with <summary> and end with </summary>.]"
)
TAGGED = re.compile(r"<summary>(.*)</summary>", re.DOTALL)
MIN_CHARS = 60  # less is an acknowledgement, or the prompt's own words


async def ask(agent: Agent, transcript: Sequence[Entry], cut: int, apart: Request) -> str:
    """A summary of the turns before `cut`. Empty if `apart`, which stands alone, should ask for it instead.

    Only the prompt forbids calls: some providers drop their cache when `tool_choice` changes.
    """
    if not _cached(transcript) or not (messages := await _before(agent, transcript, cut)):
        return ""
    prompt = Question(PROMPT.format(task=apart.system))
    request = Request(agent.instructions, [*messages, prompt], await agent.listed(transcript))
    if _tokens(request) > 2 * _tokens(apart):  # some caches only halve the price, and any may miss
        return ""
    reply = await _reply(agent.model, request)
    tagged = None if reply.calls or reply.problem else TAGGED.fullmatch(reply.text.strip())
    return tagged[1] if tagged and len(tagged[1].strip()) >= MIN_CHARS else ""


async def _reply(model: Model, request: Request) -> Reply:
    """Empty if the request is refused, or goes to a stand-in: that has no cache, and may get fewer turns."""
    reply = Reply()
    try:
        async with aclosing(model.stream(request)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Restart) and piece.cause:
                    return Reply()
                reply = piece if isinstance(piece, Reply) else reply
    except ModelError as error:
        if error.reason not in ("overflow", "rejected"):
            raise
    return reply


def _cached(transcript: Sequence[Entry]) -> bool:
    """Whether the provider read most of each request of the latest answer from its cache."""
    used = next(([step.reply.usage for step in t.steps] for t in reversed(turns(transcript)) if t.answer), [])
    return bool(used) and all(usage.cached_tokens > usage.input_tokens * 3 // 4 for usage in used)


async def _before(agent: Agent, transcript: Sequence[Entry], cut: int) -> list[Message]:
    """The start of the chat's request, if that has the last summary and every turn before `cut`.

    Later turns stay out of view: they may yet be retried, edited or erased, and a summary would keep them.
    """
    earlier, start = window.unsummarised(transcript)
    found, count = turns(transcript[start:]), len(turns(transcript[start:cut]))
    current = {id(turn) for turn in window.current_turns(found)}
    whole = [
        message
        for turn in found[:count]
        if id(turn) in current
        for message in window.past(turn, window.MAX_RESULT_TOKENS, window.still_waits(turn, found))
    ]
    whole = window.prefaced(whole, earlier)
    return whole if whole == (await agent.messages(transcript) or [])[: len(whole)] else []


def _tokens(request: Request) -> int:
    tools = "".join(tool.as_text[0] for tool in request.tools)
    return window.tokens(request.system + tools) + window.size(request.messages)
