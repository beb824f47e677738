"""Keeping secrets out of all that a tool shows to a model or a chat."""

import base64
import json
import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any
from urllib.parse import quote, quote_plus

from agent.tool import Arguments, Context, Output, Tool, ToolError, in_thread, output_of

MIN_SECRET_CHARS = 4  # anything shorter is a placeholder, and hiding it would garble every result


def _as_bytes(secret: str) -> bytes:
    """A variable need not be UTF-8."""
    return secret.encode(errors="replace")


def _escaped(secret: str) -> tuple[str, ...]:
    """As it stands in an address, in JSON and in the repr that a Python error quotes."""
    data = _as_bytes(secret)
    in_json = json.dumps(secret)[1:-1]
    return (
        *(quote(data), quote(data, safe=""), quote_plus(data)),
        *(in_json, in_json.replace("/", r"\/"), json.dumps(secret, ensure_ascii=False)[1:-1]),
        repr(secret)[1:-1],
    )


def _in_base64(secret: str) -> tuple[str, ...]:
    """The letters that it alone decides, wherever it starts in the encoded text, as in a Basic header."""
    data = _as_bytes(secret)
    return tuple(
        encode(bytes(lead) + data).decode()[-(-lead * 4 // 3) : (lead + len(data)) * 4 // 3]
        for lead in range(3)
        for encode in (base64.b64encode, base64.urlsafe_b64encode)
        if len(data) >= 8  # a shorter one would match by chance
    )


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets = frozenset(
            spelling
            for secret in map(str.strip, secrets)
            if len(secret) >= MIN_SECRET_CHARS
            for spelling in (secret, *_escaped(secret))
        )
        # Longest first, as one may hold another. A short one may be part of an innocent word.
        self._spellings = sorted(self.secrets.union(*map(_in_base64, self.secrets)), key=len, reverse=True)
        patterns = [
            re.escape(secret) if len(secret) >= 8 else rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
            for secret in self._spellings
        ]
        self._pattern = re.compile("|".join(patterns))

    def text(self, text: str) -> str:
        found = any(secret in text for secret in self._spellings)  # far quicker than the pattern
        return self._pattern.sub("[secret]", text) if found else text

    def data(self, data: bytes) -> bytes:
        """A file's. What is compressed, as in a zip, stays as it is."""
        if b"\0" not in data:
            return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        # UTF-16, or a format that its offsets hold together, so the length is kept.
        for secret in self._spellings:
            for codec in ("utf-8", "utf-16-le", "utf-16-be"):
                if (
                    len(spelled := secret.encode(codec, "replace")) >= 8
                ):  # a shorter one would match by chance
                    star = "*".encode(codec)
                    data = data.replace(spelled, star * (len(spelled) // len(star)))
        return data

    def output(self, output: Output) -> Output:
        files = tuple(replace(f, name=self.text(f.name), data=self.data(f.data)) for f in output.files)
        options = tuple(map(self.text, output.options))
        return replace(
            output, text=self.text(output.text), note=self.text(output.note), files=files, options=options
        )

    async def run(self, tool: Tool, arguments: Arguments, context: Context) -> str | Output:
        if not self.secrets:
            return await tool.run(arguments, context)
        scrubbed = replace(context, progress=lambda text: context.progress(self.text(str(text))))
        try:
            output = output_of(await tool.run(arguments, scrubbed))
            return (await in_thread(self.output, output) if output.files else self.output(output)).plainest()
        except (Exception, SystemExit) as error:
            if (message := self.text(str(error))) == str(error):
                raise
            if isinstance(error, ToolError):
                raise ToolError(message) from None
            stand_in = RuntimeError(f"{type(error).__name__}: {message}")
            raise stand_in.with_traceback(error.__traceback__) from None

    def tool(self, tool: Tool) -> Tool:
        async def run(arguments: Arguments, context: Context) -> str | Output:
            return await self.run(tool, arguments, context)

        description, parameters = self.text(tool.description), self._schema(tool.parameters)
        return replace(tool, run=run, description=description, parameters=parameters)

    def _schema(self, value: Any) -> Any:
        """A parameter's default or description may quote a key."""
        if isinstance(value, dict):
            words = {key for key in ("type", "required") if not isinstance(value.get(key), dict)}
            return {key: item if key in words else self._schema(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._schema(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


# Every call goes through this one, so it also covers a tool that joins an agent for a single run.
current: ContextVar[Scrubber] = ContextVar("scrubber", default=Scrubber(()))  # noqa: B039


MAX_TOKENS = 200  # each refresh brings new ones, and the old ones expire


class GrowingScrubber(Scrubber):
    def __init__(self, on_change: Callable[[frozenset[str]], None]) -> None:
        super().__init__(())
        self._lasting, self._tokens, self._on_change = set[str](), list[str](), on_change

    def add(self, secrets: Iterable[str]) -> None:
        self._lasting.update(secrets)
        self._rebuild()

    def add_tokens(self, tokens: Iterable[str]) -> None:
        seen = list(dict.fromkeys(tokens))
        known = set(self._tokens).issuperset(seen)
        self._tokens = [*(token for token in self._tokens if token not in seen), *seen][-MAX_TOKENS:]
        if not known:
            self._rebuild()

    def _rebuild(self) -> None:
        super().__init__([*self._lasting, *self._tokens])
        self._on_change(self.secrets)
