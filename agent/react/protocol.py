"""The Model wrapper that joins the prompt and the parser, and chooses between them and native calls."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from agent import window
from agent.model import Model, ModelError, Piece, Request
from agent.react import prompt
from agent.react.examples import FIXED_TOKENS
from agent.react.figures import doubt
from agent.react.parser import parse, written_calls
from agent.react.scanner import Scanner
from agent.react.template import OPENS_THOUGHT, check_template, fill
from agent.transcript import Delta, Reply, Restart, Usage

ProtocolName: TypeAlias = Literal["auto", "native", "text", "json", "choose"]

# It asks for a note to the user, since Anthropic refuses prompts that ask for the model's reasoning.
ANNOUNCE = "Before each tool call, tell the user in one short sentence what you are about to do."
TEMPERATURE = 0.0  # Ollama's default is 1, at which a small model loses the format
CUT_OFF = "Your reply was cut off at the length limit. Write a shorter one."
# A reply that opens without a label may be reasoning whose opening tag the server swallowed.
PATIENCE_CHARS = 2_000


def with_protocol(
    model: Model,
    protocol: ProtocolName = "auto",
    template: str | None = None,
    *,
    size: Callable[[], Awaitable[float | None]] | None = None,
) -> Model:
    """Keep the result: it remembers that a server refused tools. With a template, "auto" means "text"."""
    if template is not None:
        check_template(template)
        if protocol in ("native", "json"):
            raise ValueError(f"A prompt template is for the text protocol, so it cannot go with {protocol}.")
        protocol = "text"
    return _WithProtocol(model, protocol, template)


@dataclass
class _WithProtocol:
    model: Model
    protocol: ProtocolName
    template: str | None

    @property
    def name(self) -> str:
        return self.model.name

    async def context_tokens(self) -> int:
        fixed = window.tokens(self.template or prompt.TEXT.rules + prompt.BEGINNING) + FIXED_TOKENS
        return await self.model.context_tokens() - (
            window.tokens(ANNOUNCE) if self.protocol == "native" else fixed
        )

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        protocol = self.protocol
        if not request.tools:
            source = self.model.stream(prompt.without_calls(request))
        else:
            source = self._native(request) if protocol in ("auto", "native") else self._text(request)
        try:
            async with aclosing(source):
                async for piece in source:
                    yield piece
            return
        except ModelError as error:
            if error.reason != "no_tools" or protocol != "auto":
                raise
        self.protocol = "text"
        async with aclosing(self.stream(request)) as source:
            async for piece in source:
                yield piece

    async def _native(self, request: Request) -> AsyncGenerator[Piece, None]:
        sent = replace(request, system=f"{ANNOUNCE}\n{request.system}")
        async with aclosing(self.model.stream(sent)) as pieces:
            async for piece in pieces:
                answers = isinstance(piece, Reply) and not (piece.calls or piece.problem or piece.cut_off)
                if (
                    isinstance(piece, Reply)
                    and answers
                    and (read := written_calls(piece.text, request.tools))
                ):
                    yield Restart()
                    yield _merged(read, piece)
                else:
                    yield piece

    async def _text(self, request: Request) -> AsyncGenerator[Piece, None]:
        """No stop word is sent: some servers refuse one, and it would fire in reasoning and in answers."""
        dialect = prompt.JSON if self.protocol == "json" else prompt.TEXT
        sent = fill(self.template, request) if self.template else prompt.as_text(request, dialect)
        sent = replace(
            sent,
            temperature=TEMPERATURE if request.temperature is None else request.temperature,
            json_schema=prompt.reply_schema(request) if dialect is prompt.JSON else None,
        )
        scanner, raw, overrun = Scanner(), None, 0
        written: list[str] = []
        reasoning: list[str] = []
        async with aclosing(self.model.stream(sent)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Reply):
                    raw = piece
                elif isinstance(piece, Delta) and piece.channel == "text":
                    written.append(piece.text)
                    for event in scanner.feed(piece.text):
                        yield event
                    if scanner.done:
                        overrun += len(piece.text)
                        if scanner.certain or self.template or overrun > PATIENCE_CHARS:
                            break
                else:
                    if isinstance(piece, Restart):
                        scanner, written, reasoning, overrun = Scanner(), [], [], 0
                    else:
                        reasoning.append(piece.text)
                    yield piece
        for event in scanner.finish():
            yield event
        raw = raw or self._interrupted(sent, "".join(written), "".join(reasoning))
        read = raw if raw.problem else parse(raw.text, request.tools, dialect.reminder)
        unlabelled = not (read.calls or read.problem) and read.text == raw.text.strip()
        if unlabelled and OPENS_THOUGHT.search(self.template or "") and not request.last_chance:
            read = parse(f"Thought: {raw.text}", request.tools)  # it may only go on from the template's label
        if scanner.done:
            raw = replace(raw, cut_off=False)  # only the void part was
        elif raw.cut_off and read.calls:
            read = Reply(raw.text, problem=CUT_OFF)
        if not (read.problem or self.template) and (problem := doubt(read, request, sent)):
            read = Reply(raw.text, problem=problem)
        if read.problem:
            yield Restart()
        yield _merged(read, raw)

    def _interrupted(self, sent: Request, text: str, reasoning: str) -> Reply:
        """Servers report usage last, so that of a stream that was cut is an estimate."""
        usage = Usage(
            window.tokens(sent.system) + window.size(sent.messages), window.tokens(reasoning + text)
        )
        return Reply(text, reasoning=reasoning, model=self.name, usage=usage)


def _merged(read: Reply, raw: Reply) -> Reply:
    """Without `opaque`, which describes the reply as it was written."""
    reasoning = raw.reasoning or read.reasoning
    return replace(read, reasoning=reasoning, cut_off=raw.cut_off, model=raw.model, usage=raw.usage)
