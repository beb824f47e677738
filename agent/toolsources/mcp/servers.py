"""Makes a source of each MCP server in the settings. The SDK is imported only when one connects."""

import asyncio
import importlib
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

from agent.net.proxies import Proxies
from agent.toolsources import config
from agent.toolsources.mcp.settings import ServerEntry, ServersFile
from agent.toolsources.sign_in import SignIn, Vault
from agent.toolsources.source import Publish, Source, SourceError, with_trust

SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")


def sources(path: Path, variables: Mapping[str, str], vault: Vault | None = None) -> list[Source]:
    file, secrets = config.read(path, ServersFile, variables)
    proxies = Proxies({**os.environ, **variables})

    def source(name: str, server: ServerEntry) -> Source:
        connection: Any = None  # one for all attempts, so that a tool listed before a restart works after it

        async def connect() -> Any:
            nonlocal connection
            # The SDK takes most of a second to import, which would hold up every chat.
            module = await asyncio.to_thread(importlib.import_module, "agent.toolsources.mcp.connection")
            connection = connection or module.Connection(name, server, proxies, own_vault)
            return connection

        async def serve(publish: Publish) -> None:
            if server.fault:
                raise SourceError(server.fault)
            opened = await connect()
            await opened.serve(with_trust(publish, server.trust_links))

        async def sign_in() -> SignIn:
            opened = await connect()
            return cast(SignIn, opened.oauth)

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
            retry=not server.fault,
            note=server.note,
            version=(server, _program_times(server)),
            refresh=None if server.fault else refresh,
            sign_in=sign_in if own_vault else None,
        )

    return [source(name, server) for name, server in file.servers.items() if not server.disabled]


def _program_times(server: ServerEntry) -> list[int]:
    """Return when the server's own scripts were last edited, so that a reload restarts it after an edit."""
    times = []
    for word in [server.command, *server.args]:
        with suppress(OSError, ValueError):
            if word.endswith(SCRIPTS):
                times.append(Path(server.cwd, word).stat().st_mtime_ns)
    return times
