"""The HTTP server, its log of calls, and the faults that a test can put in its way."""

import asyncio
import contextlib
import inspect
import itertools
import json
import math
import re
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from aiohttp import web

from .changes import Changes
from .chats import Chat, File, Flood
from .methods import MAX_DOWNLOAD, Methods
from .people import Person
from .refusal import Refusal
from .updates import Updates

# Form fields arrive as strings; these hold JSON.
JSON_FIELDS = {
    "entities",
    "caption_entities",
    "reply_markup",
    "reply_parameters",
    "link_preview_options",
    "commands",
    "scope",
    "allowed_updates",
}
INTEGERS = {
    "chat_id",
    "user_id",
    "message_id",
    "message_thread_id",
    "reply_to_message_id",
    "offset",
    "limit",
    "timeout",
    "max_connections",
}
FLAGS = {
    "show_alert",
    "drop_pending_updates",
    "allow_sending_without_reply",
    "disable_notification",
    "disable_web_page_preview",
}
REAL_FLOOD_LIMITS = Flood()


@dataclass
class Call:
    """One request. `status` is None while it is open, and stays so if the bot hangs up or is cut off."""

    method: str
    params: dict
    time: float = field(default_factory=time.monotonic)
    status: int | None = None
    description: str = ""
    result: Any = field(default=None, repr=False)


@dataclass(eq=False)
class Fault:
    """What `fail` and `stall` return. `hits` lists the calls that it caught; `end()` lifts it."""

    method: str
    times: float
    when: Callable[[Call], Any] | None
    after: bool
    act: Callable
    changes: Changes
    hits: list = field(default_factory=list)
    ended: bool = False

    def applies(self, call):
        return not self.ended and self.method in ("*", call.method) and (not self.when or self.when(call))

    def end(self):
        self.ended = True
        self.changes.notify()


