"""MCP servers, from a file in the usual `mcpServers` format."""

import asyncio
import importlib
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from agent.tools import config
from agent.tools.config import Filled
from agent.tools.source import Publish, Source, with_trust


class Server(BaseModel):
    """Other programs share this format and add keys of their own, so unknown keys are passed over."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: Filled = ""
    args: list[Filled] = []
    env: dict[str, Filled] = {}
    cwd: Filled = "."
    url: Filled = ""
    headers: dict[str, Filled] = {}
    type: str = ""
    disabled: bool = False
    trust_links: bool = False

    @model_validator(mode="before")
    @classmethod
    def _unread_if_disabled(cls, entry: Any) -> Any:
        return {"disabled": True} if isinstance(entry, dict) and entry.get("disabled") is True else entry

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if not self.disabled and bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("the url must start with http:// or https://")
        return self


class File(BaseModel):
    servers: dict[str, Server] = Field(alias="mcpServers")


def sources(path: Path, variables: Mapping[str, str]) -> list[Source]:
    file, secrets = config.read(path, File, variables)

    def source(name: str, server: Server) -> Source:
        connection = None  # one for all attempts, so that a tool listed before a restart works after it

        async def serve(publish: Publish) -> None:
            nonlocal connection
            # The SDK takes most of a second to import, which would hold up every chat.
            module = await asyncio.to_thread(importlib.import_module, "agent.tools.mcp_connection")
            connection = connection or module.Connection(name, server, path.parent)
            await connection.serve(with_trust(publish, server.trust_links))

        flags = pairwise(["", *server.args])
        settings = [*server.env.items(), *server.headers.items(), *flags, ("url", server.url)]
        return Source(f"mcp:{name}", serve, name, [*secrets, *config.credentials(settings)])

    return [source(name, server) for name, server in file.servers.items() if not server.disabled]
