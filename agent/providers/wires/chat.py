"""The Chat Completions format, with the liberties that its many servers take."""

from collections.abc import Collection
from io import StringIO

from agent.model import Message, Request
from agent.providers.errors.faults import Fault, fault_from
from agent.providers.wires.wire import Draft, DraftCall, Json, bearer, compact, stated_cost
from agent.transcript import Question, Reply, Result, Usage

PATH, LIMIT = "/chat/completions", "max_tokens"
headers = bearer
# Gemini takes this in place of a signature, on calls that it did not make.
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def body(request: Request, quirks: Collection[str]) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    fields: Json = {
        "messages": system + [_message(message, quirks) for message in request.messages],
        "stream_options": {"include_usage": True},
        "temperature": request.temperature,
    }
    if "cache_marks" in quirks:
        for message in (*system, fields["messages"][-1]):
            _mark_for_cache(message)
    if request.tools:
        fields["tools"] = [{"type": "function", "function": tool.described()} for tool in request.tools]
        fields["tool_choice"] = None if request.may_call else "none"
    if request.json_schema:
        schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.json_schema}}
        fields["response_format"] = {"type": "json_object"} if "json_schema" in quirks else schema
    return fields


def effort(level: str, quirks: Collection[str]) -> Json:
    return {"reasoning": {"effort": level}} if "reasoning_object" in quirks else {"reasoning_effort": level}


def _mark_for_cache(message: Json) -> None:
    """Claude caches only up to a mark."""
    if (content := message["content"]) and isinstance(content, str):
        message["content"] = [{"type": "text", "text": content}]
    for part in [part for part in message["content"] or () if part.get("text")][-1:]:
        part["cache_control"] = {"type": "ephemeral"}


def _message(message: Message, quirks: Collection[str]) -> Json:
    match message:
        case Result():
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        case Question(images=()):
            return {"role": "user", "content": message.text}
        case Question():
            urls = (f"data:{image.media_type};base64,{image.data}" for image in message.images)
            images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            return {"role": "user", "content": [{"type": "text", "text": message.text}, *images]}
        case Reply():
            return _reply(message, quirks)


def _reply(reply: Reply, quirks: Collection[str]) -> Json:
    opaque = reply.opaque or {}
    text = "" if reply.calls and "bare_calls" in quirks else reply.text
    # Gateways to Claude refuse an empty text beside calls, and a few templates refuse a null.
    message: Json = {"role": "assistant", "content": text or ("" if "text_beside_calls" in quirks else None)}
    if "reasoning_content" in opaque or "reasoning_content" in quirks:
        message["reasoning_content"] = reply.reasoning if opaque else ""
    if "reasoning_details" in opaque:
        message["reasoning_details"] = opaque["reasoning_details"]
    extras = opaque.get("extra_content") or ({"0": UNSIGNED} if "thought_signature" in quirks else {})
    for position, call in enumerate(reply.calls):
        function = {"name": call.tool, "arguments": compact(call.arguments)}
        entry = {"id": call.id, "type": "function", "function": function}
        if extra := extras.get(str(position)):
            entry["extra_content"] = extra
        message.setdefault("tool_calls", []).append(entry)
    return message


def read(event: Json, draft: Draft) -> None:
    groq = event.get("x_groq") or {}
    if error := event.get("error") or groq.get("error"):
        raise fault_from(error)
    if usage := event.get("usage") or groq.get("usage"):
        draft.usage = _usage(usage)
    for choice in (event.get("choices") or ())[:1]:
        _read_delta(choice.get("delta") or choice.get("message") or {}, draft)
        if finish := choice.get("finish_reason"):
            if finish.startswith("content_filter"):
                raise Fault("rejected", "its content filter stopped the reply")
            if "malformed_function_call" in finish.lower():  # Gemini
                raise Fault("rejected", failed_generation="".join(draft.answer))
            if finish in ("error", "insufficient_system_resource"):
                raise fault_from(choice.get("error") or finish)
            draft.finished, draft.cut_off = True, finish in ("length", "model_length")


def _read_delta(delta: Json, draft: Draft) -> None:
    if delta.get("refusal"):
        raise Fault("rejected", "it declined to answer")
    if reasoning := delta.get("reasoning_content"):
        draft.opaque["reasoning_content"] = True
    draft.reason(reasoning or delta.get("reasoning") or "")
    for detail in delta.get("reasoning_details") or ():
        _read_detail(detail, draft.opaque.setdefault("reasoning_details", []))
    if isinstance(content := delta.get("content"), list):  # Mistral's blocks
        for block in content:
            draft.reason("".join(part.get("text", "") for part in block.get("thinking", ())))
            draft.feed(block.get("text", ""))
    elif content:
        draft.feed(content)
    for fragment in delta.get("tool_calls") or ():
        _read_call(fragment, draft)


def _read_detail(detail: Json, details: list[Json]) -> None:
    """A signature covers a whole block of reasoning, so the block's fragments are put together again."""
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
    last = details[-1] if details else {}
    if key and not last.get("signature") and all(last.get(k) == detail.get(k) for k in ("type", "index")):
        last |= {name: value for name, value in detail.items() if value and name != key}
    else:
        details.append(detail | {key: StringIO()} if key else detail)
    if key:
        details[-1][key].write(detail.get(key) or "")


def _read_call(fragment: Json, draft: Draft) -> None:
    """`index` may be missing or always 0, and `id` missing, empty or repeated."""
    function: Json = fragment.get("function") or {}
    index, call_id, name = fragment.get("index"), fragment.get("id"), function.get("name")
    if isinstance(arguments := function.get("arguments") or "", dict):
        arguments = compact(arguments)
    position = draft.open.get(index, len(draft.calls) - 1 if index is None or not (name or call_id) else -1)
    if position >= 0:
        call = draft.calls[position]
        complete = call.arguments and call.arguments[-1].endswith("}")
        if call_id and call.id and call_id != call.id:
            position = next((at for at, other in enumerate(draft.calls) if other.id == call_id), -1)
        elif name and not call_id and complete and arguments.startswith("{"):
            position = -1
    if position < 0:
        position = len(draft.calls)
        draft.calls.append(DraftCall())
    draft.open[index], draft.advanced, call = position, True, draft.calls[position]
    call.id, call.tool = call.id or call_id or "", call.tool or name or ""
    draft.unshown += [name or "", arguments]
    call.arguments += [arguments] if arguments else []
    if extra := fragment.get("extra_content"):
        draft.opaque.setdefault("extra_content", {})[str(position)] = extra


def _usage(usage: Json) -> Usage:
    given = usage.get("prompt_tokens") or 0
    # Gemini counts reasoning in the total alone.
    made = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - given)
    details = usage.get("prompt_tokens_details") or {}
    cached = (
        details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("num_cached_tokens")
    )
    return Usage(given, made, cached or 0, details.get("cache_write_tokens") or 0, usd=stated_cost(usage))
