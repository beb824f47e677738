"""Reads in a refusal which quirk the model may have.

A quirk names a field that the model refuses, or a form of the messages that it turned out to need.
"""

import re
from collections.abc import Iterator

from agent.model import Request
from agent.providers.errors.faults import Fault
from agent.providers.wires.wire import Json
from agent.transcript import Reply

ESSENTIAL = {"model", "stream", "messages", "input", "system", "instructions", "tools", "store"}
OPTIONAL_PARTS = {
    "thinking": ("block_binding", "display"),
    "reasoning": ("effort", "summary"),
    "output_config": ("effort",),
}
OPAQUE = re.compile(
    r"signature|encrypted.content|extra_content|reasoning_(content|details)|thinking\W+block\b|'reasoning'"
)
NO_SYSTEM = re.compile(
    r"(system|developer) (role|message|instruction|prompt)s? (is |are )?not|support .?system"
    r"|only user and assistant|roles must alternate"
)


def likely_quirks(fault: Fault, request: Request, body: Json, model: str, wire: str) -> Iterator[str]:
    """Yield the quirks that would explain the refusal, the likeliest first."""
    said = fault.said
    replies = [message for message in request.messages if isinstance(message, Reply)]
    if "/v1/responses" in said:  # OpenAI's reasoning models take tools only there
        yield "responses"
    if re.search(r"passed back|missing", said):
        yield from (need for need in ("reasoning_content", "thought_signature") if need in said)
    if OPAQUE.search(said) and any(reply.opaque and reply.model == model for reply in replies):
        yield "opaque"
    if fault.reason == "rejected":
        yield from _message_quirks(said, request, replies, body)
        essential = ESSENTIAL | {"max_tokens"} if wire == "messages" else ESSENTIAL
        yield from _field_quirks(fault, body, essential)


def _message_quirks(said: str, request: Request, replies: list[Reply], body: Json) -> Iterator[str]:
    """Yield the forms of the messages that a chat template or a gateway seems to want."""
    if request.system and NO_SYSTEM.search(said):
        yield "system_role"
    called = {call.tool for reply in replies for call in reply.calls}
    if not called:
        return
    if re.search(r"roles must alternate|only user and assistant|single tool.call", said):
        yield "calls_as_text"
    if any(name.lower() in said for name in called - {tool.name for tool in request.tools}):
        yield "unknown_calls"
    if "but not both" in said:
        yield "bare_calls"
    nulls = any(message["content"] is None for message in body.get("messages", ()))
    if nulls and re.search(r"content.*(null|none|string|required|missing)|nonetype", said):
        yield "text_beside_calls"


def _field_quirks(fault: Fault, body: Json, essential: set[str]) -> Iterator[str]:
    """Yield the optional fields of the body that the refusal names."""
    words = re.findall(r"\w+", fault.parameter or fault.message)
    if "anthropic-beta" in fault.said or "beta flag" in fault.said:
        words.append("block_binding")
    for name, parts in OPTIONAL_PARTS.items():
        value = body.get(name)
        if isinstance(value, dict):
            yield from (f"{name}.{part}" for part in parts if part in words and part in value)
    named = [word for word in words if word in body and word not in essential]
    if "response_format" in named:
        yield "json_schema"  # plain JSON mode may still work
    yield from named
    if "cache_control" in words:  # which may lie inside the messages
        yield "cache_control"
    if re.search(r"think|thought|reasoning|effort", fault.message, re.I):
        # Gemini takes its thinking settings in a field named extra_body.
        yield from (name for name in ("extra_body", "reasoning_effort") if name in body)
    if "thinking" in body and "adaptive" in fault.said:
        yield "thinking"
    # A gateway names the field that it has made of ours, as LiteLLM makes `reasoning.effort` of `thinking`.
    if "thinking" in body and {"reasoning", "reasoning_effort"} & set(words):
        yield "thinking"
