"""The server's own tool calls, and what a model writes in their place."""

from dataclasses import replace

from agent.model import Request
from agent.react.reading.announced_calls import UNKEPT, unkept
from agent.react.reading.markup import marked_calls, only_shown, without_stray_tokens
from agent.react.reading.parser import written_calls
from agent.transcript import Reply


def reread(reply: Reply, request: Request, labelled: bool = False) -> Reply:
    """A reply that passes for an answer, as what it really is. The same object if it is one.

    In one that is `labelled`, the text protocol has looked for its own forms already.
    """
    if reply.calls or reply.problem:
        return reply
    text, tools = without_stray_tokens(reply.text), request.tools
    read = marked_calls(reply.text, request)
    if not (labelled or (read and read.calls)) and any(tool.name.lower() in text.lower() for tool in tools):
        written = written_calls(text, tools)
        read = written if written and not only_shown(written.text, "", request) else read
    if not read and not reply.cut_off and unkept(text, request):
        read = Reply(text, problem=UNKEPT)
    if not read:
        return reply if text == reply.text else replace(reply, text=text, opaque=None)
    # Without `opaque`, which describes the reply as it was written.
    return replace(reply, text=read.text, calls=read.calls, problem=read.problem, opaque=None)
