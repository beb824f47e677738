"""Reading JSON Schemas as people and generators really write them, in any draft or in OpenAPI's dialect."""

import json
import math
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from agent.toolsources.source import SourceError

Json = dict[str, Any]

KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
NUMBER = re.compile(r"[-+]?[0-9]{1,300}(\.[0-9]{1,300})?([eE][-+]?[0-9]{1,3})?")
WORDS = {"true": True, "false": False}


def kind_of(value: Any) -> str:
    return KINDS.get(type(value), "null")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@dataclass
class Shape:
    kind: str = ""  # a JSON type, or none for any
    words: Json = field(default_factory=dict)  # keywords that are passed on as they are
    choices: list[Any] = field(default_factory=list)
    options: list["Shape"] = field(default_factory=list)
    fields: dict[str, "Shape"] = field(default_factory=dict)  # by the label that the model uses
    names: dict[str, str] = field(default_factory=dict)  # the real name for each label
    required: list[str] = field(default_factory=list)
    rest: "Shape | None" = None  # of an array's items, or an object's other fields
    nullable: bool = False

    def schema(self, any_item: str = "") -> Json:
        """`any_item` is the type to claim for items that have none."""
        out: Json = ({"type": self.kind} if self.kind else {}) | self.words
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
            out["items"] = ({"type": any_item} if any_item and "anyOf" not in items else {}) | items
        elif self.rest:
            out["additionalProperties"] = self.rest.schema(any_item)
        if self.options:
            out["anyOf"] = [option.schema(any_item) for option in self.options]
        return out

    def parameters(self, any_item: str = "") -> Json:
        """As a tool's whole input."""
        return {"type": "object", "properties": {}} | self.schema(any_item)

    @property
    def renames(self) -> bool:
        inner = [*self.fields.values(), *self.options, *filter(None, [self.rest])]
        return any(label != name for label, name in self.names.items()) or any(s.renames for s in inner)

    def fit(self, value: Any) -> Any:
        """Under its real names, and converted where it can mean only one thing. The rest is left as it is."""
        if not self._takes(value):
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
        """Models send null for what they mean to leave out."""
        return label in self.fields and label not in self.required and not self.fields[label]._takes(None)

    def _takes(self, value: Any) -> bool:
        if value is None and self.nullable:
            return True
        if self.options and not any(option._takes(value) for option in self.options):
            return False
        if self.choices and value not in self.choices:
            return False
        return self.kind in ("", kind := kind_of(value)) or (self.kind, kind) == ("number", "integer")

    def _by_options(self, value: Any) -> Any:
        options = [option for option in self.options if option._takes(value)]
        if options and isinstance(value, dict):
            known = [len(value.keys() & option.fields.keys()) for option in options]
            options = [option for option, count in zip(options, known, strict=True) if count == max(known)]
        readings = [read for option in options or self.options if option._takes(read := option.fit(value))]
        return readings[0] if readings and all(read == readings[0] for read in readings) else value

    def _converted(self, value: Any) -> Any:
        text = as_text(value).strip()
        if len(same := [c for c in self.choices if as_text(c).lower() == text.lower()]) == 1:
            return same[0]
        if value is None:
            return None
        if text == "null" and self.kind != "string" and (self.nullable or self.kind == "null"):
            return None
        match self.kind:
            case "string" if not isinstance(value, list | dict):
                return as_text(value)
            case "boolean":
                return WORDS.get(text.lower(), value)
            case "integer" | "number" if NUMBER.fullmatch(text):
                if re.fullmatch(r"[-+]?[0-9]+", text):
                    return int(text)
                if self.kind == "number" and math.isfinite(number := float(text)):
                    return number
                return int(whole[1]) if (whole := re.fullmatch(r"([-+]?[0-9]+)\.0+", text)) else value
            case "array" | "object" if isinstance(value, str) and text.startswith(("[", "{")):
                with suppress(ValueError, RecursionError):
                    json.dumps(read := json.loads(text), allow_nan=False)
                    return read if kind_of(read) == self.kind else value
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


