"""Changing a chat's options, the defaults for all chats, and what group admins are offered."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from zoneinfo import available_timezones

from agent import Agent as Agent
from bot.access import Caller as Caller
from bot.access import Right, Role
from bot.chat import Person as Person
from bot.chat import Place as Place
from bot.delivery import outbox as outbox
from bot.feature import Command, Feature, OnPress, Switch
from bot.feature import Erasure as Erasure
from bot.features.settings import menus
from bot.features.settings.menus import CHAT, DEFAULTS, OFFERS, Menus, digest
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming, stale
from bot.language import LANGUAGES, language, t
from bot.options import MAX_PROMPT_CHARS, THINKING, pin
from bot.run.prepare import Prepare as Prepare
from bot.run.prepare import Scope as Scope
from bot.run.prepare import told as told
from bot.store import choices
from bot.store.database import Database as Database
from bot.store.ops import Op as Op
from bot.store.ops import Write as Write
from bot.store.ops import dump as dump
from bot.store.ops import load as load
from bot.store.ops import records as records

MAX_STEPS = 100


async def settings(incoming: Incoming, text: str) -> None:
    """Bare, the menu. Otherwise `[default] OPTION VALUE`."""
    option, value = _first_word(text)
    scope = DEFAULTS if option in ("default", "defaults") else CHAT
    if scope == DEFAULTS:
        option, value = _first_word(value)
    if option:
        await _change(incoming, scope, option, value)
    await show(incoming, scope, "home")


async def model(incoming: Incoming, name: str) -> None:
    if name:
        await _change(incoming, CHAT, "model", name)
    await show(incoming, CHAT, "model")


async def tools(incoming: Incoming, text: str) -> None:
    if not text:
        await show(incoming, CHAT, "tools")
        return
    await incoming.require(Right.CONFIGURE)
    state, names = _first_word(text.replace(",", " ").lower())
    if state not in ("on", "off") or not names:
        raise Declined(t("Write /tools on NAME or /tools off NAME."))
    view = Menus(incoming.caller, CHAT)
    known = {tool.name.lower(): tool for tool in view.tools}
    if unknown := [name for name in names.split() if name not in known]:
        raise Declined(t("There is no tool called {name}. /tools lists them.", name=unknown[0][:64]))
    chosen = [known[name] for name in names.split()]
    _require_offer(incoming, all(map(view.may_switch, chosen)))
    _store(incoming, CHAT, {f"tool:{tool.name}": state for tool in chosen})
    await show(incoming, CHAT, view.page_of(chosen[0]))


async def timezone(incoming: Incoming, name: str) -> None:
    if name:
        await _change(incoming, CHAT, "timezone", name)
    zone = incoming.caller.options.timezone
    incoming.reply(t("The time zone here is {zone}. To change it: /timezone Europe/Oslo", zone=zone))


def switch_command(switch: Switch, description: str) -> Command:
    async def handle(incoming: Incoming, state: str) -> None:
        if state or (switch.refusal and incoming.place.private):
            await _change(incoming, CHAT, switch.name, state)
        await show(incoming, CHAT, switch.name)

    return Command(switch.name, handle, description, "[on|off]")


async def show(incoming: Incoming, scope: str, page: str) -> None:
    await _require(incoming, scope, Right.ASK)
    if not (menu := Menus(incoming.caller, scope).page(page)):
        raise stale()
    incoming.reply(*menu)


async def choose(incoming: Incoming, scope: str, option: str, value: str) -> None:
    """A button names the value that it sets, so a second press changes nothing more."""
    await _change(incoming, scope, option, _model_of(incoming, value) if option == "model" else value)
    await show(incoming, scope, option)


async def switch(incoming: Incoming, scope: str, kind: str, target: str, state: str) -> None:
    """One tool, or those of one source that this person may switch."""
    await _require(incoming, scope, Right.CONFIGURE)
    view = Menus(incoming.caller, scope)
    if not (named := [x for x in view.tools if digest(x.name if kind == "tool" else x.source) == target]):
        raise stale()
    chosen = list(filter(view.may_switch, named))
    _require_offer(incoming, bool(chosen))
    _store(incoming, scope, {f"tool:{tool.name}": state for tool in chosen})
    await show(incoming, scope, view.page_of(chosen[0]))


async def offer_model(incoming: Incoming, target: str, state: str) -> None:
    _store(incoming, OFFERS, {f"model:{_model_of(incoming, target)}": state})
    await show(incoming, OFFERS, "model")


async def ask_for_prompt(incoming: Incoming, scope: str) -> None:
    await _require(incoming, scope, Right.CONFIGURE)
    incoming.prompt(menus.prompt_request(scope))


async def took_prompt(incoming: Incoming) -> bool:
    """Whether this message answers the bot's request for instructions, which it has now set."""
    for scope in (CHAT, DEFAULTS) if incoming.caller.role >= Role.MEMBER and incoming.command is None else ():
        if reading.answers(incoming.message, incoming.runtime.bot.bot, partial(menus.prompt_request, scope)):
            await choose(incoming, scope, "prompt", incoming.text)
            return True
    return False


