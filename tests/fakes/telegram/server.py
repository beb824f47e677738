"""The HTTP server, its options and its log of calls."""

import asyncio
import inspect
import itertools
import re
import time
import traceback
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from .changes import Changes
from .channels import Channel
from .chats import Chat
from .faults import Faults
from .files import MAX_DOWNLOAD, MAX_LOCAL_UPLOAD, File
from .flood import Flood
from .methods import METHODS
from .parameters import read_parameters
from .people import Person
from .refusal import Refusal
from .updates import Updates
from .versions import METHODS_SINCE, NEWEST, known

NAMES = {name.lower(): name for name in METHODS}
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


class FakeTelegram:
    """One bot's view of Telegram. `flood=None` lifts the flood limits; every option may change later."""

    def __init__(
        self, *, privacy=True, flood=REAL_FLOOD_LIMITS, bot_id=7000000001, username="thinkaloud_bot", port=0
    ):
        self.privacy, self.flood, self.port = privacy, flood, port
        self.bot_id, self.username = bot_id, username
        self.other_usernames = []  # the bot answers to these too
        self.guest_mode = self.private_topics = False  # as set in BotFather
        self.version = NEWEST  # an older one lacks what `versions` lists
        self.shared_ids = False  # as in Telegram, private chats and basic groups share one run of message ids
        self.strict_webhook = False  # as in Telegram, only HTTPS on four ports; else any address on loopback
        self.webhook_proxy = None  # with that, the loopback address at which the HTTPS ends
        self.self_hosted, self.local_folder = False, None
        self.token = f"{bot_id}:AAFakeTokenForTestsOnly_0123456789ab"
        self.people, self.chats, self.files, self.presses = {}, {}, {}, {}
        self.guest_queries, self.inline_messages = {}, {}  # messages, by query and by inline id
        self.commands = {}  # by (scope, language), such as (("chat", 5), "de") or (("default",), "")
        self.calls = []
        self.refusals = []  # the calls answered with 4xx, 429 included
        self.before, self.after = [], []  # hooks, sync or async, given each Call; `after` precedes the reply
        self.ids = itertools.count(1001)
        self.message_ids = itertools.count(100_001)
        self.changes = Changes()
        self.updates = Updates(self.changes.notify)
        self.bot = Person(self, bot_id, "Thinkaloud", username=username, is_bot=True)
        self._faults = Faults(self.changes, self._changed)
        self.fail, self.stall = self._faults.fail, self._faults.stall
        self._crashes, self._requests = [], set()

    @property
    def usernames(self):
        return [self.username, *self.other_usernames]

    async def __aenter__(self):
        app = web.Application(client_max_size=MAX_LOCAL_UPLOAD)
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

    def channel(self, title="News", *, comments=None):
        """A new channel. `comments` is the supergroup in which its posts are discussed."""
        return Channel(self, title, comments)

    def self_host(self, local_folder=None):
        """Be an operator's own server, which serves no files. With a folder, it runs with `--local`."""
        self.self_hosted, self.local_folder = True, local_folder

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
        for chat in [chat for chat in chats or self.chats.values() if chat.messages or chat.ephemeral][:20]:
            chat_messages = [*chat.messages.values(), *chat.ephemeral.values()]
            lines += [repr(chat), *(f"  {message}" for message in chat_messages[-30:])]
        lines.append(f"Unconfirmed updates: {len(self.updates.pending)}")
        lines.append("Last calls: " + ", ".join(f"{call.method} {call.status}" for call in self.calls[-12:]))
        lines += [f"Refused {call.method}: {call.description}" for call in self.refusals[-10:]]
        return "\n".join(lines + ["".join(traceback.format_exception(crash)) for crash in self._crashes[:1]])

    def throttle(self, chat, seconds):
        """Answer every call about a chat with 429 for a while."""
        chat.budget.ban(seconds)

    async def _serve(self, request):
        if (requests := self._requests) is None:
            raise asyncio.CancelledError
        requests.add(task := asyncio.current_task())
        name = request.match_info.get("method", "download")
        call = Call(NAMES.get(name.lower(), name), {})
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
                call.params = await read_parameters(request, self.store_file)
            finally:
                self.calls.append(call)
                self._changed(call)
            await self._run_hooks(self.before, call)
            await self._faults.apply(call, after=False)
            call.result = await self._perform(request, call)
            await self._faults.apply(call, after=True)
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
            if self.self_hosted or not file or file.size > MAX_DOWNLOAD:
                raise Refusal("Not Found", 404)
            return file
        if call.method not in METHODS or METHODS_SINCE.get(call.method, ()) > self.version:
            raise Refusal("Not Found: method not found", 404)
        result = METHODS[call.method](self, known(call.params, self.version))
        return await result if inspect.isawaitable(result) else result

    async def _run_hooks(self, hooks, call):
        for hook in list(hooks):
            if inspect.isawaitable(result := hook(call)):
                await result

    def _changed(self, call):
        self.changes.notify()
        if chat := self.chats.get(call.params.get("chat_id")):
            chat.changes.notify()
