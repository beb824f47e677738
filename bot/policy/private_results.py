"""In a group, what an operator's tool returns is for the asker and bot admins alone."""

from collections.abc import Sequence
from dataclasses import replace

from agent import answers
from agent.toolsearch import FIND_TOOLS
from agent.transcript import Entry, Question, Reply, Result, Turn, turns
from bot.chat import Audience
from bot.policy.access import Caller, Role
from bot.policy.options import BUILT_IN
from bot.runtime import Runtime

WITHHELD = "[Withheld: only the asker and bot admins see this result.]"


def public_tools(runtime: Runtime) -> frozenset[str]:
    """Any other name counts as an operator's, so a tool that has been removed stays covered.

    The search for tools finds only those that /tools shows to the chat anyway.
    """
    tools = [*runtime.feature_tools.values(), *runtime.toolbox.tools]
    sources = {FIND_TOOLS: BUILT_IN} | {tool.name: tool.source for tool in tools}
    return frozenset(name for name, source in sources.items() if source == BUILT_IN)


def for_the_chat(caller: Caller, entries: Sequence[Entry]) -> list[Entry]:
    """As everyone in the caller's chat may see them."""
    return list(entries) if caller.audience is Audience.ASKER else _withhold(caller.runtime, entries, None)


def for_the_person(caller: Caller, entries: Sequence[Entry]) -> list[Entry]:
    if caller.audience is Audience.ASKER or caller.role is Role.BOT_ADMIN:
        return list(entries)
    return _withhold(caller.runtime, entries, caller.person.id)


def confided(caller: Caller, entries: Sequence[Entry]) -> bool:
    """Whether the caller's question would give the model a result that the chat may not see."""
    pairs = zip(for_the_chat(caller, entries), for_the_person(caller, entries), strict=True)
    return any(isinstance(public, Result) and public != own for public, own in pairs)


def hide_draft(caller: Caller, turn: Turn, reply: Reply) -> Reply:
    """What is only perhaps an answer stays a thought, once it may retell such a result."""
    if caller.audience is Audience.ASKER or reply.purpose != "draft":
        return reply
    public = public_tools(caller.runtime)
    told = any(call.tool not in public for step in turn.steps for call in step.reply.calls)
    return replace(reply, purpose="thought") if told or turn.question.confided else reply


def has_private_chat(caller: Caller) -> bool:
    """Whether there is another chat for their eyes only. Someone who writes as a chat has none."""
    return caller.audience is Audience.GROUP and caller.person.id > 0


def _withhold(runtime: Runtime, entries: Sequence[Entry], reader: int | None) -> list[Entry]:
    """The thoughts that follow such a result go too, since they retell it."""
    public, shown = public_tools(runtime), []
    said = {id(step.reply) for turn in turns(entries) for step in answers.answering(turn)}
    open_calls: set[str] = set()
    own = withheld = False
    for entry in entries:
        match entry:
            case Question():
                own = entry.author_id == reader
                withheld = entry.confided and not own
            case Reply():
                open_calls = {call.id for call in entry.calls if call.tool in public}
                if withheld:
                    thought = entry.problem or (entry.calls and id(entry) not in said)
                    entry = replace(entry, text="" if thought else entry.text, reasoning="", opaque=None)
            case Result() if not (own or entry.call_id in open_calls or entry.status not in ("ok", "failed")):
                entry, withheld = replace(entry, text=WITHHELD, note="", dropped=0), True
        shown.append(entry)
    return shown
