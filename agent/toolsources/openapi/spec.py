"""An OpenAPI 3.0 or 3.1 document, read as operations that each take one flat object of arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agent.toolsources.schema import Json, Reader, Shape, label_for
from agent.toolsources.source import SourceError

METHODS = ("get", "post", "put", "patch", "delete", "head", "options")
FORM = "application/x-www-form-urlencoded"
BODY_TYPES = (r"json\b|\*/\*", FORM, "^text/")  # in order of preference
# These say who asks, where the request goes or how it is framed, so they are not the model's to set.
OWN_HEADERS = re.compile(
    r"(?i)accept(-encoding)?|(proxy-)?authorization|connection|content-(type|length)|cookie|host|forwarded"
    r"|transfer-encoding|x-forwarded-.*|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)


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
    shape: Shape
    media_type: str
    needs_body: bool
    key: tuple[str, str] | None  # the place and the name of the API key


class Spec:
    def __init__(self, document: Any) -> None:
        if not isinstance(document, dict) or not str(document.get("openapi")).startswith("3."):
            raise SourceError("the spec is not an OpenAPI 3 document")
        self._document, self._schemas = document, Reader(document, web_api=True)
        self._resolved = self._schemas.resolved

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
            label = label_for(each.name)
            if label in inputs:
                label = label_for(f"{'body' if each.place == 'field' else each.place}_{label}", inputs)
            inputs[label] = each
        server = (operation.get("servers") or item.get("servers") or self._document.get("servers") or [{}])[0]
        variables = server.get("variables")
        address = re.sub(r"{(.+?)}", lambda m: str(variables[m[1]]["default"]), server.get("url", "/"))
        words, needs_body = _words(operation) or f"{method} {path}", bool(body.get("required"))
        shape = self._shape(inputs)
        return Operation(name, method, path, words, address, inputs, shape, media_type, needs_body, key)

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
        schema = self._schemas.merged(written)
        if not schema.get("properties") or any(map(schema.get, ("additionalProperties", "oneOf", "anyOf"))):
            return media_type, [Input("body", "body", written, required, _words(body))]
        return media_type, [
            Input("field", str(name), field, required and name in schema["required"])
            for name, field in self._schemas.writable(schema).items()
        ]

    def _shape(self, inputs: dict[str, Input]) -> Shape:
        required = [label for label, each in inputs.items() if each.required]
        shape = self._schemas.object_of({label: each.schema for label, each in inputs.items()}, required)
        for label, each in inputs.items():
            words = shape.fields[label].words
            if not each.name.isascii():  # its label may be all underscores
                words.setdefault("description", each.name)
            words |= {"description": each.description} if each.description else {}
        return shape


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
