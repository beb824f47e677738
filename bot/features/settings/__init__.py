"""Changing a topic's or a chat's options, the defaults for all chats, and what group admins are offered."""

from functools import partial
from pathlib import Path

from bot.feature import Feature, ProcessHooks, Storage, Switch
from bot.features.settings import menus, models, scopes, single_options, tool_switches
from bot.features.settings.arguments import first_word
from bot.features.settings.menus import show
from bot.features.settings.scopes import CHAT, DEFAULTS, OF_A_TOPIC, OFFERS, TOPIC
from bot.features.settings.tool_pages import ToolPages
from bot.intake import reading
from bot.intake.handlers import Command, OnPress, UpdateHooks
from bot.intake.incoming import Incoming
from bot.language import t
from bot.policy.access import Right, Role

__all__ = ["FEATURE", "switch_command"]

SCOPE_WORDS = {"group": CHAT, "chat": CHAT, "default": DEFAULTS, "defaults": DEFAULTS, "offers": OFFERS}


async def settings(incoming: Incoming, text: str) -> None:
    """Show the menu, or act on `[group|default|offers] OPTION VALUE`."""
    option, value = first_word(text)
    if option in SCOPE_WORDS:
        scope = SCOPE_WORDS[option]
        option, value = first_word(value)
    else:
        scope = await scopes.here(incoming)
    if option == "tools":
        await tool_switches.typed(incoming, scope, value)
    elif option and scope == OFFERS:
        raise single_options.how_to_type()
    elif option == "model":
        await models.typed(incoming, scope, value)
    elif option:
        await single_options.change(incoming, scope, option, value)
        await show(incoming, scopes.scope_of(option, scope), "home")
    else:
        await show(incoming, scope, "home")


async def model(incoming: Incoming, text: str) -> None:
    await models.typed(incoming, await scopes.here(incoming), text)


async def switch_tools(incoming: Incoming, text: str) -> None:
    await tool_switches.typed(incoming, await scopes.here(incoming), text)


async def timezone(incoming: Incoming, name: str) -> None:
    if name:
        await single_options.change(incoming, CHAT, "timezone", name)
    zone = incoming.caller.options.timezone
    incoming.reply(t("The time zone here is {zone}. To change it: /timezone Europe/Oslo", zone=zone))


def switch_command(switch: Switch, description: str) -> Command:
    """Make the command by which another feature shows and changes its switch."""

    async def handle(incoming: Incoming, state: str) -> None:
        only_for_groups = switch.refusal and incoming.place.private
        unavailable = only_for_groups or not switch.when(incoming.runtime.settings)
        if state or unavailable:  # the attempt to change it says why it is unavailable
            await single_options.change(incoming, CHAT, switch.name, state)
        await show(incoming, CHAT, switch.name)

    return Command(switch.name, handle, description, "[on|off]")


async def choose(incoming: Incoming, scope: str, option: str, value: str) -> None:
    """Set the value that a button names. A second press therefore changes nothing more."""
    if option == "model":
        value = models.name_of(incoming, value)
    await single_options.change(incoming, scope, option, value)
    await show(incoming, scope, option)


async def reset(incoming: Incoming, page: str) -> None:
    """Let a topic go back to what its chat has, in one option or in all."""
    await scopes.require(incoming, TOPIC, Right.CONFIGURE)
    options = OF_A_TOPIC if page == "home" else [page]
    changes = scopes.pinned(incoming.caller, TOPIC, dict.fromkeys(options))
    if "tools" in options:
        changes |= tool_switches.dropped(ToolPages(incoming.caller, TOPIC))
    await scopes.store(incoming, TOPIC, changes)
    await show(incoming, TOPIC, page)


async def ask_for_prompt(incoming: Incoming, scope: str) -> None:
    await scopes.require(incoming, scope, Right.CONFIGURE)
    incoming.prompt(menus.prompt_request(scope))


async def took_prompt(incoming: Incoming) -> bool:
    """Whether this message answers the bot's request for instructions, which it has now set."""
    if incoming.caller.role < Role.MEMBER or incoming.command is not None:
        return False
    for scope in (TOPIC, CHAT, DEFAULTS):
        if reading.answers(incoming.message, incoming.runtime.bot.bot, partial(menus.prompt_request, scope)):
            await choose(incoming, scope, "prompt", incoming.text)
            return True
    return False


FEATURE = Feature(
    commands=[
        Command("timezone", timezone, "Show or set the time zone", "[ZONE]"),
        Command("settings", settings, "Show or change the settings"),
        Command("model", model, "Show or switch the model", "[NAME]"),
        Command("tools", switch_tools, "Show or switch tools", "[on|off NAME]"),
    ],
    buttons=[
        OnPress(r"menu:([tcdo]):([\w-]+)", show),
        OnPress(r"write:([tcd])", ask_for_prompt),
        OnPress(r"set:([tcd]):(\w+):([\w-]+)", choose),
        OnPress(r"set:([tcdo]):(tool|source):(\w+)=(on|off)", tool_switches.pressed),
        OnPress(rf"reset:(home|{'|'.join(OF_A_TOPIC)})", reset),
        OnPress(r"set:o:model:(\w+)=(on|off)", models.offer, Right.ADMINISTER),
        OnPress(rf"models:([tcd]):(\w+):([0-9]+):({models.FILTER})", models.browse, Right.ADMINISTER),
        OnPress(r"add:([tcd]):(\w+):(\w+)", models.pick, Right.ADMINISTER),
        OnPress(r"unadd:([tcd]):(\w+)", models.remove, Right.ADMINISTER),
    ],
    jobs={models.AddModel: models.try_and_keep, models.ListModels: models.fetch_list},
    storage=Storage(
        keys={
            "options:CHAT": "a chat's choices, and the language last spoken there; chat 0 has the defaults, "
            f"the offers and up to {models.MAX_ADDED} added models",
            "topic_options:CHAT": f"the choices of up to {scopes.MAX_TOPICS} of a chat's topics",
            "topic_opened:CONV": "that a private chat's topic has just been opened with no name; a minute",
            "listed_models:PROVIDER": f"up to {models.MAX_LISTED:,} names from a provider's list; 10 minutes",
        },
        lua=[Path(__file__).with_name("topics.lua")],
        erase=scopes.erase,
    ),
    updates=UpdateHooks(intercept=took_prompt, on_update={"message": scopes.note_new_topic}),
    process=ProcessHooks(
        on_start=lambda spawn: spawn(models.learn_added), on_change={"models": models.learn_added}
    ),
)
