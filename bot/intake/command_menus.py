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
    """Queues the job. One that is running may have an older list of admins, so a second may wait."""
    return push("menus", "all", "", cap=2)


def _menu_entry(command: Command) -> BotCommand:
    """A personal command is hidden from the group, which lets a bot that is no admin reply unseen too."""
    fields = {"is_ephemeral": True} if isinstance(command.handler, Personal) else {}
    return BotCommand(command.name, t(command.description), api_kwargs=fields)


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
            menu = [_menu_entry(command) for command in commands if command.menu and command.menu <= role]
            await _set_menu(runtime, menu, scope, code)
    await lease.finish()


async def _set_menu(runtime: Runtime, menu: list[BotCommand], scope: BotCommandScope, code: str) -> None:
    """Each call is retried by itself, because with many admins a whole pass would seldom succeed."""
    for delay in backoff():
        try:
            # Gone means an admin who has not opened the chat yet. Their /start asks for this again.
            with suppress(Gone), translated():
                await runtime.bot.set_my_commands(menu, scope, None if code == "en" else code)
            return
        except Flooded as flood:
            await asyncio.sleep(flood.seconds)
        except NotNow:
            await asyncio.sleep(delay)
