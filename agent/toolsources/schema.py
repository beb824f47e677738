"""Reads JSON Schemas as people and generators really write them, in any draft or in OpenAPI's dialect.

A `SchemaReader` turns a schema into a `Shape`. The shape gives a schema that every provider takes, and
converts a model's arguments back into what the tool expects.
"""

import json
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from agent.toolsources.source import SourceError

Json = dict[str, Any]

KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
NUMBER = re.compile(r"[-+]?[0-9]{1,300}(\.[0-9]{1,300})?([eE][-+]?[0-9]{1,3})?")
BOOLEANS = {"true": True, "false": False}


def kind_of(value: Any) -> str:
    return KINDS.get(type(value), "null")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@dataclass
class Shape:
    """What a value must look like."""

    kind: str = ""  # a JSON type, or none for any
    keywords: Json = field(default_factory=dict)  # keywords that are passed on as they are
    choices: list[Any] = field(default_factory=list)
    options: list["Shape"] = field(default_factory=list)
    fields: dict[str, "Shape"] = field(default_factory=dict)  # by the label that the model uses
    names: dict[str, str] = field(default_factory=dict)  # the real name for each label
    required: list[str] = field(default_factory=list)
    rest: "Shape | None" = None  # of an array's items, or an object's other fields
    nullable: bool = False

    def schema(self, any_item: str = "") -> Json:
        """Write it as JSON Schema. `any_item` is the type to claim for an array's items that have none."""
        out: Json = {"type": self.kind} if self.kind else {}
        out |= self.keywords
        texts = list(dict.fromkeys(map(as_text, self.choices)))
        if any(isinstance(choice, str) for choice in self.choices):
            out |= {"type": "string", "enum": texts}
        elif texts:  # Gemini takes only strings in an enum
            out["description"] = f"{out.get('description', '')} One of: {', '.join(texts)}.".lstrip()
        if self.fields:
            out["properties"] = {label: shape.schema(any_item) for label, shape in self.fields.items()}
        if self.required:
            out["required"] = self.required
        if self.kind == "array":
            items = (self.rest or Shape()).schema(any_item)
            if any_item and "anyOf" not in items:
                items = {"type": any_item} | items
            out["items"] = items
        elif self.rest:
            out["additionalProperties"] = self.rest.schema(any_item) or True
        if self.options:
            out["anyOf"] = [option.schema(any_item) for option in self.options]
        return out

    def parameters(self, any_item: str = "") -> Json:
        """Write it as the schema of a tool's whole input."""
        return {"type": "object", "properties": {}} | self.schema(any_item)

    @property
    def renames(self) -> bool:
        """Whether the model knows any field, at any depth, by another name than its real one."""
        if any(label != name for label, name in self.names.items()):
            return True
        inner = [*self.fields.values(), *self.options, self.rest]
        return any(shape.renames for shape in inner if shape)

    def fit(self, value: Any) -> Any:
        """Give a model's value its real field names, and convert each part that can mean only one thing."""
        if not self._accepts(value):
            value = self._converted(value)
        if self.options:
            value = self._by_options(value)
        if isinstance(value, list) and self.rest and self.kind == "array":
            return [self.rest.fit(item) for item in value]
        if isinstance(value, dict) and self.kind == "object":
            return {
                self.names.get(label, label): self.fields.get(label, self.rest or Shape()).fit(item)
                for label, item in value.items()
                if item is not None or not self._means_absent(label)
            }
        return value

    def _means_absent(self, label: str) -> bool:
        """Whether null for this field means "left out", as models often intend it."""
        return label in self.fields and label not in self.required and not self.fields[label]._accepts(None)

    def _accepts(self, value: Any) -> bool:
        if value is None and self.nullable:
            return True
        if self.options and not any(option._accepts(value) for option in self.options):
            return False
        if self.choices and value not in self.choices:
            return False
        kind = kind_of(value)
        return self.kind in ("", kind) or (self.kind == "number" and kind == "integer")

    def _by_options(self, value: Any) -> Any:
        """Fit the value to the options that suit it best. If they disagree, it stays as it is."""
        options = [option for option in self.options if option._accepts(value)]
        if options and isinstance(value, dict):
            known = [len(value.keys() & option.fields.keys()) for option in options]
            options = [option for option, count in zip(options, known, strict=True) if count == max(known)]
        readings = []
        for option in options or self.options:
            reading = option.fit(value)
            if option._accepts(reading):
                readings.append(reading)
        if readings and all(reading == readings[0] for reading in readings):
            return readings[0]
        return value

    def _converted(self, value: Any) -> Any:
        text = as_text(value).strip()
        same = [choice for choice in self.choices if as_text(choice).lower() == text.lower()]
        if len(same) == 1:
            return same[0]
        if value is None:
            return None
        if text == "null" and self.kind != "string" and (self.nullable or self.kind == "null"):
            return None
        match self.kind:
            case "string" if not isinstance(value, list | dict):
                return as_text(value)
            case "boolean":
                return BOOLEANS.get(text.lower(), value)
            case "integer" | "number" if NUMBER.fullmatch(text):
                if re.fullmatch(r"[-+]?[0-9]+", text):
                    return int(text)
                if self.kind == "number" and math.isfinite(float(text)):
                    return float(text)
                if whole := re.fullmatch(r"([-+]?[0-9]+)\.0+", text):
                    return int(whole[1])
            case "array" | "object" if isinstance(value, str) and text.startswith(("[", "{")):
                with suppress(ValueError, RecursionError):
                    parsed = json.loads(text)
                    json.dumps(parsed, allow_nan=False)  # raises on NaN, which no server takes
                    return parsed if kind_of(parsed) == self.kind else value
            case "array" if not isinstance(value, str) or (text and "," not in text):  # a comma may part two
                return [value]
        return value


TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")} | {
    "str": "string", "int": "integer", "long": "integer", "float": "number", "double": "number",
    "bool": "boolean", "list": "array", "tuple": "array", "dict": "object",
}  # fmt: skip
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")
MAX_SCHEMAS = 300  # in one tool; deeper levels give way until it fits
MAX_HOPS = 100
MAX_LABEL_CHARS = 64


class _TooLarge(Exception):
    """A schema has more parts than its budget allows."""


@dataclass
class _Budget:
    """How many more schemas may be read. References can make a short document endless."""

    left: int

    def take(self) -> bool:
        self.left -= 1
        return self.left >= 0


def input_shape(schema: Any) -> Shape:
    """Read a tool's input as one object, or raise SourceError if it cannot be one."""
    if not isinstance(schema, dict):
        raise SourceError("its schema is not a JSON object")
    reader = SchemaReader(schema)
    if "$ref" in schema and not reader.resolved({"$ref": schema["$ref"]}):
        raise SourceError("its schema refers to one that is not there")
    flat = reader.flattened(schema, _Budget(MAX_SCHEMAS))
    if not flat:
        raise SourceError("its input is not an object")
    properties, required = flat
    undescribed: Json = {name: {} for name in required if name not in properties}
    shape = reader.object_of(properties | undescribed, required)
    rest = reader.merged(schema).get("additionalProperties")
    if rest is True or isinstance(rest, dict):
        shape.rest = reader.object_of({"rest": rest}, ()).fields["rest"]
    return shape


def label_for(name: str, taken: Collection[str] = ()) -> str:
    """Return the name by which the model knows a field. Anthropic refuses keys such as $top or größe."""
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:MAX_LABEL_CHARS] or "_"
    label = plain
    number = 1
    while label in taken:
        number += 1
        label = f"{plain[: MAX_LABEL_CHARS - 6]}_{number}"
    return label


