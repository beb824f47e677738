"""Updates on their way to the bot, by long polling or by webhook."""

import asyncio
import contextlib
import itertools
import time
from collections import OrderedDict, deque

import aiohttp

from .changes import Changes
from .refusal import Refusal

ONLY_ON_REQUEST = {"chat_member", "message_reaction", "message_reaction_count"}
OWN_QUEUES = {"callback_query", "my_chat_member", "guest_message"}


class Updates:
    def __init__(self, changed):
        self.pending = OrderedDict()  # not yet confirmed, by update_id
        self.allowed = []
        self.webhook_url = ""
        self._target = None
        self.last_error = {}
        self.deliveries = []  # webhook attempts: (update_id, HTTP status or None)
        self._changed = changed
        self._ids = itertools.count(700_000_001)
        self._arrivals = Changes()
        self._conflicts = []  # the newest poll's; a refusal put here ends that poll
        self._lanes = {}
        self._senders = set()
        self._session = None

    def push(self, update):
        kind = next((key for key in update if key != "update_id"), None)
        if kind not in self.allowed if self.allowed else kind in ONLY_ON_REQUEST:
            return None
        update = {"update_id": next(self._ids), **update}
        self.pending[update["update_id"]] = update
        self._arrivals.notify()
        if self._target:
            self._enqueue(update)
        return update

    async def poll(self, offset, limit, timeout):
        self._end_poll(
            "terminated by other getUpdates request; make sure that only one bot instance is running"
        )
        conflicts = self._conflicts = []
        while self.pending and (
            len(self.pending) > -offset if offset < 0 else next(iter(self.pending)) < offset
        ):
            self.pending.popitem(last=False)
        self._changed()
        with contextlib.suppress(TimeoutError):
            await self._arrivals.until(lambda: self.pending or conflicts, min(timeout, 50))
        if conflicts:
            raise conflicts[0]
        return list(itertools.islice(self.pending.values(), min(max(limit, 1), 100)))

    async def set_webhook(self, url="", target=None, secret=None, connections=40, drop_pending=False):
        """Register `url`, and deliver to `target` from now on; with none, stop delivering."""
        self.webhook_url, self._target = url, target
        senders, self._senders, self._lanes = self._senders, set(), {}
        session, self._session = self._session, None
        for sender in senders:
            sender.cancel()
        if drop_pending:
            self.pending.clear()
        if url:
            self._end_poll("terminated by setWebhook request")
        if target:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=connections),
                headers={"X-Telegram-Bot-Api-Secret-Token": secret} if secret else None,
            )
            for update in self.pending.values():
                self._enqueue(update)
        await asyncio.gather(*senders, return_exceptions=True)
        if session:
            await session.close()

    def _end_poll(self, reason):
        self._conflicts.append(Refusal(reason, 409))
        self._arrivals.notify()

    def _enqueue(self, update):
        """A chat's messages go one at a time, as do its joins and a person's presses. No more is ordered."""
        body = next((value for value in update.values() if isinstance(value, dict)), {})
        queue = next((kind for kind in update if kind in OWN_QUEUES), "message")
        key = queue, body.get("chat", body.get("from", {})).get("id")
        if key not in self._lanes:
            self._lanes[key] = deque()
            sender = asyncio.create_task(self._drain(key))
            self._senders.add(sender)
            sender.add_done_callback(self._senders.discard)
        self._lanes[key].append(update)

    async def _drain(self, key):
        lane = self._lanes[key]
        while lane:
            update, pause = lane.popleft(), 0
            while not await self._post(update):
                await asyncio.sleep(pause)
                pause = min(2 * pause or 0.02, 1)  # Telegram's back-off, about a hundred times faster
        del self._lanes[key]

    async def _post(self, update):
        try:
            async with self._session.post(self._target, json=update, allow_redirects=False) as response:
                await response.read()
            status, error = (
                response.status,
                f"Wrong response from the webhook: {response.status} {response.reason}",
            )
        except (aiohttp.ClientError, TimeoutError):
            status, error = None, "Connection refused"
        self.deliveries.append((update["update_id"], status))
        if accepted := status is not None and 200 <= status < 300:
            self.pending.pop(update["update_id"], None)
        else:
            self.last_error = {"last_error_date": int(time.time()), "last_error_message": error}
        self._changed()
        return accepted
