"""A server on the official SDK whose tools ask questions, in either generation of the protocol.

Run as a script, it speaks the older one over stdio, where a question does not name its call.
"""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.exceptions import UrlElicitationRequiredError

STDIO = {"command": sys.executable, "args": [__file__]}
READS = types.ToolAnnotations(read_only_hint=True)
LINK = "https://pay.example.com/go?ticket=77"
SIZE = {"type": "string", "title": "Size", "enum": ["S", "L"], "enumNames": ["Small", "Large"]}
FORMS = {
    "size": {"properties": {"size": SIZE}, "required": ["size"]},
    "confirm": {"properties": {}},
    "order": {
        "properties": {
            "email": {"type": "string", "title": "Email", "format": "email"},
            "count": {"type": "integer", "minimum": 1, "maximum": 9, "default": 2},
            "extras": {"type": "array", "items": {"type": "string", "enum": ["Ham", "Egg"]}, "minItems": 1},
            "gift": {"type": "boolean"},
        },
        "required": ["email", "count", "extras"],
    },
}


def question(form, about):
    message = f"Tell me about {about}."
    if form in FORMS:
        schema = {"type": "object"} | FORMS[form]
        return types.ElicitRequestFormParams(message=message, requested_schema=schema)
    return types.ElicitRequestURLParams(
        message=message, url=LINK if form == "link" else form, elicitation_id="1"
    )


def said(answer):
    return f"{answer.action} {json.dumps(answer.content)}"


class Desk:
    """`began` has each call's subject when its work begins, and `ended` has it with what came of it."""

    def __init__(self, handshake):
        self.handshake = handshake
        self.began = []
        self.ended = []
        self.gates = {}  # a call whose subject is here waits for it before it asks
        self.link_opened = False
        self.server = MCPServer("desk", log_level="CRITICAL")
        if handshake:
            self.server.middleware.append(self._refuse_discovery)
        self.server.tool("look", structured_output=False, annotations=READS)(self.ask)
        self.server.tool("book", structured_output=False)(self.ask)
        self.server.tool(annotations=READS)(self.locked)
        self.server.tool(annotations=READS)(self.wait_for)

    async def ask(self, forms: list[str], about: str, ctx: Context, patience: float = 60):
        """Ask for each form, or to open each link, and give the answers."""
        questions = [question(form, about) for form in forms]
        if ctx.request_state:
            assert ctx.request_state == f"state of {about}"
            answers = [ctx.input_responses[str(number)] for number in range(len(forms))]
        else:
            self.began.append(about)
            if about in self.gates:
                await self.gates[about].wait()
            if not self.handshake:
                requests = {str(n): types.ElicitRequest(params=each) for n, each in enumerate(questions)}
                return types.InputRequiredResult(input_requests=requests, request_state=f"state of {about}")
            try:
                async with asyncio.timeout(patience):
                    answers = [await self._asked(each, ctx) for each in questions]
            except (TimeoutError, asyncio.CancelledError):
                self.ended.append((about, "no answer"))
                return "No answer came."
        self.ended.append((about, "; ".join(map(said, answers))))
        return self.ended[-1][1]

    async def locked(self) -> str:
        """Refuse until a link has been opened."""
        if not self.link_opened:
            raise UrlElicitationRequiredError([question(LINK, "your account")])
        return "unlocked"

    async def wait_for(self, path: str, ctx: Context) -> str:
        """Report progress, and end once a file is there."""
        await ctx.report_progress(0)
        while not await asyncio.to_thread(Path(path).exists):
            await asyncio.sleep(0.01)
        return "there"

    async def _asked(self, params, ctx):
        if params.mode == "url":
            return await ctx.session.elicit_url(params.message, params.url, "1", ctx.request_id)
        return await ctx.session.elicit_form(params.message, params.requested_schema, ctx.request_id)

    async def _refuse_discovery(self, ctx, call_next):
        if ctx.method == "server/discover":
            raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
        return await call_next(ctx)


@asynccontextmanager
async def running_desk(handshake):
    """Gives the desk, and its entry for a config."""
    from tests.fakes.shop import serving  # not at the top: run as a script, this file stands alone

    desk = Desk(handshake)
    async with serving(desk.server.streamable_http_app()) as url:
        yield desk, {"url": f"{url}/mcp"}


if __name__ == "__main__":
    # Over stdio the SDK keeps to the generation of the first request, so it must not see the client's probe.
    probe = json.loads(sys.stdin.buffer.raw.readline())
    unknown = {"code": types.METHOD_NOT_FOUND, "message": "Method not found"}
    print(json.dumps({"jsonrpc": "2.0", "id": probe["id"], "error": unknown}), flush=True)
    Desk(handshake=True).server.run()
