"""Reads the calls that a model wrote into its text, in the markup of whichever family it comes from.

The families differ in their tags, but each has a mark that opens a call, a tool's name, and then its input.
The file has three parts: the shapes of calls, where a call begins, and the reading of a whole reply.
"""

import json
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Any, NamedTuple

from agent.model import Piece, Request
from agent.react.reading.announced_calls import WAITING, announces_call, question_end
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


class WrittenCall(NamedTuple):
    name: str  # of the tool, as it was written
    given: Any  # its input, as a text or a value
    bracketed: bool = False  # the input stood in brackets, as in `weather(Oslo, 2)`


def leading_calls(text: str, alone: bool) -> list[WrittenCall]:
    """Return the calls that `text` opens with, in JSON or in the tags of Qwen, Llama or Mistral.

    If they stand `alone`, with no label before them, then nothing may follow them either.
    """
    rest = unfenced(text)
    if alone and rest != text and not text.endswith("`"):
        return []
    found: list[WrittenCall] = []
    while rest := FILLER.sub("", rest, count=1):
        if function := FUNCTION.match(rest):
            name, body = function.groups()
            found.append(WrittenCall(name, dict(FUNCTION_PARAMETER.findall(body)) or body))
            rest = rest[function.end() :]
            continue
        value = None
        if rest.startswith(("{", "[")):
            value, rest = leading_value(rest)
        calls = _from_json(value, alone)
        if not calls:
            return [] if alone else found
        found += calls
    return found


def json_thought(text: str) -> str:
    """Return the "thought" of the first call in a text of JSON."""
    value, _ = leading_value(unfenced(text))
    if isinstance(value, list) and value:
        value = value[0]
    thought = value.get("thought") if isinstance(value, dict) else None
    return thought if isinstance(thought, str) else ""


def _from_json(value: Any, alone: bool) -> list[WrittenCall]:
    """Return the calls in a JSON value, or none at all if any part of it is not a call."""
    found: list[WrittenCall] = []
    for call in value if isinstance(value, list) else [value]:
        if not isinstance(call, dict) or "description" in call:  # that is a tool's definition
            return []
        if inner := [call[key] for key in WRAPPERS if isinstance(call.get(key), dict | list)]:
            wrapped = _from_json(inner[0], alone)
            if not wrapped:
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
        found.append(WrittenCall(name.removeprefix("functions."), inputs[0] if inputs else None))
    return found


# Where a call begins, and whether the model makes it there or only shows it.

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


def _names_pattern(tools: Sequence[Tool]) -> str:
    """Return a regular expression that matches the name of any of the tools."""
    names = sorted((re.escape(tool.name) for tool in tools), key=len, reverse=True)
    return rf"(?:{'|'.join(names)})(?![A-Za-z0-9_-])"


def _outside_code(text: str, tools: Sequence[Tool]) -> str:
    """Blank out code and quotations, in which a call is only shown. The text keeps its length.

    Code stays if it is all that there is, or if the model has said that it is making a call.
    """
    whole = rf"(?i:\W*+tool call\W*)?`[^`]++`|```\w*+\n{_names_pattern(tools)}\([^`]*+```"
    announced = (announces_call(text.split(opener)[0], tools) for opener in ("`", "```"))
    if re.fullmatch(whole, text.strip()) or any(announced):
        return text if "```" in text else text.replace("`", "\n")
    return CODE.sub(lambda code: " " * len(code[0]), text)


def _marked_start(prose: str, names: str) -> int | None:
    """Find the first mark that has a call behind it, and is not part of a sentence about calls."""
    payload = re.compile(rf"\s*+(?:[{{\[`]|<(?!/tool)|{names}|[\w.:-]++(?: ?<\||[<{{(\n]))")
    for mark in re.finditer(rf"(?i:{CALL_MARK.pattern})|(?P<naming>{NAMING})(?={names})", prose):
        before = prose[max(0, mark.start() - 2) : mark.start()]
        after = prose[mark.end() : mark.end() + NEAR]
        if re.fullmatch(r"[\w,] ", before) and SENTENCE_GOES_ON.match(after):
            continue
        ends_reply = not after.strip() or (before[-1:] in "\n" and CLOSED.fullmatch(after))
        if mark["naming"] or payload.match(after) or ends_reply:
            return mark.start()
    return None


