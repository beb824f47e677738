"""Runs the text protocol: the tools go into the prompt, and the model's text is read as it arrives."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from agent.context import window
from agent.model import Model, Piece, Request
from agent.react.answering import answer_apart
from agent.react.reading.markup import hiding_calls, marked_calls
from agent.react.reading.parser import parse
from agent.react.reading.reread import reread
from agent.react.reading.scanner import Scanner
from agent.react.text import prompt
from agent.react.text.examples import echoes_example
from agent.react.text.template import OPENS_THOUGHT, fill
from agent.transcript import Delta, Reply, Restart, Usage

CUT_OFF = "Your reply was cut off at the length limit. Write a shorter one."
# A reply that opens without a label may be reasoning whose opening tag the server swallowed.
PATIENCE_CHARS = 2_000


def stream(
    model: Model, request: Request, dialect: prompt.Dialect, template: str | None
) -> AsyncGenerator[Piece, None]:
    return hiding_calls(_stream(model, request, dialect, template))


async def _stream(
    model: Model, request: Request, dialect: prompt.Dialect, template: str | None
) -> AsyncGenerator[Piece, None]:
    """We stop the model ourselves, as some servers refuse a stop word and it would fire inside answers."""
    sent = replace(
        fill(template, request) if template else prompt.as_text(request, dialect),
        # Ollama's default is 1, at which a small model loses the format.
        temperature=request.temperature or 0,
        json_schema=prompt.reply_schema(request) if dialect is prompt.JSON else None,
    )
    scanner = Scanner()
    raw: Reply | None = None
    void_chars = 0  # written after the model began to play another part
    written: list[str] = []
    reasoning: list[str] = []
    async with aclosing(model.stream(sent)) as pieces:
        async for piece in pieces:
            if isinstance(piece, Reply):
                raw = piece
            elif isinstance(piece, Delta) and piece.channel == "text":
                written.append(piece.text)
                for event in scanner.feed(piece.text):
                    yield event
                if scanner.done:
                    void_chars += len(piece.text)
                    if scanner.certain or template or void_chars > PATIENCE_CHARS:
                        break
            else:
                if isinstance(piece, Restart):
                    scanner = Scanner()
                    written = []
                    reasoning = []
                    void_chars = 0
                else:
                    reasoning.append(piece.text)
                yield piece
    for event in scanner.finish():
        yield event
    raw = raw or _interrupted(model, sent, "".join(written), "".join(reasoning))
    read = _read(raw, request, dialect, template, ran_on=scanner.done)
    reply = reread(read, request, labelled=True).reply
    if reply is not read or reply.problem:
        yield Restart()
    if not (reply.calls or reply.problem or template) and echoes_example(reply.text, request):
        yield Restart()
        async with aclosing(answer_apart(model, request, reply.usage)) as pieces:
            async for piece in pieces:
                yield piece
    else:
        yield reply


def _read(raw: Reply, request: Request, dialect: prompt.Dialect, template: str | None, ran_on: bool) -> Reply:
    """Read the finished text as calls or an answer. With `ran_on`, its end plays another part and is void."""
    read = raw
    if not raw.problem:
        read = parse(raw.text, request.tools, dialect.reminder)
        if read.problem:
            read = marked_calls(raw.text, request) or read
    unlabelled = not (read.calls or read.problem) and read.text == raw.text.strip()
    if unlabelled and OPENS_THOUGHT.search(template or "") and not request.last_chance:
        read = parse(f"Thought: {raw.text}", request.tools)  # it may only go on from the template's label
    cut_off = raw.cut_off and not ran_on  # nothing is lost if only the void part was cut
    if cut_off and read.calls:
        read = Reply(raw.text, problem=CUT_OFF)
    reasoning = raw.reasoning or read.reasoning
    # The raw reply's `opaque` is not carried over, since it describes the reply as it was written.
    return replace(read, reasoning=reasoning, cut_off=cut_off, model=raw.model, usage=raw.usage)


def _interrupted(model: Model, sent: Request, text: str, reasoning: str) -> Reply:
    """Make the reply of a stream that we cut. Its usage is an estimate, as servers report that last."""
    usage = Usage(window.tokens(sent.system) + window.size(sent.messages), window.tokens(reasoning + text))
    return Reply(text, reasoning=reasoning, model=model.name, usage=usage)
