"""The JSON schema that holds a reply to one valid call."""

from collections.abc import Sequence
from typing import Any

from agent.react.prompt import fields_of, referred_to
from agent.tool import Tool

MAX_REFERENCES = 3  # followed one within another
THOUGHT_CHARS = 120


def one_call(tools: Sequence[Tool], bare: Sequence[str]) -> dict[str, Any]:
    """The thought comes last, where it cannot change the call. A name in `bare` stands alone."""
    thought = {"type": "string", "maxLength": THOUGHT_CHARS}
    branches = [
        _closed(
            name={"const": tool.name}, arguments=_shape(tool.parameters, tool.parameters), thought=thought
        )
        for tool in tools
    ] + [_closed(name={"const": name}) for name in bare]
    # A list, since that is how models are trained to write calls.
    return {"type": "array", "items": {"anyOf": branches}, "minItems": 1, "maxItems": 1}


def _closed(**properties: Any) -> dict[str, Any]:
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _shape(schema: Any, root: dict[str, Any], within: tuple[str, ...] = ()) -> dict[str, Any]:
    """Only the keywords that every server can make a grammar of. The tool checks the rest."""
    if not isinstance(schema, dict) or schema.get("$ref") in within or len(within) > MAX_REFERENCES:
        return {}
    if reference := schema.get("$ref"):
        return _shape(referred_to(reference, root), root, (*within, reference))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return {"enum": values}
    if (fields := fields_of(schema)) or (schema is root and not schema.get("additionalProperties")):
        shapes = {name: _shape(field, root, within) for name, field, _ in fields}
        return _closed(**shapes) | {"required": [name for name, _, required in fields if required]}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return {"anyOf": [_shape(option, root, within) for option in options]}
    if schema.get("type") == "array":
        return {"type": "array", "items": _shape(schema.get("items"), root, within)}
    return {"type": schema["type"]} if "type" in schema else {}
