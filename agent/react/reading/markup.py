"""Calls that a model wrote into its text, in the markup of whichever family it comes from.

The families differ in their tags, but each has a mark that opens a call, a tool's name, and then its input.
"""

import json
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Any

from agent.model import Piece, Request
from agent.react.reading.announced_calls import WAITING, asked, promise
from agent.react.reading.arguments import BadArguments, leading_value, read_arguments
from agent.text.literals import unfenced
from agent.tool import Arguments, Tool
from agent.transcript import Call, Delta, Reply, Restart

NAME_KEYS = ("action", "name", "tool", "tool_name", "function", "recipient_name")
WRAPPERS = ("function", "function_call", "tool_call", "tool_calls", "tool_uses")
INPUT_KEYS = ("action_input", "arguments", "parameters", "args", "input", "tool_input")
OPENS_A_CALL = re.compile(r"^(?:\{|\[\s*+\{|<function=)|\[TOOL_CALLS\]", re.MULTILINE)
FILLER = re.compile(r"(?:[\s,;]|\[TOOL_CALLS\]|<\|python_tag\|>|</tool_call>)*")
FUNCTION = re.compile(r"<function=([\w.-]+)>(.*?)</function>", re.DOTALL)
FUNCTION_PARAMETER = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)

WrittenCall = tuple[str, Any, bool]  # a tool's name as written, its input, and whether that stood in brackets


def learnt_calls(text: str, alone: bool) -> list[WrittenCall]:
    """The calls that `text` opens with. If they are `alone`, with no label, nothing may follow them."""
    rest = unfenced(text)
    if alone and rest != text and not text.endswith("`"):
        return []
    found: list[WrittenCall] = []
    while rest := FILLER.sub("", rest, count=1):
        if function := FUNCTION.match(rest):
            found.append((function[1], dict(FUNCTION_PARAMETER.findall(function[2])) or function[2], False))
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


NEAR = 300  # characters around a mark that tell what it is
CODE = re.compile(
    r"(`{3,}+|~{3,}+)(?!tool).*?(?:\1|\Z)|`[^`\n]++`(?!`)|(?<=[\"“'‘])<[^<>\n]{1,40}>(?=[\"”'’])|^> [^\n]*",
    re.DOTALL | re.MULTILINE,
)
CALL_WORDS = (
    r"(?:tool|function)[_▁ -]?(?:call|use|code|request)(?!(?-i:[A-Z][a-z]))"
    r"|DSML|python_tag|tools_prefix|(?:start|end)_action|action_start"
)
CALL_MARK = re.compile(
    rf"<(?:[\w:|｜▁]{{0,20}}(?:{CALL_WORDS})[^<>\n]{{0,100}}"
    r"|(?:\w+:)?(?:function|invoke|tool)(?:=| name=)[^<>\n]{1,80})>"
    r"|\[TOOL_(?:CALLS?|REQUEST)\]|```tool_\w+|\bto=functions\.|\bfunctools(?=\[\{)",
    re.IGNORECASE,
)
# These are marks only right before a tool's name: "[Called tool …", "call:…", "default_api.…".
NAMING = (
    r"(?i:\[(?:call|tool|function|using tool|invok)[a-z _]{0,20}[: ] ?(?![^\]]{0,99}\]\()"
    r"|\bcall:|\bfunctions\.(?=[\w-]++[:{])|\bdefault_api[.:]|\bto=|<tool(?:_name)?>|call tool=\")"
)
SPECIAL_TOKEN = r"</?[|｜][^<>\s]{1,40}>|<\w{1,40}\|>|<(?:(?:start|end)_of_\w+|[be]os|/tool_calls?)>"
OPENS_JSON = (
    r"""(?:\[\s*+)?\{\s*+["']"""
    r"""(?:name|tool\w*|action|function\w*|type|id|thought|arguments|parameters)["']"""
)
SAMPLE = re.compile(
    r"\b(?:example|e\.g|syntax|snippet|usage|looks? like|like (?:this|so)|(?:write|show me) (?:a|the) call"
    r"|how (?:to|\w+ (?:I|you)) (?:call|use|write))\b|пример|例",
    re.IGNORECASE,
)
PROGRAMMING = re.compile(r"\b(?:code|function|method|python|\w*script)\b|\bкод|функци|代码|函数", re.I)
SENTENCE_GOES_ON = re.compile(r"(?:[^\n]*[>})\]`]|[\w.]*)[,.]?(?: [^<>{}\n]*)?(?<![>})\]])$")
CLOSED = re.compile(r"[^<]*+</[^<>]*+>\s*")
UNFINISHED_MARK = re.compile(r"(?:<[^<>\n]{0,60}|\[[A-Z_]{0,12})\Z")


