"""The program's side of the code's requests: each is checked as it comes in, and a pickle goes back."""

import asyncio
import pickle
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import IO, Any

from agent.errors import ToolError
from agent.isolation.sandbox import requests

Answer = Callable[[requests.Request], Awaitable[Any]]

# The loop is left to others for this many times as long as a request took to parse.
REST = 4


async def serve(incoming: IO[bytes], outgoing: IO[bytes], answer: Answer) -> None:
    """Answer the code's requests, until it ends or sends something that is no request."""
    loop = asyncio.get_running_loop()
    asked = asyncio.StreamReader(requests.MAX_BYTES)
    with ExitStack() as stack:
        reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(asked), incoming)
        stack.callback(reading.close)
        writing, flow = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), outgoing
        )
        stack.callback(_abort, writing)
        replies = asyncio.StreamWriter(writing, flow, None, loop)
        while True:
            try:
                packed = await asked.readuntil(requests.END)
                began = loop.time()
                request = requests.unpack(packed)
            except (ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                return
            await asyncio.sleep((loop.time() - began) * REST)
            try:
                reply = {"value": await answer(request)}
            except ToolError as error:
                reply = {"error": str(error)}
            replies.write(pickle.dumps(reply))
            try:
                await replies.drain()
            except ConnectionError:
                return


def _abort(transport: asyncio.WriteTransport) -> None:
    if not transport.is_closing():
        transport.abort()
