"""/usage, /quota and /stats."""

import json
import re
from collections import Counter
from collections.abc import Mapping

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
    if unit != "usd":
        return f"{count:,}"
    under_a_cent = 0 < count < MICRO // 100
    return f"${count / MICRO:.4f}" if under_a_cent else f"${count / MICRO:.2f}"


def _amounts(counts: Mapping[str, int], subject: str) -> dict[str, str]:
    """Return one subject's counts as text, by unit."""
    return {unit: _amount(unit, counts[f"{subject}:{unit}"]) for unit in UNITS}


def _in_words(amounts: dict[str, str]) -> str:
    return t("{questions} questions, {usd}, {tokens} unpriced tokens", **amounts)


def _line(scope: str, amounts: dict[str, str]) -> str:
    whose = {"user": t("A member"), "you": t("You"), "group": t("Group"), "bot": t("The whole bot")}
    return f"{whose[scope]}: {_in_words(amounts)}"


async def own_usage(incoming: Incoming, _: str) -> None:
    account = Account(incoming.caller)
    used = await incoming.read(usage.counters(quota.day(incoming.runtime.settings), list(account.caps)))
    lines = [t("Today")]
    for scope, subject in account.subjects.items():
        if scope == "bot":
            continue
        spent = _amounts(used, subject)
        caps = _amounts(account.caps, subject)
        amounts = {unit: f"{spent[unit]} / {caps[unit]}" for unit in UNITS}
        lines.append(_line("you" if scope == "user" else scope, amounts))
    incoming.reply("\n".join(lines))


def _hint() -> str:
    return t(
        "To change a cap: /quota WHOSE AMOUNT [questions|usd|tokens]. WHOSE is user, group, bot or an id; "
        "leave it out in a reply. AMOUNT is a number, unlimited or default. Zero means none."
    )


async def set_quota(incoming: Incoming, text: str) -> None:
    settings = incoming.runtime.settings
    defaults = incoming.caller.record.default_caps
    if not text:
        caps = quota.caps_in_force(settings, defaults)
        lines = [_line(scope, _amounts(caps, scope)) for scope in SCOPES]
        incoming.reply("\n".join([t("Daily caps"), *lines, "", _hint()]), personal=True)
        return
    given = QUOTA.fullmatch(text.lower())
    if not given or not (given["whose"] or incoming.replied_person):
        raise Declined(_hint())
    unit, cap = _cap(given)
    whose = given["whose"] or str(incoming.replied_person)
    if whose in SCOPES:
        stored = await _store_cap(incoming, choices.DEFAULTS, f"{whose}:{unit}", cap)
        incoming.reply(_line(whose, _amounts(quota.caps_in_force(settings, None, stored), whose)))
        return
    subject = await incoming.read(chats.home(int(whose)))
    # Someone who writes as a channel has a negative id too, but is named by replying to them.
    scope = "group" if subject < 0 and given["whose"] else "user"
    stored = await _store_cap(incoming, subject, f"{scope}:{unit}", cap)
    caps = quota.caps_in_force(settings, defaults if subject else None, stored)
    who = await labels.decided_on(incoming, int(whose))
    incoming.reply(with_names(who, who) + f": {_in_words(_amounts(caps, scope))}")


def _cap(given: re.Match[str]) -> tuple[str, int | None]:
    """Return the unit and the cap that were typed. The cap is None for the default."""
    amount = given["amount"]
    unit = given["unit"] or ("usd" if given["dollar"] else "questions")
    if unit != "usd" and (given["dollar"] or "." in amount):
        raise Declined(_hint())
    if amount == "default":
        return unit, None
    if amount == "unlimited":
        return unit, NO_CAP
    return unit, round(float(amount) * MICRO) if unit == "usd" else int(amount)


async def _store_cap(incoming: Incoming, subject: int, name: str, cap: int | None) -> str:
    """Change one of a subject's caps, and return all of them as they are stored."""
    caps = json.loads(await incoming.read(chats.caps(subject)))
    caps.pop(name, None)
    if cap is not None:
        caps[name] = cap
    stored = json.dumps(caps)
    incoming.write(chats.set_caps(subject, stored))
    return stored


async def stats(incoming: Incoming, _: str) -> None:
    settings = incoming.runtime.settings
    days = [Counter(await incoming.read(usage.all_counters(quota.day(settings, ago)))) for ago in range(7)]
    incoming.reply(f"{t('Today')}\n{_report(days[0])}\n\n{t('Seven days')}\n{_report(sum(days, Counter()))}")


def _report(counts: Counter[str]) -> str:
    askers = Counter(name.partition(":")[0] for name in counts if name.endswith(":questions"))
    lines = [
        _line("bot", _amounts(counts, "bot:0")),
        t("People: {people}. Groups: {groups}.", people=askers["user"], groups=askers["group"]),
        t("Tokens: {read} in, {written} out", read=counts["input_tokens"], written=counts["output_tokens"]),
        t("Errors: {count}", count=counts["errors"]),
    ]
    if counts["runs"]:
        mean = f"{counts['ms'] / counts['runs'] / 1000:.1f}"
        most = _seconds_for_most(counts)
        lines.append(t("Time to an answer: {mean} s on average, {most} s for 95%", mean=mean, most=most))
    return "\n".join(lines)


def _seconds_for_most(counts: Counter[str]) -> str:
    """Return the bound within which 95% of the runs had their answer."""
    answered = 0
    for seconds in LATENCY_BUCKETS:
        answered += counts[f"within:{seconds}"]
        if answered >= 0.95 * counts["runs"]:
            return f"≤ {seconds}"
    return f"> {LATENCY_BUCKETS[-1]}"


FEATURE = Feature(
    commands=[
        Command("usage", Personal(own_usage), "Show today's use and quota"),
        Command("quota", set_quota, "Show or set daily caps", "", Right.ADMINISTER, Role.BOT_ADMIN),
        Command(
            "stats", Personal(stats), "Show use, cost, errors and speed", "", Right.ADMINISTER, Role.BOT_ADMIN
        ),
    ],
)
