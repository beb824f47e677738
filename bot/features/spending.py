"""/usage, /quota and /stats."""

import json
import re
from collections import Counter
from itertools import accumulate

from bot.chat import ID
from bot.feature import Feature
from bot.intake import labels
from bot.intake.handlers import Command
from bot.intake.incoming import Declined, Incoming, Personal
from bot.language import t
from bot.policy import quota
from bot.policy.access import Right, Role
from bot.policy.quota import LATENCY_BUCKETS, NO_CAP, SCOPES, UNITS, Account
from bot.prices import MICRO
from bot.store import chats, choices, usage
from bot.view.names import with_names

QUOTA = re.compile(
    rf"(?:(?P<whose>user|group|bot|{ID})\s+)?(?P<dollar>\$)?"
    r"(?P<amount>[0-9]{1,12}(?:\.[0-9]{1,6})?|default|unlimited)(?:\s*(?P<unit>questions|usd|tokens))?"
)


def _amount(unit: str, count: int) -> str:
    if count == NO_CAP:
        return "∞"
    return f"${count / MICRO:.{4 if 0 < count < MICRO // 100 else 2}f}" if unit == "usd" else f"{count:,}"


def _line(scope: str, amounts: dict[str, str]) -> str:
    whose = {"user": t("A member"), "you": t("You"), "group": t("Group"), "bot": t("The whole bot")}
    told = t("{questions} questions, {usd}, {tokens} unpriced tokens", **amounts)
    return f"{whose.get(scope, scope)}: {told}"


async def own_usage(incoming: Incoming, _: str) -> None:
    account = Account(incoming.caller)
    used = await incoming.read(usage.counters(quota.day(incoming.runtime.settings), list(account.caps)))
    lines = [t("Today")]
    for scope, subject in account.subjects.items():
        pairs = {unit: (used[f"{subject}:{unit}"], account.caps[f"{subject}:{unit}"]) for unit in UNITS}
        amounts = {unit: " / ".join(_amount(unit, count) for count in pair) for unit, pair in pairs.items()}
        lines += [_line("you" if scope == "user" else scope, amounts)] if scope != "bot" else []
    incoming.reply("\n".join(lines))


async def set_quota(incoming: Incoming, text: str) -> None:
    settings, defaults = incoming.runtime.settings, incoming.caller.record.default_caps
    hint = t(
        "To change a cap: /quota WHOSE AMOUNT [questions|usd|tokens]. WHOSE is user, group, bot or an id; "
        "leave it out in a reply. AMOUNT is a number, unlimited or default. Zero means none."
    )
    if not text:
        caps = quota.caps_in_force(settings, defaults)
        lines = [_line(s, {unit: _amount(unit, caps[f"{s}:{unit}"]) for unit in UNITS}) for s in SCOPES]
        incoming.reply("\n".join([t("Daily caps"), *lines, "", hint]), personal=True)
        return
    given = QUOTA.fullmatch(text.lower())
    if not given or not (whose := given["whose"] or str(incoming.replied_person or "")):
        raise Declined(hint)
    unit, amount = given["unit"] or ("usd" if given["dollar"] else "questions"), given["amount"]
    if unit != "usd" and (given["dollar"] or "." in amount):
        raise Declined(hint)
    subject = choices.DEFAULTS if whose in SCOPES else await incoming.read(chats.home(int(whose)))
    # Someone who writes as a channel has a negative id too, and is met by replying.
    scope = whose if whose in SCOPES else "group" if subject < 0 and given["whose"] else "user"
    stored = json.loads(await incoming.read(chats.caps(subject)))
    stored.pop(f"{scope}:{unit}", None)
    if amount != "default":
        count = NO_CAP if amount == "unlimited" else round(float(amount) * (MICRO if unit == "usd" else 1))
        stored[f"{scope}:{unit}"] = count
    incoming.write(chats.set_caps(subject, json.dumps(stored)))
    caps = quota.caps_in_force(settings, defaults if subject else None, json.dumps(stored))
    who = "" if whose in SCOPES else await labels.decided_on(incoming, int(whose))
    line = _line(who or whose, {unit: _amount(unit, caps[f"{scope}:{unit}"]) for unit in UNITS})
    incoming.reply(with_names(who, who) + line.removeprefix(who))


async def stats(incoming: Incoming, _: str) -> None:
    settings = incoming.runtime.settings
    days = [Counter(await incoming.read(usage.all_counters(quota.day(settings, ago)))) for ago in range(7)]
    incoming.reply(f"{t('Today')}\n{_report(days[0])}\n\n{t('Seven days')}\n{_report(sum(days, Counter()))}")


def _report(counts: Counter[str]) -> str:
    askers = Counter(name.partition(":")[0] for name in counts if name.endswith(":questions"))
    lines = [
        _line("bot", {unit: _amount(unit, counts[f"bot:0:{unit}"]) for unit in UNITS}),
        t("People: {people}. Groups: {groups}.", people=askers["user"], groups=askers["group"]),
        t("Tokens: {read} in, {written} out", read=counts["input_tokens"], written=counts["output_tokens"]),
        t("Errors: {count}", count=counts["errors"]),
    ]
    if runs := counts["runs"]:
        within = zip(LATENCY_BUCKETS, accumulate(counts[f"within:{s}"] for s in LATENCY_BUCKETS), strict=True)
        most = next((f"≤ {limit}" for limit, n in within if n >= 0.95 * runs), f"> {LATENCY_BUCKETS[-1]}")
        mean = f"{counts['ms'] / runs / 1000:.1f}"
        lines.append(t("Time to an answer: {mean} s on average, {most} s for 95%", mean=mean, most=most))
    return "\n".join(lines)


FEATURE = Feature(
    commands=[
        Command("usage", Personal(own_usage), "Show today's use and quota"),
        Command("quota", set_quota, "Show or set daily caps", "", Right.ADMINISTER, Role.BOT_ADMIN),
        Command(
            "stats", Personal(stats), "Show use, cost, errors and speed", "", Right.ADMINISTER, Role.BOT_ADMIN
        ),
    ],
)
