"""Describes tools to a model as signatures, which take a third of the bytes of a JSON Schema."""

import json
from collections.abc import Sequence
from typing import Any

from agent.tool import Tool


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def describe(tools: Sequence[Tool]) -> str:
    """Write a line for each tool, such as `weather(city, days?: integer): The forecast.`"""
    return "\n".join(
        f"{tool.name}({_parameters(tool.parameters, tool.parameters)}): {tool.description}" for tool in tools
    )


def fields_of(schema: dict[str, Any]) -> list[tuple[str, Any, bool]]:
    """Return each property's name, its schema and whether it is required. Malformed keywords are skipped."""
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    return [(name, field, name in required) for name, field in (schema.get("properties") or {}).items()]


def referred_to(reference: str, root: dict[str, Any]) -> Any:
    """Return the schema that a reference names among the root's definitions, or None."""
    return (root.get("$defs") or root.get("definitions") or {}).get(reference.rpartition("/")[2])


def _parameters(schema: dict[str, Any], root: dict[str, Any], depth: int = 0) -> str:
    parameters = []
    for name, field, required in fields_of(schema):
        text = str(name) if required else f"{name}?"
        kind = _type(field, root, depth + 1)
        if kind != "string":
            text += f": {kind}"
        if isinstance(field, dict) and "description" in field:
            text += f" ({field['description']})"
        parameters.append(text)
    return ", ".join(parameters)


def _type(schema: Any, root: dict[str, Any], depth: int) -> str:
    if not isinstance(schema, dict) or depth > 6:  # a schema may refer to itself
        return "any"
    if "$ref" in schema:
        return _type(referred_to(schema["$ref"], root), root, depth + 1)
    if "enum" in schema or "const" in schema:
        return "|".join(map(as_json, schema.get("enum") or [schema.get("const")]))
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return "|".join(_type(option, root, depth + 1) for option in options if option != {"type": "null"})
    if "properties" in schema:
        return f"{{{_parameters(schema, root, depth)}}}"
    if "items" in schema:
        return f"[{_type(schema['items'], root, depth + 1)}]"
    kind = schema.get("type", "any")
    return kind if isinstance(kind, str) else "|".join(kind)
