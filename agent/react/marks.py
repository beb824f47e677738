"""Where a call begins in a model's text, and whether it is made there or only shown."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from agent.model import Piece, Request
from agent.react.announced_calls import asked, promise
from agent.tool import Tool
from agent.transcript import Delta, Reply, Restart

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