def names_of(tools: Sequence[Tool]) -> str:
    names = sorted((re.escape(tool.name) for tool in tools), key=len, reverse=True)
    return rf"(?:{'|'.join(names)})(?![A-Za-z0-9_-])"


def outside_code(text: str, tools: Sequence[Tool]) -> str:
    """In code or quotes a call is only shown, unless it is all there is, or the model says that it calls."""
    whole = rf"(?i:\W*+tool call\W*)?`[^`]++`|```\w*+\n{names_of(tools)}\([^`]*+```"
    if re.fullmatch(whole, text.strip()) or any(promise(text.split(t)[0], tools) for t in ("`", "```")):
        return text if "```" in text else text.replace("`", "\n")
    return CODE.sub(lambda code: " " * len(code[0]), text)


def marked(prose: str, names: str) -> int | None:
    """Where the first mark stands that has a call behind it, and is no part of a sentence about calls."""
    payload = re.compile(rf"\s*+(?:[{{\[`]|<(?!/tool)|{names}|[\w.:-]++(?: ?<\||[<{{(\n]))")
    for mark in re.finditer(rf"(?i:{CALL_MARK.pattern})|(?P<naming>{NAMING})(?={names})", prose):
        before, after = prose[max(0, mark.start() - 2) : mark.start()], prose[mark.end() : mark.end() + NEAR]
        if re.fullmatch(r"[\w,] ", before) and SENTENCE_GOES_ON.match(after):
            continue
        ends_reply = not after.strip() or (before[-1:] in "\n" and CLOSED.fullmatch(after))
        if mark["naming"] or payload.match(after) or ends_reply:
            return mark.start()
    return None


def unmarked(prose: str, names: str) -> int | None:
    """Where JSON, an element or a tool's name with an input stands apart from the words before it."""
    apart = r"(?:^ {0,3}|(?<=[!:>。：]) ?|(?<=\.)(?: |(?=\W)))"
    label = r"(?i:(?:tool|function)(?: call)?: |calling (?:tool:? )?|functions\.)?"
    leads_to_input = r"""(?:\(|(?: with|\n[A-Z]\w+:)?\s?\{\s*+["'])"""
    call = rf"""<{names}(?:>\s*+<| \w+=)|\[?{label}{names}{leads_to_input}|\{{"{names}": ?\{{|{OPENS_JSON}"""
    return found.start(1) if (found := re.search(rf"{apart}({call})", prose, re.MULTILINE)) else None


def only_shown(before: str, call: str, request: Request) -> bool:
    """Whether an unmarked call is a sample, or code with a function that happens to have a tool's name."""
    names, question = names_of(request.tools), asked(request)
    if re.search(rf"\b(?:def|function|fn|func|fun) {names} ?\(", before):
        return True
    if promise(before.partition("```")[0], request.tools):
        return False
    if SAMPLE.search(before.rstrip()[-NEAR:].rpartition("\n")[2]):
        return True
    if before.startswith("```") and PROGRAMMING.search(question):
        return True
    if SAMPLE.search(question) and re.search(rf"\b{names}", question):
        return True
    # A plain word with unnamed arguments could be anyone's function.
    return bool(re.match(r'[a-z.]+\((?!\w+=)|\{"name": ?"[a-z]+"\}', call)) and bool(
        before.rstrip()[-1:] not in ".!。" or PROGRAMMING.search(f"{question} {before}")
    )


async def veiled(source: AsyncGenerator[Piece, None]) -> AsyncGenerator[Piece, None]:
    """Text from a mark on is held back, and shown only if the reply ends with no restart."""
    held, closed = list[str](), False
    async with aclosing(source) as pieces:
        async for piece in pieces:
            if isinstance(piece, Delta) and piece.channel == "text":
                held.append(piece.text)
                if not closed:
                    text = "".join(held)
                    mark = CALL_MARK.search(text)
                    cut = found.start() if (found := mark or UNFINISHED_MARK.search(text)) else len(text)
                    held, closed = [text[cut:]], bool(mark)
                    if cut:
                        yield Delta("text", text[:cut])
                continue
            if isinstance(piece, Restart):
                held, closed = [], False
            elif isinstance(piece, Reply) and any(held):
                yield Delta("text", "".join(held))
            yield piece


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
    names = names_of(request.tools)
    if not CALL_MARK.search(text) and not re.search(names, text):  # as for most answers
        return None
    prose = outside_code(text, request.tools)
    certain = (start := marked(prose, names)) is not None
    if start is None:
        start = unmarked(prose, names)
        if start is None or only_shown(text[:start], text[start:], request):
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
