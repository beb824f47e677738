"""The command line. Each command imports what it needs only when it runs."""

import argparse
import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from bot.cli.runtime_tuning import (
    collect_seldom,
    favour_the_event_loop,
    import_without_extras,
    loading_for_good,
    spare_address_space,
)
from bot.errors import SetupError

EXIT_SECONDS = 9  # Docker kills after ten


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="thinkaloud", description="A Telegram bot that thinks aloud.")
    top.add_argument("--version", action="store_true", help="print the version")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")
    commands.add_parser("run", help="run the bot (the default)")
    commands.add_parser("setup", help="ask for a token and a model, try them, and add them to .env")
    doctor = commands.add_parser("doctor", help="check Telegram, Redis, the models and the tools")
    doctor.add_argument("--live", action="store_true", help="make real turns with each model; it costs money")
    commands.add_parser("chat", help="talk to the same agent in this terminal")
    ask = commands.add_parser("ask", help="print one answer, with the steps on standard error")
    ask.add_argument("question", nargs="+")
    ask.add_argument("--file", action="append", default=[], type=Path, help="attach a file; may be repeated")
    backup = commands.add_parser(
        "backup", help="save all stored data to a new file, or to - for standard output"
    )
    backup.add_argument("file")
    restore = commands.add_parser("restore", help="load a backup, from - for standard input")
    restore.add_argument("file")
    restore.add_argument("--replace", action="store_true", help="delete the bot's present data first")
    forget = commands.add_parser("forget", help="have the bot erase a person or a group, as /forget ID does")
    forget.add_argument("id", type=int)
    return top


def main() -> None:
    arguments = parser().parse_args()
    command = arguments.command
    if arguments.version:
        from importlib.metadata import version

        return print("thinkaloud", version("thinkaloud"))
    spare_address_space()
    with loading_for_good():
        import_without_extras("httpx")
        from bot import logs
        from bot.cli.advice import missing, misspellings, program
        from bot.settings import load_settings

    try:
        settings = load_settings()
        logs.configure("ERROR", settings.log_prompts, settings.log_format == "json")
        logs.hide(settings.secrets)
        logs.mask_standard_streams()
        if command == "doctor" and arguments.live:
            from bot.cli.live import examine_live

            sys.exit(examine_live(settings))
        if command == "doctor":
            from bot.cli.doctor import examine

            sys.exit(asyncio.run(examine(settings)))
        for advice in misspellings(settings):
            logging.getLogger("thinkaloud").warning("%s", advice)
        if command == "setup" or (not command and missing(settings) and sys.stdin.isatty()):
            from bot.cli.setup import guide

            command = guide(settings)
            if not command:
                return None
            settings = load_settings()
        runs_the_bot = command in (None, "run")
        if runs_the_bot and missing(settings):
            raise SetupError(f"{missing(settings)} Or run `{program(settings)} setup` in a terminal.")
        level = settings.log_level if runs_the_bot else "WARNING"
        logs.configure(level, settings.log_prompts, settings.log_format == "json")
        logs.hide(settings.secrets)
        if command in ("chat", "ask"):
            from bot.cli import terminal

            question = " ".join(arguments.question) if command == "ask" else None
            sys.exit(terminal.converse(settings, question, getattr(arguments, "file", ())))
        if command in ("backup", "restore"):
            from bot.cli.backup import transfer

            sys.exit(asyncio.run(transfer(settings, arguments)))
        if command == "forget":
            from bot.cli.forget import forget

            sys.exit(asyncio.run(forget(settings, arguments.id)))
        with loading_for_good():
            import_without_extras("telegram", "redis")
            from bot.app import serve

        favour_the_event_loop()
        asyncio.run(_until_signalled(serve(settings)))
    except SetupError as error:
        sys.exit(f"thinkaloud: {error}")
    except MemoryError:
        sys.exit("thinkaloud: There is not enough memory. Give the machine more, or raise its limit.")
    except KeyboardInterrupt:
        sys.exit(130)


async def _until_signalled(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    collecting = asyncio.create_task(collect_seldom())
    task.add_done_callback(lambda _: collecting.cancel())

    def stop() -> None:
        if not task.cancelling():  # a second signal must not cut the hand-over short
            task.cancel()
            deadline = threading.Timer(EXIT_SECONDS, os._exit, [1])  # for a tool that will not end
            deadline.daemon = True
            deadline.start()

    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await task
