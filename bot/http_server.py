"""An HTTP server inside the bot's event loop."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiohttp import web

from bot.errors import SetupError

MAX_BODY_BYTES = 1 << 20


@asynccontextmanager
async def listening(
    routes: Sequence[web.RouteDef], host: str, port: int, setting: str
) -> AsyncIterator[None]:
    application = web.Application(client_max_size=MAX_BODY_BYTES)
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            problem = f"Cannot listen on {host}:{port} ({error}). Check {setting} and LISTEN_HOST."
            raise SetupError(problem) from None
        yield
    finally:
        await runner.cleanup()
