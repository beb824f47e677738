"""Turns what an MCP server returns into text for the model and files for the person."""

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mcp import types

from agent.tool import Output, ToolError
from agent.toolsources.response_body import ResultBuilder, is_text

Contents = types.TextResourceContents | types.BlobResourceContents


def of_call(result: types.CallToolResult, tool: str) -> str | Output:
    builder = ResultBuilder(tool)
    encoded: set[str] = set()  # the files' Base64, which the structured content may repeat
    for block in result.content:
        match block:
            case types.TextContent():
                builder.texts.append(block.text)
            case types.ResourceLink():
                about = f" ({block.description})" if block.description else ""
                builder.texts.append(f"[A link to {block.name}{about}: {block.uri}]")
            case types.EmbeddedResource():
                encoded.add(getattr(block.resource, "blob", ""))
                _add_contents(builder, block.resource)
            case _:
                encoded.add(block.data)
                _add_encoded(builder, block.data, block.mime_type)
    structured = result.structured_content
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
    if structured is not None and not _repeats(structured, builder.texts, blocks):
        text = json.dumps(structured, ensure_ascii=False)
        for data in filter(None, encoded):
            text = text.replace(f'"{data}"', '"[the file]"')
        builder.texts.append(text)
    if result.is_error:
        raise ToolError("\n".join(builder.texts) or "The tool failed and gave no reason.")
    return builder.result


def of_resource(contents: Sequence[Contents]) -> str | Output:
    builder = ResultBuilder("resource")
    for each in contents:
        _add_contents(builder, each)
    return builder.result


def _add_contents(builder: ResultBuilder, contents: Contents) -> None:
    if isinstance(contents, types.TextResourceContents):
        builder.texts.append(contents.text)
    else:
        _add_encoded(builder, contents.blob, contents.mime_type or "", contents.uri)


def _add_encoded(builder: ResultBuilder, encoded: str, media_type: str, location: str = "") -> None:
    try:
        # Some send a whole data: address, the alphabet for URLs, or no padding.
        data = base64.urlsafe_b64decode(encoded.rpartition(",")[2] + "==")
    except ValueError:
        builder.texts.append("[A file that the server sent damaged]")
        return
    with suppress(UnicodeDecodeError):
        if is_text(media_type):
            builder.texts.append(data.decode())
            return
    builder.add_file(data, media_type, location)


def _repeats(structured: Any, texts: Sequence[str], blocks: list[Any]) -> bool:
    """Whether the structured content only repeats the blocks.

    Servers wrap what is not an object, as in {"result": 4}, and give each item of a list a text of its own.
    """
    values = [_parsed(text) for text in texts]
    forms = {_canonical(form) for form in (*texts, *values, "\n".join(texts), texts, values, blocks)}
    if not blocks:
        return False
    if structured == {} or _canonical(structured) in forms:
        return True
    if isinstance(structured, dict) and len(structured) == 1:
        (wrapped,) = structured.values()
        return _canonical(wrapped) in forms
    return False


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
