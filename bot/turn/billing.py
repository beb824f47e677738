"""Charging a run to its account, and telling bot admins what only they can mend."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from agent import window
from agent.transcript import Halt, Reply, Usage
from bot import quota
from bot.access import admin_languages
from bot.chat import Place
from bot.delivery import outbox
from bot.language import in_language
from bot.quota import Account
from bot.runtime import Runtime
from bot.store import usage
from bot.store.conversations import Hold
from bot.store.database import Command
from bot.view import notices
from bot.view.card import explanation
from bot.view.post import Post
from bot.view.text import Text

PROMPT_TOKENS, REPLY_TOKENS = 1500, 500  # a request's likely size beside its history


def likely_usage(history_tokens: int) -> Usage:
    return Usage(PROMPT_TOKENS + history_tokens, REPLY_TOKENS)


def reserve(account: Account, likely: Usage) -> tuple[Hold, Command]:
    """Count the question, and hold one request's likely cost, so that a burst cannot race a cap."""
    day = quota.day(account.visitor.runtime.settings)
    amounts = account.amounts(account.visitor.options.model, likely, questions=1)
    held = {name: amount for name, amount in amounts.items() if amount and not name.endswith(":questions")}
    return Hold(day, held), usage.reserve(day, amounts, account.caps)


def hold_more(account: Account, hold: Hold, likely: Usage) -> Command:
    """Raises `hold` to the likely cost of a larger request."""
    amounts = account.amounts(account.visitor.options.model, likely)
    more = {
        name: rise for name, amount in amounts.items() if (rise := amount - hold.amounts.get(name, 0)) > 0
    }
    hold.amounts |= {name: amounts[name] for name in more}
    return usage.add(hold.day, more)


def release(hold: Hold) -> Command:
    return usage.add(hold.day, {name: -amount for name, amount in hold.amounts.items()})


def cost(account: Account, reply: Reply, likely: Usage) -> dict[str, int]:
    """A server that reports no usage is charged by estimate."""
    used = reply.usage if reply.usage.input_tokens else replace(likely, output_tokens=window.size([reply]))
    amounts = account.amounts(reply.model or account.visitor.options.model, used)
    spent = {name: amount for name, amount in amounts.items() if amount}
    return spent | {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}


async def warn_near_cap(account: Account, totals: Mapping[str, int]) -> None:
    if any(name.startswith("bot:") for name in account.reached(totals, quota.NEARLY)):
        runtime = account.visitor.runtime
        await _alert(runtime, f"cap:{quota.day(runtime.settings)}", notices.near_cap)


async def warn_of(runtime: Runtime, halt: Halt) -> None:
    if halt.reason in ("key", "credit"):
        await _alert(runtime, f"{halt.reason}:{halt.model}", lambda: explanation(halt))


async def _alert(runtime: Runtime, cause: str, compose: Callable[[], str]) -> None:
    """Each admin hears of one cause once a day."""
    posts = []
    for admin, code in (await admin_languages(runtime)).items():
        post = Post(Text(f"🔔 {in_language(code, compose)}"))
        posts.append(
            outbox.post(Place.private_chat(admin), post, droppable=False, once=f"alert:{admin}:{cause}")
        )
    await runtime.database.run(*posts)