def _unmarked_start(prose: str, names: str) -> int | None:
    """Find where JSON, an element or a tool's name with an input stands apart from the words before it."""
    apart = r"(?:^ {0,3}|(?<=[!:>。：]) ?|(?<=\.)(?: |(?=\W)))"
    label = r"(?i:(?:tool|function)(?: call)?: |calling (?:tool:? )?|functions\.)?"
    leads_to_input = r"""(?:\(|(?: with|\n[A-Z]\w+:)?\s?\{\s*+["'])"""
    call = rf"""<{names}(?:>\s*+<| \w+=)|\[?{label}{names}{leads_to_input}|\{{"{names}": ?\{{|{OPENS_JSON}"""
    found = re.search(rf"{apart}({call})", prose, re.MULTILINE)
    return found.start(1) if found else None


def only_shown(before: str, call: str, request: Request) -> bool:
    """Whether an unmarked call is a sample, or code with a function that happens to have a tool's name."""
    names = _names_pattern(request.tools)
    question = question_end(request)
    if re.search(rf"\b(?:def|function|fn|func|fun) {names} ?\(", before):
        return True
    if announces_call(before.partition("```")[0], request.tools):
        return False
    if SAMPLE.search(before.rstrip()[-NEAR:].rpartition("\n")[2]):
        return True
    if before.startswith("```") and PROGRAMMING.search(question):
        return True
    if SAMPLE.search(question) and re.search(rf"\b{names}", question):
        return True
    # A plain word with unnamed arguments could be anyone's function.
    if not re.match(r'[a-z.]+\((?!\w+=)|\{"name": ?"[a-z]+"\}', call):
        return False
    mid_sentence = before.rstrip()[-1:] not in ".!。"
    return mid_sentence or bool(PROGRAMMING.search(f"{question} {before}"))


async def hiding_calls(source: AsyncGenerator[Piece, None]) -> AsyncGenerator[Piece, None]:
    """Hold back the text from a call's mark on. It is shown only if the reply ends with no restart."""
    withheld: list[str] = []
    after_mark = False
    async with aclosing(source) as pieces:
        async for piece in pieces:
            if isinstance(piece, Delta) and piece.channel == "text":
                withheld.append(piece.text)
                if after_mark:
                    continue
                text = "".join(withheld)
                mark = CALL_MARK.search(text)
                after_mark = mark is not None
                suspect = mark or UNFINISHED_MARK.search(text)
                cut = suspect.start() if suspect else len(text)
                withheld = [text[cut:]]
                if cut:
                    yield Delta("text", text[:cut])
                continue
            if isinstance(piece, Restart):
                withheld = []
                after_mark = False
            elif isinstance(piece, Reply) and any(withheld):
                yield Delta("text", "".join(withheld))
            yield piece


# Reading the calls of a whole reply.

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
    """Return a reply with the calls in the text, or None if it holds none.

    If a call is certainly there but cannot be read, the reply has a problem for the model to mend.
    """
    names = _names_pattern(request.tools)
    if not CALL_MARK.search(text) and not re.search(names, text):  # as for most answers
        return None
    prose = _outside_code(text, request.tools)
    start = _marked_start(prose, names)
    certain = start is not None
    if start is None:
        start = _unmarked_start(prose, names)
        if start is None or only_shown(text[:start], text[start:], request):
            return None
    try:
        found, rest = _read_calls(text[start:], names, request.tools)
    except BadArguments as fault:
        element = not certain and text[start] == "<"  # of any XML
        return None if element else Reply(text, problem=f"{fault} Call the tool properly, or answer.")
    if not found:
        broken = re.match(rf"""{OPENS_JSON}: ?"{names}", ?"(?:{"|".join(INPUT_KEYS)})""", text[start:])
        return Reply(text, problem=UNREADABLE) if certain or broken else None
    if not certain:  # with no mark, the calls must end the reply
        rest = WRAPPING.sub("", rest).strip()
        if re.search(r"\w", rest) and not WAITING.match(rest):
            return None
    thought = re.sub(rf"{SPECIAL_TOKEN}|```\w*+\s*+\Z|(?:tool_code\s)?print\(\Z", "", text[:start]).strip()
    return Reply(thought, tuple(Call(f"call_{n}", *call) for n, call in enumerate(found, 1)))


