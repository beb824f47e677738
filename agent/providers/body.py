"""Makes the fields of a request from its wire's form of it and from what is known of the model."""

from collections.abc import Collection
from dataclasses import replace

from agent.context import window
from agent.model import Request
from agent.providers import caching
from agent.providers.host import Host
from agent.providers.limits import input_tokens
from agent.providers.request_fields import merged
from agent.providers.vendors import Effort
from agent.providers.wires import responses
from agent.providers.wires.wire import MARK, Json, Marks, Wire
from agent.transcript import Reply


def fields_for(
    wire: Wire, request: Request, quirks: Collection[str], host: Host, model_id: str, effort: Effort | None
) -> Json:
    """Return all fields but the model, `stream`, the limit and the operator's additions."""
    sizes = host.sizes(model_id)
    if host.ollama:
        request = _with_plans(request, sizes.context or host.guessed_context)
        if not request.may_think:  # other servers may refuse "none", and then get no effort at all
            effort = "none"
    extra = host.server.extra_body
    if effort == "none" or "reasoning_effort" in extra or "extra_body" in quirks:
        quirks = set(quirks) - {"thought_summaries"}
    # Ours could be out of order beside the operator's mark, and would be refused like the last one.
    marked = "cache_marks" in quirks and "cache_control" not in {*extra, *quirks}
    marks = None
    if marked:  # in Responses a gateway does not tell which writes were the dearer ones
        marks = Marks(MARK) if wire is responses else caching.claude_marks(request)
    fields = wire.body(request, quirks, marks)
    if "prompt_cache" in quirks and wire is responses:
        fields |= caching.openai_fields(request, model_id)
    fields |= {name: value for name, value in sizes.sampling.items() if fields.get(name) is None}
    if effort:
        fields = merged(fields, wire.effort(effort, quirks))
    return fields


def _with_plans(request: Request, context: int) -> Request:
    """Mark the reasoning of the turn under way to be sent back, the newest first, as far as it fits.

    The window does not count this reasoning, so that a long thought cannot crowd out the question.
    """
    messages = list(request.messages)
    steps = range(window.present_start(messages), len(messages))
    room = context - context // 8 - input_tokens(request)
    for at in reversed(steps):
        reply = messages[at]
        if not (isinstance(reply, Reply) and reply.reasoning):
            continue
        room -= window.tokens(reply.reasoning)
        if room < 0:
            break
        messages[at] = replace(reply, opaque={**(reply.opaque or {}), "reasoning": True})
    return replace(request, messages=messages)