class FakeTelegram:
    """One bot's view of Telegram. `flood=None` lifts the flood limits; it and `privacy` may change later."""

    def __init__(
        self, *, privacy=True, flood=REAL_FLOOD_LIMITS, bot_id=7000000001, username="thinkaloud_bot", port=0
    ):
        self.privacy, self.flood, self.bot_id, self.username, self.port = (
            privacy,
            flood,
            bot_id,
            username,
            port,
        )
        self.token = f"{bot_id}:AAFakeTokenForTestsOnly_0123456789ab"
        self.people, self.chats, self.files, self.presses = {}, {}, {}, {}
        self.commands = {}  # by (scope, language), such as (("chat", 5), "de") or (("default",), "")
        self.calls = []
        self.refusals = []  # the calls answered with 4xx, 429 included
        self.before, self.after = [], []  # hooks, sync or async, given each Call; `after` precedes the reply
        self.ids = itertools.count(1001)
        self.changes = Changes()
        self.updates = Updates(self.changes.notify)
        self.bot = Person(self, bot_id, "Thinkaloud", username=username, is_bot=True)
        methods = Methods(self)
        self._methods = {name.lower(): getattr(methods, name) for name in vars(Methods) if name[0] != "_"}
        self._faults, self._crashes, self._requests = [], [], set()

    async def __aenter__(self):
        app = web.Application(client_max_size=50 * 1024 * 1024)
        app.router.add_route("*", "/bot{token}/{method}", self._serve)
        app.router.add_get("/file/bot{token}/files/{file}", self._serve)
        self._runner = web.AppRunner(app, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *exception):
        await self.updates.set_webhook()
        requests, self._requests = self._requests, None
        for request in requests:
            request.cancel()
        await self._runner.cleanup()
        self._requests = set()
        if self._crashes:
            raise self._crashes[0]

    def person(self, name="Ann", *, id=None, **profile):
        """A new user. `profile` takes `username`, `language_code` and `is_bot`."""
        assert id not in self.people, f"user {id} exists"
        id = id or next(free for free in self.ids if free not in self.people)
        return Person(self, id, name, **profile)

    def group(
        self, title="Team", *, members=(), admins=(), type="supergroup", forum=False, bot="member", id=None
    ):
        """A new group, made by its first admin. `bot` is the bot's status; "left" leaves it to `add_bot`."""
        id = id or -next(self.ids) - (10**12 if type == "supergroup" else 0)
        chat = Chat(self, id, type, title, forum=forum)
        chat.set_status(self.bot, bot)
        for member in members:
            chat.set_status(member, "member")
        for admin in admins:
            chat.set_status(admin, "creator" if admin is admins[0] else "administrator")
        return chat

    def push(self, update):
        """Queue a raw update, such as `{"message": …}`, and return it; None if its kind is not allowed."""
        return self.updates.push(update)

    def store_file(self, data, name, size=None):
        file = File(f"file{next(self.ids)}", data, name, len(data) if size is None else size)
        self.files[file.id] = file
        return file

    def calls_to(self, method):
        return [call for call in self.calls if call.method == method]

    async def until(self, predicate, timeout=10):
        """The predicate's first true value. Only changes in this server wake it."""
        try:
            return await self.changes.until(predicate, timeout)
        except TimeoutError:
            raise AssertionError(f"Not true within {timeout} s.\n{self.dump()}") from None

    def dump(self, chats=None):
        lines = []
        for chat in [chat for chat in chats or self.chats.values() if chat.messages][:20]:
            lines += [repr(chat), *(f"  {message}" for message in list(chat.messages.values())[-30:])]
        lines.append(f"Unconfirmed updates: {len(self.updates.pending)}")
        lines.append("Last calls: " + ", ".join(f"{call.method} {call.status}" for call in self.calls[-12:]))
        lines += [f"Refused {call.method}: {call.description}" for call in self.refusals[-10:]]
        return "\n".join(lines + ["".join(traceback.format_exception(crash)) for crash in self._crashes[:1]])

    def fail(self, method, times=None, *, code=500, description=None, when=None, after=False, **parameters):
        """Answer calls of a method ("*" for any, "download" for files) with an error; `code=None` hangs up.

        It catches the next call, or `times` calls, or all for which `when(call)` holds. With `after`, the
        call takes effect first, as when a reply is lost. Other keywords (`retry_after`) go into the error.
        """

        async def refuse(fault, call):
            if code is None:
                raise ConnectionAbortedError
            if code == 429:
                raise Refusal.flood(parameters.get("retry_after", 1))
            raise Refusal(description or HTTPStatus(code).phrase, code, **parameters)

        return self._add_fault(method, times, when, after, refuse)

    def stall(self, method, times=None, *, seconds=None, when=None, after=False):
        """Hold calls, chosen as in `fail`, until the fault ends, `when` turns false or `seconds` pass."""

        async def hold(fault, call):
            with contextlib.suppress(TimeoutError):
                await self.changes.until(lambda: not fault.applies(call), seconds)

        return self._add_fault(method, times, when, after, hold)

    def throttle(self, chat, seconds):
        """Answer every call about a chat with 429 for a while."""
        chat.throttled_until = time.monotonic() + seconds

    def _add_fault(self, method, times, when, after, act):
        assert method in ("*", "download") or hasattr(Methods, method), f"no method {method}"
        times = (math.inf if when else 1) if times is None else times
        self._faults.append(Fault(method, times, when, after, act, self.changes))
        return self._faults[-1]

    async def _serve(self, request):
        if (requests := self._requests) is None:
            raise asyncio.CancelledError
        requests.add(task := asyncio.current_task())
        name = request.match_info.get("method", "download")
        call = Call(self._methods[name.lower()].__name__ if name.lower() in self._methods else name, {})
        try:
            response = await self._answer(request, call)
        except ConnectionError:
            if request.transport:
                request.transport.abort()
            return web.Response()
        except Exception as crash:  # a fault of this server or of a hook must fail the test
            self._crashes.append(crash)
            raise
        finally:
            requests.discard(task)
            self._changed(call)
        return response

    async def _answer(self, request, call):
        try:
            try:
                call.params = await self._read(request)
            finally:
                self.calls.append(call)
                self._changed(call)
            await self._run_hooks(self.before, call)
            await self._apply_faults(call, after=False)
            call.result = await self._perform(request, call)
            await self._apply_faults(call, after=True)
            status, body = 200, {"ok": True, "result": call.result}
        except Refusal as refusal:
            status, body, call.description = refusal.code, refusal.json(), refusal.description
        if request.transport:
            call.status = status
            if 400 <= status < 500:
                self.refusals.append(call)
        await self._run_hooks(self.after, call)
        if status == 200 and isinstance(call.result, File):
            return web.Response(body=call.result.data)
        return web.json_response(body, status=status)

    async def _perform(self, request, call):
        if not re.fullmatch(r"\d+:[\w-]+", token := request.match_info["token"]):
            raise Refusal("Unauthorized: invalid token specified", 401)
        if token != self.token:
            raise Refusal("Unauthorized", 401)
        if "file" in request.match_info:
            file = self.files.get(request.match_info["file"].partition(".")[0])
            if not file or file.size > MAX_DOWNLOAD:
                raise Refusal("Not Found", 404)
            return file
        if not (method := self._methods.get(call.method.lower())):
            raise Refusal("Not Found: method not found", 404)
        result = method(call.params)
        return await result if inspect.isawaitable(result) else result

    async def _read(self, request):
        try:
            body = await (request.json() if request.content_type == "application/json" else request.post())
        except web.HTTPRequestEntityTooLarge:
            raise Refusal("Request Entity Too Large", 413) from None
        except ValueError:
            raise Refusal("can't parse the request's body") from None
        params = {**request.query, **body}
        return {name: self._decode(name, value) for name, value in params.items() if value is not None}

    def _decode(self, name, value):
        if isinstance(value, web.FileField):
            with value.file as upload:
                return self.store_file(upload.read(), value.filename)
        if not isinstance(value, str):
            return value
        if name in FLAGS:
            return value.lower() in ("true", "yes", "1")
        if name in INTEGERS:  # like the real server, read the leading digits
            return int(digits[0]) if (digits := re.match(r"-?\d+", value)) else -1
        try:
            return json.loads(value) if name in JSON_FIELDS else value
        except ValueError:
            raise Refusal(f"can't parse {name} JSON object") from None

    async def _run_hooks(self, hooks, call):
        for hook in list(hooks):
            if inspect.isawaitable(result := hook(call)):
                await result

    async def _apply_faults(self, call, after):
        self._faults = [fault for fault in self._faults if len(fault.hits) < fault.times and not fault.ended]
        for fault in list(self._faults):
            if fault.after == after and len(fault.hits) < fault.times and fault.applies(call):
                fault.hits.append(call)
                self._changed(call)
                await fault.act(fault, call)

    def _changed(self, call):
        self.changes.notify()
        if chat := self.chats.get(call.params.get("chat_id")):
            chat.changes.notify()