def without_stray_tokens(text: str) -> str:
    """Remove the special tokens that a server has left at either end of a reply."""
    bare = STRAY_TOKENS.sub("", text)
    return text if bare == text else bare.strip()


def _read_calls(text: str, names: str, tools: Sequence[Tool]) -> tuple[list[tuple[str, Arguments]], str]:
    """Return the calls that the text opens with, and what follows them."""
    by_name = {tool.name: tool for tool in tools}
    found: list[tuple[str, Arguments]] = []
    next_call = re.compile(rf"{OPENS_JSON}|(?<![A-Za-z0-9_])(?P<name>{names})")
    while len(found) < MAX_CALLS:
        opening = next_call.search(text)
        if not opening:
            break
        if name := opening["name"]:
            given, text = _read_input(text[opening.end() :], name, names)
            written = [WrittenCall(name, given, bracketed=isinstance(given, str))]
        else:
            value, text = leading_value(text[opening.start() :])
            written = leading_calls(json.dumps(value), alone=True)
            if not written:
                return [], text
        for name, given, bracketed in written:
            if name not in by_name:
                return [], text
            found.append((name, read_arguments(given, by_name[name], bracketed)))
        if re.match(r"\s*+\w+ \w", WRAPPING.sub("", text[:400])):
            break  # the rest is prose
    return found, text


def _read_input(text: str, name: str, names: str) -> tuple[Any, str]:
    """Read the input that follows a tool's name, and return it with the text that is left."""
    if text.startswith("("):
        depth = 0
        for token in re.finditer(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[()]""", text):
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            if depth == 0:
                return text[1 : token.start()], text[token.end() :]
        raise BadArguments(f"The call of {name} breaks off.")
    if attributes := ATTRIBUTES.match(text):
        return dict(re.findall(r' ([\w.-]+)="([^"]*)"', attributes[1])), text[attributes.end() :]
    end = re.search(rf"</[^<>]{{0,20}}(?:invoke|function|tool_call|tool_use|{names})>|\Z", text)
    assert end
    body = text[: end.start()]
    rest = text[end.end() :]
    if parameters := PARAMETER.findall(body):
        if not end[0] and not body.rstrip().endswith(">"):
            raise BadArguments(f"The call of {name} breaks off.")
        return {
            key: _parameter_value(value, 'string="false"' in notes) for key, notes, value in parameters
        }, rest
    at = body.find("{")
    if at >= 0 and not _in_an_argument(body[:at]):
        value, rest = leading_value(text[at:])
        if value is None:
            value, rest = leading_value(LOOSE_JSON.sub(_as_strict_json, text[at:]))
        if not isinstance(value, dict):
            raise BadArguments(f"The input of {name} is not one valid JSON object.")
        return value, rest
    if not end[0]:
        raise BadArguments(f"The call of {name} breaks off.")
    return dict(ELEMENT.findall(body)), rest


def _in_an_argument(before: str) -> bool:
    return any(key not in INPUT_KEYS for key, _ in ELEMENT.findall(before))


def _as_strict_json(loose: re.Match[str]) -> str:
    return json.dumps(loose[2]) if loose[1] else f'"{loose[3]}":'


def _parameter_value(text: str, is_json: bool) -> Any:
    with suppress(ValueError):
        return json.loads(text) if is_json else text
    return text
