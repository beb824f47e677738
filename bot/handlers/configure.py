"""Changing a chat's options, the defaults for all chats, and what group admins are offered."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from zoneinfo import available_timezones

from agent import Tool
from bot.access import Right, Role
from bot.delivery import outbox
from bot.handlers import menus, reading
from bot.handlers.incoming import Declined, Incoming, stale
from bot.handlers.menus import CHAT, DEFAULTS, OFFERS, Menus, digest
from bot.language import LANGUAGES, language, t
from bot.options import MAX_PROMPT_CHARS, THINKING, pin
from bot.store import chats, notes

MAX_STEPS = 100


async def settings(incoming: Incoming, text: str) -> None:
    """Bare, the menu. Otherwise `[default] OPTION VALUE`."""
    words = text.split(maxsplit=1)
    scope = DEFAULTS if words and words[0].lower() in ("default", "defaults") else CHAT
    option, value = [*(" ".join(words[1:]).split(maxsplit=1) if scope == DEFAULTS else words), "", ""][:2]
    if option:
        await _change(incoming, scope, option.lower(), value)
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
    state, *names = text.replace(",", " ").split() or [""]
    if state.lower() not in ("on", "off") or not names:
        raise Declined(t("Write /tools on NAME or /tools off NAME."))
    known = {tool.name.lower(): tool for tool in Menus(incoming.visitor, CHAT).tools}
    if unknown := [name for name in names if name.lower() not in known]:
        raise Declined(t("There is no tool called {name}. /tools lists them.", name=unknown[0][:64]))
    chosen = [known[name.lower()] for name in names]
    await _switch(incoming, CHAT, chosen, state.lower())
    await show(incoming, CHAT, Menus(incoming.visitor, CHAT).page_of(chosen[0]))


async def timezone(incoming: Incoming, name: str) -> None:
    if name:
        await _change(incoming, CHAT, "timezone", name)
    zone = incoming.visitor.options.timezone
    incoming.reply(t("The time zone here is {zone}. To change it: /timezone Europe/Oslo", zone=zone))


async def listen(incoming: Incoming, state: str) -> None:
    if incoming.place.private:
        raise Declined(t("/listen is for groups."))
    if state:
        await _change(incoming, CHAT, "listen", state)
    await show(incoming, CHAT, "listen")


async def show(incoming: Incoming, scope: str, page: str) -> None:
    await incoming.require(Right.ASK if scope == CHAT else Right.ADMINISTER)
    if not (menu := Menus(incoming.visitor, scope).page(page)):
        raise stale()
    incoming.reply(*menu)


async def press(incoming: Incoming, scope: str, option: str, value: str) -> None:
    """A button names the value that it sets, so a second press changes nothing more."""
    page, view = option, Menus(incoming.visitor, scope)
    names = {digest(name): name for name in incoming.runtime.settings.model_names}
    target, _, state = value.partition("=")
    if option in ("tool", "source"):
        chosen = [x for x in view.tools if digest(x.name if option == "tool" else x.source) == target]
        if not chosen or state not in ("on", "off"):
            raise stale()
        await _switch(incoming, scope, chosen, state)
        page = view.page_of(chosen[0])
    elif option == "model" and (target not in names or (scope == OFFERS and state not in ("on", "off"))):
        raise stale()
    elif option == "model" and scope == OFFERS:
        await incoming.require(Right.ADMINISTER)
        _store(incoming, scope, f"model:{names[target]}", state)
    elif (option, value) == ("prompt", "write") and scope != OFFERS:
        await incoming.require(Right.CONFIGURE if scope == CHAT else Right.ADMINISTER)
        incoming.prompt(menus.prompt_request(scope))
        return
    else:
        await _change(incoming, scope, option, names[target] if option == "model" else value)
    await show(incoming, scope, page)


async def took_prompt(incoming: Incoming, text: str) -> bool:
    """Whether this message answers the bot's request for instructions, which it has now set."""
    target = reading.replied(incoming.message)
    for scope in (CHAT, DEFAULTS):
        asked = target and target.text == menus.prompt_request(scope)
        if asked and reading.written_by(target, incoming.runtime.bot.bot):
            await _change(incoming, scope, "prompt", text)
            await show(incoming, scope, "prompt")
            return True
    return False


