"""What a process does unasked: one look at Redis for all that a signal may have failed to tell."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from bot import worker
from bot.intake import polling
from bot.policy import alerts
from bot.runtime import Runtime, Spawn, Work
from bot.store import changes, chats, migrations, space
from bot.store.conversations import ERASURES
from bot.store.gauge import FILES_SHARE
from bot.store.ops import Write, reply
from bot.store.queue import due_in
from bot.store.signals import Signals


class Heartbeat:
    """It slows down after the last job, to one look in `longest` seconds."""

    def __init__(
        self, runtime: Runtime, workers: Sequence[worker.Worker], outages: alerts.Outages, longest: float
    ) -> None:
        self._runtime = runtime
        self._workers = workers
        self._outages = outages
        self._longest = longest
        self._signals = Signals(runtime.database)
        self._changed = asyncio.Event()

    async def relay_signals(self) -> None:
        wakes: dict[str, asyncio.Event] = {each.queue: each.wake for each in self._workers}
        wakes[changes.SIGNAL] = self._changed
        async for signal in self._signals.listen():
            if signal in wakes:
                wakes[signal].set()
            else:
                self._runtime.interrupt(signal)

    async def beat(self, follower: changes.Follower, handlers: Mapping[str, Work], spawn: Spawn) -> None:
        database = self._runtime.database
        was_short_of_memory = False
        known_admins: set[int] = set()
        while True:
            write_was_refused = database.gauge.refused
            dues = {each: due_in(each.queue) for each in self._workers}
            stamps = changes.latest()
            last_signal = Signals.latest()
            erasures = reply("GET", ERASURES)
            admins = chats.admins()
            memory = reply("memory")
            outdated = migrations.needed()
            reads: list[Write] = [*dues.values(), stamps, last_signal, erasures, admins, memory, outdated]
            got = await database.run(polling.ensure(), space.discard_expired(), *reads)
            if got[outdated]:  # an older backup was restored while this process runs
                await migrations.migrate(database)
                continue
            for each, due in dues.items():
                each.expect(got[due])
            self._signals.expect(got[last_signal])
            self._runtime.disk.expect(got[erasures])
            for name in handlers.keys() & follower.news(database, got[stamps]):
                spawn(handlers[name])
            if got[admins] != known_admins:
                known_admins = set(got[admins])
                spawn(self._outages.learn_admins)
            database.gauge.note(*got[memory])
            is_short_of_memory = write_was_refused or not database.gauge.has_room(FILES_SHARE)
            if is_short_of_memory and not was_short_of_memory:
                spawn(alerts.tell_of_memory)
            was_short_of_memory = is_short_of_memory
            await self._rest()

    async def _rest(self) -> None:
        """It rests as long as the workers have been idle, or until a change is announced."""
        began = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._longest):
                while not self._changed.is_set():
                    with suppress(TimeoutError):
                        async with asyncio.timeout(worker.RECHECK_SECONDS):
                            await self._changed.wait()
                    idle_before = began - max(each.worked_at for each in self._workers)
                    if time.monotonic() - began >= idle_before:
                        break
        self._changed.clear()
