"""Ways in which a real Redis is made slow, metered or wrong."""

import asyncio
from contextlib import suppress

from bot.store import database

USED_UP = b"-ERR max requests limit exceeded. Limit: 500000, Usage: 500000\r\n"


def change_script(monkeypatch, old, new):
    assert old in database.SCRIPT
    monkeypatch.setattr(database, "SCRIPT", database.SCRIPT.replace(old, new))


def set_clock_back(monkeypatch, seconds):
    change_script(monkeypatch, "local now = ", f"local now = -{seconds * 1000} + ")


class Relay:
    """In front of a server. It passes `rate` bytes a second each way, and notes each command."""

    def __init__(self, server, rate=float("inf")):
        self._port, self.rate, self._tasks = server.port, rate, []
        self.commands, self.used_up = [], False
        self.delay = 0  # the seconds by which each reply is late
        self.deaf = set()  # connections whose replies are dropped

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()

    async def _serve(self, client, to_client):
        server, to_server = await asyncio.open_connection("127.0.0.1", self._port)

        async def up():
            while line := await client.readline():
                parts = []
                for _ in range(int(line[1:])):
                    parts += [head := await client.readline(), await client.readexactly(int(head[1:]) + 2)]
                self.commands.append((parts[1].strip().decode(), len(data := b"".join(parts)), to_client))
                await asyncio.sleep(len(data) / self.rate)
                to_client.write(USED_UP) if self.used_up else to_server.write(line + data)

        async def down():
            while data := await server.read(1 << 16):
                await asyncio.sleep(len(data) / self.rate)
                if to_client not in self.deaf:
                    asyncio.get_running_loop().call_later(self.delay, to_client.write, data)

        async def until_closed(direction):
            try:
                with suppress(OSError, asyncio.IncompleteReadError):
                    await direction()
            finally:
                to_client.close(), to_server.close()

        self._tasks += [asyncio.create_task(until_closed(direction)) for direction in (up, down)]
