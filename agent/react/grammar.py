"""The JSON schema that holds a reply to one valid call."""

from collections.abc import Sequence
from typing import Any

from agent.tool import Tool

MAX_DEPTH = 8  # a schema may refer to itself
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


def _shape(schema: Any, root: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """Only the keywords that every server can make a grammar of. The tool checks the rest."""
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return {}
    if "$ref" in schema:
        definitions = root.get("$defs") or root.get("definitions", {})
        return _shape(definitions.get(schema["$ref"].rpartition("/")[2]), root, depth + 1)
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return {"enum": values}
    if "properties" in schema and (schema["properties"] or not depth):
        fields = {name: _shape(field, root, depth + 1) for name, field in schema["properties"].items()}
        required = [name for name in fields if name in schema.get("required", ())]
        return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return {"anyOf": [_shape(option, root, depth + 1) for option in options]}
    if schema.get("type") == "array":
        return {"type": "array", "items": _shape(schema.get("items"), root, depth + 1)}
    return {"type": schema["type"]} if "type" in schema else {}
