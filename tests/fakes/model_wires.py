"""The server's side of each wire format. `write` gives a stream's opening, its chunks of text and its end."""

import json
import re
from dataclasses import dataclass, field


@dataclass
class Refusal:
    message: str
    status: int = 400
    code: str | None = None
    param: str | None = None


@dataclass
class Message:
    role: str  # "system", "user", "assistant" or "tool"
    text: str = ""
    images: int = 0
    calls: list[str] = field(default_factory=list)  # their ids
    answers: str | None = None  # the id of a call
    signatures: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)  # the names that its calls use


def _message(role, content, **more):
    parts = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
    text = "".join(part.get("text", "") for part in parts)
    return Message(role, text, sum("image" in part["type"] for part in parts), **more)


def _pieces(say):
    text = say.text or ""
    if say.chunk:
        return [text[start : start + say.chunk] for start in range(0, len(text), say.chunk)]
    return re.findall(r"\S+\s*|\s+", text)


def _calls(say):
    """Ids start again with each reply, as on some real servers."""
    for index, (name, arguments) in enumerate(say.calls):
        yield (
            f"{say.call_prefix}_{index}",
            name,
            arguments if isinstance(arguments, str) else json.dumps(arguments),
        )


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


class Chat:
    def key(self, headers):
        return headers.get("Authorization", "").removeprefix("Bearer ")

    def error(self, refusal):
        kind = "invalid_request_error" if refusal.status < 500 else "server_error"
        error = {"message": refusal.message, "type": kind, "param": refusal.param, "code": refusal.code}
        return {"error": error}

    def fault(self, request):
        if any(message.role == "system" for message in request.messages[1:]):
            return "A system message must come first."
        calls = (call for message in request.body["messages"] for call in message.get("tool_calls", ()))
        if any(not isinstance(call["function"]["arguments"], str) or len(call["id"]) > 40 for call in calls):
            return "A call needs its arguments as a string, and an id of at most 40 characters."
        if any(item.get("content") == "" for item in request.body["messages"] if "tool_calls" in item):
            return "messages: text content blocks must be non-empty"
        if "reasoning_effort" in request.body and "google" in request.body.get("extra_body", {}):
            return "Expected one of either `reasoning_effort` or custom `thinking_config`; found both."
        if unknown := request.body.keys() & {"max_output_tokens", "output_config"}:
            return f"Unrecognized request argument supplied: {min(unknown)}"
        return None

    def read(self, body):
        messages = []
        for item in body["messages"]:
            calls = item.get("tool_calls", ())
            extras = [extra for call in calls for extra in call.get("extra_content", {}).values()]
            signatures = [extra["thought_signature"] for extra in extras]
            signatures = [s for s in signatures if s != "skip_thought_signature_validator"]
            signatures += [
                part["signature"] for part in item.get("reasoning_details", ()) if "signature" in part
            ]
            ids, answers = [call["id"] for call in calls], item.get("tool_call_id")
            messages.append(
                _message(item["role"], item.get("content"), calls=ids, answers=answers, signatures=signatures)
            )
            messages[-1].tools = [call["function"]["name"] for call in calls]
        return messages

    def write(self, say, body, usage, signature):
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": body["model"]}

        def chunk(finish=None, **delta):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return f"data: {json.dumps({**head, 'choices': [choice]})}\n\n"

        opening, ending = chunk(role="assistant", content=None if say.text is None else ""), ""
        if say.reasoning:
            opening += chunk(**{say.reasoning_field: say.reasoning})
        if signature and not say.calls:
            opening += chunk(
                reasoning_details=[{"type": "reasoning.text", "text": "", "signature": signature}]
            )
        for index, (call_id, name, arguments) in enumerate(_calls(say)):
            call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments[:5]}}
            if signature:
                call["extra_content"] = {"google": {"thought_signature": signature}}
            ending += chunk(tool_calls=[{"index": index, **call}])
            ending += chunk(tool_calls=[{"index": index, "function": {"arguments": arguments[5:]}}])
        ending += chunk("length" if say.cut_off else "tool_calls" if say.calls else "stop")
        if body.get("stream_options", {}).get("include_usage"):
            counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
            counts["prompt_tokens_details"] = {"cached_tokens": say.cached}
            ending += f"data: {json.dumps({**head, 'choices': [], 'usage': counts})}\n\n"
        before, _, after = chunk(content="@").rpartition('"@"')  # a template keeps long streams cheap
        return opening, [before + json.dumps(p) + after for p in _pieces(say)], ending + "data: [DONE]\n\n"


