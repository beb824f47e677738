"""Daily caps for a user, a group and the whole bot: in questions, in money, and in unpriced tokens."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from agent.transcript import Usage
from bot.chat import Person, Place
from bot.policy.access import Caller, Role
from bot.prices import MICRO
from bot.settings import Settings

SCOPES = ("user", "group", "bot")
UNITS = ("questions", "usd", "tokens")  # usd is counted in millionths
NO_CAP = -1
NEARLY = 0.8
SAMPLE_TOKENS = 100_000  # a request whose price is taken for that of any other, token for token
LATENCY_BUCKETS = (1, 2, 5, 10, 20, 60, 300)  # seconds


def day(settings: Settings, days_ago: int = 0) -> str:
    return str(datetime.now(settings.timezone).date() - timedelta(days_ago))


def caps_in_force(settings: Settings, *stored: str | None) -> dict[str, int]:
    """Returns the caps by "scope:unit". Each stored set overrides the settings and the sets before it."""
    caps = {}
    for scope in SCOPES:
        for unit in UNITS:
            cap = getattr(settings, f"{scope}_daily_{unit}")
            caps[f"{scope}:{unit}"] = round(cap * MICRO) if unit == "usd" else cap
    for overrides in filter(None, stored):
        caps |= json.loads(overrides)
    return caps


def subjects(place: Place, person: Person) -> dict[str, str]:
    group = {} if place.private else {"group": f"group:{place.chat}"}
    return {"user": f"user:{person.id}", **group, "bot": "bot:0"}


def counters(place: Place, person: Person) -> list[str]:
    return [f"{subject}:{unit}" for subject in subjects(place, person).values() for unit in UNITS]


@dataclass(frozen=True)
class Account:
    """The counters that one person's use in one chat goes to. Each is named "scope:id:unit"."""

    caller: Caller

    @cached_property
    def subjects(self) -> dict[str, str]:
        return subjects(self.caller.place, self.caller.person)

    @cached_property
    def caps(self) -> dict[str, int]:
        record = self.caller.record
        settings = self.caller.runtime.settings
        caps = caps_in_force(settings, record.default_caps, record.user_caps, record.chat_caps)
        exempt = "user" if self.caller.role is Role.BOT_ADMIN else None
        return {
            f"{subject}:{unit}": NO_CAP if scope == exempt else caps[f"{scope}:{unit}"]
            for scope, subject in self.subjects.items()
            for unit in UNITS
        }

    def amounts(self, model: str, usage: Usage, questions: int = 0) -> dict[str, int]:
        """Returns what that usage adds to each counter. Tokens count only where there is no price."""
        price = self.caller.runtime.prices.micro_usd(model, usage)
        tokens = usage.input_tokens + usage.output_tokens if price is None else 0
        spent = {"questions": questions, "usd": price or 0, "tokens": tokens}
        return {f"{subject}:{unit}": spent[unit] for subject in self.subjects.values() for unit in UNITS}

    def questions(self, count: int) -> dict[str, int]:
        """What that many questions add to the counters, before anything is spent on them."""
        return self.amounts(self.caller.options.model, Usage(), questions=count)

    def affordable(self, totals: Mapping[str, int]) -> int:
        """Returns how many tokens the chat's model can still be sent, with the counters at `totals`."""
        tokens = sys.maxsize
        for name, sample_cost in self._sample.items():
            if sample_cost and self.caps[name] != NO_CAP:
                left = self.caps[name] - totals.get(name, 0)
                tokens = min(tokens, left * SAMPLE_TOKENS // sample_cost)
        return tokens

    @cached_property
    def _sample(self) -> dict[str, int]:
        return self.amounts(self.caller.options.model, Usage(SAMPLE_TOKENS))

    def reached(self, totals: Mapping[str, int], share: float = 1) -> Sequence[str]:
        """Returns the counters that stand at this share of their cap, or over it."""
        caps = self.caps
        return [
            name
            for name, total in totals.items()
            if caps.get(name, NO_CAP) >= 0 and total >= caps[name] * share
        ]


def outcome_counters(seconds: float, failed: bool) -> dict[str, int]:
    bucket = next((limit for limit in LATENCY_BUCKETS if seconds <= limit), "more")
    return {"runs": 1, "errors": int(failed), "ms": round(seconds * 1000), f"within:{bucket}": 1}
