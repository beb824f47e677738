"""An HTTP server inside the bot's event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

from bot.errors import SetupError


@asynccontextmanager
async def listening(routes: Sequence[Route], host: str, port: int, setting: str) -> AsyncIterator[None]:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port} ({error}). Check {setting} and LISTEN_HOST."
        ) from None
    config = uvicorn.Config(
        Starlette(routes=routes), lifespan="off", log_config=None, ws="none", timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext  # type: ignore[assignment]  # the signals are the bot's
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving
