"""A scripted model on loopback that speaks three wire formats and refuses what real servers refuse.

    async with FakeModel(models={"small": Rules(tools=False), "big": Rules()}) as model:
        model.script(Say("I will add.", calls=[("calculator", {"expression": "2+2"})]), "It is 4.")
        ...  # point a client at model.url
        first, second = await model.arrived(2)
        assert second.last == "4" and not model.refusals

`model.respond = lambda request: "..."`, sync or async, answers once the script is used up. A request that
neither covers fails the test when the block ends. A refused request uses up no line of the script.
"""

import asyncio
import inspect
import json
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from aiohttp import web

from tests.fakes.model_checks import check
from tests.fakes.model_wires import WIRES, Refusal

DROP_BLOCK = {"prefix_mismatch_behavior": "drop_block"}


@dataclass
class Say:
    text: str | None = ""
    calls: Sequence[tuple[str, dict | str]] = ()  # a string is sent as it is, so it can be malformed
    reasoning: str = ""
    reasoning_field: str = "reasoning_content"  # in Chat Completions; Ollama's is "reasoning"
    hold: asyncio.Event | None = None  # the stream waits for this...
    hold_after: int = 0  # ...once it has sent this many chunks of text, or all that it has
    delay: float = 0  # seconds before the first chunk
    pace: float = 0  # seconds between chunks of text
    chunk: int | None = None  # characters in a chunk; otherwise a word
    commentary: str = ""  # in Responses, a message of its own before the text
    cut_off: bool = False  # it ends at the output limit
    drop: bool = False  # the connection breaks after the text
    usage: tuple[int, int] | None = None  # tokens in and out; otherwise a quarter of the bytes
    cached: int = 0  # of the tokens in; Chat Completions alone reports them
    counts: dict = field(default_factory=dict)  # further fields of the usage, in Responses and Messages
    call_prefix: str = "call"  # of its calls' ids


@dataclass
class Fail:
    status: int
    body: str | dict | list = "The server had an error."  # a string becomes the message of a JSON error
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A stream given event by event: a dict is a data event, and a string goes out as it is."""

    events: Sequence[dict | str]
    content_type: str = "text/event-stream"


@dataclass
class Rules:
    """What one model accepts."""

    tools: bool = True
    images: bool = True
    refuses: Collection[str] = ()  # names of parameters
    context: int | None = None  # tokens, at four bytes of the body each
    signs: bool = False  # it signs its replies, and refuses a signature that is not its own
    output: int | None = None  # the longest reply that may be asked for
    reserves: bool = False  # the reply's limit counts towards the context, as on vLLM
    affords: int | None = None  # the reply's tokens that the account can pay for, as on OpenRouter
    per_minute: dict = field(default_factory=dict)  # Groq's caps on one request, by "ITPM" or "OTPM"
    adaptive: bool = True  # it takes Anthropic's adaptive thinking
    binds: bool = False  # its thinking is bound to the system prompt and tools, as on Claude 5.5
    schemas: str | None = None  # "openai", "anthropic" or "gemini": whose rules for tools, if not the wire's
    listed: dict = field(default_factory=dict)  # further fields of its entry in /models


@dataclass
class Received:
    wire: str  # "chat", "responses" or "messages"
    body: dict
    size: int  # in bytes
    headers: dict
    port: int  # the client's, which tells connections apart
    cut: asyncio.Event = field(default_factory=asyncio.Event)  # the client hung up before the end

    @property
    def model(self):
        return self.body.get("model")

    @cached_property
    def messages(self):
        """The conversation in one form for all wires, the system prompt included."""
        return WIRES[self.wire].read(self.body)

    @property
    def limit(self):
        """On the reply's tokens."""
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        return next((self.body[name] for name in names if name in self.body), None)

    @property
    def last(self):
        return self.messages[-1].text

    @property
    def text(self):
        return "\n".join(message.text for message in self.messages)

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]


