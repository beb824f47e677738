"""Reads a finished reply again, for calls that the model wrote as text or only announced."""

from dataclasses import replace
from typing import NamedTuple

from agent.model import Request
from agent.react.reading.announced_calls import NO_CALL_MADE, only_announces
from agent.react.reading.markup import marked_calls, only_shown, without_stray_tokens
from agent.react.reading.parser import written_calls
from agent.transcript import Reply


class Reading(NamedTuple):
    reply: Reply
    only_announced: bool = False  # the model said that it would call a tool, and did not


def reread(reply: Reply, request: Request, labelled: bool = False) -> Reading:
    """Check a reply that passes for an answer. If it really is one, the reading holds the same object.

    `labelled` says that the text protocol has looked for its own forms in it already.
    """
    if reply.calls or reply.problem:
        return Reading(reply)
    text = without_stray_tokens(reply.text)
    read = marked_calls(reply.text, request)
    has_calls = read is not None and read.calls
    if not (labelled or has_calls) and any(tool.name.lower() in text.lower() for tool in request.tools):
        written = written_calls(text, request.tools)
        if written and not only_shown(written.text, "", request):
            read = written
    # A reply that is changed loses `opaque`, which describes it as it was written.
    if read:
        return Reading(replace(reply, text=read.text, calls=read.calls, problem=read.problem, opaque=None))
    if not reply.cut_off and only_announces(text, request):
        return Reading(replace(reply, text=text, problem=NO_CALL_MADE, opaque=None), only_announced=True)
    return Reading(reply if text == reply.text else replace(reply, text=text, opaque=None))
