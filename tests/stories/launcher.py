"""`thinkaloud`, with the changes that a test of faults needs. Each is chosen by a variable."""

import os
import time
from pathlib import Path

from telegram import Bot

from bot.store import database, pacing, primary, queue

if seconds := os.environ.get("TEST_LEASE_SECONDS"):
    queue.LEASE_SECONDS = float(seconds)
    pacing.INTERVAL_MS = pacing.GROUP_WINDOW_MS = 1
    primary.WATCH_SECONDS = 0.25

if os.environ.get("TEST_BREAK_LEASE_CHECK"):
    for check in ("if lease then", "if call('HGET', lease_key(queue, lane), 'token') ~= token then"):
        assert check in database.SCRIPT
        database.SCRIPT = database.SCRIPT.replace(check, "if false then")


def trace_sends():
    """Each send tells the fake Telegram its process and time, and a file says when it was recorded."""
    from bot.delivery.sender import Sender

    call, show, records = Bot.do_api_request, Sender._show, Path("records").open("a", buffering=1)  # noqa: SIM115

    def signed(bot, method, fields):
        origin = {"origin": f"{os.getpid()} {time.monotonic()}"} if method == "sendMessage" else {}
        return call(bot, method, fields | origin)

    def traced(sender, post, record):
        async def recording(sent):
            try:
                await record(sent)
            finally:
                if sent and not post.replaces:
                    records.write(f"{sent.address} {sent.id} {time.monotonic()}\n")

        return show(sender, post, recording)

    Bot.do_api_request, Sender._show = signed, traced


if __name__ == "__main__":
    from bot.cli.main import main

    trace_sends()
    main()
