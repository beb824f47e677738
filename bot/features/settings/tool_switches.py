"""Switching tools by name, by pattern and by source. However many it covers, a pattern is one rule."""

from collections.abc import Sequence

from agent import Tool
from bot.features.settings import scopes
from bot.features.settings.arguments import first_word
from bot.features.settings.menus import searched, show
from bot.features.settings.page_parts import digest
from bot.features.settings.scopes import Changes
from bot.features.settings.tool_pages import ToolPages, how_to_switch, is_pattern
from bot.intake.incoming import Declined, Incoming, stale
from bot.language import t
from bot.policy.access import Right
from bot.policy.options import switchable
from bot.store.choices import SOURCE, TOOL, Rule, dump_rules, pin, rules
from bot.view.post import clip

MAX_RULES = 20  # for one source
MAX_QUERY_CHARS = 64


async def typed(incoming: Incoming, scope: str, text: str) -> None:
    """`on|off NAME...`, `default`, or words to search for."""
    state, names = first_word(text := text.replace(",", " "))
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
    """One tool, or those of one source that this person may switch."""
    await scopes.require(incoming, scope, Right.CONFIGURE)
    view = ToolPages(incoming.caller, scope, searched(incoming))
    names = {tool.name if kind == "tool" else tool.source for tool in view.tools}
    name = next((name for name in names if digest(name) == target), None)
    if not (named := [x for x in view.tools if name == (x.name if kind == "tool" else x.source)]):
        raise stale()
    await _switch(incoming, scope, named, "" if kind == "tool" else "*", state == "on")
    await _show_at(incoming, scope, next(filter(view.may_switch, named)), view.query)


def dropped(view: ToolPages) -> Changes:
    """What undoes a level's choices of tools. A bot admin's stay, where this person could not switch them."""
    level, free = scopes.level(view.caller, view.scope), dict[str, bool]()
    for tool in switchable(view.caller.runtime):
        free[TOOL + tool.name] = may = view.may_switch(tool)
        free[SOURCE + tool.source] = may and free.get(SOURCE + tool.source, True)
    changes: Changes = {}
    for key, stored in level.items():
        may = view.admin or free.get(key, False)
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
    await _show_at(incoming, scope, wanted[0][0][0], words[0] if is_pattern(words[0]) else "")


def _meant(view: ToolPages, by_name: dict[str, Tool], word: str) -> tuple[list[Tool], str]:
    """The tools, and the pattern that stands for them in their sources, unless it is one tool's name."""
    if tool := by_name.get(word := word.lower()):
        return [tool], ""
    if is_pattern(word) and len(word) <= MAX_QUERY_CHARS:
        found = [tool for tool in view.tools if Rule(word).covers(tool.name)], word
    else:
        found = [x for x in view.tools if word in (x.source.lower(), x.source.lower().partition(":")[2])], "*"
    if not found[0]:
        raise Declined(t("There is no tool called {name}. /tools lists them.", name=word[:64]))
    return found


async def _switch(incoming: Incoming, scope: str, named: Sequence[Tool], pattern: str, on: bool) -> None:
    view, level = ToolPages(incoming.caller, scope), scopes.level(incoming.caller, scope)
    scopes.require_offer(incoming, bool(chosen := list(filter(view.may_switch, named))))
    state = None if pattern else ("on" if on else "off")  # a tool's own switch would beat the rule
    changes = scopes.pinned(view.caller, scope, {TOOL + tool.name: state for tool in chosen})
    for key in {SOURCE + tool.source for tool in chosen if pattern}:
        new = Rule(pattern, on, view.admin)
        kept = [old for old in rules(level.get(key)) if not new.replaces(old)]
        if len(kept) >= MAX_RULES and pattern != "*":
            raise Declined(t("That source has too many patterns here. Switch all its tools on or off first."))
        changes[key] = dump_rules([*kept, new])
    await scopes.store(incoming, scope, changes)


async def _show_at(incoming: Incoming, scope: str, tool: Tool, query: str) -> None:
    await show(incoming, scope, ToolPages(incoming.caller, scope, query).page_of(tool), query)
