"""What a watcher reads: making its calls again without a model, and telling what has changed."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from agent import Context, Tool, ToolError
from agent.calls import settle
from agent.guards import provenance
from agent.net.public_net import parse
from agent.tool import Arguments, Output
from agent.transcript import Call, Entry, Question, Reply, Result, Turn, last_turn
from bot.features.reminders import diff
from bot.policy.options import BUILT_IN
from bot.run import unattended
from bot.run.prepare import Scope, plain_agent

MAX_SOURCES = 8
MAX_CHANGE_CHARS = 3000  # of each source, for the model
LONG_LINE = 300
LONG_PIECE = 1000
ROOM_FOR_ALL = 1 << 24  # tokens, so that the longest page comes in one piece
CLAUSE_BREAK = re.compile(r'(?<=[.!?;,]) |(?<=[。，}])|,(?=")')


@dataclass(frozen=True, slots=True)
class Source:
    """One call whose result a watcher compares from check to check."""

    tool: str
    arguments: Arguments
    digest: str = ""  # of what it gave; empty if that is not known
    text: str = ""
    cut: bool = False  # the text is only the start of what it gave

    @property
    def name(self) -> str:
        return f"{self.tool}({', '.join(f'{k}={v!r}' for k, v in sorted(self.arguments.items()))})"


def links_in(text: str, transcript: Sequence[Entry]) -> list[str]:
    """Return the text's addresses, which the watcher may open later because they may be opened unasked now.

    Raises ToolError if it has any other address.
    """
    links = []
    for written in provenance.TYPED_LINK.findall(text):
        bare = written.rstrip(".,;:!?'*])")
        if not re.match(r"(?i)https?://|[\w.-]+\.[a-z]{2,}(?![\w.-])", bare):
            continue  # a number, such as 3.5
        # The punctuation at its end may be its own, or the sentence's.
        readings = (written[:end] for end in range(len(bare), min(len(written), len(bare) + 3) + 1))
        urls = provenance.addresses(list(readings), "url")
        url = next((url for url in urls if provenance.may_open(url, transcript)), None)
        if url:
            links.append(str(url))
        elif provenance.LINK.match(bare):
            raise ToolError(f"Nobody gave the address {bare}. Copy the user's exactly, or ask for it.")
    if len(set(links)) > MAX_SOURCES:
        raise ToolError(f"One watcher reads {MAX_SOURCES} addresses at most.")
    return list(dict.fromkeys(links))


def page(link: str) -> Source:
    return Source("read_url", {"url": link})


def addresses(sources: Iterable[Source]) -> list[str]:
    return [str(url) for source in sources for url in provenance.addresses(source.arguments)]


def readers(tools: Sequence[Tool]) -> list[Tool]:
    """Return the tools that may run with nobody there, which are those declared to change nothing."""
    built_in = [tool for tool in tools if unattended.self_contained(tool)]
    operators = [
        tool
        for tool in tools
        if tool.source != BUILT_IN and tool.writes is False and tool.approval is not True
    ]
    return [_watched(unattended.unattended(tool)) for tool in built_in + operators]


def _watched(tool: Tool) -> Tool:
    """Have the tool give the gist of each result."""

    async def run(arguments: Arguments, context: Context) -> str | Output:
        return await tool.run(arguments, replace(context, watched=True))

    return replace(tool, run=run)


def read_in(turn: Turn, tools: Iterable[Tool]) -> tuple[list[Source], list[Source]]:
    """Return the sources that a turn read, and those that failed. One that it read in part has no digest."""
    names = {tool.name for tool in tools if tool.reach != "nothing"}
    succeeded: dict[str, Source] = {}
    failed: dict[str, Source] = {}
    for step in turn.steps:
        for call in step.reply.calls:
            result = step.results.get(call.id)
            if call.tool not in names or not result or result.status == "repeated":
                continue
            source = Source(call.tool, call.arguments)
            if result.failed:
                failed[source.name] = source
                continue
            failed.pop(source.name, None)
            if call.tool == "read_url":  # any page of it stands for the whole
                source = page(str(parse(call.arguments["url"])))
            if not (result.dropped or result.partial):
                source = _with_result(source, result)
            succeeded[source.name] = source
    return list(succeeded.values()), list(failed.values())


async def read(sources: Sequence[Source], scope: Scope) -> list[Source]:
    """Read each source again, with the tools that the asker has now. One that fails has no digest."""
    agent = plain_agent(scope.caller)
    calls = tuple(Call(str(number), source.tool, source.arguments) for number, source in enumerate(sources))
    # The addresses were let through once, and asking for the same again tells their sites nothing.
    transcript: list[Entry] = [Question(" ".join(addresses(sources))), Reply(calls=calls)]
    context = Context(
        transcript, language=agent.language, env=scope, timezone=agent.timezone, room=ROOM_FOR_ALL
    )
    tools = {tool.name: tool for tool in readers(agent.tools)}
    events = settle(last_turn(transcript), tools, context)
    results = {event.call_id: event async for event in events if isinstance(event, Result)}
    return [_with_result(source, results[call.id]) for source, call in zip(sources, calls, strict=True)]


def difference(old: Source, new: Source, kept: int) -> str:
    """Describe for the model how a source has changed.

    Up to `kept` characters of the old text were stored.
    """
    if not old.text:
        return f"[{new.name} has changed, but its earlier text was not kept. Read it.]"
    before = _lines(old.text)
    after = _lines(new.text)
    cut = old.cut or len(old.text) >= kept
    if cut:
        before = before[:-1]  # it may end in the middle of a word
    changes = list(diff.changes(before, after))
    if cut and changes and changes[-1].old.stop == len(before):
        last = changes.pop()  # whatever follows the kept part may have been there before
        if last.old:
            changes.append(diff.Change(last.old, last.new[: len(last.old)]))
    lines = [f"[{new.name} has changed; - was, + is]"]
    chars_left = MAX_CHANGE_CHARS
    unshown = sum(len(change.old) + len(change.new) for change in changes)
    for sign, text in _signed(changes, before, after):
        if len(text) > LONG_PIECE:
            text = f"{text[:LONG_PIECE]}… ({len(text) - LONG_PIECE} more characters)"
        chars_left -= len(f"{sign}{text}\n")
        if chars_left < 0:
            break
        lines.append(sign + text)
        if sign in ("-", "+"):
            unshown -= 1
    if unshown:
        lines.append(f"[{unshown} more changed lines are not shown. Read the source for them.]")
    if cut:
        lines.append(f"[Only its first {len(old.text)} characters were compared. The rest may have changed.]")
    return "\n".join(lines)


def _signed(changes: list[diff.Change], before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each changed line with its sign, and one unchanged line on each side of a change.

    Old and new lines alternate, so that a cut leaves some of both.
    """
    shown_to = 0
    for change in changes:
        if shown_to and change.old.start - 1 > shown_to:
            yield "…", ""
        if change.old.start > shown_to:
            yield " ", before[change.old.start - 1]
        for was, now in zip_longest(change.old, change.new):
            if was is not None:
                yield "-", before[was]
            if now is not None:
                yield "+", after[now]
        if change.old.stop < len(before):
            yield " ", before[change.old.stop]
        shown_to = change.old.stop + 1


def _with_result(source: Source, result: Result) -> Source:
    if result.failed:
        return Source(source.tool, source.arguments)
    text = result.text if result.gist is None else result.gist
    digest = hashlib.sha256(" ".join(text.split()).encode()).hexdigest()
    return Source(source.tool, source.arguments, digest, text)


def _lines(text: str) -> list[str]:
    """Split a text into lines.

    A long line is split into clauses, and a long clause into words, so that a changed word stands out.
    """
    pieces: list[str] = []
    for line in text.splitlines():
        for piece in CLAUSE_BREAK.split(line) if len(line) > LONG_LINE else [line]:
            pieces += piece.split() if len(piece) > LONG_PIECE else [piece]
    return [piece for piece in pieces if piece.strip()]