class SchemaReader:
    """Reads the schemas of one document. In a web API's, any field may be null, and some are read-only."""

    def __init__(self, document: Json, web_api: bool = False) -> None:
        self._document = document
        self._web_api = web_api

    def object_of(self, properties: Mapping[str, Any], required: Collection[str]) -> Shape:
        """Make an object's shape.

        Not all servers follow references, so they are written out as deep as fits.
        """

        def read(depth: int) -> Shape:
            budget = _Budget(MAX_SCHEMAS + len(properties))
            fields = {name: self._shape(schema, depth, (), budget) for name, schema in properties.items()}
            return _object(fields, required)

        for depth in (8, 5, 3, 2, 1):
            with suppress(_TooLarge):
                return read(depth)
        return read(0)

    def flattened(self, node: Any, budget: _Budget) -> tuple[Json, list[str]] | None:
        """Return an object's properties and required names, or None if the schema is not of an object.

        A union gives the properties of all its branches, and requires what every branch requires.
        """
        schema = self.merged(node)
        if "object" not in (_types(schema) or ["object"]):
            return None
        properties = self.writable(schema)
        required = schema["required"]
        for union in schema["unions"]:
            options = [option for option in union if budget.take()]
            branches = list(filter(None, (self.flattened(option, budget) for option in options)))
            if not branches:
                if options and not properties:
                    return None
                continue
            for name in dict.fromkeys(name for fields, _ in branches for name in fields):
                forms = [fields[name] for fields, _ in branches if name in fields]
                either = forms[0] if len(forms) == 1 else {"anyOf": forms}
                properties[name] = {"allOf": [properties[name], either]} if name in properties else either
            first, *others = (names for _, names in branches)
            required += [name for name in first if all(name in names for names in others)]
        return properties, required

    def writable(self, schema: Json) -> Json:
        """Return the properties of a merged schema that a caller may set."""
        return {
            name: member
            for name, member in schema["properties"].items()
            if member is not False and not (self._web_api and self.resolved(member).get("readOnly"))
        }

    def merged(self, node: Any) -> Json:
        """Join a schema with all that it inherits through allOf. `unions` collects each anyOf and oneOf."""
        parts = [node]
        merged: Json = {"properties": {}, "required": [], "unions": []}
        for part in map(self.resolved, parts):  # `parts` grows as it is read
            parents = [each for each in _listed(part, "allOf") if not any(each is seen for seen in parts)]
            parts += parents[:MAX_HOPS]
            merged = part | merged
            if isinstance(part.get("properties"), dict):
                for name, member in part["properties"].items():
                    _add_property(merged, str(name), member)
            required = _listed(part, "required")
            merged["required"] += [str(name) for name in required if isinstance(name, str | int)]
            merged["unions"] += filter(None, [_listed(part, "anyOf"), _listed(part, "oneOf")])
        return merged

    def resolved(self, node: Any) -> Json:
        """Follow a schema's references. One that leads nowhere, or to another file, gives {}."""
        if isinstance(node, str) and node in TYPES:
            return {"type": node}
        for _ in range(MAX_HOPS):
            if not isinstance(node, dict) or not isinstance(node.get("$ref"), str):
                return node if isinstance(node, dict) else {}
            node = self._target(node["$ref"]) | {key: value for key, value in node.items() if key != "$ref"}
        return {}

    def _target(self, reference: str) -> Json:
        file, _, pointer = reference.partition("#")
        if file or pointer[:1] not in ("", "/"):
            return {}
        target: Any = self._document
        with suppress(LookupError, TypeError, ValueError):
            for step in unquote(pointer).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
            return target if isinstance(target, dict) else {}
        return {}

    def _shape(self, node: Any, depth: int, within: tuple[Any, ...], budget: _Budget) -> Shape:
        """Read one schema down to `depth`. `within` holds the references that led here, to stop a cycle."""
        if not budget.take():
            raise _TooLarge
        reference = node.get("$ref") if isinstance(node, dict) else None
        schema = self.merged(node)
        go_deeper = depth > 0 and not (reference and reference in within)

        def inner(child: Any) -> Shape:
            return self._shape(child, depth - 1, (*within, reference), budget)

        def of_kind(kind: str) -> Shape:
            if go_deeper and kind == "object":
                return self._object_shape(node, schema, inner)
            if go_deeper and kind == "array":
                return Shape(kind, rest=_either([inner(item) for item in _item_schemas(schema)]))
            return Shape(kind, rest=Shape() if kind == "object" else None)

        values = [schema["const"]] if "const" in schema else _listed(schema, "enum")
        choices = [value for value in values if _is_plain(value) and value is not None]
        kinds = _types(schema) or _implied_types(schema, choices)
        if choices:
            shape = of_kind(kinds[0])
            if len(kinds) == 1:
                choices = [Shape(shape.kind).fit(choice) for choice in choices]
            shape.choices = choices
            if set(kinds) - {"null"} != {shape.kind}:
                shape.kind = ""
        else:
            shape = _either([of_kind(kind) for kind in kinds or [""]])
            says_more = shape.fields or shape.options or shape.rest not in (None, Shape())
            if go_deeper and schema["unions"] and not says_more:
                union = _either([inner(option) for option in schema["unions"][0]])
                if union.kind or union.options or union.choices:
                    shape = union
        shape.keywords |= _keywords(schema)
        if self._web_api or schema.get("nullable") is True or None in values or "null" in kinds:
            shape.nullable = True
        return shape

    def _object_shape(self, node: Any, schema: Json, inner: Callable[[Any], Shape]) -> Shape:
        """What a union's branches add is offered beside the fields that they have in common."""
        flat = self.flattened(node, _Budget(MAX_HOPS)) if schema["properties"] else None
        fields, required = flat or ({}, [])
        shape = _object({name: inner(member) for name, member in fields.items()}, required)
        rest = schema.get("additionalProperties")
        if isinstance(rest, dict):
            shape.rest = inner(rest)
        elif rest is True or (rest is None and not fields):
            # xAI and llama.cpp allow only the keys that a schema names, unless it says otherwise.
            shape.rest = Shape()
        return shape


