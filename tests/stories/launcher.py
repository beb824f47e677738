"""`thinkaloud`, with the changes that a test of faults needs. Each is chosen by a variable."""

import hashlib
import os

from telegram import Bot

from bot.store import database, pacing, primary, queue

if seconds := os.environ.get("TEST_LEASE_SECONDS"):
    queue.LEASE_SECONDS = float(seconds)
    pacing.INTERVAL_MS, primary.WATCH_SECONDS = 1, 0.25

if os.environ.get("TEST_BREAK_LEASE_CHECK"):
    for check in ("if lease then", "if call('HGET', lease_key(queue, lane), 'token') ~= token then"):
        assert check in database.SCRIPT
        database.SCRIPT = database.SCRIPT.replace(check, "if false then")
    database.SCRIPT_NAME = hashlib.sha1(database.SCRIPT.encode()).hexdigest()

send_message = Bot.send_message


def signed(*arguments, **options):
    """So that the fake Telegram's log says which process sent each message."""
    return send_message(*arguments, **options, api_kwargs={"process": os.getpid()})


if __name__ == "__main__":
    from bot.cli.main import main

    Bot.send_message = signed
    main()
