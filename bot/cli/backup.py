"""`thinkaloud backup` and `thinkaloud restore`. The path "-" is standard output or input."""

import argparse
import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bot.errors import SetupError
from bot.settings import Settings
from bot.store import snapshot, upkeep
from bot.store.database import FORMAT, Database, Unavailable, check_format, open_database
from bot.store.embedded.server import embedded_server, has_data, running_server

REPLY_SECONDS = 600


@dataclass(frozen=True)
class Header:
    format: int
    bot: int


@dataclass(frozen=True)
class Backup(Header):
    keys: list[snapshot.Key]


async def transfer(settings: Settings, arguments: argparse.Namespace) -> None:
    try:
        if arguments.command == "backup":
            await _backup(settings, arguments.file)
        else:
            await _restore(settings, arguments.file, arguments.replace)
    except OSError as error:
        raise SetupError(f"{arguments.file}: {error.strerror}.") from None
    except Unavailable as error:
        raise SetupError(f"Redis cannot be used ({error}).") from None


async def _backup(settings: Settings, path: str) -> None:
    no_data = SetupError("This bot has no data there. Check REDIS_URL and DATA_DIR.")
    if not (settings.redis_url or has_data(settings.data_dir)):
        raise no_data
    async with stored_data(settings, any_format=True) as database:
        stored_format, keys = await _snapshot(database)
    if not keys:
        raise no_data
    private = partial(os.open, mode=0o600)
    with sys.stdout.buffer if path == "-" else open(path, "xb", opener=private) as file:  # noqa: ASYNC230
        file.writelines(_as_json(Backup(stored_format, settings.bot_id, keys)))
    print(f"Saved {len(keys)} keys.", file=sys.stderr)


async def _snapshot(database: Database) -> tuple[int, list[snapshot.Key]]:
    """The keys with their format. If a bot raises that meanwhile, they are taken again."""
    while True:
        stored_format = await database.read(upkeep.stored_format())
        keys = await snapshot.take(database)
        if stored_format == await database.read(upkeep.stored_format()):
            return stored_format or FORMAT, keys


def _as_json(backup: Backup) -> Iterator[bytes]:
    """Key by key, since a small machine has no room for another copy of the data."""
    adapter = TypeAdapter(snapshot.Key)
    yield f'{{"format": {backup.format}, "bot": {backup.bot}, "keys": ['.encode()
    for number, key in enumerate(backup.keys):
        yield b",\n" if number else b"\n"
        yield adapter.dump_json(key, indent=1)
    yield b"\n]}\n"


async def _restore(settings: Settings, path: str, replace: bool) -> None:
    data = await asyncio.to_thread(sys.stdin.buffer.read if path == "-" else Path(path).read_bytes)
    try:
        check_format(TypeAdapter(Header).validate_json(data).format)
        saved = TypeAdapter(Backup).validate_json(data)
    except ValidationError as error:
        raise SetupError(f"{path} is not a whole backup ({error.errors()[0]['msg']}).") from None
    del data  # as large as the backup
    if saved.bot != settings.bot_id:
        raise SetupError(f"That backup is of bot {saved.bot}, and TELEGRAM_BOT_TOKEN is of another.")
    async with stored_data(settings, any_format=True) as database:
        if not await snapshot.restore(database, saved.keys, replace, saved.format):
            raise SetupError("This bot has data there already. Add --replace to delete it first.")
    print(f"Restored {len(saved.keys)} keys.", file=sys.stderr)


@asynccontextmanager
async def stored_data(settings: Settings, any_format: bool = False) -> AsyncIterator[Database]:
    running = settings.redis_url.get_secret_value() or await running_server(settings.data_dir)
    async with (
        embedded_server(settings.data_dir, unless=running) as url,
        open_database(url, settings.bot_id, timeout=REPLY_SECONDS, any_format=any_format) as database,
    ):
        yield database
