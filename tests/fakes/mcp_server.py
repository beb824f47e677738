"""A real MCP server on the official SDK: `STDIO` in a config, or `async with running_mcp() as url`."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import JSONResponse, Response
from starlette.routing import request_response

STDIO = {"command": sys.executable, "args": [__file__]}
READS = types.ToolAnnotations(read_only_hint=True)
PAGE = 3


class PagedServer(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools = (await super()._handle_list_tools(ctx, params)).tools
        start = int(params.cursor) if params and params.cursor else 0
        cursor = str(start + PAGE) if tools[start + PAGE :] else None
        return types.ListToolsResult(tools=tools[start : start + PAGE], next_cursor=cursor)


async def refuse_discovery(ctx, call_next):
    if ctx.method == "server/discover":
        raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
    return await call_next(ctx)


def notes_server(handshake=False):
    """With `handshake`, it speaks as servers did before protocol 2026-07-28: with sessions."""
    server, notes = PagedServer("notes", instructions="Add before you save.", log_level="CRITICAL"), []
    if handshake:
        server.middleware.append(refuse_discovery)

    @server.tool(annotations=READS)
    async def add(a: int, b: int) -> int:
        """Add two whole numbers."""
        return a + b

    @server.tool()
    async def save_note(text: str) -> str:
        """Save a note."""
        if not text:
            raise ToolError("A note cannot be empty.")
        notes.append(text)
        return f"Saved note {len(notes)}."

    @server.tool(annotations=READS)
    async def count(to: int, ctx: Context) -> str:
        """Count aloud."""
        for number in range(1, to + 1):
            await ctx.report_progress(number, to, "nearly there" if number == to else None)
        return "counted"

    @server.tool(annotations=READS, structured_output=False)
    async def attachments():
        """One of each kind of content."""
        text = types.TextResourceContents(uri="note://1", text="Buy tea.")
        return [
            types.ImageContent(data="AAAA", mime_type="image/png"),
            types.AudioContent(data="AAAA", mime_type="audio/ogg"),
            types.EmbeddedResource(resource=text),
            types.EmbeddedResource(resource=types.BlobResourceContents(uri="note://2", blob="AAAA")),
            types.ResourceLink(name="plan", uri="note://3"),
        ]

    @server.tool(annotations=READS, structured_output=False)
    async def repeat(text: str, times: int) -> str:
        """Repeat a text."""
        return text * times

    @server.tool(annotations=READS)
    async def setting(name: str, ctx: Context) -> str:
        """A request header over HTTP, and otherwise an environment variable."""
        return (ctx.headers or os.environ).get(name, "not set")

    @server.tool()
    async def learn(name: str, ctx: Context) -> str:
        """Gain a tool."""
        server.add_tool(lambda: f"I am {name}", name=name)
        await (ctx.session.send_tool_list_changed() if handshake else ctx.notify_tools_changed())
        return "learnt"

    @server.tool()
    async def hang(ctx: Context) -> str:
        """Report the server's process id as progress, and never finish."""
        await ctx.report_progress(0, message=str(os.getpid()))
        await asyncio.Event().wait()

    return server


@asynccontextmanager
async def running_mcp(port=0, handshake=False, sse=False):
    from tests.fakes.shop import serving  # not at the top: run as a script, this file stands alone

    server = notes_server(handshake)
    async with serving(server.sse_app() if sse else server.streamable_http_app(), port) as url:
        yield f"{url}/sse" if sse else f"{url}/mcp"


@asynccontextmanager
async def running_listing(tools):
    """Not on the SDK, so it can list anything, as other servers do. Each call returns its arguments."""
    from tests.fakes.shop import serving

    @request_response  # with no routing, as a proxy leaves a whole address in place of the path
    async def app(request):
        if request.method != "POST":
            return Response(status_code=405)
        message = await request.json()
        params = message.get("params") or {}
        start, about = int(params.get("cursor", 0)), {"name": "listing", "version": "1"}
        result = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": about,
            },
            "tools/list": {"tools": tools[start : start + 400]}
            | ({"nextCursor": str(start + 400)} if tools[start + 400 :] else {}),
            "tools/call": {"content": [{"type": "text", "text": json.dumps(params.get("arguments"))}]},
        }.get(message["method"])
        if "id" not in message:
            return Response(status_code=202)
        unknown = {"error": {"code": types.METHOD_NOT_FOUND, "message": "Method not found"}}
        return JSONResponse(
            {"jsonrpc": "2.0", "id": message["id"]} | ({"result": result} if result else unknown)
        )

    async with serving(app) as url:
        yield f"{url}/mcp"


if __name__ == "__main__":
    notes_server().run()