def input_shape(schema: Any) -> Shape:
    """A tool's input as one object. Raises SourceError if it cannot be one."""
    if not isinstance(schema, dict):
        raise SourceError("its schema is not a JSON object")
    reader = Reader(schema)
    if "$ref" in schema and not reader.resolved({"$ref": schema["$ref"]}):
        raise SourceError("its schema refers to one that is not there")
    if not (flat := reader.flattened(schema, iter(range(MAX_SCHEMAS)))):
        raise SourceError("its input is not an object")
    properties, required = flat
    shape = reader.object_of(properties | {name: {} for name in required if name not in properties}, required)
    if isinstance(rest := reader.merged(schema).get("additionalProperties"), dict):
        shape.rest = reader.object_of({"rest": rest}, ()).fields["rest"]
    return shape


def label_for(name: str, taken: Collection[str] = ()) -> str:
    """Anthropic refuses $top, ids[] or größe as a key."""
    label = plain = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:MAX_LABEL_CHARS] or "_"
    number = 1
    while label in taken:
        number += 1
        label = f"{plain[: MAX_LABEL_CHARS - 6]}_{number}"
    return label


class Reader:
    """For the schemas of one document. In a web API's, null may clear any field, and some are read-only."""

    def __init__(self, document: Json, web_api: bool = False) -> None:
        self._document, self._web_api = document, web_api

    def object_of(self, properties: Mapping[str, Any], required: Collection[str]) -> Shape:
        """References are written out, as not every model server follows them, to the depth that fits."""
        for depth in (8, 5, 3, 2, 1):
            with suppress(StopIteration):
                budget = iter(range(MAX_SCHEMAS + len(properties)))
                return _object(
                    {n: self._shape(p, depth, (), budget) for n, p in properties.items()}, required
                )
        budget = iter(range(len(properties)))
        return _object({n: self._shape(p, 0, (), budget) for n, p in properties.items()}, required)

    def flattened(self, node: Any, budget: Iterator[int]) -> tuple[Json, list[str]] | None:
        """The properties of all of a union's branches, and those that each requires. None if no object."""
        schema = self.merged(node)
        if "object" not in (_types(schema) or ["object"]):
            return None
        properties, required = self.writable(schema), schema["required"]
        for options in schema["unions"]:
            within = [option for option in options if next(budget, None) is not None]
            branches = [flat for option in within if (flat := self.flattened(option, budget))]
            if within and not branches and not properties:
                return None
            for name in dict.fromkeys(name for fields, _ in branches for name in fields):
                forms = [fields[name] for fields, _ in branches if name in fields]
                either = forms[0] if len(forms) == 1 else {"anyOf": forms}
                properties[name] = {"allOf": [properties[name], either]} if name in properties else either
            required += [n for _, names in branches[:1] for n in names if all(n in b[1] for b in branches)]
        return properties, required

    def writable(self, schema: Json) -> Json:
        return {
            name: member
            for name, member in schema["properties"].items()
            if member is not False and not (self._web_api and self.resolved(member).get("readOnly"))
        }

    def merged(self, node: Any) -> Json:
        """A schema and all that it inherits through allOf, as one. `unions` has each anyOf and oneOf."""
        parts, merged = [node], dict[str, Any](properties={}, required=[], unions=[])
        for part in map(self.resolved, parts):  # grows as it is read
            parts += [p for p in _listed(part, "allOf") if not any(p is known for known in parts)][:MAX_HOPS]
            merged = part | merged
            fields = part.get("properties")
            for name, member in fields.items() if isinstance(fields, dict) else ():
                known = merged["properties"].setdefault(str(name), member)
                if known is not member:
                    merged["properties"][str(name)] = {"allOf": [known, member]}
                if isinstance(member, dict) and member.get("required") is True:  # as draft 3 has it
                    merged["required"].append(str(name))
            merged["required"] += [str(n) for n in _listed(part, "required") if isinstance(n, str | int)]
            merged["unions"] += filter(None, [_listed(part, "anyOf"), _listed(part, "oneOf")])
        return merged

    def resolved(self, node: Any) -> Json:
        """What a reference points to, or {} if it leads nowhere or to another file."""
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

    def _shape(self, node: Any, depth: int, within: tuple[Any, ...], budget: Iterator[int]) -> Shape:
        next(budget)
        reference = node.get("$ref") if isinstance(node, dict) else None
        schema = self.merged(node)
        deeper = depth > 0 and not (reference and reference in within)

        def inner(child: Any) -> Shape:
            return self._shape(child, depth - 1, (*within, reference), budget)

        values = [schema["const"]] if "const" in schema else _listed(schema, "enum")
        choices = [value for value in values if _is_plain(value) and value is not None]
        kinds = _types(schema) or _implied(schema, choices)
        shapes = []
        for kind in kinds[:1] if choices else kinds or [""]:
            shape = Shape(kind)
            if deeper and kind == "object":
                # What a union's branches add is offered beside the common fields.
                flat = schema["properties"] and self.flattened(node, iter(range(MAX_HOPS)))
                fields, required = flat or ({}, ())
                shape = _object({name: inner(member) for name, member in fields.items()}, required)
                if isinstance(rest := schema.get("additionalProperties"), dict):
                    shape.rest = inner(rest)
            elif deeper and kind == "array":  # a tuple's places become alternatives
                items = [*_listed(schema, "prefixItems"), *_listed(schema, "items")]
                items += [schema["items"]] if isinstance(schema.get("items"), dict | str) else []
                shape.rest = _either([inner(item) for item in items])
            shapes.append(shape)
        shape = _either(shapes)
        if choices:
            shape.choices = [Shape(shape.kind).fit(c) for c in choices] if len(kinds) == 1 else choices
            shape.kind = shape.kind if {*kinds} - {"null"} == {shape.kind} else ""
        if deeper and schema["unions"] and not (choices or shape.fields or shape.rest or shape.options):
            union = _either([inner(option) for option in schema["unions"][0]])
            shape = union if union.kind or union.options or union.choices else shape
        shape.words |= _words(schema)
        shape.nullable |= self._web_api or schema.get("nullable") is True or None in values or "null" in kinds
        return shape


