"""Makes our tools of an MCP server's tools and resources."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Annotated, Any, TypeVar

from mcp import Client, MCPError, types
from pydantic import Field, ValidationError

from agent.form import Form
from agent.tool import Arguments, Context, Output, Tool, ToolError, output_of, tool
from agent.toolsources.mcp import content
from agent.toolsources.mcp.calling import Calling, Send
from agent.toolsources.mcp.open_calls import OpenCalls
from agent.toolsources.mcp.settings import ServerEntry
from agent.toolsources.schema import Json, input_shape
from agent.toolsources.source import SourceError, cause, left_out

T = TypeVar("T")

MAX_PAGES = 1_000
MAX_RESOURCES = 100  # in one result
MAX_INSTRUCTIONS_CHARS = 4_000
ENTRIES = "thinkaloud/entries"


async def keep_raw_entries(message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
    """Carry a listing's entries past the SDK, which would refuse them all for one odd tool.

    The SDK is shown only what it needs: the names, and the properties that go into headers.
    """
    result = await call_next(message)
    entries = result.get("tools") if message.method == "tools/list" else None
    if not isinstance(entries, list):
        return result
    shown = []
    for entry in filter(_name_of, entries):
        fields = _part(_part(entry, "inputSchema"), "properties")
        fields = {name: field for name, field in fields.items() if isinstance(field, dict)}
        shown.append({"name": entry["name"], "inputSchema": {"type": "object", "properties": fields}})
    return result | {"tools": shown, "_meta": _part(result, "_meta") | {ENTRIES: entries}}


class Catalogue:
    """The tools of one server. An entry that has not changed since the last listing keeps its Tool."""

    def __init__(
        self, server: ServerEntry, send: Send, open_calls: OpenCalls, on_change: Callable[[], None]
    ) -> None:
        self._server = server
        self._send = send
        self._open_calls = open_calls
        self._on_change = on_change
        self._made: dict[str, tuple[Json, Tool | str]] = {}  # a text says why there is no tool
        self._resource_tools = _resource_tools(self._send_unattended)
        self._has_resources = False

    async def read(self, client: Client) -> tuple[list[Tool], str]:
        """List the server's tools, and return them with a line on those that are left out."""
        entries, faults = await _entries(client)
        allowed = {name: entry for name, entry in entries.items() if self._server.offers(name)}
        await asyncio.to_thread(self._make, allowed)
        made = {name: each for name, (_, each) in self._made.items()}
        own = [
            each
            for each in self._resource_tools
            if self._server.offers(each.name) and each.name not in entries
        ]
        if own and client.server_capabilities.resources:
            self._has_resources = self._has_resources or await _lists_resources(client)
            made |= {each.name: each for each in own if self._has_resources}
        faults = {name: fault for name, fault in faults.items() if self._server.offers(name)}
        faults |= {name: each for name, each in made.items() if isinstance(each, str)}
        for pattern in self._server.tools:
            if pattern != "*" and not any(fnmatchcase(name, pattern) for name in (*entries, *made, *faults)):
                faults[pattern] = "the server has no such tool"
        said = (client.instructions or "").strip()[:MAX_INSTRUCTIONS_CHARS]
        tools = [each for each in made.values() if isinstance(each, Tool)]
        return [self._as_configured(each, said) for each in tools], left_out(faults)

    def _as_configured(self, tool: Tool, guidance: str) -> Tool:
        approval = tool.approval or self._server.asks_for(tool.name)
        return replace(tool, guidance=guidance, timeout=self._server.timeout, approval=approval)

    async def _send_unattended(self, request: Callable[[Client], Awaitable[T]], read_only: bool) -> T:
        """Any question that the server puts for this request is declined, and not taken for a call's."""
        result: T = await self._open_calls.start(lambda: self._send(request, read_only)).next()
        return result

    def _note_links(self, result: types.CallToolResult) -> None:
        if not self._has_resources and any(block.type == "resource_link" for block in result.content):
            self._has_resources = True  # a server need not list what it links to
            self._on_change()

    def _make(self, entries: dict[str, Json]) -> None:
        made = {}
        for name, entry in entries.items():
            try:
                known = self._made.get(name)
                made[name] = known if known and known[0] == entry else (entry, self._tool(name, entry))
            except (SourceError, RecursionError) as error:
                made[name] = entry, cause(error)
        self._made = made

    def _tool(self, name: str, entry: Json) -> Tool:
        shape = input_shape(entry.get("inputSchema") or {})
        hints = _part(entry, "annotations")
        read_only = hints.get("readOnlyHint") is True
        destructive = not read_only and hints.get("destructiveHint") is True
        writes = hints.get("readOnlyHint") is False or destructive
        idempotent = hints.get("idempotentHint") is True

        async def run(arguments: Arguments, context: Context) -> str | Output:
            calling = Calling(self._send, self._open_calls, name, shape.fit(arguments), read_only, context)
            try:
                outcome = await calling.outcome()
                if isinstance(outcome, Form):
                    return Output("", form=outcome)
                self._note_links(outcome)
                output = output_of(content.of_call(outcome, name))
            except ToolError as error:
                raise ToolError(_lines(str(error), *calling.notes)) from None
            return replace(output, note=_lines(output.note, *calling.notes)).plainest()

        descriptions = (entry.get("description"), entry.get("title"), name)
        return Tool(
            name,
            next(text for text in descriptions if text and isinstance(text, str)),
            shape.parameters(),
            run,
            approval=not read_only,
            repeatable=read_only,
            trust="outside",
            writes=True if writes and not idempotent else None,
        )


