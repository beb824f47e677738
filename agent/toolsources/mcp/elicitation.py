"""Turns an MCP server's question into a form, and the filled form into the server's answer."""

import math
from typing import Any

from mcp import types
from pydantic import HttpUrl, ValidationError

from agent.form import Choice, Draft, Form, FormField, Kind, Value
from agent.text import well_formed
from agent.toolsources.schema import Json

MAX_FIELDS = 30
MAX_CHOICES = 1_000
MAX_CHARS = 100_000
KINDS: dict[str, Kind] = {
    "string": "text",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
    "array": "choices",
}
BOUNDS = {"text": ("minLength", "maxLength"), "choices": ("minItems", "maxItems")}
DEFAULTS = {"text": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}

DECLINE = types.ElicitResult(action="decline")
CANCEL = types.ElicitResult(action="cancel")


class Unaskable(Exception):
    """The question cannot be put to a person. The message says why, for the model."""


def form_of(server: str, question: types.ElicitRequestParams) -> Form:
    if len(question.model_dump_json()) > MAX_CHARS:
        raise Unaskable(f"it is over {MAX_CHARS} characters long")
    if isinstance(question, types.ElicitRequestURLParams):
        return Form(server, well_formed(question.message), url=_link(question.url))
    properties = question.requested_schema.get("properties") or {}
    if not isinstance(properties, dict) or len(properties) > MAX_FIELDS:
        raise Unaskable(f"its form is not one of up to {MAX_FIELDS} fields")
    required = _listed(question.requested_schema, "required")
    fields = []
    for name, schema in properties.items():
        field = _field(name, _without_null(schema), name in required) if isinstance(schema, dict) else None
        if field:
            fields.append(field)
        elif name in required:
            raise Unaskable("its form needs a kind of value that cannot be asked for")
    return Form(server, question.message, tuple(fields)).reworded(well_formed)


def answer_of(form: Form, draft: Draft) -> types.ElicitResult:
    if draft.outcome != "accepted":
        return DECLINE
    return types.ElicitResult(action="accept", content=None if form.url else dict(draft.values))


def _link(url: str) -> str:
    """The address as a browser reads it, so that the host which is shown is the one that opens."""
    try:
        return str(HttpUrl(url))
    except ValidationError:
        raise Unaskable("its link is not a web address") from None


def _without_null(schema: Json) -> Json:
    """Read "X or null" as X. The protocol has no such field, but Pydantic writes an optional one so."""
    options = [option for option in _listed(schema, "anyOf") if option != {"type": "null"}]
    if len(options) == 1 and isinstance(options[0], dict):
        return options[0] | schema
    types_named = [name for name in _listed(schema, "type") if name != "null"]
    return schema | {"type": types_named[0]} if types_named else schema


def _field(name: str, schema: Json, required: bool) -> FormField | None:
    """None for what the protocol does not allow, such as a nested object."""
    kind = KINDS.get(_text(schema, "type") or ("string" if _choices(schema) else ""))
    choices = _choices(schema.get("items") if kind == "choices" else schema)
    if not kind or (kind == "choices" and not choices) or len(choices) > MAX_CHOICES:
        return None
    if kind == "text" and choices:
        kind = "choice"
    least, most = BOUNDS.get(kind, ("minimum", "maximum"))
    return FormField(
        name,
        kind,
        _text(schema, "title") or name,
        _text(schema, "description"),
        required,
        _default(schema.get("default"), kind, choices),
        choices,
        _text(schema, "format"),
        _text(schema, "pattern"),
        _number(schema.get(least)),
        _number(schema.get(most)),
    )


def _choices(schema: Any) -> tuple[Choice, ...]:
    """Read any of the three spellings: `enum`, `enum` with `enumNames`, and constants with titles."""
    if not isinstance(schema, dict):
        return ()
    labels = dict(enumerate(_listed(schema, "enumNames")))
    pairs = [(value, labels.get(index)) for index, value in enumerate(_listed(schema, "enum"))]
    for option in [*_listed(schema, "oneOf"), *_listed(schema, "anyOf")]:
        if isinstance(option, dict):
            pairs.append((option.get("const"), option.get("title")))
    return tuple(Choice(value, str(label or value)) for value, label in pairs if isinstance(value, str))


def _default(value: Any, kind: Kind, choices: tuple[Choice, ...]) -> Value | None:
    """The default, unless it is no value of its field."""
    offered = [choice.value for choice in choices]
    if kind == "choices":
        return [each for each in value if each in offered] if isinstance(value, list) else None
    fits = value in offered if kind == "choice" else type(value) in DEFAULTS[kind]
    return value if fits else None


def _number(value: Any) -> int | float | None:
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    return value if is_number else None


def _text(schema: Json, key: str) -> str:
    value = schema.get(key)
    return value if isinstance(value, str) else ""


def _listed(schema: Json, key: str) -> list[Any]:
    value = schema.get(key)
    return value if isinstance(value, list) else []
