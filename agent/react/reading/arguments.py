"""Reading a tool's input as its schema directs. What could mean two things is refused, never guessed."""

import ast
import json
import re
import warnings
from contextlib import suppress
from itertools import accumulate
from typing import Any

from pydantic_core import from_json

from agent.text.literals import FAULTS, unfenced
from agent.tool import Arguments, Tool

NUMBER = re.compile(r"-?\d{1,300}(\.\d{1,300})?")
UNQUOTED_SUM = re.compile(r'\{\s*"(\w+)": ?([\d.(]+ *[-+*/^%][-+*/^%\d.() ]+)\}')
FREE_TEXT = re.compile(r"code|script|sql|command|text|content|body|message|prompt")  # in a parameter's name
JSON_WORDS = {"true": True, "false": False, "null": None}


class BadArguments(Exception):
    """Its message tells the model what to mend."""


def leading_value(text: str) -> tuple[Any, str]:
    """The JSON or Python object that opens `text`, and what follows it. None if there is none."""
    with suppress(*FAULTS):
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
        return _storable(value), text[end:]
    with suppress(*FAULTS):
        end = text.rindex("]" if text.startswith("[") else "}") + 1
        return _literal(_expression(text[:end])), text[end:]
    return None, text


def read_arguments(given: Any, tool: Tool, positional: bool = False) -> Arguments:
    """`given` is the input's text, or a value out of a call that was all JSON."""
    properties = tool.parameters.get("properties", {})
    if isinstance(given, str):
        given = _from_text(given.strip(), tool, positional)
    elif not isinstance(given, dict):
        given = {} if given is None else {_sole_parameter(tool): given}
    if missing := [name for name in tool.parameters.get("required", ()) if name not in given]:
        raise BadArguments(f"The input of {tool.name} lacks {', '.join(missing)}.")
    return {name: _typed(value, properties.get(name)) for name, value in given.items()}


def _from_text(written: str, tool: Tool, positional: bool) -> Arguments:
    text, names = unfenced(written), list(tool.parameters.get("properties", {}))
    if text.startswith('"{') and isinstance(decoded := leading_value(text)[0], str):
        text = decoded
    if call := re.fullmatch(rf"(?:{re.escape(tool.name)}\(|\((?=\w+=[^=]))(.*)\)", text, re.DOTALL):
        text, positional = call[1].strip(), True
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
    if (arguments := _as_pairs(text, tool)) is not None:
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
    """Such as `Oslo], get_weather[Rome`, out of brackets that only seemed to be one pair."""
    depths = accumulate((character in "([") - (character in ")]") for character in text)
    closed = next((place for place, depth in enumerate(depths) if depth < 0), len(text))
    return re.match(r"[\s,;]*+(and )?\w+[(\[]", text[closed + 1 :]) is not None


def _as_python_call(text: str, names: list[str], positional: bool) -> Arguments | None:
    """Such as `"Oslo", days=2`. Unquoted values go by position only in brackets: 1,000 may be one number."""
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
    """Such as `city: Cape Town, days: 4`, or `Cape Town, days=4`."""
    names = {written: name for name in tool.parameters["properties"] for written in (name.capitalize(), name)}
    key = "|".join(map(re.escape, names))
    before, *parts = re.split(rf"(?:^|[,，;\n]|(?<=\S) (?=\w+=)) ?({key}) ?[=:](?!=)", text)
    parts[::2] = [names[written] for written in parts[::2]]
    if before and parts and _sole_parameter(tool) not in parts[::2]:
        before, parts = "", [_sole_parameter(tool), before, *parts]
    values = [value.strip().removesuffix(",") for value in parts[1::2]]
    if before or any("\n" in value for value in values):
        return None
    if len(set(parts[::2])) < len(values):
        raise BadArguments("The input gives one parameter twice.")
    if any(re.search(r"""^["'].*["'], ?\w+=""", value) for value in values):
        raise BadArguments(
            f"The input of {tool.name} takes only: {', '.join(tool.parameters['properties'])}."
        )
    return dict(zip(parts[::2], map(_unquoted, values), strict=True))


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'|“[^”]*”|「[^」]*」""", text) else text


def _sole_parameter(tool: Tool) -> str:
    names: list[str] = tool.parameters.get("required") or list(tool.parameters.get("properties", {}))
    if len(names) != 1:
        raise BadArguments(
            f"The input of {tool.name} must be a JSON object with: {', '.join(names) or 'no keys'}."
        )
    return names[0]


def _typed(value: Any, schema: Any) -> Any:
    """Convert where nothing is lost. Whatever still does not fit is for the tool to refuse."""
    if not isinstance(schema, dict):
        return value
    options = [option for option in schema.get("anyOf", [schema]) if option != {"type": "null"}]
    kind = options[0].get("type") if len(options) == 1 and isinstance(options[0], dict) else None
    if kind == "array" and value is not None:
        items = options[0].get("items")
        if isinstance(value, str):
            listed, rest = leading_value(value)
            value = listed if isinstance(listed, list) and not rest else _split(value)
        return [_typed(item, items) for item in (value if isinstance(value, list) else [value])]
    if kind in ("integer", "number") and isinstance(value, str) and NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    if kind == "boolean" and isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), value)
    return str(value) if kind == "string" and type(value) in (int, float) else value


def _split(text: str) -> list[str]:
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
    """Raises on what a transcript could not hold: sets, NaN, lone surrogates, endless nesting."""
    return from_json(json.dumps(value, allow_nan=False))
