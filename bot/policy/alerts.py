"""Telling bot admins what only they can mend."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from telegram.error import TelegramError

from agent.model import failure_listener, for_anyone
from agent.providers.errors.cleaning import gist
from agent.transcript import Halt
from bot.chat import Audience, Place
from bot.delivery import outbox
from bot.language import in_language, t
from bot.markdown.text import Text
from bot.policy import quota
from bot.policy.access import Caller, Role, admin_languages
from bot.policy.quota import Account
from bot.runtime import Runtime, Spawn
from bot.view import notices
from bot.view.card import explanation
from bot.view.post import Post, digest

log = logging.getLogger(__name__)

OUTAGE_SECONDS = 20.0  # longer than a restart or a failover
AGAIN_SECONDS = 3600
MAX_CAUSE_CHARS = 1000


async def warn_near_cap(account: Account, totals: Mapping[str, int]) -> None:
    if any(name.startswith("bot:") for name in account.reached(totals, quota.NEARLY)):
        runtime = account.caller.runtime
        await alert(runtime, f"cap:{quota.day(runtime.settings)}", notices.near_cap)


def reads_details(caller: Caller) -> bool:
    """Whether a provider's words may be shown in the caller's conversation, and stored there."""
    return caller.role is Role.BOT_ADMIN and caller.audience is Audience.ASKER


async def pass_on(caller: Caller, halt: Halt) -> Halt:
    """Return what the caller's conversation may see of a halt, and tell bot admins the rest."""
    if reads_details(caller):
        await warn_of(caller.runtime, halt, but=caller.person.id)
        return halt
    await warn_of(caller.runtime, halt)
    return for_anyone(halt)


async def warn_of(runtime: Runtime, halt: Halt, but: int | None = None) -> None:
    """Tell of a model's failure in the provider's words, unless the asker can get past it alone."""
    if halt == for_anyone(halt) or halt.reason in ("overflow", "no_vision"):
        return
    cause = f"{halt.reason}:{halt.model}:{digest(gist(halt.detail))}"
    await alert(runtime, cause, lambda: explanation(halt), but)


def warn_of_unseen_failures(spawn: Spawn) -> None:
    """Those of a picture, a summary or the fallback end no turn, so no card shows them."""
    failure_listener.set(lambda halt: spawn(partial(warn_of, halt=halt)))


async def alert(runtime: Runtime, cause: str, compose: Callable[[], str], but: int | None = None) -> None:
    """Sends every bot admin `but` one the text that `compose` words, at most once a day for one cause."""
    posts = []
    for admin, code in (await admin_languages(runtime)).items():
        if admin == but:
            continue
        post = Post(Text(f"🔔 {in_language(code, compose)}"))
        once = f"alert:{admin}:{cause}"
        posts.append(outbox.post(Place.private_chat(admin), post, droppable=False, once=once))
    await runtime.database.run(*posts)


def _how_to_free_memory() -> str:
    return t(
        "Redis is short of memory, so I refuse new files, and questions too once it is full. "
        "Raise its maxmemory, set RETENTION_DAYS, or erase a chat with /forget ID."
    )


def _how_to_free_the_machine() -> str:
    return t(
        "This machine is short of memory, so I refuse new files, and questions too once it is full. "
        "Give it more and restart me, set RETENTION_DAYS, or erase a chat with /forget ID."
    )


async def tell_of_memory(runtime: Runtime) -> None:
    advice = _how_to_free_memory if runtime.settings.redis_url else _how_to_free_the_machine
    log.warning("%s", in_language("en", advice))
    await alert(runtime, "memory", advice)


def _outage(cause: str) -> str:
    return t("I cannot use Redis, so all messages wait until it is mended. The cause: {cause}", cause=cause)


class Outages:
    """Tells bot admins that Redis is down. It calls Telegram itself, since the outbox is in Redis."""

    def __init__(self, runtime: Runtime, complaint: Callable[[], str]) -> None:
        """`complaint` returns the embedded server's own account of the fault, if there is one."""
        self._complaint = complaint
        self._admins = dict.fromkeys(runtime.settings.admin_user_ids, "en")

    async def learn_admins(self, runtime: Runtime) -> None:
        self._admins = await admin_languages(runtime)

    async def watch(self, runtime: Runtime) -> None:
        while True:
            await asyncio.sleep(OUTAGE_SECONDS / 4)
            since, cause = runtime.database.outage
            if runtime.database.waiting and time.monotonic() - since >= OUTAGE_SECONDS:
                told = await self._tell(runtime, self._complaint() or cause)
                await asyncio.sleep(AGAIN_SECONDS if told else OUTAGE_SECONDS)

    async def _tell(self, runtime: Runtime, cause: str) -> bool:
        cause = runtime.toolbox.scrubber.text(cause)
        told = False
        for admin, code in self._admins.items():
            with suppress(TelegramError):
                text = in_language(code, partial(_outage, cause[:MAX_CAUSE_CHARS]))
                await runtime.bot.send_message(admin, f"🔔 {text}")
                told = True
        return told
