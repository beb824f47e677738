"""The Thought/Action protocol, and its JSON form: the tools go in the prompt, and text turns into calls."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from agent.context import window
from agent.model import Model, Piece, Request
from agent.react.answering import answer_apart
from agent.react.reading.markup import marked_calls, veiled
from agent.react.reading.parser import parse
from agent.react.reading.reread import reread
from agent.react.reading.scanner import Scanner
from agent.react.text import prompt
from agent.react.text.examples import echoes
from agent.react.text.template import OPENS_THOUGHT, fill
from agent.transcript import Delta, Reply, Restart, Usage

CUT_OFF = "Your reply was cut off at the length limit. Write a shorter one."
# A reply that opens without a label may be reasoning whose opening tag the server swallowed.
PATIENCE_CHARS = 2_000


def stream(
    model: Model, request: Request, dialect: prompt.Dialect, template: str | None
) -> AsyncGenerator[Piece, None]:
    return veiled(_stream(model, request, dialect, template))


async def _stream(
    model: Model, request: Request, dialect: prompt.Dialect, template: str | None
) -> AsyncGenerator[Piece, None]:
    """No stop word is sent: some servers refuse one, and it would fire in reasoning and in answers."""
    sent = replace(
        fill(template, request) if template else prompt.as_text(request, dialect),
        temperature=request.temperature
        or 0,  # Ollama's default is 1, at which a small model loses the format
        json_schema=prompt.reply_schema(request) if dialect is prompt.JSON else None,
    )
    scanner, raw, overrun = Scanner(), None, 0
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
                    overrun += len(piece.text)
                    if scanner.certain or template or overrun > PATIENCE_CHARS:
                        break
            else:
                if isinstance(piece, Restart):
                    scanner, written, reasoning, overrun = Scanner(), [], [], 0
                else:
                    reasoning.append(piece.text)
                yield piece
    for event in scanner.finish():
        yield event
    raw = raw or _interrupted(model, sent, "".join(written), "".join(reasoning))
    read = raw if raw.problem else parse(raw.text, request.tools, dialect.reminder)
    if read.problem and not raw.problem:
        read = marked_calls(raw.text, request) or read
    unlabelled = not (read.calls or read.problem) and read.text == raw.text.strip()
    if unlabelled and OPENS_THOUGHT.search(template or "") and not request.last_chance:
        read = parse(f"Thought: {raw.text}", request.tools)  # it may only go on from the template's label
    if scanner.done:
        raw = replace(raw, cut_off=False)  # only the void part was
    elif raw.cut_off and read.calls:
        read = Reply(raw.text, problem=CUT_OFF)
    reasoned = raw.reasoning or read.reasoning
    # Without `opaque`, which describes the reply as it was written.
    read = replace(read, reasoning=reasoned, cut_off=raw.cut_off, model=raw.model, usage=raw.usage)
    if (reply := reread(read, request, labelled=True)) is not read or reply.problem:
        yield Restart()
    if not (reply.calls or reply.problem or template) and echoes(reply.text, request):
        yield Restart()
        async with aclosing(answer_apart(model, request, reply.usage)) as pieces:
            async for piece in pieces:
                yield piece
    else:
        yield reply


def _interrupted(model: Model, sent: Request, text: str, reasoning: str) -> Reply:
    """Servers report usage last, so that of a stream that was cut is an estimate."""
    usage = Usage(window.tokens(sent.system) + window.size(sent.messages), window.tokens(reasoning + text))
    return Reply(text, reasoning=reasoning, model=model.name, usage=usage)
