"""Every command and button, with the least right that it takes. /help and the menus come from this table."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot.access import Right, Role, least_role
from bot.handlers import admission, asking, chat, configure, forgetting, lists, spending
from bot.handlers.admission import ID
from bot.handlers.incoming import Incoming
from bot.language import t


@dataclass(frozen=True)
class Command:
    handler: Callable[[Incoming, str], Awaitable[None]]
    right: Right  # a handler asks for more where it depends on the arguments, or on whose a thing is
    description: str
    usage: str = ""
    menu: Role | None = None  # the least role whose menu shows it


async def help_(incoming: Incoming, _: str) -> None:
    visitor = incoming.visitor
    role = Role.GROUP_ADMIN if await visitor.may(Right.CONFIGURE) else Role.MEMBER
    lines = [
        f"/{name} {t(command.usage)}".strip() + f": {t(command.description)}"
        for name, command in COMMANDS.items()
        if max(role, visitor.role) >= least_role(command.right, True, visitor.place.private)
    ]
    incoming.reply("\n".join([admission.how_to_ask(visitor), "", *lines]))


async def start(incoming: Incoming, _: str) -> None:
    incoming.reply(f"{admission.how_to_ask(incoming.visitor)} {t('/help lists my commands.')}")


MEMBER, GROUP_ADMIN, BOT_ADMIN = Role.MEMBER, Role.GROUP_ADMIN, Role.BOT_ADMIN

COMMANDS = {
    "ask": Command(asking.ask, Right.ASK, "Ask a question", "QUESTION", MEMBER),
    "new": Command(chat.new, Right.ASK, "Start a new conversation", menu=MEMBER),
    "stop": Command(chat.stop, Right.ASK, "Stop the question that is running", menu=MEMBER),
    "retry": Command(asking.retry, Right.ASK, "Answer the last question again", menu=MEMBER),
    "trace": Command(chat.trace, Right.ASK, "Show every step of the last question", "[json]", MEMBER),
    "status": Command(chat.status, Right.ASK, "Show the model, the tools and the queue", menu=GROUP_ADMIN),
    "usage": Command(spending.own_usage, Right.ASK, "Show today's use and quota", menu=GROUP_ADMIN),
    "memory": Command(lists.memory, Right.ASK, "List and delete saved facts", menu=GROUP_ADMIN),
    "reminders": Command(lists.reminders, Right.ASK, "List and cancel reminders", menu=GROUP_ADMIN),
    "timezone": Command(configure.timezone, Right.ASK, "Show or set the time zone", "[ZONE]", GROUP_ADMIN),
    "settings": Command(configure.settings, Right.ASK, "Show or change the settings", "", GROUP_ADMIN),
    "model": Command(configure.model, Right.ASK, "Show or switch the model", "[NAME]", GROUP_ADMIN),
    "tools": Command(configure.tools, Right.ASK, "Show or switch tools", "[on|off NAME]", GROUP_ADMIN),
    "listen": Command(configure.listen, Right.ASK, "Keep a log of a group", "[on|off]", GROUP_ADMIN),
    "export": Command(chat.export, Right.OWN_CHAT, "Send the conversation as a file", menu=GROUP_ADMIN),
    "forget": Command(
        forgetting.forget, Right.OWN_CHAT, "Delete all about the conversation", "[ID]", GROUP_ADMIN
    ),
    "allow": Command(admission.allow, Right.ADMINISTER, "Admit a person or a group", "[ID]", BOT_ADMIN),
    "deny": Command(admission.deny, Right.ADMINISTER, "Shut out a person or a group", "[ID]", BOT_ADMIN),
    "quota": Command(spending.set_quota, Right.ADMINISTER, "Show or set daily caps", menu=BOT_ADMIN),
    "stats": Command(spending.stats, Right.ADMINISTER, "Show use, cost, errors and speed", menu=BOT_ADMIN),
    "help": Command(help_, Right.ASK, "List the commands", menu=MEMBER),
    "start": Command(start, Right.ASK, "Say how to ask"),
}
ALIASES = {"reset": "new"}

# A pattern's groups are its handler's arguments. Data that matches none is stale or forged.
BUTTONS: dict[re.Pattern[str], tuple[Callable[..., Awaitable[None]], Right]] = {
    re.compile(r"stop:([\w-]+)"): (chat.stop_run, Right.ASK),
    re.compile(r"revive:([\w-]+)"): (asking.revive, Right.ASK),
    re.compile(r"continue:([\w-]+)"): (asking.carry_on, Right.ASK),
    re.compile(r"(approve|refuse):([\w-]+):([0-9]+)"): (chat.decide, Right.ASK),
    forgetting.BUTTON: (forgetting.confirm, Right.OWN_CHAT),
    re.compile(r"unremember:(\w+)"): (lists.delete_memory, Right.ASK),
    re.compile(r"unremind:(\w+)"): (lists.cancel_reminder, Right.ASK),
    re.compile(r"menu:([cdo]):([\w-]+)"): (configure.show, Right.ASK),
    re.compile(r"write:([cd])"): (configure.ask_for_prompt, Right.ASK),
    re.compile(r"set:([cd]):(\w+):([\w-]+)"): (configure.choose, Right.ASK),
    re.compile(r"set:([cdo]):(tool|source):(\w+)=(on|off)"): (configure.switch, Right.ASK),
    re.compile(r"set:o:model:(\w+)=(on|off)"): (configure.offer_model, Right.ADMINISTER),
    re.compile(rf"(allow|deny):({ID})"): (admission.rule, Right.ADMINISTER),
}
