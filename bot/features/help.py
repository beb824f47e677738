"""/help and /start."""

from bot.feature import Feature
from bot.intake import command_menus
from bot.intake.handlers import Command
from bot.intake.incoming import Incoming, Personal
from bot.language import t
from bot.policy.access import Caller, Right, Role, how_to_ask, least_role
from bot.wiring import upload_reader


async def help_(incoming: Incoming, _: str) -> None:
    caller = incoming.caller
    role = max(caller.role, Role.GROUP_ADMIN if await caller.may(Right.CONFIGURE) else Role.MEMBER)
    lines = [
        f"/{command.name} {t(command.usage)}".strip() + f": {t(command.description)}"
        for command in incoming.runtime.declared(Command)
        if role >= least_role(command.right, True, caller.place.private)
    ]
    incoming.reply("\n".join([how_to_ask(caller), "", *lines]))


async def start(incoming: Incoming, _: str) -> None:
    able = [f"• {line}" for line in _abilities(incoming.caller)]
    incoming.reply(
        "\n".join([how_to_ask(incoming.caller), "", t("I can:"), *able, "", t("/help lists my commands.")])
    )
    if incoming.caller.role is Role.BOT_ADMIN:
        incoming.write(command_menus.refresh())


def _abilities(caller: Caller) -> list[str]:
    """List what the bot can do in this chat, with the tools that are on there."""
    runtime = caller.runtime
    abilities = [t("read the documents, tables and photos that you send")]
    if upload_reader(runtime.settings, runtime.models).transcribe_model:
        abilities.append(t("listen to voice notes and videos"))
    by_tool = {
        "web_search": t("search the web"),
        "draw_chart": t("draw charts"),
        "send_file": t("write files for you to download"),
        "set_reminder": t("remind you, or watch something and tell you when there is news"),
    }
    on = {tool.name for tool in caller.options.tools}
    return abilities + [ability for name, ability in by_tool.items() if name in on]


FEATURE = Feature(
    commands=[
        Command("help", Personal(help_), "List the commands", menu=Role.MEMBER),
        Command("start", start, "Say how to ask", menu=None),
    ],
)
