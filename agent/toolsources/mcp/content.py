"""What an MCP server returns, as text for the model and files for the person."""

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mcp import types

from agent.tool import Output, ToolError
from agent.toolsources.response_body import Received, is_text

Contents = types.TextResourceContents | types.BlobResourceContents


def of_call(result: types.CallToolResult, tool: str) -> str | Output:
    received, encoded = Received(tool), set[str]()
    for block in result.content:
        match block:
            case types.TextContent():
                received.texts.append(block.text)
            case types.ResourceLink():
                about = f" ({block.description})" if block.description else ""
                received.texts.append(f"[A link to {block.name}{about}: {block.uri}]")
            case types.EmbeddedResource():
                encoded.add(getattr(block.resource, "blob", ""))
                _add_contents(received, block.resource)
            case _:
                encoded.add(block.data)
                _add_encoded(received, block.data, block.mime_type)
    structured = result.structured_content
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
    if structured is not None and not _repeats(structured, received.texts, blocks):
        text = json.dumps(structured, ensure_ascii=False)
        for data in filter(None, encoded):
            text = text.replace(f'"{data}"', '"[the file]"')
        received.texts.append(text)
    if result.is_error:
        raise ToolError("\n".join(received.texts) or "The tool failed and gave no reason.")
    return received.result


def of_resource(contents: Sequence[Contents]) -> str | Output:
    received = Received("resource")
    for each in contents:
        _add_contents(received, each)
    return received.result


def _add_contents(received: Received, contents: Contents) -> None:
    if isinstance(contents, types.TextResourceContents):
        received.texts.append(contents.text)
    else:
        _add_encoded(received, contents.blob, contents.mime_type or "", contents.uri)


def _add_encoded(received: Received, encoded: str, media_type: str, place: str = "") -> None:
    try:
        # Some send a whole data: address, the alphabet for URLs, or no padding.
        data = base64.urlsafe_b64decode(encoded.rpartition(",")[2] + "==")
    except ValueError:
        received.texts.append("[A file that the server sent damaged]")
        return
    with suppress(UnicodeDecodeError):
        if is_text(media_type):
            received.texts.append(data.decode())
            return
    received.add_file(data, media_type, place)


def _repeats(structured: Any, texts: Sequence[str], blocks: list[Any]) -> bool:
    """Servers wrap what is no object, as in {"result": 4}, and give each item of a list a text of its own."""
    values = [_parsed(text) for text in texts]
    forms = {_spelled(form) for form in (*texts, *values, "\n".join(texts), texts, values, blocks)}
    inner = (
        next(iter(structured.values()))
        if isinstance(structured, dict) and len(structured) == 1
        else structured
    )
    return bool(blocks) and (structured == {} or not forms.isdisjoint(map(_spelled, (structured, inner))))


def _spelled(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
