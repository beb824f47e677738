"""What the fake model server refuses: anything that the strictest real one does."""

import re
from itertools import pairwise

from tests.fakes.model_schemas import check_tools
from tests.fakes.model_wires import Refusal


def check(request, wire, rules):
    body = request.body
    if rules is None:
        return Refusal(f"The model `{request.model}` does not exist.", 404, "model_not_found")
    assert body.get("stream"), "This server only streams."
    if body.get("tools") and not rules.tools:
        return Refusal(f"registry.ollama.ai/library/{request.model} does not support tools")
    for name in body:
        if name in rules.refuses:
            message = f"Unsupported parameter: '{name}' is not supported with this model."
            return Refusal(message, code="unsupported_parameter", param=name)
    if body.get("tools") == [] or ("tool_choice" in body and "tools" not in body):
        return Refusal("'tools' must not be empty, and a choice among them needs some.")
    if body.get("thinking", {}).get("type") == "adaptive" and not rules.adaptive:
        return Refusal("adaptive thinking is not supported on this model")
    if fault := wire.fault(request) or _gateway_fault(request) or _marks_fault(request):
        return Refusal(fault)
    return check_tools(request, rules) or _check_sizes(request, rules) or _check_messages(request, rules)


def _marks_fault(request):
    """What Anthropic refuses in cache marks. One at the top of the body stands on the last block."""
    body = request.body
    contents = [body.get("system"), *(item.get("content") for item in body.get("messages", ()))]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    marked = [block for block in [*blocks, body] if "cache_control" in block]
    lifetimes = [block["cache_control"].get("ttl", "5m") for block in marked]
    if len(marked) > 4:
        return "A maximum of 4 blocks with cache_control may be provided."
    if ("5m", "1h") in pairwise(lifetimes):
        return "A ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
    if any(block.get("type") == "thinking" for block in marked):
        return "thinking.cache_control: Extra inputs are not permitted"
    return None


def _check_sizes(request, rules):
    given, limit = request.size // 4, request.limit
    if rules.output and (limit or 0) > rules.output:
        most = f"This model supports at most {rules.output} completion tokens"
        return Refusal(f"max_tokens is too large: {limit}. {most}, whereas you provided {limit}.")
    for cap, counted, asked, status in (
        ("OTPM", "output", limit or 2048, 429),
        ("ITPM", "input", given, 413),
    ):
        if asked > rules.per_minute.get(cap, asked):
            sums = (
                f"on {counted} tokens per minute ({cap}): Limit {rules.per_minute[cap]}, Requested {asked}."
            )
            return Refusal(
                f"Request too large for model `{request.model}` {sums}", status, "rate_limit_exceeded"
            )
    reserved = (limit or 0) * rules.reserves
    if rules.context and given + reserved > rules.context:
        message = f"This model's maximum context length is {rules.context} tokens."
        if reserved:
            parts = f"{given} in the messages, {reserved} in the completion"
            message += f" However, you requested {given + reserved} tokens ({parts})."
        return Refusal(message, code="context_length_exceeded")
    if rules.affords is not None and (limit := limit or 65_536) > rules.affords:
        sums = f"You requested up to {limit} tokens, but can only afford {rules.affords}."
        return Refusal(f"This request requires more credits, or fewer max_tokens. {sums}", 402)
    return None


def _gateway_fault(request):
    """What Bedrock, Mistral or a chat template refuses, though OpenAI takes it."""
    roles = [message.role for message in request.messages if message.role != "system"]
    if "tool" in roles and not request.tools:
        return "The toolConfig field must be defined when using toolUse and toolResult content blocks."
    if roles[0] != "user" or any(one == other != "tool" for one, other in pairwise(roles)):
        return "Conversation roles must alternate user/assistant/user/assistant/..."
    if ("tool", "user") in pairwise(roles):
        return "Unexpected role 'user' after role 'tool'"
    if roles[-1] == "assistant":
        return "Expected last role User or Tool for serving but got assistant"
    for message in request.messages:
        if not message.text.strip() and (message.text or message.role != "assistant"):
            return "messages: text content blocks must contain non-whitespace text"
        if not all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in message.tools):
            return "toolUse.name failed to satisfy constraint: Member must satisfy pattern: [a-zA-Z0-9_-]+"
    return None


def _check_messages(request, rules):
    seen, unanswered = set(), set()
    for message in request.messages:
        if message.images and not rules.images:
            return Refusal("image input is not supported")
        if any(signature != f"signed-by-{request.model}" for signature in message.signatures):
            return Refusal("Invalid `signature` in `thinking` block")
        if message.role == "tool":
            if message.answers not in unanswered:
                return Refusal("A message with role 'tool' must be a response to a preceding call.")
            unanswered.remove(message.answers)
            continue
        if unanswered:
            break
        if message.role == "assistant" and not message.text and not message.calls:
            return Refusal("Invalid assistant message: content or tool_calls must be set")
        for call_id in message.calls:
            if not call_id or call_id in seen:
                return Refusal(f"Duplicate or empty tool call id: {call_id!r}")
            seen.add(call_id)
            unanswered.add(call_id)
    return Refusal(f"These calls have no result after them: {sorted(unanswered)}") if unanswered else None
