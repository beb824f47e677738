"""The Chat Completions format, with the liberties that its many servers take."""

from collections.abc import Collection
from io import StringIO

from agent.model import Message, Request
from agent.providers.errors.faults import Fault, fault_from
from agent.providers.wires.wire import MARK, Draft, DraftCall, Json, Marks, bearer, compact, stated_cost
from agent.transcript import Question, Reply, Result, Usage

PATH = "/chat/completions"
LIMIT = "max_tokens"
headers = bearer
# Gemini takes this in place of a signature, on calls that it did not make.
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def body(request: Request, quirks: Collection[str], marks: Marks | None = None) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    messages = [_message(message, quirks) for message in request.messages]
    if marks:
        for message in system:
            _mark_for_cache(message, marks.system)
        for at, mark in (marks.messages | {-1: MARK}).items():
            _mark_for_cache(messages[at], mark)
    fields: Json = {
        "messages": system + messages,
        "stream_options": {"include_usage": True},
        "temperature": request.temperature,
    }
    if "thought_summaries" in quirks:
        fields |= _google_thinking(include_thoughts=True)
    if request.tools:
        fields["tools"] = [{"type": "function", "function": tool.described()} for tool in request.tools]
        fields["tool_choice"] = None if request.may_call else "none"
    if request.json_schema:
        schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.json_schema}}
        fields["response_format"] = {"type": "json_object"} if "json_schema" in quirks else schema
    return fields


def effort(level: str, quirks: Collection[str]) -> Json:
    if "thought_summaries" in quirks:  # Gemini refuses `reasoning_effort` beside its own settings
        return _google_thinking(thinking_level="high" if level in ("xhigh", "max") else level)
    return {"reasoning": {"effort": level}} if "reasoning_object" in quirks else {"reasoning_effort": level}


def _google_thinking(**config: object) -> Json:
    return {"extra_body": {"google": {"thinking_config": config}}}


def _mark_for_cache(message: Json, mark: Json) -> None:
    """Put the mark on the message's last text."""
    content = message["content"]
    if content and isinstance(content, str):
        message["content"] = [{"type": "text", "text": content}]
    texts = [part for part in message["content"] or () if part.get("text")]
    if texts:
        texts[-1]["cache_control"] = mark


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
    no_text = "" if "text_beside_calls" in quirks else None
    message: Json = {"role": "assistant", "content": text or no_text}
    if "reasoning_content" in opaque or "reasoning_content" in quirks:
        message["reasoning_content"] = reply.reasoning if opaque else ""
    if "reasoning" in opaque:
        message["reasoning"] = reply.reasoning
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
            draft.finished = True
            draft.cut_off = finish in ("length", "model_length")


def _read_delta(delta: Json, draft: Draft) -> None:
    if delta.get("refusal"):
        raise Fault("rejected", "it declined to answer")
    reasoning = delta.get("reasoning_content")
    if reasoning:
        draft.opaque["reasoning_content"] = True
    draft.reason(reasoning or delta.get("reasoning") or "")
    for detail in delta.get("reasoning_details") or ():
        _read_detail(detail, draft.opaque.setdefault("reasoning_details", []))
    content = delta.get("content")
    if isinstance(content, list):  # Mistral's blocks
        for block in content:
            draft.reason("".join(part.get("text", "") for part in block.get("thinking", ())))
            draft.feed(block.get("text", ""))
    elif content and _is_googles_thought(delta):
        thought, _, answer = content.removeprefix("<thought>").partition("</thought>")
        draft.reason(thought)
        draft.feed(answer)
    elif content:
        draft.feed(content)
    for fragment in delta.get("tool_calls") or ():
        _read_call(fragment, draft)


def _is_googles_thought(delta: Json) -> bool:
    google = (delta.get("extra_content") or {}).get("google") or {}
    return bool(google.get("thought"))


def _read_detail(detail: Json, details: list[Json]) -> None:
    """Join a fragment of reasoning to its block, because a signature covers the whole block."""
    text_key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
    if not text_key:
        details.append(detail)
        return
    last = details[-1] if details else {}
    same_block = all(last.get(key) == detail.get(key) for key in ("type", "index"))
    if same_block and not last.get("signature"):
        last |= {name: value for name, value in detail.items() if value and name != text_key}
    else:
        details.append(detail | {text_key: StringIO()})
    details[-1][text_key].write(detail.get(text_key) or "")


def _read_call(fragment: Json, draft: Draft) -> None:
    """Add a fragment to the call that it belongs to, or begin a new call with it."""
    function: Json = fragment.get("function") or {}
    index = fragment.get("index")
    call_id = fragment.get("id") or ""
    name = function.get("name") or ""
    arguments = function.get("arguments") or ""
    if isinstance(arguments, dict):
        arguments = compact(arguments)
    position = _continued_call(draft, index, call_id, name, arguments)
    if position is None:
        position = len(draft.calls)
        draft.calls.append(DraftCall())
    draft.open[index] = position
    draft.advanced = True
    draft.unshown += [name, arguments]
    call = draft.calls[position]
    call.id = call.id or call_id
    call.tool = call.tool or name
    if arguments:
        call.arguments.append(arguments)
    if extra := fragment.get("extra_content"):
        draft.opaque.setdefault("extra_content", {})[str(position)] = extra


def _continued_call(draft: Draft, index: int | None, call_id: str, name: str, arguments: str) -> int | None:
    """Return the position of the call that a fragment continues, or None if it begins one.

    Depending on the server, `index` may be missing or always 0, and the id missing, empty or repeated.
    """
    position: int
    if index in draft.open:
        position = draft.open[index]
    elif draft.calls and (index is None or not (name or call_id)):
        position = len(draft.calls) - 1
    else:
        return None
    call = draft.calls[position]
    if call_id and call.id and call_id != call.id:
        return next((at for at, other in enumerate(draft.calls) if other.id == call_id), None)
    complete = call.arguments and call.arguments[-1].endswith("}")
    if name and not call_id and complete and arguments.startswith("{"):
        return None
    return position


def _usage(usage: Json) -> Usage:
    input_tokens = usage.get("prompt_tokens") or 0
    # Gemini counts reasoning in the total alone.
    output_tokens = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - input_tokens)
    details = usage.get("prompt_tokens_details") or {}
    by_lifetime = details.get("cache_creation_token_details") or {}  # LiteLLM's, for Claude
    cached = (
        details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("num_cached_tokens")
    )
    return Usage(
        input_tokens,
        output_tokens,
        cached or 0,
        details.get("cache_write_tokens") or 0,
        usd=stated_cost(usage),
        long_write_tokens=by_lifetime.get("ephemeral_1h_input_tokens") or 0,
    )
