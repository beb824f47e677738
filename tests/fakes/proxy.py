"""A proxy on loopback that speaks HTTP and SOCKS5, and connects only to the ports that it is given."""

import asyncio
import base64
import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """`asked` lists each connection's (host, port), and `sent` is all that went out.

    It resolves any name to 127.0.0.1, so a made-up name works only through it.
    """

    def __init__(self, *ports, login=None):
        self.ports, self.login = ports, login
        self.asked, self.sent, self._tasks = [], bytearray(), set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        with suppress(OSError, EOFError, asyncio.CancelledError):
            first = await reader.readexactly(1)
            host, port, granted, head = await (
                self._socks(reader, writer) if first == b"\5" else self._http(first, reader)
            )
            self.asked.append((host, port))
            if port in self.ports:
                from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
                writer.write(granted)
                await asyncio.gather(
                    _pump(reader, to_server, self.sent, head), _pump(from_server, writer, bytearray())
                )
        writer.close()

    async def _socks(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await counted()
        writer.write(b"\5\2" if self.login else b"\5\0")
        if self.login:
            await reader.readexactly(1)
            self._admit(await counted() + b":" + await counted())
            writer.write(b"\1\0")
        named = (await reader.readexactly(4))[3] == 3
        host = (await counted()).decode() if named else socket.inet_ntoa(await reader.readexactly(4))
        return host, int.from_bytes(await reader.readexactly(2)), b"\5\0\0\1" + bytes(6), b""

    async def _http(self, first, reader):
        head = first + await reader.readuntil(b"\r\n\r\n")
        if self.login:
            given = re.search(rb"(?i)proxy-authorization: basic (\S+)", head)
            self._admit(given and base64.b64decode(given[1]))
        method, target, _ = head.decode().split(" ", 2)
        if method == "CONNECT":
            url = urlsplit(f"//{target}")
            return url.hostname, url.port, b"HTTP/1.1 200 OK\r\n\r\n", b""
        return urlsplit(target).hostname, urlsplit(target).port, b"", head  # servers take a whole URL too

    def _admit(self, login):
        if login != self.login.encode():
            raise ConnectionRefusedError


async def _pump(reader, writer, record, data=b""):
    try:
        while data := data or await reader.read(65536):
            record += data
            writer.write(data)
            data = b""
    finally:
        writer.close()