def _add_property(merged: Json, name: str, schema: Any) -> None:
    known = merged["properties"].setdefault(name, schema)
    if known is not schema:
        merged["properties"][name] = {"allOf": [known, schema]}
    if isinstance(schema, dict) and schema.get("required") is True:  # as draft 3 has it
        merged["required"].append(name)


def _item_schemas(array: Json) -> list[Any]:
    """Return each schema that an array's items may have. A tuple's places become alternatives."""
    items = [*_listed(array, "prefixItems"), *_listed(array, "items")]
    if isinstance(array.get("items"), dict | str):
        items.append(array["items"])
    return items


def _object(fields: Mapping[str, Shape], required: Collection[str]) -> Shape:
    shape = Shape("object")
    taken = {name for name in fields if label_for(name) == name}
    for name, member in fields.items():
        label = name if label_for(name) == name else label_for(name, taken)
        taken.add(label)
        shape.fields[label] = member
        shape.names[label] = name
        if name in required:
            shape.required.append(label)
        if not name.isascii():  # its label may be all underscores
            member.keywords.setdefault("description", name)
    return shape


def _either(shapes: Iterable[Shape]) -> Shape:
    """Make one shape of alternatives. Those that differ only in their choices become one."""
    options: list[Shape] = []
    for shape in shapes:
        is_bare_union = shape.options and not shape.keywords
        for option in shape.options if is_bare_union else [shape]:
            if not (option.kind or option.options or option.choices):
                return Shape()  # this option takes anything
            same = next((each for each in options if replace(each, choices=option.choices) == option), None)
            if same is None:
                options.append(option)
            elif same.choices and option.choices:
                more = [choice for choice in option.choices if choice not in same.choices]
                same.choices = [*same.choices, *more]
            else:
                same.choices = []
    return options[0] if len(options) == 1 else Shape(options=options)


def _types(schema: Json) -> list[str]:
    """Return the JSON types that a schema states, with null last."""
    named = _listed(schema, "type") or [schema.get("type", "")]
    known = [TYPES.get(name.lower()) if isinstance(name, str) else None for name in named]
    if len(named) > 1 and None in named:  # YAML's unquoted null
        known.append("null")
    return sorted(dict.fromkeys(filter(None, known)), key=lambda kind: kind == "null")


def _implied_types(schema: Json, choices: list[Any]) -> list[str]:
    if choices:
        return list(dict.fromkeys(map(kind_of, choices)))
    if schema["properties"] or isinstance(schema.get("additionalProperties"), dict):
        return ["object"]
    return ["array"] if "items" in schema or "prefixItems" in schema else []


def _keywords(schema: Json) -> Json:
    """Return the keywords that tell a model something, where their values are valid."""
    keywords = {key: schema[key] for key in ("description", "format") if isinstance(schema.get(key), str)}
    if "default" in schema and all(map(_is_plain, _listed(schema, "default") or [schema["default"]])):
        keywords["default"] = schema["default"]
    with suppress(KeyError, TypeError, re.error, OverflowError), warnings.catch_warnings(action="ignore"):
        keywords["pattern"] = re.compile(schema["pattern"]).pattern
    for key in LENGTHS:
        if type(schema.get(key)) is int and schema[key] >= 0:
            keywords[key] = schema[key]
    for key in BOUNDS:
        if type(schema.get(key)) in (int, float) and _is_plain(schema[key]):
            keywords[key] = schema[key]
    for bound, exclusive in zip(BOUNDS[:2], BOUNDS[2:], strict=True):
        if schema.get(exclusive) is True and bound in keywords:  # as draft 4 has it
            keywords[exclusive] = keywords.pop(bound)
    return keywords


def _listed(schema: Json, key: str) -> list[Any]:
    value = schema.get(key)
    return value if isinstance(value, list) else []


def _is_plain(value: Any) -> bool:
    """Whether it is a single JSON value. Nested ones are left out, as YAML aliases can make them vast."""
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)
