"""Reads an OpenAPI 3.0 or 3.1 document as operations that each take one flat object of arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agent.toolsources.schema import Json, SchemaReader, Shape, label_for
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
        self._document = document
        self._schemas = SchemaReader(document, web_api=True)
        self._resolved = self._schemas.resolved

    def routes(self) -> Iterator[tuple[str, str, str]]:
        """Yield each operation's name, method and path."""
        for path, item in (self._document.get("paths") or {}).items():
            if not path.startswith("/"):
                continue
            for method, operation in self._resolved(item).items():
                if method in METHODS:
                    made_up = "_".join([method, *re.findall(r"\w+", path)])
                    name = (operation or {}).get("operationId") or made_up
                    yield str(name), method.upper(), path

    def operation(self, name: str, method: str, path: str, key_header: str | None) -> Operation:
        """Read one operation. `key_header` overrides the place that the spec gives to the API key."""
        item = self._resolved(self._document["paths"][path])
        operation = item[method.lower()]
        key = ("header", key_header) if key_header else self._key(operation)
        declared = [*item.get("parameters", ()), *operation.get("parameters", ())]
        parameters = self._parameters(declared, path, key)
        body = self._resolved(operation.get("requestBody"))
        if operation.get("requestBody") and not body:
            raise SourceError("its body is described outside the spec")
        media_type, fields = self._body(body)
        inputs = _labelled([*parameters, *fields])
        servers = operation.get("servers") or item.get("servers") or self._document.get("servers") or [{}]
        return Operation(
            name=name,
            method=method,
            path=path,
            description=_description(operation) or f"{method} {path}",
            server=_address(servers[0]),
            inputs=inputs,
            shape=self._shape(inputs),
            media_type=media_type,
            needs_body=bool(body.get("required")),
            key=key,
        )

    def _parameters(self, declared: list[Any], path: str, key: tuple[str, str] | None) -> list[Input]:
        """Return the parameters that the model may set: no cookie, no API key and none of our own headers."""
        found = {(each["in"], str(each["name"])): each for each in map(self._resolved, declared)}
        for placeholder in re.findall(r"{([^}]+)}", path):
            found.setdefault(("path", placeholder), {"schema": {"type": "string"}})
        inputs = []
        for (place, name), parameter in found.items():
            is_key = key and place == key[0] and name.lower() == key[1].lower()
            is_own_header = place == "header" and OWN_HEADERS.fullmatch(name)
            if not (place == "cookie" or is_key or is_own_header):
                inputs.append(_parameter(place, name, parameter))
        return inputs

    def _key(self, operation: Json) -> tuple[str, str] | None:
        """Return the place and the name of the API key. A scheme that the operation asks for goes first."""
        schemes = (self._document.get("components") or {}).get("securitySchemes") or {}
        options = operation.get("security", self._document.get("security")) or ()
        asked = [name for option in options for name in option]
        ranked = (self._resolved(schemes.get(name)) for name in [*asked, *schemes])
        for scheme in ranked:
            if scheme.get("type") == "apiKey":
                return scheme["in"], scheme["name"]
        return None

    def _body(self, body: Json) -> tuple[str, list[Input]]:
        """Return the body's media type and its inputs: one for each field, or else one for all of it."""
        content = body.get("content") or {}
        required = bool(body.get("required"))
        usable = [kind for pattern in BODY_TYPES for kind in content if re.search(pattern, kind)]
        if not usable:
            if required:
                raise SourceError(f"a body of type {', '.join(content)} is not supported")
            return "", []
        media_type = "application/json" if "*" in usable[0] else usable[0]
        written = (content[usable[0]] or {}).get("schema")
        schema = self._schemas.merged(written)
        if not schema.get("properties") or any(map(schema.get, ("additionalProperties", "oneOf", "anyOf"))):
            return media_type, [Input("body", "body", written, required, _description(body))]
        return media_type, [
            Input("field", str(name), field, required and name in schema["required"])
            for name, field in self._schemas.writable(schema).items()
        ]

    def _shape(self, inputs: dict[str, Input]) -> Shape:
        required = [label for label, each in inputs.items() if each.required]
        shape = self._schemas.object_of({label: each.schema for label, each in inputs.items()}, required)
        for label, each in inputs.items():
            keywords = shape.fields[label].keywords
            if each.description:
                keywords["description"] = each.description
            elif not each.name.isascii():  # its label may be all underscores
                keywords.setdefault("description", each.name)
        return shape


def _labelled(inputs: list[Input]) -> dict[str, Input]:
    """Give each input the name that the model uses. Of two with one name, the later gets its place too."""
    labelled: dict[str, Input] = {}
    for each in inputs:
        label = label_for(each.name)
        if label in labelled:
            place = "body" if each.place == "field" else each.place
            label = label_for(f"{place}_{label}", labelled)
        labelled[label] = each
    return labelled


def _address(server: Json) -> str:
    """Return a server's address, with the default of each variable filled in."""
    return re.sub(
        r"{(.+?)}", lambda name: str(server["variables"][name[1]]["default"]), server.get("url", "/")
    )


def _parameter(place: str, name: str, parameter: Json) -> Input:
    style = parameter.get("style", "form" if place == "query" else "simple")
    schema = parameter.get("schema")
    for media in (parameter.get("content") or {}).values():
        style = "json"
        schema = media.get("schema")
    required = place == "path" or bool(parameter.get("required"))
    explode = parameter.get("explode", style == "form")
    return Input(place, name, schema, required, _description(parameter), style, explode)


def _description(node: Json) -> str:
    texts = (node.get("summary"), node.get("description"))
    return "\n".join(dict.fromkeys(text.strip() for text in texts if isinstance(text, str))).strip()
