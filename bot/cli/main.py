"""The command line. Each command imports what it needs only when it runs."""

import argparse
import asyncio
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from bot.errors import SetupError


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="thinkaloud", description="A Telegram bot that thinks aloud.")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")
    commands.add_parser("run", help="run the bot (the default)")
    commands.add_parser("chat", help="talk to the same agent in this terminal")
    ask = commands.add_parser("ask", help="print one answer, with the steps on standard error")
    ask.add_argument("question", nargs="+")
    return top


def main() -> None:
    arguments = parser().parse_args()
    from bot import logs
    from bot.settings import load_settings

    try:
        settings = load_settings()
        in_terminal = arguments.command in ("chat", "ask")
        logs.configure("WARNING" if in_terminal else settings.log_level, settings.log_prompts)
        logs.hide(settings.secrets)
        if in_terminal:
            from bot.cli import terminal

            question = " ".join(arguments.question) if arguments.command == "ask" else None
            sys.exit(terminal.converse(settings, question))
        from bot.app import serve

        asyncio.run(_until_signalled(serve(settings)))
    except SetupError as error:
        sys.exit(f"thinkaloud: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


async def _until_signalled(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task
