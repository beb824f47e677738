"""Builds a request's headers and body fields, with the operator's additions and the model's quirks."""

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
    thinking = body.get("thinking") if body else None
    if isinstance(thinking, dict) and "block_binding" in thinking:
        betas = filter(None, [headers.get("anthropic-beta"), messages.BINDING_BETA])
        headers["anthropic-beta"] = ",".join(betas)
    return headers


def merged(fields: Json, more: Json) -> Json:
    """Merge `more` into `fields`. Objects are merged at every depth, unless their `type` differs."""
    result = fields | more
    for name in fields.keys() & more.keys():
        old = fields[name]
        new = more[name]
        if isinstance(old, dict) and isinstance(new, dict) and new.get("type") in (None, old.get("type")):
            result[name] = merged(old, new)
    return result


def without(fields: Json, removals: Json) -> Json:
    """Remove each field that is null in `removals`, at any depth, and any object that this leaves empty."""
    result = dict(fields)
    for name, removal in removals.items():
        if removal and isinstance(removal, dict) and isinstance(result.get(name), dict):
            result[name] = without(result[name], removal)
        if removal is None or (removal and result.get(name) == {}):
            result.pop(name, None)
    return result


def adapted(fields: Json, quirks: Collection[str]) -> Json:
    """Remove or rename each field that a quirk names. A quirk such as "thinking.display" names a part."""
    renamed = {new: fields[old] for old, new in RENAMED.items() if old in quirks and old in fields}
    fields = fields | renamed
    for quirk in quirks:
        name, _, part = quirk.partition(".")
        fields = without(fields, {name: {part: None} if part else None})
    return {name: value for name, value in fields.items() if value is not None}
