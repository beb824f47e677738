"""Describes tools to a model as signatures, which take a third of the bytes of a JSON Schema."""

import json
from collections.abc import Sequence
from typing import Any

from agent.tool import Tool


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def describe(tools: Sequence[Tool]) -> str:
    return "\n".join(f"{t.name}({_fields(t.parameters, t.parameters)}): {t.description}" for t in tools)


def fields_of(schema: dict[str, Any]) -> list[tuple[str, Any, bool]]:
    """Each property's name and schema, and whether it is required. Servers send null or true for these."""
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    return [(name, field, name in required) for name, field in (schema.get("properties") or {}).items()]


def referred_to(reference: str, root: dict[str, Any]) -> Any:
    return (root.get("$defs") or root.get("definitions") or {}).get(reference.rpartition("/")[2])


def _fields(schema: dict[str, Any], root: dict[str, Any], depth: int = 0) -> str:
    """A signature, which says what a JSON Schema says in a third of the bytes."""
    fields = []
    for name, field, required in fields_of(schema):
        optional = "" if required else "?"
        note = f" ({field['description']})" if isinstance(field, dict) and "description" in field else ""
        kind = _type(field, root, depth + 1)
        fields.append(f"{name}{optional}{'' if kind == 'string' else f': {kind}'}{note}")
    return ", ".join(fields)


def _type(schema: Any, root: dict[str, Any], depth: int) -> str:
    if not isinstance(schema, dict) or depth > 6:  # a schema may refer to itself
        return "any"
    if "$ref" in schema:
        return _type(referred_to(schema["$ref"], root), root, depth + 1)
    if "enum" in schema or "const" in schema:
        return "|".join(map(compact, schema.get("enum") or [schema.get("const")]))
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return "|".join(_type(option, root, depth + 1) for option in options if option != {"type": "null"})
    if "properties" in schema:
        return f"{{{_fields(schema, root, depth)}}}"
    if "items" in schema:
        return f"[{_type(schema['items'], root, depth + 1)}]"
    kind = schema.get("type", "any")
    return kind if isinstance(kind, str) else "|".join(kind)