def _first_word(text: str) -> tuple[str, str]:
    first, rest, *_ = *text.split(maxsplit=1), "", ""
    return first.lower(), rest


def _model_of(incoming: Incoming, target: str) -> str:
    if not (found := [name for name in incoming.runtime.settings.model_names if digest(name) == target]):
        raise stale()
    return found[0]


async def _require(incoming: Incoming, scope: str, right_in_a_chat: Right) -> None:
    await incoming.require(right_in_a_chat if scope == CHAT else Right.ADMINISTER)


async def _change(incoming: Incoming, scope: str, option: str, text: str) -> None:
    before, switch = incoming.caller, menus.switches(incoming.runtime).get(option)
    if switch and switch.refusal and (scope != CHAT or incoming.place.private):
        raise Declined(switch.refusal())
    await _require(incoming, scope, Right.OWN_CHAT if option in ("timezone", "language") else Right.CONFIGURE)
    _store(incoming, scope, {option: await _checked(incoming, option, text)})
    language.set(incoming.caller.language)
    for feature in incoming.runtime.features:
        if feature.on_option:
            await feature.on_option(incoming, option, before)


async def _checked(incoming: Incoming, option: str, text: str) -> str | None:
    """None goes back to the default."""
    fixed: dict[str, Sequence[str]] = {"thinking": THINKING, "language": ("auto", *LANGUAGES)}
    fixed |= dict.fromkeys(menus.switches(incoming.runtime), ("on", "off"))
    if option not in (*fixed, "model", "steps", "prompt", "timezone"):
        raise Declined(t("Write /settings alone for the menu, or as in /settings steps 5."))
    models = Menus(incoming.caller, CHAT).models if option == "model" else []
    if text.lower() == "default" and text not in models:
        return None
    match option:
        case "model":
            return _one_of(models, text)
        case "steps":
            if not (text.isdecimal() and len(text) < 4 and 1 <= int(text) <= MAX_STEPS):
                raise Declined(t("Give a number from 1 to {limit}.", limit=MAX_STEPS))
            _require_offer(incoming, incoming.caller.options.offers_steps(int(text)))
            return str(int(text))
        case "prompt":
            if not 0 < len(text) <= MAX_PROMPT_CHARS:
                raise Declined(t("Give instructions of 1 to {limit} characters.", limit=MAX_PROMPT_CHARS))
            return text
        case "timezone":
            if not (zones := _matches(await asyncio.to_thread(available_timezones), text.replace(" ", "_"))):
                raise Declined(t("I do not know that time zone. Name one as in Asia/Tokyo."))
            return _one_of(zones, text.replace(" ", "_"))
    return _one_of(fixed[option], text)


def _matches(names: Collection[str], text: str) -> list[str]:
    """By the whole name, or else by its last part."""
    whole = [name for name in names if name.lower() == text.lower()]
    return whole or sorted(n for n in names if n.lower().endswith((f":{text.lower()}", f"/{text.lower()}")))


def _one_of(names: Sequence[str], text: str) -> str:
    if len(found := _matches(names, text)) != 1:
        raise Declined(t("Choose one of: {names}", names=", ".join(found or names) or "default"))
    return found[0]


def _require_offer(incoming: Incoming, offered: bool) -> None:
    if not offered and incoming.caller.role < Role.BOT_ADMIN:
        raise Declined(t("The bot's admins do not offer that here."))


def _store(incoming: Incoming, scope: str, values: dict[str, str | None]) -> None:
    """Also to the caller, so that the reply shows the new state."""
    changes = {f"offer:{option}" if scope == OFFERS else option: value for option, value in values.items()}
    if scope == CHAT:
        pinned = "1" if incoming.caller.role is Role.BOT_ADMIN else None
        changes |= {pin(option): value and pinned for option, value in values.items()}
    chat, field = (incoming.place.chat, "chosen") if scope == CHAT else (choices.DEFAULTS, "defaults")
    incoming.write(*(choices.choose(chat, name, new) for name, new in changes.items()))
    record = incoming.caller.record
    stored: Any = {name: new for name, new in (getattr(record, field) | changes).items() if new is not None}
    incoming.caller = replace(incoming.caller, record=replace(record, **{field: stored}))


FEATURE = Feature(
    commands=[
        Command("timezone", timezone, "Show or set the time zone", "[ZONE]"),
        Command("settings", settings, "Show or change the settings"),
        Command("model", model, "Show or switch the model", "[NAME]"),
        Command("tools", tools, "Show or switch tools", "[on|off NAME]"),
    ],
    buttons=[
        OnPress(r"menu:([cdo]):([\w-]+)", show),
        OnPress(r"write:([cd])", ask_for_prompt),
        OnPress(r"set:([cd]):(\w+):([\w-]+)", choose),
        OnPress(r"set:([cdo]):(tool|source):(\w+)=(on|off)", switch),
        OnPress(r"set:o:model:(\w+)=(on|off)", offer_model, Right.ADMINISTER),
    ],
    intercept=took_prompt,
    keys={"options:CHAT": "a chat's choices, and the language last spoken there; chat 0 has the defaults"},
)
