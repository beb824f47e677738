"""Anthropic's Messages format."""

from collections.abc import Collection, Iterator

from agent.model import Message, Request
from agent.providers.errors.faults import Fault, fault_from
from agent.providers.wires.wire import MARK, Draft, DraftCall, Json, Marks, compact, stated_cost
from agent.transcript import Question, Reply, Result, Usage

PATH = "/messages"
LIMIT = "max_tokens"
# Claude hides its thinking unless asked, and refuses an earlier block once anything before it has changed.
THINKING = {
    "type": "adaptive",
    "display": "summarized",
    "block_binding": {"prefix_mismatch_behavior": "drop_block"},
}
BINDING_BETA = "thinking-binding-controls-2026-08-01"


def headers(key: str | None) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


def body(request: Request, quirks: Collection[str], marks: Marks | None = None) -> Json:
    contents = [list(_blocks(message)) for message in request.messages]
    system: str | list[Json] | None = request.system or None
    if marks:
        if system:
            system = [{"type": "text", "text": system, "cache_control": marks.system}]
        for at, mark in marks.messages.items():
            contents[at][-1] = contents[at][-1] | {"cache_control": mark}
    messages: list[Json] = []
    for message, blocks in zip(request.messages, contents, strict=True):
        role = "assistant" if isinstance(message, Reply) else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": blocks})
    fields: Json = {
        "system": system,
        "messages": messages,
        "thinking": THINKING,
        "cache_control": MARK,
        "temperature": request.temperature,
    }
    if request.tools:
        fields["tools"] = [tool.described("input_schema") for tool in request.tools]
        fields["tool_choice"] = None if request.may_call else {"type": "none"}
    if request.json_schema:
        fields["output_config"] = {"format": {"type": "json_schema", "schema": request.json_schema}}
    return fields


def effort(level: str, quirks: Collection[str]) -> Json:
    if level == "none":  # which is not among Claude's efforts
        return {"thinking": {"type": "disabled"}}
    return {"output_config": {"effort": level}}


def _blocks(message: Message) -> Iterator[Json]:
    match message:
        case Result():
            result = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
            if message.failed:
                yield result | {"is_error": True}
            else:
                yield result
        case Question():
            for image in message.images:
                source = {"type": "base64", "media_type": image.media_type, "data": image.data}
                yield {"type": "image", "source": source}
            yield {"type": "text", "text": message.text}
        case Reply():
            yield from (message.opaque or {}).get("thinking_blocks", ())
            if message.text.strip():
                yield {"type": "text", "text": message.text}
            for call in message.calls:
                yield {"type": "tool_use", "id": call.id, "name": call.tool, "input": call.arguments}


def read(event: Json, draft: Draft) -> None:
    match event.get("type"):
        case "content_block_delta":
            _read_delta(event["delta"], event["index"], draft)
        case "content_block_start":
            draft.open[event["index"]] = event["content_block"] | {"pieces": []}
            draft.pondering = event["content_block"].get("type") in ("thinking", "redacted_thinking")
        case "content_block_stop":
            draft.pondering = False
            _close_block(draft.open.pop(event["index"], {}), draft)
        case "message_start":
            _read_usage(event["message"].get("usage") or {}, draft)
        case "message_delta":
            _read_usage(event.get("usage") or {}, draft)
            reason = event["delta"].get("stop_reason")
            if reason == "refusal":
                category = (event["delta"].get("stop_details") or {}).get("category")
                raise Fault("rejected", "it declined to answer" + (f": {category}" if category else ""))
            for block in draft.open.values():  # one that the output limit left open
                _close_block(block, draft)
            draft.open.clear()
            draft.finished = True
            draft.cut_off = reason in ("max_tokens", "model_context_window_exceeded")
        case kind if kind == "error" or event.get("error"):
            raise fault_from(event)


def _read_delta(delta: Json, index: int, draft: Draft) -> None:
    draft.advanced = True
    match delta["type"]:
        case "text_delta":
            draft.feed(delta.get("text", ""))
        case "thinking_delta":
            draft.reason(delta.get("thinking", ""))
            draft.open[index]["pieces"].append(delta.get("thinking", ""))
        case "input_json_delta":
            draft.unshown.append(delta.get("partial_json", ""))
            draft.open[index]["pieces"].append(delta.get("partial_json", ""))
        case "signature_delta":
            draft.open[index]["signature"] = delta["signature"]


def _close_block(block: Json, draft: Draft) -> None:
    written = "".join(block.pop("pieces", ()))
    if block.get("type") == "tool_use":
        draft.calls.append(DraftCall(block["id"], block["name"], [written or compact(block.get("input"))]))
    elif block.get("type") == "redacted_thinking":
        draft.opaque.setdefault("thinking_blocks", []).append(block)
    elif block.get("signature"):
        draft.opaque.setdefault("thinking_blocks", []).append(block | {"thinking": written})


def _read_usage(usage: Json, draft: Draft) -> None:
    """Update the usage. The counts are running totals, and `input_tokens` leaves out the cache's."""
    cached = usage.get("cache_read_input_tokens") or 0
    stored = usage.get("cache_creation_input_tokens") or 0
    given = (usage.get("input_tokens") or 0) + stored + cached
    for_an_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")
    old = draft.usage
    draft.usage = Usage(
        max(given, old.input_tokens),
        usage.get("output_tokens") or old.output_tokens,
        cached or old.cached_tokens,
        stored or old.cache_write_tokens,
        usd=stated_cost(usage),
        long_write_tokens=for_an_hour or old.long_write_tokens,
    )
