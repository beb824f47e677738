"""Calls that a model wrote into its text, in the markup of whichever family it comes from.

The families differ in their tags, but each has a mark that opens a call, a tool's name, and then its input.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agent.model import Request
from agent.react import marks
from agent.react.announced_calls import WAITING
from agent.react.arguments import BadArguments, leading_value, read_arguments
from agent.react.marks import OPENS_JSON, SPECIAL_TOKEN
from agent.react.shapes import INPUT_KEYS, learnt_calls
from agent.tool import Arguments, Tool
from agent.transcript import Call, Reply

UNREADABLE = "Your reply holds a tool call that could not be read. Call the tool properly, or answer."
MAX_CALLS = 50
STRAY_TOKENS = re.compile(
    rf"\A(?:\s*+(?:<\|(\w+)>\w*+\s*+<\1\|>|{SPECIAL_TOKEN}|</s>|[\u200b\ufeff]))++(?! [a-z])"
    rf"|(?<=[.!?。\n>])(?:{SPECIAL_TOKEN})\s*+\Z"
)
PARAMETER = re.compile(
    r"""<[^<>]{0,20}(?:parameter(?:=| name=["'])|arg_key>)([\w.-]+)(?:</arg_key>\s*<arg_value)?([^<>]*)>"""
    r"\n?(.*?)\n?(?:</[^<>]{0,20}(?:parameter|arg_value)>|\Z)",
    re.DOTALL,
)
ELEMENT = re.compile(r"<([\w.-]+)>\n?(.*?)\n?(?:</\1>|\Z)", re.DOTALL)
ATTRIBUTES = re.compile(r'((?: [\w.-]+="[^"]*+")++) ?(?:/>|\])')
# Gemma quotes its strings with a special token, and its keys not at all.
LOOSE_JSON = re.compile(r'(<\|"\|>|<escape>)(.*?)\1|(?<=[{,]) ?(\w+):', re.DOTALL)
WRAPPING = re.compile(r"<[^<>]*+>|[\])`;]")


def marked_calls(text: str, request: Request) -> Reply | None:
    """The calls, or a problem if one is there for certain but cannot be read. None if the text holds none."""
    names = marks.names_of(request.tools)
    if not marks.CALL_MARK.search(text) and not re.search(names, text):  # as for most answers
        return None
    prose = marks.outside_code(text, request.tools)
    certain = (start := marks.marked(prose, names)) is not None
    if start is None:
        start = marks.unmarked(prose, names)
        if start is None or marks.only_shown(text[:start], text[start:], request):
            return None
    try:
        found, rest = _read(text[start:], names, request.tools)
    except BadArguments as fault:
        element = not certain and text[start] == "<"  # of any XML
        return None if element else Reply(text, problem=f"{fault} Call the tool properly, or answer.")
    if not found:
        broken = re.match(rf"""{OPENS_JSON}: ?"{names}", ?"(?:{"|".join(INPUT_KEYS)})""", text[start:])
        return Reply(text, problem=UNREADABLE) if certain or broken else None
    # With no mark, the calls must end the reply.
    if not certain and re.search(r"\w", rest := WRAPPING.sub("", rest).strip()) and not WAITING.match(rest):
        return None
    thought = re.sub(rf"{SPECIAL_TOKEN}|```\w*+\s*+\Z|(?:tool_code\s)?print\(\Z", "", text[:start]).strip()
    return Reply(thought, tuple(Call(f"call_{n}", *call) for n, call in enumerate(found, 1)))


def without_stray_tokens(text: str) -> str:
    return bare.strip() if (bare := STRAY_TOKENS.sub("", text)) != text else text


def _read(text: str, names: str, tools: Sequence[Tool]) -> tuple[list[tuple[str, Arguments]], str]:
    """The calls, and what follows them."""
    by_name, found = {tool.name: tool for tool in tools}, list[tuple[str, Arguments]]()
    next_call = re.compile(rf"{OPENS_JSON}|(?<![A-Za-z0-9_])(?P<name>{names})")
    while len(found) < MAX_CALLS and (opening := next_call.search(text)):
        if name := opening["name"]:
            given, text = _input(text[opening.end() :], name, names)
            written = [(name, given, isinstance(given, str))]
        else:
            value, text = leading_value(text[opening.start() :])
            if not (written := learnt_calls(json.dumps(value), alone=True)):
                return [], text
        for name, given, bracketed in written:
            if name not in by_name:
                return [], text
            found.append((name, read_arguments(given, by_name[name], bracketed)))
        if re.match(r"\s*+\w+ \w", WRAPPING.sub("", text[:400])):
            break  # the rest is prose
    return found, text


def _input(text: str, name: str, names: str) -> tuple[Any, str]:
    """What follows a tool's name, and what is left after that."""
    if text.startswith("("):
        depth = 0
        for token in re.finditer(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[()]""", text):
            if not (depth := depth + {"(": 1, ")": -1}.get(token[0], 0)):
                return text[1 : token.start()], text[token.end() :]
        raise BadArguments(f"The call of {name} breaks off.")
    if attributes := ATTRIBUTES.match(text):
        return dict(re.findall(r' ([\w.-]+)="([^"]*)"', attributes[1])), text[attributes.end() :]
    end = re.search(rf"</[^<>]{{0,20}}(?:invoke|function|tool_call|tool_use|{names})>|\Z", text)
    assert end
    body, rest = text[: end.start()], text[end.end() :]
    if parameters := PARAMETER.findall(body):
        if not end[0] and not body.rstrip().endswith(">"):
            raise BadArguments(f"The call of {name} breaks off.")
        return {key: _valued(value, 'string="false"' in notes) for key, notes, value in parameters}, rest
    if (at := body.find("{")) >= 0 and not _in_an_argument(body[:at]):
        value, rest = leading_value(text[at:])
        if value is None:
            value, rest = leading_value(LOOSE_JSON.sub(_tightened, text[at:]))
        if not isinstance(value, dict):
            raise BadArguments(f"The input of {name} is not one valid JSON object.")
        return value, rest
    if not end[0]:
        raise BadArguments(f"The call of {name} breaks off.")
    return dict(ELEMENT.findall(body)), rest


def _in_an_argument(before: str) -> bool:
    return any(key not in INPUT_KEYS for key, _ in ELEMENT.findall(before))


def _tightened(loose: re.Match[str]) -> str:
    return json.dumps(loose[2]) if loose[1] else f'"{loose[3]}":'


def _valued(text: str, is_json: bool) -> Any:
    with suppress(ValueError):
        return json.loads(text) if is_json else text
    return text
