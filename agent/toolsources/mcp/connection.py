"""Talking to one MCP server through the official SDK."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import SessionNotFoundError

from agent.net.proxies import Proxies
from agent.net.user_agent import own_version
from agent.tool import ToolError
from agent.toolsources.mcp import clients
from agent.toolsources.mcp.oauth import OAuth
from agent.toolsources.mcp.open_calls import OpenCalls
from agent.toolsources.mcp.settings import ServerEntry
from agent.toolsources.mcp.tools import Catalogue, keep_raw_entries
from agent.toolsources.sign_in import Vault
from agent.toolsources.source import Publish, SignInNeeded, SourceError, cause

log = logging.getLogger(__name__)

T = TypeVar("T")

REPLY_SECONDS = 120.0  # a first start may download the server, and a busy one may answer nothing else
CHECK_SECONDS = 30.0
RELISTING_SECONDS = 5.0  # that a call waits for a listing which is due
MAX_EVENT_BYTES = 32_000_000
NOT_STREAMABLE = (400, 404, 405)  # how a server of the older transport answers a POST
NEEDS_SIGN_IN = "it needs a sign-in, or credentials in its headers (HTTP 401)"
CHANGES = (types.ToolListChangedNotification, types.ResourceListChangedNotification)


class Connection:
    def __init__(self, name: str, server: ServerEntry, proxies: Proxies, vault: Vault | None) -> None:
        self._name = name
        self._server = server
        self._proxies = proxies
        self._client: Client | None = None
        self._connected = False  # in the present attempt
        self._post_status = 0  # of the latest POST
        self.stale = asyncio.Event()  # list the tools again, which also shows whether the server is there
        self._overtaken = False  # a sign-in or a reload has outdated the listing that is under way
        self._listed = asyncio.Event()  # the published tools are from after the last change or failure
        self._open_calls = OpenCalls(name, server.timeout)
        self._catalogue = Catalogue(server, self._send, self._open_calls, self._list_again)
        self.oauth = OAuth(name, server, vault, proxies) if vault else None

    def refresh(self) -> None:
        """List the tools again, and discard any listing that was asked for before now."""
        self._overtaken = True
        self.stale.set()

    async def serve(self, publish: Publish) -> None:
        """Stay connected until that fails. Many configs do not say that a server has the older transport."""
        self._connected = False
        self._post_status = 0
        try:
            await self._serve(publish, sse=self._server.type == "sse")
        except Exception as refusal:
            if self._connected or self._post_status not in NOT_STREAMABLE:
                raise
            try:
                await self._serve(publish, sse=True)
            except Exception:
                if self._connected:
                    raise
                raise refusal from None

    async def _serve(self, publish: Publish, sse: bool) -> None:
        """The SDK needs one task to both enter and leave its client."""
        async with (
            self._transport(sse) as transport,
            Client(
                transport,
                mode="legacy" if sse else "auto",
                client_info=types.Implementation(name="thinkaloud", version=own_version()),
                elicitation_callback=self._open_calls.on_question,
                message_handler=self._on_message,
                read_timeout_seconds=max(REPLY_SECONDS, self._server.timeout),
                cache=None,
                middleware=[keep_raw_entries],
                validate_tool_results=False,  # by then the call has had its effect
            ) as client,
        ):
            self._client = client
            self._connected = True
            listener = asyncio.create_task(self._listen(client))
            try:
                while True:
                    self.stale.clear()
                    self._overtaken = False
                    tools, problem = await self._catalogue.read(client)
                    needs_sign_in = self.oauth is not None and await self.oauth.is_wanted()
                    if needs_sign_in:
                        problem = "; ".join(filter(None, [NEEDS_SIGN_IN, problem]))
                    if not self._overtaken:
                        publish(tools, problem, needs_sign_in)
                    if not self.stale.is_set():
                        self._listed.set()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(CHECK_SECONDS):
                            await self.stale.wait()
            finally:
                self._client = None
                listener.cancel()

    async def _send(self, request: Callable[[Client], Awaitable[T]], read_only: bool) -> T:
        if not self._client:
            raise ToolError(f"The server {self._name} is down, so this call was not made.")
        try:
            result = await self._across_a_restart(self._client, request, read_only)
        except ToolError:
            raise
        except AuthorizationRequiredError:
            self.stale.set()
            raise ToolError(f"An admin has to sign in to {self._name}, so this call was not made.") from None
        except Exception as error:
            self.stale.set()
            doubt = "" if read_only else " It may still have taken effect."
            raise ToolError(f"The call to {self._name} failed ({cause(error)}).{doubt}") from None
        await self._until_listed()  # if the call has added tools, the model's next step has them
        return result

    async def _across_a_restart(
        self, client: Client, request: Callable[[Client], Awaitable[T]], read_only: bool
    ) -> T:
        """Make the request, and once more if what it met was out of date and that can do no harm."""
        try:
            return await request(client)
        except MCPError as error:
            schema_is_stale = error.code == types.HEADER_MISMATCH
            never_ran = schema_is_stale or isinstance(error, SessionNotFoundError)
            if not (read_only or never_ran):
                raise
            self._list_again()  # on a dead connection that fails, and a new one is made
            await self._until_listed()
            if not self._client or (self._client is client and not schema_is_stale):
                raise
        return await request(self._client)

    def _list_again(self) -> None:
        self._listed.clear()
        self.stale.set()

    async def _until_listed(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(RELISTING_SECONDS):
                await self._listed.wait()

    @asynccontextmanager
    async def _transport(self, sse: bool) -> AsyncIterator[Any]:
        server = self._server
        if server.command:
            async with self._child() as transport:
                yield transport
            return
        await asyncio.to_thread(clients.certificates)
        http = partial(clients.server_client, self._proxies, server.headers, self.oauth)
        try:
            if sse:
                yield sse_client(
                    server.url,
                    httpx_client_factory=lambda *_, **__: http(),
                    max_sse_event_size=MAX_EVENT_BYTES,
                )
            else:
                async with http() as client:
                    client.event_hooks["response"].append(self._note_status)
                    yield streamable_http_client(
                        server.url,
                        http_client=client,
                        max_sse_event_size=MAX_EVENT_BYTES,
                        keep_open_on_network_error=True,  # one broken call must not fail the others
                    )
        except* AuthorizationRequiredError:
            raise SignInNeeded(NEEDS_SIGN_IN) from None

    @asynccontextmanager
    async def _child(self) -> AsyncIterator[Any]:
        """Start the server as a child process. It inherits only variables such as PATH and HOME."""
        server = self._server
        last_words = ""
        reading, writing = os.pipe()

        def relay() -> None:  # through logging, where secrets can be filtered
            nonlocal last_words
            with os.fdopen(reading, encoding="utf-8", errors="replace") as stderr:
                while line := stderr.readline(100_000):
                    last_words = line.strip() or last_words
                    log.debug("mcp:%s: %s", self._name, line.rstrip())

        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        parameters = StdioServerParameters(
            command=server.command, args=server.args, env=server.env, cwd=server.cwd
        )
        try:
            with os.fdopen(writing, "w") as errlog:
                yield stdio_client(parameters, errlog)
        except Exception as error:
            await asyncio.to_thread(thread.join, 1)
            last_output = f". It last wrote: {last_words}" if last_words else ""
            raise SourceError(cause(error) + last_output) from None

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._post_status = response.status_code

    async def _on_message(self, message: object) -> None:
        if isinstance(message, CHANGES):
            self._list_again()

    async def _listen(self, client: Client) -> None:
        """Subscribe to changes of the tools. Since protocol 2026-07-28 a server tells only those who ask."""
        capability = client.server_capabilities.tools
        while capability and capability.list_changed:
            try:
                async with client.listen(tools_list_changed=True) as changes:
                    self.stale.set()  # changes before this point are not replayed
                    async for _ in changes:
                        self._list_again()
            except ListenNotSupportedError:
                return
            except (MCPError, SubscriptionLost, TimeoutError) as error:
                log.debug("mcp:%s stopped announcing changes: %s", self._name, cause(error))
            self.stale.set()
            await asyncio.sleep(CHECK_SECONDS)
