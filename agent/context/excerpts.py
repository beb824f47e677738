"""A result as a request carries it: as much as fits, a true note of the rest, and a tool that reads that."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from agent.citations import cite
from agent.text.lengths import fitting_chars
from agent.text.paging import page_tokens
from agent.tool import Context, Output, Tool, ToolError, tool
from agent.transcript import Result

POINTER_TOKENS = 18  # of the line that tells how to read on
BEFORE_A_FIND = 200  # characters, so that the found words come with their line
CUT = re.compile(r"\[clipped: \d+ more characters\]")
POINTER = re.compile(r'\n?\[read_result\(result="\w+", start=\d+\) goes on\]')


@dataclass(frozen=True, slots=True)
class Excerpt(Result):
    """Its `text` is all that the model reads: the first `shown` characters of a result, and then notes."""

    shown: int = 0
    length: int = 0  # of the result's own text
    name: str = ""  # by which `read_result` finds it, once it is clipped

    def __post_init__(self) -> None:
        if self.note not in self.text:  # a hook has rewritten it, so it must not be added again
            object.__setattr__(self, "note", "")


def excerpt(result: Result, limit: int) -> Result:
    """The result with no more than `limit` tokens of its text. It may be an excerpt already."""
    if isinstance(result, Excerpt):
        text = result.text[: result.shown]
        length = result.length
        name = result.name
    else:
        text = result.text
        length = len(text)
        name = ""
    shown = fitting_chars(text, limit)
    if shown == len(text) and (isinstance(result, Excerpt) or not (result.note or result.dropped)):
        return result
    lines = []
    if shown < length:
        name = name or name_of(text)
        shown = fitting_chars(text, limit - POINTER_TOKENS)
        lines.append(f"[clipped: {length + result.dropped - shown} more characters]")
        lines.append(f'[read_result(result="{name}", start={shown}) goes on]')
    elif result.dropped:
        lines.append(_too_long(result))
    return Excerpt(
        result.call_id,
        "\n".join(filter(None, [text[:shown], *lines, result.note])),
        result.status,
        images=result.images,
        files=result.files,
        note=result.note,
        delivered=result.delivered,
        dropped=result.dropped,
        shown=shown,
        length=length,
        name=name,
    )


def without_cut_notes(text: str) -> str:
    """A model's text with an ellipsis where it has copied the note of a cut."""
    return CUT.sub("…", POINTER.sub("", text))


def is_clipped(message: object) -> bool:
    return isinstance(message, Excerpt) and message.shown < message.length


@tool(repeatable=True, trust="model", guarded=False)
async def read_result(context: Context, result: str, start: int = 0, find: str = "") -> Output:
    """Read on in a clipped result, from character `start` (negative: from the end) or the next `find`."""
    results = (entry for entry in reversed(context.transcript) if isinstance(entry, Result))
    source = next((each for each in results if name_of(each.text) == result.strip()), None)
    if not source:
        raise ToolError("No result has that name. Copy it from the note where the result is clipped.")
    context.quotes(source.trust)
    cite(*source.sources)
    text = source.text
    start = max(0, len(text) + start) if start < 0 else start
    if find:
        found = re.compile(re.escape(find), re.IGNORECASE).search(text, start)
        if not found:
            unkept = _too_long(source) if source.dropped else ""
            return Output(f"Those words do not come after character {start}.", note=unkept)
        start = max(start, found.start() - BEFORE_A_FIND)
    if start >= len(text):
        raise ToolError(f"Only {len(text)} characters of it are kept.")
    end = start + fitting_chars(text[start:], page_tokens(context.room))
    if end < len(text):
        note = f"[Characters {start} to {end} of {len(text)}. For more, call again with start={end}.]"
    elif source.dropped:
        note = _too_long(source)
    else:  # the result's own note may tell of a next page
        note = f"[That is its end.]\n{source.note}".strip()
    return Output(text[start:end], note=note)


def with_reader_for(messages: Sequence[object], tools: Sequence[Tool]) -> Sequence[Tool]:
    """The tools, with `read_result` if one of the messages is a clipped result."""
    is_listed = any(each.name == read_result.name for each in tools)
    if is_listed or not any(map(is_clipped, messages)):
        return tools
    return [*tools, read_result]


def name_of(text: str) -> str:
    """A name made from the content, since call ids repeat. It has letters, which cost less than digits."""
    return "".join(ascii_lowercase[byte % 26] for byte in hashlib.sha256(text.encode()).digest()[:6])


def _too_long(result: Result) -> str:
    return (
        f"[clipped: {result.dropped} more characters]\n[They were too many to keep. Ask the tool for less.]"
    )
