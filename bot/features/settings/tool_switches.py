"""Switching tools by name, by pattern and by source. However many it covers, a pattern is one rule."""

from collections.abc import Sequence

from agent import Tool
from bot.features.settings import scopes
from bot.features.settings.arguments import first_word
from bot.features.settings.menus import searched, show
from bot.features.settings.scopes import Changes
from bot.features.settings.tool_pages import ToolPages, how_to_switch, is_pattern
from bot.intake.incoming import Declined, Incoming, stale
from bot.language import t
from bot.policy.access import Right
from bot.policy.options import switchable
from bot.store.choices import SOURCE, TOOL, Rule, dump_rules, pin, rules
from bot.view.post import clip, digest

MAX_RULES = 20  # for one source
MAX_QUERY_CHARS = 64


async def typed(incoming: Incoming, scope: str, text: str) -> None:
    """Act on the text after /tools: `on|off NAME...`, `default`, or words to search for."""
    text = text.replace(",", " ")
    state, names = first_word(text)
    if state in ("on", "off"):
        await _switch_named(incoming, scope, names.split(), state == "on")
    elif state == "default" and not names:
        await scopes.require(incoming, scope, Right.CONFIGURE)
        await scopes.store(incoming, scope, dropped(ToolPages(incoming.caller, scope)))
        await show(incoming, scope, "tools")
    else:
        query = clip(names if state in ("find", "search") and names else text, MAX_QUERY_CHARS)
        await show(incoming, scope, "tools-found-0" if query else "tools", query)


async def pressed(incoming: Incoming, scope: str, kind: str, target: str, state: str) -> None:
    """Switch one tool, or those of one source that this person may switch."""
    await scopes.require(incoming, scope, Right.CONFIGURE)
    view = ToolPages(incoming.caller, scope, searched(incoming))
    if kind == "tool":
        named = [tool for tool in view.tools if digest(tool.name) == target]
        pattern = ""
    else:
        sources = {digest(source): source for source in {tool.source for tool in view.tools}}
        named = [tool for tool in view.tools if tool.source == sources.get(target)]
        pattern = "*"
    if not named:
        raise stale()
    await _switch(incoming, scope, named, pattern, state == "on")
    await _show_at(incoming, scope, next(filter(view.may_switch, named)), view.query)


def dropped(view: ToolPages) -> Changes:
    """Return the changes that undo a level's choices of tools.

    A bot admin's choices stay, if this person could not switch those tools.
    """
    level = scopes.level(view.caller, view.scope)
    switchable_keys: dict[str, bool] = {}  # a source is switchable only if all its tools are
    for tool in switchable(view.caller.runtime):
        may = view.may_switch(tool)
        switchable_keys[TOOL + tool.name] = may
        switchable_keys[SOURCE + tool.source] = may and switchable_keys.get(SOURCE + tool.source, True)
    changes: Changes = {}
    for key, stored in level.items():
        may = view.admin or switchable_keys.get(key, False)
        if key.startswith(TOOL) and (may or pin(key) not in level):
            changes |= {key: None, pin(key): None}
        elif key.startswith(SOURCE):
            changes[key] = dump_rules([rule for rule in rules(stored) if rule.pinned and not may])
    return changes


async def _switch_named(incoming: Incoming, scope: str, words: list[str], on: bool) -> None:
    await scopes.require(incoming, scope, Right.CONFIGURE)
    if not words:
        raise Declined(how_to_switch())
    if sum(map(is_pattern, words)) > MAX_RULES:
        raise Declined(t("Give up to {limit} patterns at a time.", limit=MAX_RULES))
    view = ToolPages(incoming.caller, scope)
    by_name = {tool.name.lower(): tool for tool in view.tools}
    wanted = [_meant(view, by_name, word) for word in dict.fromkeys(words)]
    for named, pattern in wanted:
        await _switch(incoming, scope, named, pattern, on)
    first_tools, _ = wanted[0]
    query = words[0] if is_pattern(words[0]) else ""
    await _show_at(incoming, scope, first_tools[0], query)


def _meant(view: ToolPages, by_name: dict[str, Tool], word: str) -> tuple[list[Tool], str]:
    """Return the tools that a name, a pattern or a source means, and the pattern of the rule for them.

    The pattern is empty for one tool's name, which needs no rule.
    """
    word = word.lower()
    if word in by_name:
        return [by_name[word]], ""
    if is_pattern(word) and len(word) <= MAX_QUERY_CHARS:
        found = [tool for tool in view.tools if Rule(word).covers(tool.name)]
        pattern = word
    else:
        found = [tool for tool in view.tools if word in _names_of(tool.source)]
        pattern = "*"
    if not found:
        raise Declined(t("There is no tool called {name}. /tools lists them.", name=word[:MAX_QUERY_CHARS]))
    return found, pattern


def _names_of(source: str) -> tuple[str, str]:
    """A source such as `mcp:shop` may also be called `shop`."""
    return source.lower(), source.lower().partition(":")[2]


async def _switch(incoming: Incoming, scope: str, named: Sequence[Tool], pattern: str, on: bool) -> None:
    view = ToolPages(incoming.caller, scope)
    chosen = [tool for tool in named if view.may_switch(tool)]
    scopes.require_offer(incoming, bool(chosen))
    keys = [TOOL + tool.name for tool in chosen]
    if pattern:
        # A tool's own switch would beat the rule, so it is dropped.
        changes = scopes.pinned(view.caller, scope, dict.fromkeys(keys))
        changes |= _with_rule(view, chosen, Rule(pattern, on, view.admin))
    else:
        changes = scopes.pinned(view.caller, scope, dict.fromkeys(keys, "on" if on else "off"))
    await scopes.store(incoming, scope, changes)


def _with_rule(view: ToolPages, tools: Sequence[Tool], new: Rule) -> Changes:
    """Return the changes that add a rule to each source of these tools."""
    level = scopes.level(view.caller, view.scope)
    changes: Changes = {}
    for key in {SOURCE + tool.source for tool in tools}:
        kept = [old for old in rules(level.get(key)) if not new.replaces(old)]
        if len(kept) >= MAX_RULES and new.pattern != "*":
            raise Declined(t("That source has too many patterns here. Switch all its tools on or off first."))
        changes[key] = dump_rules([*kept, new])
    return changes


async def _show_at(incoming: Incoming, scope: str, tool: Tool, query: str) -> None:
    await show(incoming, scope, ToolPages(incoming.caller, scope, query).page_of(tool), query)
