"""Registers each role's command menu. It is a queue's job, so it holds up neither start-up nor answers."""

import asyncio
from contextlib import suppress

from telegram import BotCommand, BotCommandScope, BotCommandScopeAllChatAdministrators, BotCommandScopeChat
from telegram import BotCommandScopeDefault as Everyone

from bot.backoff import backoff
from bot.delivery.calls import Flooded, Gone, translated
from bot.intake.handlers import Command
from bot.intake.incoming import Personal
from bot.language import LANGUAGES, language, t
from bot.policy.access import Role, bot_admins
from bot.runtime import Runtime
from bot.store.ops import Write
from bot.store.queue import Lease, push
from bot.worker import NotNow


def refresh() -> Write:
    """One may be running with an older list of admins, so a second may wait behind it."""
    return push("menus", "all", "", cap=2)


def _hiding(handler: object) -> dict[str, bool]:
    """A command that the group does not see is what lets a bot that is no admin reply unseen too."""
    return {"is_ephemeral": True} if isinstance(handler, Personal) else {}


async def register(runtime: Runtime, lease: Lease) -> None:
    scopes: list[tuple[BotCommandScope, Role]] = [
        (Everyone(), Role.MEMBER),
        (BotCommandScopeAllChatAdministrators(), Role.GROUP_ADMIN),
        *((BotCommandScopeChat(admin), Role.BOT_ADMIN) for admin in await bot_admins(runtime)),
    ]
    commands = runtime.declared(Command)
    for code in LANGUAGES:
        language.set(code)
        for scope, role in scopes:
            menu = [
                BotCommand(c.name, t(c.description), api_kwargs=_hiding(c.handler))
                for c in commands
                if c.menu and c.menu <= role
            ]
            for delay in backoff():  # each call on its own: with many admins, a whole pass seldom succeeds
                try:
                    # Gone: an admin who has not opened the chat yet. Their /start asks for this again.
                    with suppress(Gone), translated():
                        await runtime.bot.set_my_commands(menu, scope, None if code == "en" else code)
                    break
                except Flooded as flood:
                    await asyncio.sleep(flood.seconds)
                except NotNow:
                    await asyncio.sleep(delay)
    await lease.finish()