def _object(fields: Mapping[str, Shape], required: Collection[str]) -> Shape:
    shape = Shape("object")
    taken = {name for name in fields if label_for(name) == name}
    for name, member in fields.items():
        label = name if label_for(name) == name else label_for(name, taken)
        taken.add(label)
        shape.fields[label], shape.names[label] = member, name
        shape.required += [label] if name in required else []
        if not name.isascii():  # its label may be all underscores
            member.words.setdefault("description", name)
    return shape


def _either(shapes: Iterable[Shape]) -> Shape:
    options: list[Shape] = []
    for shape in shapes:
        for option in shape.options if shape.options and not shape.words else [shape]:
            if not (option.kind or option.options or option.choices):
                return Shape()
            same = next((o for o in options if replace(o, choices=option.choices) == option), None)
            if same is None:
                options.append(option)
            else:
                more = [choice for choice in option.choices if choice not in same.choices]
                same.choices = [*same.choices, *more] if same.choices and option.choices else []
    return options[0] if len(options) == 1 else Shape(options=options)


def _types(schema: Json) -> list[str]:
    named = _listed(schema, "type") or [schema.get("type", "")]
    known = [TYPES.get(name.lower()) if isinstance(name, str) else None for name in named]
    known += ["null"] if len(named) > 1 and None in named else []  # YAML's unquoted null
    return sorted(dict.fromkeys(filter(None, known)), key=lambda kind: kind == "null")


def _implied(schema: Json, choices: list[Any]) -> list[str]:
    if choices:
        return list(dict.fromkeys(map(kind_of, choices)))
    if schema["properties"] or isinstance(schema.get("additionalProperties"), dict):
        return ["object"]
    return ["array"] if "items" in schema or "prefixItems" in schema else []


def _words(schema: Json) -> Json:
    """The keywords that tell a model something, where their values are valid."""
    words = {key: schema[key] for key in ("description", "format") if isinstance(schema.get(key), str)}
    if "default" in schema and all(map(_is_plain, _listed(schema, "default") or [schema["default"]])):
        words["default"] = schema["default"]
    with suppress(KeyError, TypeError, re.error, OverflowError), warnings.catch_warnings(action="ignore"):
        words["pattern"] = re.compile(schema["pattern"]).pattern
    words |= {key: schema[key] for key in LENGTHS if type(schema.get(key)) is int and schema[key] >= 0}
    words |= {k: schema[k] for k in BOUNDS if type(schema.get(k)) in (int, float) and _is_plain(schema[k])}
    for bound, exclusive in zip(BOUNDS[:2], BOUNDS[2:], strict=True):
        if schema.get(exclusive) is True and bound in words:  # as draft 4 has it
            words[exclusive] = words.pop(bound)
    return words


def _listed(schema: Json, key: str) -> list[Any]:
    return value if isinstance(value := schema.get(key), list) else []


def _is_plain(value: Any) -> bool:
    """Nested values are left out: YAML aliases can make a short one vast."""
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)
