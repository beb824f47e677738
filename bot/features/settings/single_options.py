"""Checking and changing the options that have one value."""

import asyncio
from collections.abc import Sequence
from zoneinfo import available_timezones

from bot.feature import Feature
from bot.features.settings import scopes
from bot.features.settings.arguments import matches, one_of
from bot.features.settings.menus import Menus, switches
from bot.features.settings.scopes import CHAT
from bot.intake.incoming import Declined, Incoming
from bot.language import LANGUAGES, language, t
from bot.policy.access import Right
from bot.policy.options import MAX_PROMPT_CHARS, THINKING

MAX_STEPS = 100


async def change(incoming: Incoming, scope: str, option: str, text: str) -> None:
    before = incoming.caller
    switch = switches(incoming.runtime).get(option)
    scope = scopes.scope_of(option, scope)
    if switch and switch.refusal and (scope != CHAT or incoming.place.private):
        raise Declined(switch.refusal())
    right = Right.OWN_CHAT if option in ("timezone", "language") else Right.CONFIGURE
    await scopes.require(incoming, scope, right)
    value = await _checked(incoming, option, text)
    await scopes.store(incoming, scope, scopes.pinned(before, scope, {option: value}))
    language.set(incoming.caller.language)
    for feature in incoming.runtime.declared(Feature):
        if feature.on_option:
            await feature.on_option(incoming, option, before)


def how_to_type() -> Declined:
    return Declined(t("Write /settings alone for the menu, or as in /settings steps 5."))


async def _checked(incoming: Incoming, option: str, text: str) -> str | None:
    """Return the value to store, or None to go back to what the level above has. Raises Declined."""
    fixed: dict[str, Sequence[str]] = {"thinking": THINKING, "language": ("auto", *LANGUAGES)}
    fixed |= dict.fromkeys(switches(incoming.runtime), ("on", "off"))
    if option not in (*fixed, "model", "steps", "prompt", "timezone"):
        raise how_to_type()
    models = Menus(incoming.caller, CHAT).models if option == "model" else []
    if text.lower() == "default" and text not in models:
        return None
    match option:
        case "model":
            return one_of(models, text)
        case "steps":
            if not (text.isdecimal() and len(text) < 4 and 1 <= int(text) <= MAX_STEPS):
                raise Declined(t("Give a number from 1 to {limit}.", limit=MAX_STEPS))
            scopes.require_offer(incoming, incoming.caller.options.offers_steps(int(text)))
            return str(int(text))
        case "prompt":
            if not 0 < len(text) <= MAX_PROMPT_CHARS:
                raise Declined(t("Give instructions of 1 to {limit} characters.", limit=MAX_PROMPT_CHARS))
            return text
        case "timezone":
            name = text.replace(" ", "_")
            zones = matches(await asyncio.to_thread(available_timezones), name)
            if not zones:
                raise Declined(t("I do not know that time zone. Name one as in Asia/Tokyo."))
            return one_of(zones, name)
    return one_of(fixed[option], text)
