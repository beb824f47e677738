"""Keeping secrets out of all that a tool shows to a model or a chat."""

import base64
import json
import math
import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any
from urllib.parse import quote, quote_plus

from agent.tool import Arguments, Context, Output, Tool, ToolError, in_thread, output_of
from agent.tools import suspended

MIN_SECRET_CHARS = 4  # anything shorter is a placeholder, and hiding it would garble every result
DISTINCT_LENGTH = 8  # anything shorter can occur by chance, inside a word or in encoded data
SECRET_IN_LINK = (
    "The tool asked the user to open a link that holds a secret from the bot's settings, so the call was "
    "ended. It may have done a part of its work."
)


def _as_bytes(secret: str) -> bytes:
    """Encode a secret, which may come from a variable that is not valid UTF-8."""
    return secret.encode(errors="replace")


def _escaped(secret: str) -> list[str]:
    """Return its spellings in an address, in JSON, and in the repr that a Python error quotes."""
    data = _as_bytes(secret)
    in_json = json.dumps(secret)[1:-1]
    return [
        quote(data),
        quote(data, safe=""),
        quote_plus(data),
        in_json,
        in_json.replace("/", r"\/"),
        json.dumps(secret, ensure_ascii=False)[1:-1],
        repr(secret)[1:-1],
    ]


def _in_base64(secret: str) -> list[str]:
    """Return its spellings inside a longer text in Base64, such as a Basic header.

    They depend on how many bytes come before it. The letters that it shares with a neighbour are left off.
    """
    data = _as_bytes(secret)
    if len(data) < DISTINCT_LENGTH:
        return []
    spellings = []
    for bytes_before in range(3):
        start = math.ceil(bytes_before * 4 / 3)
        end = (bytes_before + len(data)) * 4 // 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            spellings.append(encode(bytes(bytes_before) + data).decode()[start:end])
    return spellings


def _pattern_for(spelling: str) -> str:
    if len(spelling) >= DISTINCT_LENGTH:
        return re.escape(spelling)
    return rf"(?<![A-Za-z0-9]){re.escape(spelling)}(?![A-Za-z0-9])"


class Scrubber:
    """Masks a set of secrets in texts, files, and all that a tool returns or raises."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._set_secrets(secrets)

    def _set_secrets(self, secrets: Iterable[str]) -> None:
        self.secrets = frozenset(
            spelling
            for secret in map(str.strip, secrets)
            if len(secret) >= MIN_SECRET_CHARS
            for spelling in (secret, *_escaped(secret))
        )
        # The longest come first, since one may hold another.
        self._spellings = sorted(self.secrets.union(*map(_in_base64, self.secrets)), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_pattern_for, self._spellings)))

    def text(self, text: str) -> str:
        found = any(secret in text for secret in self._spellings)  # far quicker than the pattern
        return self._pattern.sub("[secret]", text) if found else text

    def data(self, data: bytes) -> bytes:
        """Mask the secrets in a file. What is compressed, as in a zip, stays as it is."""
        if b"\0" not in data:
            return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        # It is UTF-16, or a format that depends on its offsets, so the length is kept.
        for secret in self._spellings:
            for codec in ("utf-8", "utf-16-le", "utf-16-be"):
                spelled = secret.encode(codec, "replace")
                if len(spelled) >= DISTINCT_LENGTH:
                    star = "*".encode(codec)
                    data = data.replace(spelled, star * (len(spelled) // len(star)))
        return data

    def output(self, output: Output) -> Output:
        files = tuple(replace(f, name=self.text(f.name), data=self.data(f.data)) for f in output.files)
        options = tuple(map(self.text, output.options))
        return replace(
            output,
            text=self.text(output.text),
            note=self.text(output.note),
            files=files,
            options=options,
            form=output.form and output.form.reworded(self.text),
            gist=output.gist and self.text(output.gist),
        )

    async def run(self, tool: Tool, arguments: Arguments, context: Context) -> str | Output:
        """Run a tool, with the secrets masked in its progress, its result and its errors."""
        if not self.secrets:
            return await tool.run(arguments, context)
        scrubbed = replace(context, progress=lambda text: context.progress(self.text(str(text))))
        try:
            output = output_of(await tool.run(arguments, scrubbed))
            if output.form and self.text(output.form.url) != output.form.url:  # masked, it leads nowhere
                suspended.let_go(output.form.suspended)
                raise ToolError(SECRET_IN_LINK)
            if output.files:  # which can be large
                output = await in_thread(self.output, output)
            else:
                output = self.output(output)
            return output.plainest()
        except (Exception, SystemExit) as error:
            message = self.text(str(error))
            if message == str(error):
                raise
            if isinstance(error, ToolError):
                raise ToolError(message) from None
            stand_in = RuntimeError(f"{type(error).__name__}: {message}")
            raise stand_in.with_traceback(error.__traceback__) from None

    def tool(self, tool: Tool) -> Tool:
        """Return a copy of the tool that shows no secret, in its description or when it runs."""

        async def run(arguments: Arguments, context: Context) -> str | Output:
            return await self.run(tool, arguments, context)

        description = self.text(tool.description)
        parameters = self._schema(tool.parameters)
        guidance = self.text(tool.guidance)
        return replace(tool, run=run, description=description, parameters=parameters, guidance=guidance)

    def _schema(self, value: Any) -> Any:
        """Mask the secrets in a schema, where a parameter's default or description may quote a key."""
        if isinstance(value, dict):
            structural = {key for key in ("type", "required") if not isinstance(value.get(key), dict)}
            return {key: item if key in structural else self._schema(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._schema(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


# Every call goes through this one, so it also covers a tool that joins an agent for a single run.
current: ContextVar[Scrubber] = ContextVar("scrubber", default=Scrubber(()))  # noqa: B039


MAX_SIGN_IN_TOKENS = 200  # each refresh brings new ones, and the old ones expire


class GrowingScrubber(Scrubber):
    """A scrubber that learns of secrets as they appear, and tells `on_change` all of them each time."""

    def __init__(self, on_change: Callable[[frozenset[str]], None]) -> None:
        super().__init__(())
        self._lasting: set[str] = set()
        self._tokens: list[str] = []  # the most recently seen last
        self._on_change = on_change

    def add(self, secrets: Iterable[str]) -> None:
        """Add secrets that are masked from now on."""
        self._lasting.update(secrets)
        self._rebuild()

    def add_tokens(self, tokens: Iterable[str]) -> None:
        """Add the tokens of a sign-in, which are masked until many newer ones have come."""
        seen = list(dict.fromkeys(tokens))
        any_new = not set(self._tokens).issuperset(seen)
        others = [token for token in self._tokens if token not in seen]
        self._tokens = [*others, *seen][-MAX_SIGN_IN_TOKENS:]
        if any_new:
            self._rebuild()

    def _rebuild(self) -> None:
        self._set_secrets([*self._lasting, *self._tokens])
        self._on_change(self.secrets)
