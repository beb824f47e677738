"""What a value must look like: as a schema that every provider takes, and as a guide to converting one."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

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