class Responses(Chat):
    def fault(self, request):
        if unknown := request.body.keys() & {
            "stop",
            "messages",
            "response_format",
            "max_tokens",
            "reasoning_effort",
        }:
            return f"Unknown parameter: '{min(unknown)}'."
        for item in request.body["input"]:
            if item.get("type") == "reasoning" and not item.get("encrypted_content"):
                return "Item not found. Items are not persisted when `store` is set to false."
        return None

    def read(self, body):
        messages = [Message("system", body["instructions"])] if body.get("instructions") else []
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "function_call_output":
                messages.append(Message("tool", item["output"], answers=item["call_id"]))
            elif item.get("role", "assistant") != "assistant":
                messages.append(_message(item["role"].replace("developer", "system"), item["content"]))
            else:  # the items of one reply
                if messages[-1].role != "assistant":
                    messages.append(Message("assistant"))
                messages[-1].text += _message("assistant", item.get("content")).text
                messages[-1].calls += [item["call_id"]] if kind == "function_call" else []
                messages[-1].tools += [item["name"]] if kind == "function_call" else []
                messages[-1].signatures += [item.get("encrypted_content")] if kind == "reasoning" else []
        return messages

    def write(self, say, body, usage, signature):
        head = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "output": []}
        opening, items = _event("response.created", response=head | {"status": "in_progress"}), []
        if say.reasoning:
            opening += _event("response.reasoning_summary_text.delta", delta=say.reasoning, summary_index=0)
        if signature:
            items.append({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature})
        if say.commentary:
            opening += "".join(self._done(index, item) for index, item in enumerate(items))
            items.append(remark := self._message(say.commentary, "commentary"))
            opening += self._added(len(items) - 1, remark) + self._delta(len(items) - 1, say.commentary)
            opening += self._done(len(items) - 1, remark)
        at, sent = len(items), len(items) if say.commentary else 0
        if say.text:
            items.append(self._message(say.text, "final_answer" if say.commentary else None))
            opening += self._added(at, items[at])
        for call_id, name, arguments in _calls(say):
            call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name}
            items.append(call | {"arguments": arguments})
        ending = "".join(self._closing(index, item) for index, item in enumerate(items) if index >= sent)
        response = head | {
            "status": "incomplete" if say.cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if say.cut_off else None,
            "output": items,
            "usage": {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)}
            | say.counts,
        }
        ending += _event(f"response.{response['status']}", response=response)
        return opening, [self._delta(at, piece) for piece in _pieces(say)], ending

    def _message(self, text, phase):
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "id": "msg_1", "role": "assistant", "content": content, "phase": phase}

    def _added(self, index, item):
        return _event("response.output_item.added", output_index=index, item=item | {"content": []})

    def _delta(self, index, text):
        return _event("response.output_text.delta", output_index=index, delta=text)

    def _closing(self, index, item):
        """The rest of an item's events. A call has had none yet."""
        if item["type"] != "function_call":
            return self._done(index, item)
        place = {"output_index": index, "item_id": item["id"]}
        added = _event("response.output_item.added", output_index=index, item=item | {"arguments": ""})
        written = _event("response.function_call_arguments.delta", delta=item["arguments"], **place)
        return added + written + self._done(index, item)

    def _done(self, index, item):
        return _event("response.output_item.done", output_index=index, item=item)


class Messages:
    def key(self, headers):
        return headers.get("x-api-key")

    def error(self, refusal):
        kinds = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}
        kind = kinds.get(refusal.status, "invalid_request_error" if refusal.status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": refusal.message}}

    def fault(self, request):
        if "anthropic-version" not in request.headers or "max_tokens" not in request.body:
            return "anthropic-version and max_tokens are required"
        thinking, betas = (
            request.body.get("thinking", {}),
            request.headers.get("anthropic-beta", "").split(","),
        )
        may_bind = thinking.get("type") == "adaptive" and "thinking-binding-controls-2026-08-01" in betas
        if "block_binding" in thinking and not may_bind:
            return f"thinking.{thinking.get('type')}.block_binding: Extra inputs are not permitted"
        if request.body.get("output_config", {}).get("effort") == "none":
            return "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'"
        for item in request.body["messages"]:
            if item["role"] not in ("user", "assistant") or not item["content"]:
                return "messages: the roles are user and assistant, and content must be non-empty"
            for block in item["content"] if isinstance(item["content"], list) else ():
                if block["type"] == "text" and not block["text"].strip():
                    return "messages: text content blocks must contain non-whitespace text"
                if block["type"] == "tool_use" and not re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]):
                    return "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
        return None

    def read(self, body):
        messages = [_message("system", body["system"])] if body.get("system") else []
        for item in body["messages"]:
            blocks = item["content"] if isinstance(item["content"], list) else []
            results = [block for block in blocks if block["type"] == "tool_result"]
            messages += [_message("tool", r["content"], answers=r["tool_use_id"]) for r in results]
            if not results or len(results) < len(blocks):
                calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
                signatures = [block.get("signature") for block in blocks if block["type"] == "thinking"]
                messages.append(_message(item["role"], item["content"], calls=calls, signatures=signatures))
                messages[-1].tools = [block["name"] for block in blocks if block["type"] == "tool_use"]
        return messages

    def write(self, say, body, usage, signature):
        def start(index, **block):
            return _event("content_block_start", index=index, content_block=block)

        def delta(index, **change):
            return _event("content_block_delta", index=index, delta=change)

        counts = {"input_tokens": usage[0], "output_tokens": 1} | say.counts
        opening = _event("message_start", message={"usage": counts})
        opening += _event("ping")
        at = int(bool(say.reasoning or signature))
        if at:
            opening += start(0, type="thinking", thinking="", signature="")
            thinking = body.get("thinking", {"type": "adaptive"})  # which hides it, unless asked not to
            hidden = thinking["type"] == "adaptive" and thinking.get("display") != "summarized"
            opening += delta(0, type="thinking_delta", thinking="" if hidden else say.reasoning)
            opening += delta(0, type="signature_delta", signature=signature) if signature else ""
            opening += _event("content_block_stop", index=0)
        opening += start(at, type="text", text="")
        ending = _event("content_block_stop", index=at)
        for index, (call_id, name, arguments) in enumerate(_calls(say), at + 1):
            ending += start(index, type="tool_use", id=call_id, name=name, input={})
            ending += delta(index, type="input_json_delta", partial_json=arguments[:5])
            ending += delta(index, type="input_json_delta", partial_json=arguments[5:])
            ending += _event("content_block_stop", index=index)
        reason = "max_tokens" if say.cut_off else "tool_use" if say.calls else "end_turn"
        ending += _event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": usage[1]})
        chunks = [delta(at, type="text_delta", text=piece) for piece in _pieces(say)]
        return opening, chunks, ending + _event("message_stop")


WIRES = {"chat": Chat(), "responses": Responses(), "messages": Messages()}
