"""What is sent: a wire's body and headers, with the operator's additions and less what the model refuses."""

from collections.abc import Collection

import httpx

from agent.providers.vendors import Server
from agent.providers.wires import chat, messages, responses
from agent.providers.wires.wire import Json, Wire

WIRES: dict[str, Wire] = {"chat": chat, "responses": responses, "messages": messages}
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
RENAMED = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


def headers_for(server: Server, body: Json | None = None) -> httpx.Headers:
    headers = httpx.Headers(WIRES[server.wire].headers(server.api_key))
    headers.update(server.headers)
    if body and isinstance(thinking := body.get("thinking"), dict) and "block_binding" in thinking:
        betas = filter(None, [headers.get("anthropic-beta"), messages.BINDING_BETA])
        headers["anthropic-beta"] = ",".join(betas)
    return headers


def merged(fields: Json, more: Json) -> Json:
    """Objects are merged at every depth, unless their `type` differs."""
    result = fields | more
    for name in fields.keys() & more.keys():
        old, new = fields[name], more[name]
        if isinstance(old, dict) and isinstance(new, dict) and new.get("type") in (None, old.get("type")):
            result[name] = merged(old, new)
    return result


def without(fields: Json, removals: Json) -> Json:
    """Less each field, at any depth, that is null in `removals`, and any object that this leaves empty."""
    result = dict(fields)
    for name, removal in removals.items():
        if removal and isinstance(removal, dict) and isinstance(result.get(name), dict):
            result[name] = without(result[name], removal)
        if removal is None or (removal and result.get(name) == {}):
            result.pop(name, None)
    return result


def adapted(fields: Json, quirks: Collection[str]) -> Json:
    """A quirk that names a field, or a part of one as in "thinking.display", removes or renames it."""
    fields = fields | {RENAMED[name]: fields[name] for name in RENAMED if name in quirks and name in fields}
    for name, _, part in (quirk.partition(".") for quirk in quirks):
        fields = without(fields, {name: {part: None} if part else None})
    return {name: value for name, value in fields.items() if value is not None}
