"""Describes a tool in fewer bytes. It still takes all the arguments that it did."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from agent import ranking
from agent.context import window
from agent.react.signatures import fields_of, referred_to
from agent.tool import Tool
from agent.toolsearch.budget import cost

FIELD_BYTES = 25  # the least that one takes


@dataclass(frozen=True)
class Detail:
    """How much of a schema is kept."""

    note_chars: int  # of a parameter's description
    depth: int
    values: int  # a longer choice of values is left open


DETAILS = (Detail(200, 4, 50), Detail(100, 2, 30), Detail(50, 2, 12), Detail(0, 2, 12), Detail(0, 1, 6))


def shortened(tool: Tool, limit: int, question: str) -> Tool:
    """Fit a tool into `limit` bytes. Its notes go first, then what is nested, and then whole parameters."""
    brief = replace(tool, description=_gist(tool.description, limit // 3, question))
    for detail in DETAILS:
        schema = _Pruner(tool.parameters, detail, limit // FIELD_BYTES).parameters()
        if not schema:
            continue
        brief = replace(brief, parameters=schema)
        spare = limit - cost(brief)
        if spare >= 0:
            return replace(brief, description=_gist(tool.description, limit // 3 + spare * 3 // 4, question))

    fields = _by_importance(tool.parameters, question)
    count = min(len(fields), limit // FIELD_BYTES)
    while True:
        some = {"properties": dict(fields[:count])}
        schema = _Pruner(tool.parameters | some, DETAILS[-1], limit).parameters()
        brief = replace(brief, parameters=schema or {"type": "object", "properties": {}})
        if not count or cost(brief) <= limit:
            return brief
        count = count * 3 // 4


def _by_importance(schema: dict[str, Any], question: str) -> list[tuple[str, Any]]:
    """Order the parameters: the required ones first, and then those that the question mentions."""
    asked = set(ranking.terms(question))

    def unimportance(field: tuple[str, Any, bool]) -> tuple[bool, bool]:
        name, _, required = field
        return not required, asked.isdisjoint(ranking.terms(str(name)))

    return [(name, field) for name, field, _ in sorted(_fields_in(schema), key=unimportance)]


def _gist(description: str, size: int, question: str) -> str:
    """Cut a description to `size` bytes. Of a list, as of skills, keep the lines that match the question."""
    if 3 * window.tokens(description) <= size:
        return description
    first, *lines = description.strip().splitlines() or [""]
    found = [lines[number] for number, _ in ranking.search(question, lines[:200], 3)]
    chars = size * len(description) // (3 * window.tokens(description))
    if not found:
        return ranking.snippet(description, "", chars)
    opening = ranking.snippet(first, "", chars // 3)
    share = (chars - len(opening)) // len(found)
    return "\n".join([opening, *(ranking.snippet(line, "", share) for line in found)])


def _fields_in(schema: dict[str, Any]) -> list[tuple[str, Any, bool]]:
    return fields_of(schema) if isinstance(schema.get("properties"), dict) else []


@dataclass
class _Pruner:
    """Copies a schema with less detail."""

    root: dict[str, Any]
    detail: Detail
    nodes: int  # that it may still visit, as references can make a small schema endless

    def parameters(self) -> dict[str, Any] | None:
        """Return the pruned schema, or None if it has too many parts."""
        schema = {"type": "object", "properties": {}} | self._fields(self.root, 1)
        if self.root.get("additionalProperties"):
            schema["additionalProperties"] = True
        return schema if self.nodes >= 0 else None

    def _fields(self, schema: dict[str, Any], depth: int) -> dict[str, Any]:
        fields = _fields_in(schema) if depth <= self.detail.depth else []
        properties = {name: self._pruned(field, depth) for name, field, _ in fields}
        kept = {"properties": properties, "required": [name for name, _, required in fields if required]}
        return {key: value for key, value in kept.items() if value}

    def _pruned(self, schema: Any, depth: int, hops: int = 0) -> dict[str, Any]:
        if hops == 0:
            self.nodes -= 1
        if not isinstance(schema, dict) or self.nodes < 0 or hops > 4:
            return {}
        kept = {key: schema[key] for key in ("type", "format", "const") if key in schema}
        note = schema.get("description")
        if isinstance(note, str) and self.detail.note_chars:
            kept["description"] = ranking.snippet(note, "", self.detail.note_chars)
        values = schema.get("enum")
        if isinstance(values, list) and len(values) <= self.detail.values:
            kept["enum"] = values
        inner = schema.get("allOf")
        with suppress(KeyError, AttributeError):  # no reference, or nowhere to look it up
            inner = [referred_to(schema["$ref"], self.root)]
        if isinstance(inner, list) and inner:
            return self._pruned(inner[0], depth, hops + 1) | kept
        options = schema.get("anyOf") or schema.get("oneOf")
        if isinstance(options, list):
            self.nodes -= len(options)
            pruned = [self._pruned(option, depth, hops + 1) for option in options]
            kept["anyOf"] = [option for n, option in enumerate(pruned) if option not in pruned[:n]]
        if "items" in schema or schema.get("type") == "array":
            kept["items"] = self._pruned(schema.get("items"), depth, hops + 1)
        fields = self._fields(schema, depth + 1)
        if schema.get("additionalProperties") or (_fields_in(schema) and not fields):
            kept["additionalProperties"] = True  # or some servers would let the model write only {}
        return kept | fields
