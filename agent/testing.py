"""A model that follows a script, for tests of code that uses an agent."""

import re
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from agent.model import ModelError, Piece, Request
from agent.transcript import Call, Delta, Reply


def calling(tool: str, thought: str = "", /, **arguments: Any) -> Reply:
    return Reply(thought, (Call("call_1", tool, arguments),))


class ScriptedModel:
    """Gives its replies in order, and objects to a request too many. A string is a reply's text."""

    def __init__(self, *script: str | Reply | ModelError, name: str = "scripted", context: int = 128_000):
        self.name = name
        self.requests: list[Request] = []
        self._script = list(script)
        self._context = context

    async def context_tokens(self) -> int:
        return self._context

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        self.requests.append(request)
        if not self._script:
            raise AssertionError(f"The script has no reply for request {len(self.requests)}.")
        line = self._script.pop(0)
        if isinstance(line, ModelError):
            raise line
        reply = Reply(line) if isinstance(line, str) else line
        for word in re.findall(r"\S+\s*|\s+", reply.text):
            yield Delta("text", word)
        yield replace(reply, model=self.name)
