"""`thinkaloud forget`. Only the bot can end a chat's runs and cards, so this queues the job of /forget ID."""

import math
import re
import sys

from bot.chat import ID, Person, Place
from bot.cli.backup import stored_data
from bot.errors import SetupError
from bot.features.erasure.jobs import Erase
from bot.jobs import dump_job
from bot.settings import Settings
from bot.store import chats, upkeep
from bot.store.queue import due_in, push


async def forget(settings: Settings, subject: int) -> None:
    if not re.fullmatch(ID, str(subject)):
        raise SetupError("Give a person's or a group's numeric id.")
    async with stored_data(settings) as database:
        if not (admins := settings.admin_user_ids | await database.read(chats.admins())):
            raise SetupError("This is done in a bot admin's name, and there is none. Set ADMIN_USER_IDS.")
        if (
            await database.read(upkeep.stored_format()) == 1
            and 0 < await database.read(due_in("poll")) < math.inf
        ):
            raise SetupError("Release 0.1 is running on this data, and cannot erase by id. Stop it first.")
        admin = min(admins)
        job = Erase(Place.private_chat(admin), Person(admin, ""), await database.read(chats.home(subject)))
        await database.run(push("chores", "erase", dump_job(job)))
    print(f"The bot erases {subject} now, or at its next start, and tells admin {admin}.", file=sys.stderr)
