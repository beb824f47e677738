"""Charging a run to its account, and telling bot admins what only they can mend."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from agent.context import window
from agent.transcript import Entry, Halt, Question, Reply, Result, Usage
from bot.chat import Place
from bot.delivery import outbox
from bot.language import in_language
from bot.markdown.text import Text
from bot.policy import quota
from bot.policy.access import admin_languages
from bot.policy.quota import Account
from bot.runtime import Runtime
from bot.store import usage
from bot.store.ops import Op, Write
from bot.store.usage import Hold
from bot.view import notices
from bot.view.card import explanation
from bot.view.post import Post

PROMPT_TOKENS, REPLY_TOKENS = 1500, 500  # a request's likely size beside its history
# What a hold's risk covers beyond that. A longer request or reply takes a round trip to raise it.
SLACK_TOKENS, AHEAD_TOKENS = 4_000, 4_000


def likely_usage(runtime: Runtime, transcript: Sequence[Entry], text: str) -> Usage:
    """Of a request within the window. The tab holds more for a larger one."""
    said = (e for e in transcript if isinstance(e, Question | Reply | Result))
    size = window.size(window.in_brief(e) if isinstance(e, Question) else e for e in said) + window.tokens(
        text
    )
    return Usage(PROMPT_TOKENS + min(size, runtime.settings.window_tokens), REPLY_TOKENS)


def cost(account: Account, model: str, used: Usage) -> dict[str, int]:
    """What it adds to the day's counters."""
    tokens = {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
    return {name: amount for name, amount in (account.amounts(model, used) | tokens).items() if amount}


def hold_for(account: Account, model: str, likely: Usage) -> Hold:
    most = replace(
        likely,
        input_tokens=likely.input_tokens + SLACK_TOKENS,
        output_tokens=likely.output_tokens + AHEAD_TOKENS,
    )
    amounts = {name: amount for name, amount in account.amounts(model, likely).items() if amount}
    return Hold(quota.day(account.caller.runtime.settings), amounts, cost(account, model, most))


def reserve(account: Account, likely: Usage) -> tuple[Hold, Op[dict[str, int] | str]]:
    """Count the question, and hold one request's likely cost, so that a burst cannot race a cap."""
    model = account.caller.options.model
    hold = hold_for(account, model, likely)
    return hold, usage.reserve(hold.day, account.amounts(model, likely, questions=1), account.caps)


def release(hold: Hold) -> Write:
    return usage.add(hold.day, {name: -amount for name, amount in hold.amounts.items()})


def write_off(hold: Hold) -> list[Write]:
    """For a run that no worker will take up again."""
    return [release(hold), usage.add(hold.day, hold.risk)]


def without_hold(totals: Mapping[str, int], hold: Hold) -> dict[str, int]:
    return {name: total - hold.amounts.get(name, 0) for name, total in totals.items()}


async def warn_near_cap(account: Account, totals: Mapping[str, int]) -> None:
    if any(name.startswith("bot:") for name in account.reached(totals, quota.NEARLY)):
        runtime = account.caller.runtime
        await alert(runtime, f"cap:{quota.day(runtime.settings)}", notices.near_cap)


async def warn_of(runtime: Runtime, halt: Halt) -> None:
    if halt.reason in ("key", "credit"):
        await alert(runtime, f"{halt.reason}:{halt.model}", lambda: explanation(halt))


async def alert(runtime: Runtime, cause: str, compose: Callable[[], str]) -> None:
    """Each admin hears of one cause once a day."""
    posts = []
    for admin, code in (await admin_languages(runtime)).items():
        post = Post(Text(f"🔔 {in_language(code, compose)}"))
        posts.append(
            outbox.post(Place.private_chat(admin), post, droppable=False, once=f"alert:{admin}:{cause}")
        )
    await runtime.database.run(*posts)
