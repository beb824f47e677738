"""OpenAI's Responses format, with nothing stored on the server."""

from collections.abc import Collection, Iterator

from agent.model import Message, Request
from agent.providers.errors.faults import Fault, fault_from
from agent.providers.wires.wire import MARK, Draft, DraftCall, Json, Marks, bearer, compact, stated_cost
from agent.transcript import Delta, Question, Reply, Result, Usage, well_formed

PATH = "/responses"
LIMIT = "max_output_tokens"
headers = bearer


def body(request: Request, quirks: Collection[str], marks: Marks | None = None) -> Json:
    # Newer models put `instructions` after the input, where it is never cached.
    system: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    items = [item for message in request.messages for item in _items(message)]
    if marks:  # for Claude behind a gateway
        system = [item | {"cache_control": marks.system} for item in system]
        items[-1] = items[-1] | {"cache_control": MARK}
    fields: Json = {
        "input": [*system, *items],
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "reasoning": {"summary": "auto"},
        "temperature": request.temperature,
    }
    if request.tools:
        loose = {"type": "function", "strict": False}  # a strict schema may have no optional parameter
        fields["tools"] = [loose | tool.described() for tool in request.tools]
        fields["tool_choice"] = None if request.may_call else "none"
    if request.json_schema:
        form = {"type": "json_schema", "name": "reply", "schema": request.json_schema, "strict": False}
        fields["text"] = {"format": form}
    return fields


def effort(level: str, quirks: Collection[str]) -> Json:
    return {"reasoning": {"effort": level}}


def _items(message: Message) -> Iterator[Json]:
    match message:
        case Result():
            yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
        case Question():
            urls = (f"data:{image.media_type};base64,{image.data}" for image in message.images)
            images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
            yield {"role": "user", "content": [{"type": "input_text", "text": message.text}, *images]}
        case Reply():
            opaque = message.opaque or {}
            items = opaque.get("reasoning_items", ())
            yield from items
            commentary = "\n\n".join(item["content"] for item in items if "phase" in item)
            if message.text and message.text != commentary:  # or the items have said it already
                phase = {"phase": opaque["phase"]} if "phase" in opaque else {}
                yield {"role": "assistant", "content": message.text} | phase
            for call in message.calls:
                arguments = compact(call.arguments)
                yield {"type": "function_call", "call_id": call.id, "name": call.tool, "arguments": arguments}


def read(event: Json, draft: Draft) -> None:
    match event.get("type"):
        case "response.output_item.added":
            _open_item(event["item"], event.get("output_index"), draft)
        case "response.output_text.delta" if draft.open.get(event.get("output_index")) == "commentary":
            draft.commentary[-1] += event["delta"]
            draft.out.append(Delta("thought", well_formed(event["delta"])))
        case "response.output_text.delta":
            draft.feed(event["delta"])
        case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
            draft.reason(event["delta"])
        case "response.reasoning_summary_part.added" if draft.reasoning:
            draft.reason("\n\n")
        case "response.function_call_arguments.delta":
            draft.advanced = True
            draft.open[event.get("output_index")] = "arguments"
            draft.unshown.append(event.get("delta", ""))
        case "response.output_item.done":
            _read_item(event["item"], draft.open.pop(event.get("output_index"), None), draft)
        case "response.refusal.delta" | "response.refusal.done":
            raise Fault("rejected", "it declined to answer")
        case "response.completed" | "response.incomplete":
            response = event["response"]
            draft.usage = _usage(response.get("usage") or {})
            reason = (response.get("incomplete_details") or {}).get("reason")
            if reason == "content_filter":
                raise Fault("rejected", "its content filter stopped the reply")
            draft.finished = True
            draft.cut_off = event["type"] == "response.incomplete"
        case "response.failed":
            raise fault_from(event["response"].get("error"))
        case kind if kind == "error" or event.get("error"):
            raise fault_from(event)


def _usage(usage: Json) -> Usage:
    details = usage.get("input_tokens_details") or {}
    return Usage(
        usage.get("input_tokens") or 0,
        usage.get("output_tokens") or 0,
        details.get("cached_tokens") or 0,
        details.get("cache_write_tokens") or 0,
        usd=stated_cost(usage),
        long_write_tokens=(details.get("cache_write_tokens_details") or {}).get("ttl_12h_tokens") or 0,
    )


def _open_item(item: Json, index: int | None, draft: Draft) -> None:
    draft.open[index] = item.get("phase")
    draft.pondering = item["type"] == "reasoning"
    if item.get("phase") == "commentary":
        if draft.commentary:
            draft.out.append(Delta("thought", "\n\n"))
        draft.commentary.append("")
    elif item["type"] == "message" and draft.answer:
        draft.feed("\n\n")


def _read_item(item: Json, phase: str | None, draft: Draft) -> None:
    draft.pondering = False
    if phase == "commentary":
        if draft.commentary[-1].strip():  # it goes back in its place among the reasoning
            comment = {"role": "assistant", "content": draft.commentary[-1], "phase": phase}
            draft.opaque.setdefault("reasoning_items", []).append(comment)
    elif item["type"] == "function_call":
        draft.calls.append(DraftCall(item.get("call_id") or "", item["name"], [item.get("arguments") or ""]))
        if phase != "arguments":  # otherwise they were counted as they came
            draft.unshown += draft.calls[-1].arguments
        draft.advanced = True
    elif item["type"] == "reasoning" and item.get("encrypted_content"):
        # Without its id, which would name an item that was never stored.
        kept = {"type": "reasoning", "summary": [], "encrypted_content": item["encrypted_content"]}
        draft.opaque.setdefault("reasoning_items", []).append(kept)
    elif phase or item.get("phase"):
        draft.opaque["phase"] = phase or item["phase"]
