"""A tool described in fewer bytes. It still takes all the arguments that it did."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from agent import ranking
from agent.context import window
from agent.react.prompt import fields_of, referred_to
from agent.tool import Tool
from agent.toolsearch.budget import cost

FIELD_BYTES = 25  # the least that one takes


@dataclass(frozen=True)
class Detail:
    note_chars: int  # of a parameter's description
    depth: int
    values: int  # a longer choice of values is left open


DETAILS = (Detail(200, 4, 50), Detail(100, 2, 30), Detail(50, 2, 12), Detail(0, 2, 12), Detail(0, 1, 6))


def shortened(tool: Tool, limit: int, question: str) -> Tool:
    """Notes go first, then what is nested, then optional parameters that the question does not mention."""
    brief = replace(tool, description=_gist(tool.description, limit // 3, question))
    for detail in DETAILS:
        schema = _Pruner(tool.parameters, detail, limit // FIELD_BYTES).parameters()
        if schema and (spare := limit - cost(brief := replace(brief, parameters=schema))) >= 0:
            return replace(brief, description=_gist(tool.description, limit // 3 + spare * 3 // 4, question))
    asked, root = set(ranking.terms(question)), tool.parameters
    fields = sorted(_fields_in(root), key=lambda f: (not f[2], asked.isdisjoint(ranking.terms(str(f[0])))))
    count = min(len(fields), limit // FIELD_BYTES)
    while True:
        some = {"properties": {name: field for name, field, _ in fields[:count]}}
        schema = _Pruner(root | some, DETAILS[-1], limit).parameters()
        brief = replace(brief, parameters=schema or {"type": "object", "properties": {}})
        if not count or cost(brief) <= limit:
            return brief
        count = count * 3 // 4


def _gist(description: str, size: int, question: str) -> str:
    """Its opening in `size` bytes. Of a list, such as that of skills, the lines that match the question."""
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
    root: dict[str, Any]
    detail: Detail
    nodes: int  # that it may still visit, as references can make a small schema endless

    def parameters(self) -> dict[str, Any] | None:
        """None if there are too many."""
        schema = {"type": "object", "properties": {}} | self._fields(self.root, 1)
        schema |= {"additionalProperties": True} if self.root.get("additionalProperties") else {}
        return schema if self.nodes >= 0 else None

    def _fields(self, schema: dict[str, Any], depth: int) -> dict[str, Any]:
        fields = _fields_in(schema) if depth <= self.detail.depth else []
        properties = {name: self._pruned(field, depth) for name, field, _ in fields}
        kept = {"properties": properties, "required": [name for name, _, required in fields if required]}
        return {key: value for key, value in kept.items() if value}

    def _pruned(self, schema: Any, depth: int, hops: int = 0) -> dict[str, Any]:
        self.nodes -= not hops
        if not isinstance(schema, dict) or self.nodes < 0 or hops > 4:
            return {}
        kept = {key: schema[key] for key in ("type", "format", "const") if key in schema}
        if isinstance(note := schema.get("description"), str) and self.detail.note_chars:
            kept["description"] = ranking.snippet(note, "", self.detail.note_chars)
        if isinstance(values := schema.get("enum"), list) and len(values) <= self.detail.values:
            kept["enum"] = values
        inner = schema.get("allOf")
        with suppress(KeyError, AttributeError):  # no reference, or nowhere to look it up
            inner = [referred_to(schema["$ref"], self.root)]
        if isinstance(inner, list) and inner:
            return self._pruned(inner[0], depth, hops + 1) | kept
        if isinstance(options := schema.get("anyOf") or schema.get("oneOf"), list):
            self.nodes -= len(options)
            pruned = [self._pruned(option, depth, hops + 1) for option in options]
            kept["anyOf"] = [option for n, option in enumerate(pruned) if option not in pruned[:n]]
        if "items" in schema or schema.get("type") == "array":
            kept["items"] = self._pruned(schema.get("items"), depth, hops + 1)
        return kept | self._fields(schema, depth + 1)
