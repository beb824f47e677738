"""What a watcher reads: making its calls again without a model, and telling what has changed."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from agent import Context, Tool, ToolError
from agent.calls import settle
from agent.tool import Arguments
from agent.tools import provenance
from agent.tools.public_net import parse
from agent.transcript import Call, Entry, Question, Reply, Result, Turn, last_turn
from bot.options import BUILT_IN
from bot.run import scratch
from bot.run.prepare import Scope, plain_agent

MAX_SOURCES = 8
MAX_CHANGE_CHARS = 3000  # of each source, for the model
LONG_LINE = 300
ROOM_FOR_ALL = 1 << 24  # tokens, so that the longest page comes in one piece
IN_PART = re.compile(r"^\[Page \d+ of \d+\.", re.MULTILINE)
# What a result says beside what is watched: the clock, where redirects led, the ranks of the hits.
UNWATCHED = {"get_weather": r"(?<=\nNow) \(.*?\)", "read_url": r"\A.*\n", "web_search": r"(?m)^\d+\. "}


@dataclass(frozen=True, slots=True)
class Source:
    tool: str
    arguments: Arguments
    digest: str = ""  # of what it gave; empty if that is not known
    text: str = ""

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
    return [scratch.unattended(tool) for tool in (*filter(scratch.self_contained, tools), *own)]


def read_in(turn: Turn, tools: Iterable[Tool]) -> tuple[list[Source], list[Source]]:
    """What its calls read, with no digest if only in part; and those that failed, with their errors."""
    names = {tool.name for tool in tools} - set(scratch.COMPUTING)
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
    from difflib import unified_diff  # here, since only a change needs it

    lines = unified_diff(_lines(old.text), _lines(new.text[:kept]), n=1, lineterm="") if old.text else []
    shown = "\n".join("…" if line.startswith("@@") else line for line in islice(lines, 3, None))
    if len(shown) > MAX_CHANGE_CHARS:
        shown = f"{shown[:MAX_CHANGE_CHARS]}\n(More has changed. Read it for the rest.)"
    return f"[{new.name} has changed; - was, + is]\n{shown or '(In a part that was not kept.)'}"


def _giving(source: Source, result: str) -> Source:
    text = re.sub(UNWATCHED[source.tool], "", result) if source.tool in UNWATCHED else result
    if source.tool == "web_search":
        text = "\n\n".join(sorted(text.split("\n\n")))
    return replace(source, digest=hashlib.sha256(" ".join(text.split()).encode()).hexdigest(), text=text)


def _lines(text: str) -> list[str]:
    """A long one is taken apart, or a changed word would be lost in it."""
    return [
        piece
        for line in text.splitlines()
        for piece in (
            re.split(r"(?<=[.!?;,]) |(?<=[。，}])|,(?=\")", line) if len(line) > LONG_LINE else [line]
        )
        if piece.strip()
    ]