async def _entries(client: Client) -> tuple[dict[str, Json], dict[str, str]]:
    """Return the entries that can be called, and what is wrong with each of the others, both by name."""
    entries: dict[str, Json] = {}
    faults: dict[str, str] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND and not client.server_capabilities.tools:
                return entries, faults  # it has only resources
            raise
        accepted = {listed.name for listed in page.tools}
        for entry in (page.meta or {})[ENTRIES]:
            name = _name_of(entry)
            if name in accepted:
                entries[name] = entry
            elif name:
                faults[name] = "its x-mcp-header is not valid"
            else:
                faults["an entry"] = "it has no name"
        cursor = page.next_cursor
        if not cursor:
            return entries, faults
    raise SourceError(f"its list of tools has over {MAX_PAGES} pages")


async def _lists_resources(client: Client) -> bool:
    """Whether the server really has resources. Many only claim to, and the two tools cost bytes."""
    with suppress(MCPError, ValidationError):
        if (await client.list_resources()).resources:
            return True
    with suppress(MCPError, ValidationError):
        return bool((await client.list_resource_templates()).resource_templates)
    return False


def _resource_tools(send: Send) -> list[Tool]:
    @tool(repeatable=True, trust="outside")
    async def list_resources(containing: str = "") -> str:
        """List this server's documents and other resources, or those with a text in their entry."""
        lines = await send(_resource_lines, True)
        lines = [line for line in lines if containing.casefold() in line.casefold()]
        if len(lines) > MAX_RESOURCES:
            lines[MAX_RESOURCES:] = [f"[And {len(lines) - MAX_RESOURCES} more: narrow the list]"]
        return "\n".join(lines) or "There are none."

    @tool(repeatable=True, trust="outside")
    async def read_resource(uri: Annotated[str, Field(min_length=1)]) -> str | Output:
        """Read a resource that this server has listed or linked to."""
        resource = await send(lambda client: client.read_resource(uri), True)
        return content.of_resource(resource.contents)

    return [list_resources, read_resource]


async def _resource_lines(client: Client) -> list[str]:
    lines = []
    listings: list[tuple[Callable[..., Awaitable[Any]], str, str]] = [
        (client.list_resource_templates, "resource_templates", "uri_template"),
        (client.list_resources, "resources", "uri"),
    ]
    for listing, field, address in listings:
        cursor = None
        for _ in range(MAX_PAGES):
            try:
                page = await listing(cursor=cursor)
            except MCPError as error:
                if error.code != types.METHOD_NOT_FOUND:
                    raise
                break
            for each in getattr(page, field):
                words = [getattr(each, address), each.title or each.name, (each.description or "")[:200]]
                lines.append(" ".join(" | ".join(filter(None, words)).split()))
            cursor = page.next_cursor
            if not cursor:
                break
    return lines


def _lines(*lines: str) -> str:
    return "\n".join(dict.fromkeys(filter(None, lines)))


def _name_of(entry: Any) -> str:
    name = entry.get("name") if isinstance(entry, dict) else None
    return name if isinstance(name, str) else ""


def _part(parent: Json, key: str) -> Json:
    """Return the object under a key, or {} if something else is there."""
    part = parent.get(key)
    return part if isinstance(part, dict) else {}