async def _switch(incoming: Incoming, scope: str, chosen: Sequence[Tool], state: str) -> None:
    await incoming.require(Right.CONFIGURE if scope == CHAT else Right.ADMINISTER)
    _require_offer(incoming, all(map(incoming.visitor.options.offers_tool, chosen)))
    for tool in chosen:
        _store(incoming, scope, f"tool:{tool.name}", state)


async def _change(incoming: Incoming, scope: str, option: str, text: str) -> None:
    local = Right.OWN_CHAT if option in ("timezone", "language") else Right.CONFIGURE
    await incoming.require(local if scope == CHAT else Right.ADMINISTER)
    if scope == OFFERS or (option == "listen" and (scope != CHAT or incoming.place.private)):
        raise stale()
    was_listening = incoming.visitor.options.listening
    value = None if text.lower() in ("default", "auto") else _checked(incoming, option, text)
    if option not in ("model", "steps", "thinking", "prompt", "timezone", "language", "listen"):
        raise Declined(t("Write /settings alone for the menu, or as in /settings steps 5."))
    _store(incoming, scope, option, value)
    language.set(incoming.visitor.language)
    if was_listening and not incoming.visitor.options.listening:
        incoming.write(notes.erase_heard(incoming.place))
    elif incoming.visitor.options.listening and not was_listening:
        news = t(
            "👂 From now on I keep this group's last {count} messages for up to two days, so that I can "
            "answer questions about them. An admin can end this, and delete them, with /listen off.",
            count=notes.MAX_HEARD,
        )
        incoming.write(*outbox.say(incoming.place, news, droppable=False))


def _checked(incoming: Incoming, option: str, text: str) -> str:
    options = incoming.visitor.options
    match option:
        case "model":
            name = _one_of(incoming.runtime.settings.model_names, text, ":")
            _require_offer(incoming, options.offers_model(name))
            return name
        case "steps":
            if not (text.isdecimal() and len(text) < 4 and 1 <= int(text) <= MAX_STEPS):
                raise Declined(t("Give a number from 1 to {limit}.", limit=MAX_STEPS))
            _require_offer(incoming, options.offers_steps(int(text)))
            return str(int(text))
        case "prompt" if not 0 < len(text) <= MAX_PROMPT_CHARS:
            raise Declined(t("Give instructions of 1 to {limit} characters.", limit=MAX_PROMPT_CHARS))
        case "timezone":
            if not (zone := _match(sorted(available_timezones()), text.replace(" ", "_"), "/")):
                raise Declined(t("I do not know that time zone. Name one as in Asia/Tokyo."))
            return zone
        case "thinking":
            return _one_of(THINKING, text)
        case "language":
            return _one_of(list(LANGUAGES), text)
        case "listen":
            return _one_of(("on", "off"), text)
    return text


def _match(names: Sequence[str], text: str, separator: str) -> str | None:
    """By the whole name, or by its end if that fits just one."""
    found = [name for name in names if name.lower() == text.lower()]
    found = found or [name for name in names if name.lower().endswith(separator + text.lower())]
    return found[0] if len(found) == 1 else None


def _one_of(names: Sequence[str], text: str, separator: str = " ") -> str:
    if not (name := _match(names, text, separator)):
        raise Declined(t("Choose one of: {names}", names=", ".join(names)))
    return name


def _require_offer(incoming: Incoming, offered: bool) -> None:
    if not offered and incoming.visitor.role < Role.BOT_ADMIN:
        raise Declined(t("The bot's admins do not offer that here."))


def _store(incoming: Incoming, scope: str, option: str, value: str | None) -> None:
    """Also to the visitor, so that the reply shows the new state."""
    changes = {f"offer:{option}" if scope == OFFERS else option: value}
    if scope == CHAT:
        changes[pin(option)] = "1" if value and incoming.visitor.role is Role.BOT_ADMIN else None
    chat, field = (incoming.place.chat, "chosen") if scope == CHAT else (chats.DEFAULTS, "defaults")
    incoming.write(*(chats.choose(chat, name, new) for name, new in changes.items()))
    standing = incoming.visitor.standing
    stored: Any = {name: new for name, new in (getattr(standing, field) | changes).items() if new is not None}
    incoming.visitor = replace(incoming.visitor, standing=replace(standing, **{field: stored}))
