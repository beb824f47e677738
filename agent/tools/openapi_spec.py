"""An OpenAPI 3.0 or 3.1 document, read as operations that each take one flat object of arguments."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from agent.tools.source import SourceError

Json = dict[str, Any]

METHODS = ("get", "post", "put", "patch", "delete", "head", "options")
FORM = "application/x-www-form-urlencoded"
BODY_TYPES = (r"json\b|\*/\*", FORM, "^text/")  # in order of preference
# These say who asks, where the request goes or how it is framed, so they are not the model's to set.
OWN_HEADERS = re.compile(
    r"(?i)accept(-encoding)?|(proxy-)?authorization|connection|content-(type|length)|cookie|host|forwarded"
    r"|transfer-encoding|x-forwarded-.*|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)
KEYWORDS = (
    "type", "description", "format", "enum", "const", "default", "pattern",
    "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems",
)  # fmt: skip
MAX_SCHEMAS = 300  # in one operation; deeper levels give way until it fits
MAX_HOPS = 100


@dataclass(frozen=True)
class Input:
    place: str  # path, query, header, field (of the body) or body (all of it)
    name: str
    schema: Any
    required: bool
    description: str = ""
    style: str = ""
    explode: bool = False


@dataclass(frozen=True)
class Operation:
    name: str
    method: str
    path: str
    description: str
    server: str
    inputs: dict[str, Input]  # by the name that the model uses
    parameters: Json
    media_type: str
    needs_body: bool
    key: tuple[str, str] | None  # the place and the name of the API key


class Spec:
    def __init__(self, document: Any) -> None:
        if not isinstance(document, dict) or not str(document.get("openapi")).startswith("3."):
            raise SourceError("the spec is not an OpenAPI 3 document")
        self._document = document

    def routes(self) -> Iterator[tuple[str, str, str]]:
        """Each operation's name, method and path."""
        for path, item in (self._document.get("paths") or {}).items():
            for method, operation in self._resolved(item).items() if path.startswith("/") else ():
                if method in METHODS:
                    made_up = "_".join([method, *re.findall(r"\w+", path)])
                    yield str((operation or {}).get("operationId") or made_up), method.upper(), path

    def operation(self, name: str, method: str, path: str, key_header: str | None) -> Operation:
        item = self._resolved(self._document["paths"][path])
        operation = item[method.lower()]
        key = ("header", key_header) if key_header else self._key(operation)
        declared = [*item.get("parameters", ()), *operation.get("parameters", ())]
        found = {(p["in"], str(p["name"])): p for p in map(self._resolved, declared)}
        for hole in re.findall(r"{([^}]+)}", path):
            found.setdefault(("path", hole), {"schema": {"type": "string"}})
        hidden = key and (key[0], key[1].lower())
        wanted = [
            _parameter(place, called, parameter)
            for (place, called), parameter in found.items()
            if place != "cookie" and (place, called.lower()) != hidden
            if not (place == "header" and OWN_HEADERS.fullmatch(called))
        ]
        body = self._resolved(operation.get("requestBody"))
        if operation.get("requestBody") and not body:
            raise SourceError("its body is described outside the spec")
        media_type, fields = self._body(body)
        inputs: dict[str, Input] = {}
        for each in [*wanted, *fields]:
            label = re.sub(r"[^A-Za-z0-9_.-]", "_", each.name)  # Anthropic refuses $top, ids[] or größe
            while label in inputs:
                label = f"{'body' if each.place == 'field' else each.place}_{label}"
            inputs[label] = each
        server = (operation.get("servers") or item.get("servers") or self._document.get("servers") or [{}])[0]
        variables = server.get("variables")
        address = re.sub(r"{(.+?)}", lambda m: str(variables[m[1]]["default"]), server.get("url", "/"))
        words, needs_body = _words(operation) or f"{method} {path}", bool(body.get("required"))
        parameters = self._parameters(inputs)
        return Operation(name, method, path, words, address, inputs, parameters, media_type, needs_body, key)

    def _key(self, operation: Json) -> tuple[str, str] | None:
        schemes = (self._document.get("components") or {}).get("securitySchemes") or {}
        options = operation.get("security", self._document.get("security")) or ()
        asked = [name for option in options for name in option]
        ranked = (self._resolved(schemes.get(name)) for name in [*asked, *schemes])
        return next(((s["in"], s["name"]) for s in ranked if s.get("type") == "apiKey"), None)

    def _body(self, body: Json) -> tuple[str, list[Input]]:
        content, required = body.get("content") or {}, bool(body.get("required"))
        usable = [kind for pattern in BODY_TYPES for kind in content if re.search(pattern, kind)]
        if not usable:
            if required:
                raise SourceError(f"a body of type {', '.join(content)} is not supported")
            return "", []
        media_type = "application/json" if "*" in usable[0] else usable[0]
        written = (content[usable[0]] or {}).get("schema")
        schema = self._merged(written)
        if not schema.get("properties") or any(map(schema.get, ("additionalProperties", "oneOf", "anyOf"))):
            return media_type, [Input("body", "body", written, required, _words(body))]
        return media_type, [
            Input("field", str(name), field, required and name in schema["required"])
            for name, field in self._writable(schema).items()
        ]

    def _parameters(self, inputs: dict[str, Input]) -> Json:
        """References are written out, as not every model server follows them, to the depth that fits."""
        for depth in (8, 5, 3, 2, 1, 0):
            with suppress(StopIteration):
                budget = iter(range(MAX_SCHEMAS + len(inputs)))
                properties = {}
                for label, each in inputs.items():
                    properties[label] = self._written_out(each.schema, depth, (), budget)
                    if not each.name.isascii():  # its label may be all underscores
                        properties[label].setdefault("description", each.name)
                    properties[label] |= {"description": each.description} if each.description else {}
                break
        required = [label for label, each in inputs.items() if each.required]
        return {"type": "object", "properties": properties} | ({"required": required} if required else {})

    def _written_out(self, node: Any, depth: int, within: tuple[str, ...], budget: Iterator[int]) -> Json:
        next(budget)
        reference = node.get("$ref", "") if isinstance(node, dict) else ""
        schema = self._merged(node)
        out = {key: schema[key] for key in KEYWORDS if key in schema and _is_flat(schema[key])}
        if out.get("type") == "array":
            out["items"] = {}  # OpenAI refuses an array without it
        if not depth or (reference and reference in within):
            return out

        def inner(child: Any) -> Json:
            return self._written_out(child, depth - 1, (*within, reference), budget)

        if fields := self._writable(schema):
            out |= {"type": "object", "properties": {str(name): inner(f) for name, f in fields.items()}}
            if required := [str(name) for name in fields if name in schema["required"]]:
                out["required"] = required
        for key in ("items", "additionalProperties"):
            if isinstance(schema.get(key), dict):
                out[key] = inner(schema[key])
        if options := schema.get("anyOf") or schema.get("oneOf"):
            out["anyOf"] = [inner(option) for option in options]
        return out

    def _writable(self, schema: Json) -> Json:
        return {name: f for name, f in schema["properties"].items() if not self._resolved(f).get("readOnly")}

    def _merged(self, node: Any) -> Json:
        """A schema and all that it inherits through allOf, as one."""
        parts, merged = [node], dict[str, Any](properties={}, required=[])
        for part in map(self._resolved, parts):  # grows as it is read
            parts += [p for p in part.get("allOf", ()) if not any(p is known for known in parts)][:MAX_HOPS]
            merged = part | merged
            for name, field in (part.get("properties") or {}).items():
                merged["properties"].setdefault(name, field)
            merged["required"] += part["required"] if isinstance(part.get("required"), list) else []
        return merged

    def _resolved(self, node: Any) -> Json:
        """What a reference points to, or {} if it leads nowhere or to another file."""
        for _ in range(MAX_HOPS):
            if not isinstance(node, dict) or not isinstance(node.get("$ref"), str):
                return node if isinstance(node, dict) else {}
            node = self._target(node["$ref"]) | {key: value for key, value in node.items() if key != "$ref"}
        return {}

    def _target(self, reference: str) -> Json:
        file, _, pointer = reference.partition("#/")
        target: Any = None if file else self._document
        with suppress(LookupError, TypeError, ValueError):
            for step in unquote(pointer).split("/"):
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
            return target if isinstance(target, dict) else {}
        return {}


def _parameter(place: str, name: str, parameter: Json) -> Input:
    style = parameter.get("style", "form" if place == "query" else "simple")
    schema = parameter.get("schema")
    for media in (parameter.get("content") or {}).values():
        style, schema = "json", media.get("schema")
    required = place == "path" or bool(parameter.get("required"))
    explode = parameter.get("explode", style == "form")
    return Input(place, name, schema, required, _words(parameter), style, explode)


def _words(node: Json) -> str:
    texts = (node.get("summary"), node.get("description"))
    return "\n".join(dict.fromkeys(text.strip() for text in texts if isinstance(text, str))).strip()


def _is_flat(value: Any) -> bool:
    """Nested values are left out: YAML aliases can make a short one vast."""
    return not any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value]))
