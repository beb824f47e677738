"""/help and /start."""

from bot.access import Right, Role, how_to_ask, least_role
from bot.feature import Command, Feature
from bot.intake import command_menus
from bot.intake.incoming import Incoming
from bot.language import t


async def help_(incoming: Incoming, _: str) -> None:
    caller = incoming.caller
    role = max(caller.role, Role.GROUP_ADMIN if await caller.may(Right.CONFIGURE) else Role.MEMBER)
    lines = [
        f"/{name} {t(command.usage)}".strip() + f": {t(command.description)}"
        for name, command in incoming.runtime.commands.items()
        if name == command.name and role >= least_role(command.right, True, caller.place.private)
    ]
    incoming.reply("\n".join([how_to_ask(caller), "", *lines]))


async def start(incoming: Incoming, _: str) -> None:
    incoming.reply(f"{how_to_ask(incoming.caller)} {t('/help lists my commands.')}")
    if incoming.caller.role is Role.BOT_ADMIN:
        incoming.write(command_menus.refresh())


FEATURE = Feature(
    commands=[
        Command("help", help_, "List the commands", menu=Role.MEMBER),
        Command("start", start, "Say how to ask", menu=None),
    ]
)
