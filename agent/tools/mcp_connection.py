"""Talking to one MCP server through the official SDK."""

import asyncio
import json
import logging
import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost

from agent.tool import Arguments, Context, Tool, ToolError
from agent.tools.mcp import Server
from agent.tools.source import Publish, SourceError, cause

log = logging.getLogger(__name__)

REPLY_SECONDS = 120.0  # a first start may download the server, and a busy one may answer nothing else
CHECK_SECONDS = 30.0
FAREWELL_SECONDS = 1.0
MAX_EVENT_BYTES = 16_000_000
MAX_PAGES = 1_000

_certificates = cache(httpx2.create_ssl_context)  # slow to load, and every retry makes a new client


class Connection:
    def __init__(self, name: str, server: Server, folder: Path) -> None:
        self._name, self._server, self._folder = name, server, folder
        self._client: Client | None = None
        self._stale = asyncio.Event()  # list the tools again, which also shows whether the server is there

    async def serve(self, publish: Publish) -> None:
        """Stay connected until that fails. The SDK needs one task to both enter and leave its client."""
        async with (
            self._transport() as transport,
            Client(
                transport,
                mode="legacy" if self._server.type == "sse" else "auto",
                message_handler=self._on_message,
                read_timeout_seconds=REPLY_SECONDS,
                cache=None,
            ) as client,
        ):
            self._client, listener = client, asyncio.create_task(self._listen(client))
            try:
                while True:
                    self._stale.clear()
                    publish(await self._list(client))
                    with suppress(TimeoutError):
                        async with asyncio.timeout(CHECK_SECONDS):
                            await self._stale.wait()
            finally:
                self._client = None
                listener.cancel()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server = self._server
        if server.command:
            async with self._child() as transport:
                yield transport
        elif server.type == "sse":
            yield sse_client(server.url, server.headers, max_sse_event_size=MAX_EVENT_BYTES)
        else:
            async with httpx2.AsyncClient(
                headers=server.headers,
                verify=await asyncio.to_thread(_certificates),
                timeout=httpx2.Timeout(30, read=None),  # a stream of changes may be quiet for days
                event_hooks={"request": [_hurry_farewell], "response": [_name_refusal]},
            ) as http:
                yield streamable_http_client(
                    server.url,
                    http_client=http,
                    max_sse_event_size=MAX_EVENT_BYTES,
                    keep_open_on_network_error=True,  # one broken call must not fail the others
                )

    @asynccontextmanager
    async def _child(self) -> AsyncIterator[Any]:
        """Of our environment the SDK passes on only the likes of PATH and HOME."""
        server, last_words = self._server, ""
        reading, writing = os.pipe()

        def relay() -> None:  # through logging, where secrets can be filtered
            nonlocal last_words
            with os.fdopen(reading, encoding="utf-8", errors="replace") as stderr:
                while line := stderr.readline(100_000):
                    last_words = line.strip() or last_words
                    log.debug("mcp:%s: %s", self._name, line.rstrip())

        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        cwd = self._folder / server.cwd
        parameters = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=cwd)
        try:
            with os.fdopen(writing, "w") as errlog:
                yield stdio_client(parameters, errlog)
        except Exception as error:
            await asyncio.to_thread(thread.join, 1)
            raise SourceError(cause(error) + (last_words and f". It last wrote: {last_words}")) from None

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    async def _listen(self, client: Client) -> None:
        """Since protocol 2026-07-28 a server announces changes only to those who ask."""
        while (tools := client.server_capabilities.tools) and tools.list_changed:
            try:
                async with client.listen(tools_list_changed=True) as changes:
                    self._stale.set()  # changes before this point are not replayed
                    async for _ in changes:
                        self._stale.set()
            except ListenNotSupportedError:
                return
            except (MCPError, SubscriptionLost, TimeoutError) as error:
                log.debug("mcp:%s stopped announcing changes: %s", self._name, cause(error))
            self._stale.set()
            await asyncio.sleep(CHECK_SECONDS)

    async def _list(self, client: Client) -> list[Tool]:
        tools: dict[str, Tool] = {}
        cursor = None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools |= {listed.name: self._tool(listed) for listed in page.tools}
            if not (cursor := page.next_cursor):
                return list(tools.values())
        raise SourceError(f"its list of tools has over {MAX_PAGES} pages")

    def _tool(self, listed: types.Tool) -> Tool:
        async def run(arguments: Arguments, context: Context) -> str:
            async def progress(progress: float, total: float | None, message: str | None) -> None:
                context.progress(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

            if not self._client:
                raise ToolError(f"The server {self._name} is down, so this call was not made.")
            try:
                result = await self._client.call_tool(listed.name, arguments, progress_callback=progress)
            except Exception as error:
                self._stale.set()
                doubt = "" if read_only else " It may still have taken effect."
                raise ToolError(f"The call to {self._name} failed ({cause(error)}).{doubt}") from None
            parts = [_in_words(block) for block in result.content]
            if result.structured_content is not None and all(b.type != "text" for b in result.content):
                parts.append(json.dumps(result.structured_content, ensure_ascii=False))
            if result.is_error:
                raise ToolError("\n".join(parts) or "The tool failed and gave no reason.")
            return "\n".join(parts)

        hints = listed.annotations or types.ToolAnnotations()
        read_only = bool(hints.read_only_hint)
        writes = hints.read_only_hint is False or (not read_only and bool(hints.destructive_hint))
        description = listed.description or listed.title or listed.name
        parameters = {"type": "object", "properties": {}} | listed.input_schema
        return Tool(
            listed.name,
            description,
            parameters,
            run,
            approval=not read_only,
            repeatable=read_only,
            trust="outside",
            writes=True if writes and not hints.idempotent_hint else None,
        )


async def _hurry_farewell(request: httpx2.Request) -> None:
    """The SDK ends a session with DELETE, and a frozen server must hold up neither a retry nor our exit."""
    if request.method == "DELETE":
        request.extensions["timeout"] = httpx2.Timeout(FAREWELL_SECONDS).as_dict()


async def _name_refusal(response: httpx2.Response) -> None:
    """The SDK would say only that the server returned an error."""
    if response.status_code == 401 and response.request.method == "POST":
        raise SourceError("it answered HTTP 401, so check the credentials in its headers")


def _in_words(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource():
            return f"[A file that cannot be shown: {block.resource.uri}]"
        case types.ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
        case _:
            return f"[An {block.type} result ({block.mime_type}) that cannot be shown]"
