"""MCP servers, from a file in the usual `mcpServers` format."""

import asyncio
import importlib
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Self, cast

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from agent.net.proxies import Proxies
from agent.toolsources import config
from agent.toolsources.config import Filled
from agent.toolsources.sign_in import SignIn, Vault
from agent.toolsources.source import Publish, Source, with_trust

SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")


class OAuthClient(BaseModel):
    """For a server that does not let clients register themselves."""

    model_config = ConfigDict(coerce_numbers_to_str=True, alias_generator=to_camel, populate_by_name=True)

    client_id: Filled = ""
    client_secret: Filled = Field("", repr=False)
    issuer: Filled = ""
    scopes: list[Filled] | Filled | None = None
    redirect_uri: Filled = ""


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
    tools: list[str] = Field(["*"], validation_alias=AliasChoices("tools", "allowedTools", "includeTools"))
    oauth: OAuthClient = OAuthClient()

    @property
    def may_sign_in(self) -> bool:
        return bool(self.url) and "authorization" not in map(str.lower, self.headers)

    @field_validator("oauth", mode="before")
    @classmethod
    def _not_a_switch(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {}

    @field_validator("tools", mode="before")
    @classmethod
    def _not_settings_by_tool(cls, value: Any) -> Any:
        return ["*"] if value is None or isinstance(value, dict) else value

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


def sources(path: Path, variables: Mapping[str, str], vault: Vault | None = None) -> list[Source]:
    file, secrets = config.read(path, File, variables)
    proxies = Proxies({**os.environ, **variables})

    def source(name: str, server: Server) -> Source:
        connection: Any = None  # one for all attempts, so that a tool listed before a restart works after it

        async def connect() -> Any:
            nonlocal connection
            # The SDK takes most of a second to import, which would hold up every chat.
            module = await asyncio.to_thread(importlib.import_module, "agent.toolsources.mcp.connection")
            connection = connection or module.Connection(name, server, path.parent, proxies, own_vault)
            return connection

        async def serve(publish: Publish) -> None:
            await (await connect()).serve(with_trust(publish, server.trust_links))

        async def sign_in() -> SignIn:
            return cast(SignIn, (await connect()).oauth)

        def refresh() -> None:
            if connection:
                connection.refresh()

        own_vault = vault if server.may_sign_in else None
        flags = pairwise(["", *server.args])
        settings = [*server.env.items(), *server.headers.items(), *flags, ("url", server.url)]
        return Source(
            f"mcp:{name}",
            serve,
            name,
            [*secrets, *config.credentials(settings), server.oauth.client_secret],
            version=(server, _program_times(server, path.parent)),
            refresh=refresh,
            sign_in=sign_in if own_vault else None,
        )

    return [source(name, server) for name, server in file.servers.items() if not server.disabled]


def _program_times(server: Server, folder: Path) -> list[int]:
    """So that a reload restarts a server whose own script was edited."""
    times = []
    for word in [server.command, *server.args]:
        with suppress(OSError, ValueError):
            if word.endswith(SCRIPTS):
                times.append((folder / server.cwd / word).stat().st_mtime_ns)
    return times
