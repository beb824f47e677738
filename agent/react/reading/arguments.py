"""Reads a tool's written input as its schema directs. What could mean two things is refused."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from agent.text.literals import FAULTS, unfenced
from agent.tool import Arguments, Tool

NUMBER = re.compile(r"-?\d{1,300}(\.\d{1,300})?")
UNQUOTED_SUM = re.compile(r'\{\s*"(\w+)": ?([\d.(]+ *[-+*/^%][-+*/^%\d.() ]+)\}')
FREE_TEXT = re.compile(r"code|script|sql|command|text|content|body|message|prompt")  # in a parameter's name
JSON_WORDS = {"true": True, "false": False, "null": None}


class BadArguments(Exception):
    """A call cannot be read. The message tells the model what to mend."""


def leading_value(text: str) -> tuple[Any, str]:
    """Return the JSON or Python value that opens `text`, or else None, and the text after it."""
    with suppress(*FAULTS):
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
        return _storable(value), text[end:]
    with suppress(*FAULTS):
        end = text.rindex("]" if text.startswith("[") else "}") + 1
        return _literal(_expression(text[:end])), text[end:]
    return None, text


def read_arguments(given: Any, tool: Tool, positional: bool = False) -> Arguments:
    """Make a tool's arguments of `given`, which is a text or a value out of a call in JSON.

    With `positional`, the text stood in brackets, so it may give values by their position.
    """
    properties = tool.parameters.get("properties", {})
    if isinstance(given, str):
        given = _from_text(given.strip(), tool, positional)
    elif not isinstance(given, dict):
        given = {} if given is None else {_sole_parameter(tool): given}
    if missing := [name for name in tool.parameters.get("required", ()) if name not in given]:
        raise BadArguments(f"The input of {tool.name} lacks {', '.join(missing)}.")
    return {name: _typed(value, properties.get(name)) for name, value in given.items()}


def _from_text(written: str, tool: Tool, positional: bool) -> Arguments:
    """Try each form in which models write an input, from the strictest to one bare value."""
    text = unfenced(written)
    names = list(tool.parameters.get("properties", {}))
    if text.startswith('"{'):  # an object that was encoded twice
        decoded, _ = leading_value(text)
        if isinstance(decoded, str):
            text = decoded
    if call := re.fullmatch(rf"(?:{re.escape(tool.name)}\(|\((?=\w+=[^=]))(.*)\)", text, re.DOTALL):
        text = call[1].strip()
        positional = True
    if unquoted := UNQUOTED_SUM.fullmatch(text):
        return {unquoted[1]: unquoted[2].strip()}
    if text.startswith("{"):
        value, rest = leading_value(text)
        if not isinstance(value, dict) or rest.lstrip(", \n").startswith("{"):
            raise BadArguments(f"The input of {tool.name} is not one valid JSON object.")
        return value
    if not names or text.lower() in ("", "none", "null", "n/a"):
        return {}
    if arguments := _as_python_call(text, names, positional):
        return arguments
    if positional and _holds_another_call(text):
        raise BadArguments("Give each call an action of its own.")
    arguments = _as_pairs(text, tool)
    if arguments is not None:
        return arguments
    if text.startswith("```") or (text[0] == '"' and text.count('"') == 1):
        raise BadArguments(f"The input of {tool.name} breaks off.")
    name = _sole_parameter(tool)
    # A second line may be a remark, and a keyword may be a misnamed parameter.
    doubtful = re.search(r"""\n|^\w+ ?= ?["'][^"']*["']($|,)| Observation:""", text)
    bounded = text != written or text.startswith("[") or not re.search(r"[^\W\d]", text)  # or has no words
    if doubtful and not bounded and not FREE_TEXT.search(name):
        raise BadArguments(f"The input of {tool.name} must be one line, or a JSON object with: {name}.")
    return {name: _unquoted(text)}


def _holds_another_call(text: str) -> bool:
    """Detect a text such as `Oslo], get_weather[Rome`, whose brackets only seemed to be one pair."""
    depth = 0
    for place, character in enumerate(text):
        if character in "([":
            depth += 1
        elif character in ")]":
            depth -= 1
        if depth < 0:
            return re.match(r"[\s,;]*+(and )?\w+[(\[]", text[place + 1 :]) is not None
    return False


def _as_python_call(text: str, names: list[str], positional: bool) -> Arguments | None:
    """Read an input such as `"Oslo", days=2`.

    Unquoted values go by position only in brackets, since 1,000 may be one number.
    """
    with suppress(*FAULTS):
        call = _expression(f"f({text}\n)")
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and len(call.args) <= len(names):
            values = dict(zip(names, map(_literal, call.args), strict=False))
            named = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}
            in_order = not values or text[0] in "\"'" or (positional and len(values) + len(named) > 1)
            if in_order and named.keys() <= set(names) - values.keys():
                return values | named
    return None


def _as_pairs(text: str, tool: Tool) -> Arguments | None:
    """Read an input such as `city: Cape Town, days: 4`, or `Cape Town, days=4`."""
    properties = tool.parameters["properties"]
    spellings = {written: name for name in properties for written in (name.capitalize(), name)}
    any_name = "|".join(map(re.escape, spellings))
    unnamed, *parts = re.split(rf"(?:^|[,，;\n]|(?<=\S) (?=\w+=)) ?({any_name}) ?[=:](?!=)", text)
    names = [spellings[written] for written in parts[::2]]
    values = parts[1::2]
    if unnamed:
        if not names or _sole_parameter(tool) in names:
            return None
        names.insert(0, _sole_parameter(tool))
        values.insert(0, unnamed)
    values = [value.strip().removesuffix(",") for value in values]
    if any("\n" in value for value in values):
        return None
    if len(set(names)) < len(names):
        raise BadArguments("The input gives one parameter twice.")
    if any(re.search(r"""^["'].*["'], ?\w+=""", value) for value in values):
        raise BadArguments(f"The input of {tool.name} takes only: {', '.join(properties)}.")
    return dict(zip(names, map(_unquoted, values), strict=True))


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'|“[^”]*”|「[^」]*」""", text) else text


def _sole_parameter(tool: Tool) -> str:
    """Return the parameter that a bare value must be for, or raise if there is not exactly one."""
    names: list[str] = tool.parameters.get("required") or list(tool.parameters.get("properties", {}))
    if len(names) != 1:
        raise BadArguments(
            f"The input of {tool.name} must be a JSON object with: {', '.join(names) or 'no keys'}."
        )
    return names[0]


def _typed(value: Any, schema: Any) -> Any:
    """Convert a value to its schema's type where nothing is lost. The tool refuses what does not fit."""
    if not isinstance(schema, dict):
        return value
    options = [option for option in schema.get("anyOf", [schema]) if option != {"type": "null"}]
    kind = options[0].get("type") if len(options) == 1 and isinstance(options[0], dict) else None
    if kind == "array" and value is not None:
        items = options[0].get("items")
        if isinstance(value, str):
            listed, rest = leading_value(value)
            value = listed if isinstance(listed, list) and not rest else _split(value)
        if not isinstance(value, list):
            value = [value]
        return [_typed(item, items) for item in value]
    if kind in ("integer", "number") and isinstance(value, str) and NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    if kind == "boolean" and isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), value)
    return str(value) if kind == "string" and type(value) in (int, float) else value


def _split(text: str) -> list[str]:
    """Split a list that was written without brackets, and refuse it if a comma may group digits."""
    numbers = text.strip("()").replace(",", " ").replace("，", " ").split()
    if all(map(NUMBER.fullmatch, numbers)):
        if re.search(r"\d,0\d\d\b", text) or (" " in text and re.search(r"\d,\d{3}\b", text)):
            raise BadArguments("Write each number without commas in it.")
        return numbers
    return [item.strip(" \"'") for item in text.split(",")]


def _expression(text: str) -> ast.expr:
    with warnings.catch_warnings(action="ignore"):  # about odd escapes in the model's strings
        return ast.parse(text, mode="eval").body


def _literal(node: ast.expr) -> Any:
    class JsonWords(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.expr:
            return ast.Constant(JSON_WORDS[name.id]) if name.id in JSON_WORDS else name

    return _storable(ast.literal_eval(JsonWords().visit(node)))


def _storable(value: Any) -> Any:
    """Return the value, or raise if a transcript could not hold it, as with a set, NaN or a surrogate."""
    return from_json(json.dumps(value, allow_nan=False))