class FakeModel:
    """With no `models` it has every model, and with no `key` it takes any. `routes` adds aiohttp routes."""

    def __init__(self, *script, key=None, models=None, respond=None, routes=(), port=0, workspace=None):
        self.workspace = workspace  # that each request must name, as with an Anthropic key of a person
        self.key, self.models, self.respond = key, models, respond
        self.requests: list[Received] = []  # refused ones too
        self.refusals: list[str] = []
        self._prefixes = {}  # what each binding model last thought after
        self.active = self.most_active = 0
        self._script = deque(script)
        self._faults: list[Exception] = []
        self._waiters: list[tuple[int, asyncio.Event]] = []
        self._routes, self._port = routes, port

    def script(self, *lines):
        self._script.extend(lines)

    async def arrived(self, count=1, timeout=20):
        """The first `count` requests, once they have come."""
        if len(self.requests) < count:
            self._waiters.append((count, event := asyncio.Event()))
            await asyncio.wait_for(event.wait(), timeout)
        return self.requests[:count]

    async def __aenter__(self):
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post("/v1/{path:chat/completions|responses|messages}", self._handle)
        app.router.add_get("/v1/models", self._list)
        app.add_routes(self._routes)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        if self._faults:
            raise self._faults[0]

    async def _list(self, http):
        wire = WIRES["messages" if "anthropic-version" in http.headers else "chat"]
        if refusal := self._check_key(wire.key(http.headers)):
            return web.json_response(wire.error(refusal), status=refusal.status)
        entries = [{"id": name, **rules.listed} for name, rules in (self.models or {}).items()]
        return web.json_response({"object": "list", "data": entries})

    async def _handle(self, http):
        data = await http.read()
        name = http.match_info["path"].partition("/")[0]
        port = http.transport.get_extra_info("peername")[1]
        request = Received(name, json.loads(data), len(data), http.headers, port)
        self.requests.append(request)
        for count, event in self._waiters:
            if count <= len(self.requests):
                event.set()
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            return await self._answer(http, request, WIRES[name])
        except (asyncio.CancelledError, ConnectionError):
            request.cut.set()
            raise asyncio.CancelledError from None
        except Exception as fault:
            self._faults.append(fault)
            return web.json_response({"error": {"message": "The test's script failed."}}, status=400)
        finally:
            self.active -= 1

    async def _answer(self, http, request, wire):
        rules = Rules() if self.models is None else self.models.get(request.model)
        refusal = self._check_key(wire.key(request.headers)) or self._check_workspace(request.headers)
        refusal = refusal or check(request, wire, rules)
        if refusal := refusal or self._check_binding(request, rules):
            self.refusals.append(refusal.message)
            return web.json_response(wire.error(refusal), status=refusal.status)
        assert self._script or self.respond, f"No script for request {len(self.requests)}: {request.last!r}"
        line = self._script.popleft() if self._script else self.respond(request)
        line = await line if inspect.isawaitable(line) else line
        if isinstance(line, Fail):
            body = wire.error(Refusal(line.body, line.status)) if isinstance(line.body, str) else line.body
            return web.json_response(body, status=line.status, headers=line.headers)
        if isinstance(line, Raw):
            text = "".join(e if isinstance(e, str) else f"data: {json.dumps(e)}\n\n" for e in line.events)
            return web.Response(text=text, content_type=line.content_type)
        say = Say(line) if isinstance(line, str) else line
        usage = say.usage or (request.size // 4, len(f"{say.text}{say.calls or ''}") // 4 + 1)
        signature = f"signed-by-{request.model}" if rules.signs else None
        return await _stream(http, say, *wire.write(say, request.body, usage, signature))

    def _check_binding(self, request, rules):
        if not rules.binds:
            return None
        prefix = request.body.get("system"), request.tools
        signed = any(message.signatures for message in request.messages)
        lenient = request.body.get("thinking", {}).get("block_binding") == DROP_BLOCK
        if signed and not lenient and prefix != self._prefixes.get(request.model):
            cause = "The block is bound to a different conversation."
            return Refusal(f"messages.1.content.0: Invalid `signature` in `thinking` block. {cause}")
        self._prefixes[request.model] = prefix
        return None

    def _check_workspace(self, headers):
        named = headers.get("anthropic-workspace-id")
        if named == self.workspace:
            return None
        if named is not None:
            return Refusal("anthropic-workspace-id header must be a valid workspace ID.")
        return Refusal(
            "anthropic-workspace-id is required when authenticating with an identity-linked API key"
        )

    def _check_key(self, key):
        if self.key and key != self.key:
            return Refusal(f"Incorrect API key provided: {key}.", 401, "invalid_api_key")
        return None


async def _stream(http, say, opening, chunks, ending):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    if say.delay:
        await asyncio.sleep(say.delay)
    pending = [opening]  # what no pause separates goes out in one write
    now = asyncio.get_running_loop().time
    due = now()  # a busy server catches up, so that it does not stretch the reply

    async def flush():
        await response.write("".join(pending).encode())
        pending.clear()

    for index, chunk in enumerate([*chunks, "" if say.drop else ending]):
        if say.hold and index == min(say.hold_after, len(chunks)):
            await flush()
            await say.hold.wait()
            due = now()
        if say.pace and 0 < index < len(chunks) and (due := due + say.pace) > now():
            await flush()
            await asyncio.sleep(due - now())
        pending.append(chunk)
    if say.drop:
        await flush()
        http.transport.close()
    else:
        await response.write_eof("".join(pending).encode())
    return response
