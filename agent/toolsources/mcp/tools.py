"""An MCP server's tools and resources, as our tools."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Annotated, Any, Protocol, TypeVar

from mcp import Client, MCPError, types
from pydantic import Field, ValidationError

from agent.tool import Arguments, Context, Output, Tool, tool
from agent.toolsources.mcp import content
from agent.toolsources.schema import Json, input_shape
from agent.toolsources.source import SourceError, cause, left_out

T = TypeVar("T")

MAX_PAGES = 1_000
MAX_RESOURCES = 100  # in one result
ENTRIES = "thinkaloud/entries"


class Ask(Protocol):
    async def __call__(self, request: Callable[[Client], Awaitable[T]], read_only: bool) -> T:
        """On the present connection. Raises ToolError."""


async def as_sent(message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
    """One odd tool makes the SDK refuse a whole listing, so the entries go round it.

    It is shown what it needs: the names, and the properties that go into headers.
    """
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(entries := result.get("tools"), list):
        return result
    shown = []
    for entry in filter(_name_of, entries):
        fields = _part(_part(entry, "inputSchema"), "properties")
        fields = {name: field for name, field in fields.items() if isinstance(field, dict)}
        shown.append({"name": entry["name"], "inputSchema": {"type": "object", "properties": fields}})
    return result | {"tools": shown, "_meta": _part(result, "_meta") | {ENTRIES: entries}}


class Catalogue:
    """An entry that has not changed keeps its Tool."""

    def __init__(self, allowed: Sequence[str], ask: Ask, on_change: Callable[[], None]) -> None:
        self._allowed, self._ask, self._on_change = allowed, ask, on_change
        self._made: dict[str, tuple[Json, Tool | str]] = {}  # a text says why there is no tool
        self._resource_tools, self._has_resources = _resource_tools(ask), False

    async def read(self, client: Client) -> tuple[list[Tool], str]:
        """The tools, and what is left out."""
        entries, faults = await _entries(client)
        await asyncio.to_thread(self._make, {n: e for n, e in entries.items() if self._allows(n)})
        made = {name: each for name, (_, each) in self._made.items()}
        own = [each for each in self._resource_tools if self._allows(each.name) and each.name not in entries]
        if own and client.server_capabilities.resources:
            self._has_resources = self._has_resources or await _lists_resources(client)
            made |= {each.name: each for each in own if self._has_resources}
        faults = {name: fault for name, fault in faults.items() if self._allows(name)}
        faults |= {name: each for name, each in made.items() if isinstance(each, str)}
        for pattern in self._allowed:
            if pattern != "*" and not any(fnmatchcase(name, pattern) for name in (*made, *faults)):
                faults[pattern] = "the server has no such tool"
        return [each for each in made.values() if isinstance(each, Tool)], left_out(faults)

    def _allows(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._allowed)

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
        async def run(arguments: Arguments, context: Context) -> str | Output:
            async def progress(progress: float, total: float | None, message: str | None) -> None:
                context.progress(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

            fitted = shape.fit(arguments)
            result = await self._ask(
                lambda c: c.call_tool(name, fitted, progress_callback=progress), read_only
            )
            if not self._has_resources and any(block.type == "resource_link" for block in result.content):
                self._has_resources = True  # a server need not list what it links to
                self._on_change()
            return content.of_call(result, name)

        shape, hints = input_shape(entry.get("inputSchema") or {}), _part(entry, "annotations")
        read_only = hints.get("readOnlyHint") is True
        writes = hints.get("readOnlyHint") is False or (
            not read_only and hints.get("destructiveHint") is True
        )
        texts = (entry.get("description"), entry.get("title"), name)
        return Tool(
            name,
            next(text for text in texts if text and isinstance(text, str)),
            shape.parameters(),
            run,
            approval=not read_only,
            repeatable=read_only,
            trust="outside",
            writes=True if writes and hints.get("idempotentHint") is not True else None,
        )


async def _entries(client: Client) -> tuple[dict[str, Json], dict[str, str]]:
    """Those that can be called, and what is wrong with the others."""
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
        taken = {listed.name for listed in page.tools}
        for entry in (page.meta or {})[ENTRIES]:
            if (name := _name_of(entry)) in taken:
                entries[name] = entry
            else:
                faults[name or "an entry"] = "its x-mcp-header is not valid" if name else "it has no name"
        if not (cursor := page.next_cursor):
            return entries, faults
    raise SourceError(f"its list of tools has over {MAX_PAGES} pages")


async def _lists_resources(client: Client) -> bool:
    """Many servers claim resources and have none, and every request would pay for the two tools."""
    with suppress(MCPError, ValidationError):
        if (await client.list_resources()).resources:
            return True
    with suppress(MCPError, ValidationError):
        return bool((await client.list_resource_templates()).resource_templates)
    return False


def _resource_tools(ask: Ask) -> list[Tool]:
    @tool(repeatable=True, trust="outside")
    async def list_resources(containing: str = "") -> str:
        """List this server's documents and other resources, or those with a text in their entry."""
        lines = await ask(_resource_lines, True)
        lines = [line for line in lines if containing.casefold() in line.casefold()]
        more = [f"[And {len(lines) - MAX_RESOURCES} more: narrow the list]"] if lines[MAX_RESOURCES:] else []
        return "\n".join([*lines[:MAX_RESOURCES], *more]) or "There are none."

    @tool(repeatable=True, trust="outside")
    async def read_resource(uri: Annotated[str, Field(min_length=1)]) -> str | Output:
        """Read a resource that this server has listed or linked to."""
        return content.of_resource((await ask(lambda client: client.read_resource(uri), True)).contents)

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
            if not (cursor := page.next_cursor):
                break
    return lines


def _name_of(entry: Any) -> str:
    return name if isinstance(entry, dict) and isinstance(name := entry.get("name"), str) else ""


def _part(parent: Json, key: str) -> Json:
    return part if isinstance(part := parent.get(key), dict) else {}
