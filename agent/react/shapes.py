"""Calls in the shapes that models learn elsewhere: JSON, and the tags of Qwen, Llama and Mistral."""

import re
from typing import Any

from agent.react.arguments import leading_value
from agent.text.literals import unfenced

NAME_KEYS = ("action", "name", "tool", "tool_name", "function", "recipient_name")
WRAPPERS = ("function", "function_call", "tool_call", "tool_calls", "tool_uses")
INPUT_KEYS = ("action_input", "arguments", "parameters", "args", "input", "tool_input")
OPENS_A_CALL = re.compile(r"^(?:\{|\[\s*+\{|<function=)|\[TOOL_CALLS\]", re.MULTILINE)
FILLER = re.compile(r"(?:[\s,;]|\[TOOL_CALLS\]|<\|python_tag\|>|</tool_call>)*")
FUNCTION = re.compile(r"<function=([\w.-]+)>(.*?)</function>", re.DOTALL)
PARAMETER = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)

WrittenCall = tuple[str, Any, bool]  # a tool's name as written, its input, and whether that stood in brackets


def learnt_calls(text: str, alone: bool) -> list[WrittenCall]:
    """The calls that `text` opens with. If they are `alone`, with no label, nothing may follow them."""
    rest = unfenced(text)
    if alone and rest != text and not text.endswith("`"):
        return []
    found: list[WrittenCall] = []
    while rest := FILLER.sub("", rest, count=1):
        if function := FUNCTION.match(rest):
            found.append((function[1], dict(PARAMETER.findall(function[2])) or function[2], False))
            rest = rest[function.end() :]
            continue
        value, after = leading_value(rest) if rest.startswith(("{", "[")) else (None, rest)
        if not (calls := _from_json(value, alone)):
            return [] if alone else found
        found, rest = found + calls, after
    return found


def json_thought(text: str) -> str:
    value, _ = leading_value(unfenced(text))
    value = value[0] if isinstance(value, list) and value else value
    thought = value.get("thought") if isinstance(value, dict) else None
    return thought if isinstance(thought, str) else ""


def _from_json(value: Any, alone: bool) -> list[WrittenCall]:
    found: list[WrittenCall] = []
    for call in value if isinstance(value, list) else [value]:
        if not isinstance(call, dict) or "description" in call:  # that is a tool's definition
            return []
        if inner := [call[key] for key in WRAPPERS if isinstance(call.get(key), dict | list)]:
            if not (wrapped := _from_json(inner[0], alone)):
                return []
            found += wrapped
            continue
        call = {key.lower().replace(" ", "_"): field for key, field in call.items()}
        name = next((call[key] for key in NAME_KEYS if key in call), None)
        inputs = [call[key] for key in INPUT_KEYS if key in call]
        if not inputs and ("tool" in call or list(call) == ["name"]):  # its arguments stand beside it
            inputs = [{key: field for key, field in call.items() if key not in ("tool", "name")}]
        if not isinstance(name, str) or (alone and not inputs):
            return []
        found.append((name.removeprefix("functions."), inputs[0] if inputs else None, False))
    return found
