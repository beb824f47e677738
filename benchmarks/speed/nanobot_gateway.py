"""`nanobot gateway`, pointed at the fake Telegram. nanobot has no setting for the Bot API's address."""

import os
import sys

from telegram.ext import ApplicationBuilder

build = ApplicationBuilder.build
ApplicationBuilder.build = lambda builder: build(builder.base_url(os.environ["TELEGRAM_URL"] + "/bot"))

if __name__ == "__main__":
    from importlib.metadata import entry_points

    sys.argv[1:] = ["gateway"]
    entry_points(group="console_scripts")["nanobot"].load()()
