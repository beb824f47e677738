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
from agent.tool import Arguments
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
IN_PART = re.compile(r"^\[Page \d+ of \d+\.", re.MULTILINE)
CLAUSE_BREAK = re.compile(r'(?<=[.!?;,]) |(?<=[。，}])|,(?=")')
# What a result says beside what is watched: the clock, where redirects led, the ranks of the hits.
UNWATCHED = {"get_weather": r"(?<=\nNow) \(.*?\)", "read_url": r"\A.*\n", "web_search": r"(?m)^\d+\. "}


@dataclass(frozen=True, slots=True)
class Source:
    tool: str
    arguments: Arguments
    digest: str = ""  # of what it gave; empty if that is not known
    text: str = ""
    cut: bool = False  # the text is only the start of what it gave

    @property
    def name(self) -> str:
        return f"{self.tool}({', '.join(f'{k}={v!r}' for k, v in sorted(self.arguments.items()))})"


def links_in(text: str, transcript: Sequence[Entry]) -> list[str]:
    """The addresses that may be opened unasked now, and so later. Raises ToolError for any other."""
    links = []
    for written in provenance.TYPED_LINK.findall(text):
        bare = written.rstrip(".,;:!?'*])")
        if not re.match(r"(?i)https?://|[\w.-]+\.[a-z]{2,}(?![\w.-])", bare):
            continue  # a number, such as 3.5
        # The punctuation at its end may be its own, or the sentence's.
        readings = (written[:end] for end in range(len(bare), min(len(written), len(bare) + 3) + 1))
        urls = provenance.addresses(list(readings), "url")
        if url := next((url for url in urls if provenance.may_open(url, transcript)), None):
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
    """Those that may run with nobody there: they are declared to change nothing."""
    own = (t for t in tools if t.source != BUILT_IN and t.writes is False and t.approval is not True)
    return [unattended.unattended(tool) for tool in (*filter(unattended.self_contained, tools), *own)]


def read_in(turn: Turn, tools: Iterable[Tool]) -> tuple[list[Source], list[Source]]:
    """What its calls read, with no digest if only in part; and those that failed, with their errors."""
    names = {tool.name for tool in tools if tool.reach != "nothing"}
    read, failed = dict[str, Source](), dict[str, Source]()
    for step in turn.steps:
        for call in step.reply.calls:
            if (
                call.tool not in names
                or not (result := step.results.get(call.id))
                or result.status == "repeated"
            ):
                continue
            source = Source(call.tool, call.arguments)
            if result.failed:
                failed[source.name] = replace(source, text=result.text)
                continue
            failed.pop(source.name, None)
            source = page(str(parse(call.arguments["url"]))) if call.tool == "read_url" else source
            read[source.name] = (
                source if result.dropped or IN_PART.search(result.whole) else _giving(source, result.text)
            )
    return list(read.values()), list(failed.values())


async def read(sources: Sequence[Source], scope: Scope) -> list[Source]:
    """Each as it is now, through the tools that the asker has now. One that fails has no digest."""
    agent = plain_agent(scope.caller)
    calls = tuple(Call(str(n), source.tool, source.arguments) for n, source in enumerate(sources))
    # Its addresses were let through once, and asking for the same again tells their sites nothing.
    transcript: list[Entry] = [Question(" ".join(addresses(sources))), Reply(calls=calls)]
    context = Context(
        transcript, language=agent.language, env=scope, timezone=agent.timezone, room=ROOM_FOR_ALL
    )
    tools = {tool.name: tool for tool in readers(agent.tools)}
    results = {
        e.call_id: e async for e in settle(last_turn(transcript), tools, context) if isinstance(e, Result)
    }
    return [
        replace(source, digest="", text=result.text) if result.failed else _giving(source, result.text)
        for source, result in zip(sources, (results[call.id] for call in calls), strict=True)
    ]


def difference(old: Source, new: Source, kept: int) -> str:
    """For the model. `kept` is how much of a text is remembered."""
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
        changes += [diff.Change(last.old, last.new[: len(last.old)])] if last.old else []
    lines = [f"[{new.name} has changed; - was, + is]"]
    room = MAX_CHANGE_CHARS
    unshown = sum(len(change.old) + len(change.new) for change in changes)
    for sign, text in _signed(changes, before, after):
        if len(text) > LONG_PIECE:
            text = f"{text[:LONG_PIECE]}… ({len(text) - LONG_PIECE} more characters)"
        room -= len(f"{sign}{text}\n")
        if room < 0:
            break
        lines.append(sign + text)
        unshown -= sign in ("-", "+")
    if unshown:
        lines.append(f"[{unshown} more changed lines are not shown. Read the source for them.]")
    if cut:
        lines.append(f"[Only its first {len(old.text)} characters were compared. The rest may have changed.]")
    return "\n".join(lines)


def _signed(changes: list[diff.Change], before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    """With a line on each side of a change. Old and new alternate, so that a cut leaves some of both."""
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


def _giving(source: Source, result: str) -> Source:
    text = re.sub(UNWATCHED[source.tool], "", result) if source.tool in UNWATCHED else result
    if source.tool == "web_search":
        text = "\n\n".join(sorted(text.split("\n\n")))
    return replace(
        source, digest=hashlib.sha256(" ".join(text.split()).encode()).hexdigest(), text=text, cut=False
    )


def _lines(text: str) -> list[str]:
    """A long one is taken apart into clauses, and those into words, or a changed word would be lost in it."""
    pieces: list[str] = []
    for line in text.splitlines():
        for piece in CLAUSE_BREAK.split(line) if len(line) > LONG_LINE else [line]:
            pieces += piece.split() if len(piece) > LONG_PIECE else [piece]
    return [piece for piece in pieces if piece.strip()]
