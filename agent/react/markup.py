"""Calls that a model wrote into its text, in the markup of whichever family it comes from.

The families differ in their tags, but each has a mark that opens a call, a tool's name, and then its input.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agent.react.arguments import Unreadable, leading_value, read_arguments
from agent.react.promises import promise
from agent.react.shapes import learnt_calls
from agent.tool import Tool
from agent.transcript import Call, Reply

UNREADABLE = "Your reply holds a tool call that could not be read. Call the tool properly, or answer."
MAX_CALLS = 50
CODE = re.compile(
    r"(`{3,}+)(?!tool).*?(?:\1|\Z)|`[^`\n]++`(?!`)|(?<=[\"“'‘])<[^<>\n]{1,40}>(?=[\"”'’])", re.DOTALL
)
CALL_WORDS = (
    r"(?:tool|function)[_▁ -]?(?:call|use|code|request)|DSML|python_tag|(?:start|end)_action|action_start"
)
CALL_MARK = re.compile(
    rf"<(?:[\w:|｜▁]{{0,20}}(?:{CALL_WORDS})[^<>\n]{{0,100}}"
    r"|(?:\w+:)?(?:function|invoke|tool)(?:=| name=)[^<>\n]{1,80})>"
    r"|\[TOOL_(?:CALLS|REQUEST)\]|```tool_\w+|\bto=functions\.|\bfunctools(?=\[)",
    re.IGNORECASE,
)
SPECIAL_TOKEN = r"</?[|｜][^<>\n]{1,40}[|｜]>"
STRAY_TOKENS = re.compile(rf"\A(?:\s*+(?:{SPECIAL_TOKEN}))+|(?<=[.!?。\n>])(?:{SPECIAL_TOKEN})\s*+\Z")
PARAMETER = re.compile(
    r"""<[^<>]{0,20}(?:parameter(?:=| name=["'])|arg_key>)([\w.-]+)(?:</arg_key>\s*<arg_value)?([^<>]*)>"""
    r"\n?(.*?)\n?</[^<>]{0,20}(?:parameter|arg_value)>",
    re.DOTALL,
)
ELEMENT = re.compile(r"<([\w.-]+)>\n?(.*?)\n?</\1>", re.DOTALL)
OPENS_JSON = re.compile(r"""(?:\[\s*+)?\{\s*+["'](?:name|tool|action|function|type|id|thought)["']""")


def marked_calls(text: str, tools: Sequence[Tool]) -> Reply | None:
    """The calls, or a problem if one is there for certain but cannot be read. None if the text holds none."""
    names = "|".join(re.escape(tool.name) for tool in sorted(tools, key=lambda tool: -len(tool.name)))
    if not (mark := CALL_MARK.search(text)) and not re.search(names, text):  # as for most answers
        return None
    # In code or quotes a call is only shown, unless the model has said that it is making it.
    shown = "" if promise(text.partition("```")[0], tools) else CODE
    prose = re.sub(shown, lambda code: " " * len(code[0]), text)
    if (start := _opening(prose, text, names)) is None:
        return None
    try:
        found = _read(text[start:], names, tools)
    except Unreadable as fault:
        return Reply(text, problem=f"{fault} Call the tool properly, or answer.")
    if not found:
        return Reply(text, problem=UNREADABLE) if mark else None
    thought = re.sub(rf"{SPECIAL_TOKEN}|```\w*\s*\Z", "", text[:start]).strip()
    return Reply(thought, tuple(Call(f"call_{n}", *call) for n, call in enumerate(found, 1)))


def without_stray_tokens(text: str) -> str:
    return bare.strip() if (bare := STRAY_TOKENS.sub("", text)) != text else text


def _opening(prose: str, text: str, names: str) -> int | None:
    """Where the first call begins."""
    for mark in CALL_MARK.finditer(prose):
        # Between words, a mark is only being talked about.
        before, after = prose[max(0, mark.start() - 2) : mark.start()], prose[mark.end() : mark.end() + 200]
        if not re.fullmatch(r"\w ", before) or re.match(rf"\s*(?:[<{{\[]|(?:{names})\b)", after):
            return mark.start()
    # With no mark, it takes a tool's name, and the call must stand apart and end the reply.
    if not re.search(rf"[)}}\]>](?:[\s`;]|{SPECIAL_TOKEN})*+\Z", prose):
        return None
    apart = r"(?:^[ \t]*|(?<=[.!:>。：]) ?)"
    unmarked = (
        rf"""{apart}(<(?:{names})[ >]|\[?(?:functions\.)?(?:{names})(?:\(| ?\{{")|{OPENS_JSON.pattern})"""
    )
    return found.start(1) if (found := re.search(unmarked, prose, re.MULTILINE)) else None


def _read(text: str, names: str, tools: Sequence[Tool]) -> list[tuple[str, dict[str, Any]]]:
    by_name, found = {tool.name: tool for tool in tools}, list[tuple[str, dict[str, Any]]]()
    next_call = re.compile(rf"{OPENS_JSON.pattern}|(?<![A-Za-z0-9_])(?P<name>{names})(?![A-Za-z0-9_-])")
    while len(found) < MAX_CALLS and (opening := next_call.search(text)):
        if name := opening["name"]:
            given, text = _input(text[opening.end() :], name, names)
            wishes = [(name, given, isinstance(given, str))]
        else:
            value, text = leading_value(text[opening.start() :])
            if not (wishes := learnt_calls(json.dumps(value), alone=True)):
                return []
        for name, given, bracketed in wishes:
            if name not in by_name:
                return []
            found.append((name, read_arguments(given, by_name[name], bracketed)))
        if re.match(r"\s*+\w+ \w", re.sub(r"<[^<>]*>|[\]`]", "", text[:400])):
            break  # the rest is prose
    return found


def _input(text: str, name: str, names: str) -> tuple[Any, str]:
    """What follows a tool's name, and what is left after that."""
    if text.startswith("("):
        depth = 0
        for token in re.finditer(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[()]""", text):
            if not (depth := depth + {"(": 1, ")": -1}.get(token[0], 0)):
                return text[1 : token.start()], text[token.end() :]
        raise Unreadable(f"The call of {name} breaks off.")
    end = re.search(rf"</[^<>]{{0,20}}(?:invoke|function|tool_call|tool_use|{names})>|\Z", text)
    assert end
    body, rest = text[: end.start()], text[end.end() :]
    if parameters := PARAMETER.findall(body):
        return {key: _valued(value, 'string="false"' in notes) for key, notes, value in parameters}, rest
    if (at := body.find("{")) >= 0 and not ELEMENT.search(body[:at]):
        value, rest = leading_value(text[at:])
        if not isinstance(value, dict):
            raise Unreadable(f"The input of {name} is not one valid JSON object.")
        return value, rest
    if not end[0]:
        raise Unreadable(f"The call of {name} breaks off.")
    return dict(ELEMENT.findall(body)), rest


def _valued(text: str, is_json: bool) -> Any:
    with suppress(ValueError):
        return json.loads(text) if is_json else text
    return text
