"""In a group, what an operator's tool returns is for the asker and bot admins alone. Its form is private."""

from collections.abc import Sequence
from dataclasses import replace

from agent import answers
from agent.form import Draft, Form
from agent.toolsearch import FIND_TOOLS
from agent.transcript import Entry, FormFilled, FormNeeded, Question, Reply, Result, Turn, turns
from bot.chat import Audience
from bot.policy.access import Caller, Role
from bot.policy.options import BUILT_IN
from bot.runtime import Runtime

WITHHELD = "[Withheld: only the asker and bot admins see this result.]"
FORM_WITHHELD = "[Withheld: only the asker sees this form.]"


def public_tools(runtime: Runtime) -> frozenset[str]:
    """Returns the names of the tools whose results everyone in a group may see.

    Any other name counts as an operator's tool, so the results of one that has been removed stay private. The
    search for tools is public, since it finds only what /tools shows to the chat anyway.
    """
    tools = [*runtime.feature_tools.values(), *runtime.toolbox.tools]
    sources = {FIND_TOOLS: BUILT_IN} | {tool.name: tool.source for tool in tools}
    return frozenset(name for name, source in sources.items() if source == BUILT_IN)


def for_the_chat(caller: Caller, entries: Sequence[Entry]) -> list[Entry]:
    """Returns the entries as everyone in the caller's chat may see them."""
    return list(entries) if caller.audience is Audience.ASKER else _withhold(caller.runtime, entries, None)


def for_the_person(caller: Caller, entries: Sequence[Entry]) -> list[Entry]:
    """Returns the entries as the caller may see them in private."""
    if caller.audience is Audience.ASKER:
        return list(entries)
    if caller.role is Role.BOT_ADMIN:
        return _without_others_forms(entries, caller.person.id)
    return _withhold(caller.runtime, entries, caller.person.id)


def confided(caller: Caller, entries: Sequence[Entry]) -> bool:
    """Whether the caller's question would give the model a result that the chat may not see."""
    pairs = zip(for_the_chat(caller, entries), for_the_person(caller, entries), strict=True)
    return any(isinstance(public, Result) and public != own for public, own in pairs)


def hide_draft(caller: Caller, turn: Turn, reply: Reply) -> Reply:
    """Marks a draft of an answer as a thought, if it may retell a private result."""
    if caller.audience is Audience.ASKER or reply.purpose != "draft":
        return reply
    public = public_tools(caller.runtime)
    has_private_result = any(call.tool not in public for step in turn.steps for call in step.reply.calls)
    return replace(reply, purpose="thought") if has_private_result or turn.question.confided else reply


def has_private_chat(caller: Caller) -> bool:
    """Whether a group's caller can be written to in private. One who writes as a chat cannot."""
    return caller.audience is Audience.GROUP and caller.person.id > 0


def _withhold(runtime: Runtime, entries: Sequence[Entry], reader: int | None) -> list[Entry]:
    """Blanks the private results of other people's turns, and the later thoughts, which retell them."""
    public = public_tools(runtime)
    in_an_answer = {id(step.reply) for turn in turns(entries) for step in answers.answering(turn)}
    public_calls: set[str] = set()
    readers_turn = False
    hide_thoughts = False
    shown = []
    for entry in entries:
        match entry:
            case Question():
                readers_turn = entry.author_id == reader
                hide_thoughts = entry.confided and not readers_turn
            case Reply():
                public_calls = {call.id for call in entry.calls if call.tool in public}
                if hide_thoughts:
                    is_thought = entry.problem or (entry.calls and id(entry) not in in_an_answer)
                    entry = replace(entry, text="" if is_thought else entry.text, reasoning="", opaque=None)
            case Result():
                from_the_tool = entry.status in ("ok", "failed")
                if from_the_tool and not readers_turn and entry.call_id not in public_calls:
                    entry = replace(entry, text=WITHHELD, note="", dropped=0)
                    hide_thoughts = True
        shown.append(entry)
    return _without_others_forms(shown, reader)


def _without_others_forms(entries: Sequence[Entry], reader: int | None) -> list[Entry]:
    """Blanks other people's forms and answers. A form's link may sign in whoever opens it."""
    readers_turn = False
    shown = []
    for entry in entries:
        match entry:
            case Question():
                readers_turn = entry.author_id == reader
            case FormNeeded() if not readers_turn:
                entry = replace(entry, form=Form(entry.form.source, FORM_WITHHELD))
            case FormFilled() if not readers_turn:
                entry = replace(entry, draft=Draft(outcome=entry.draft.outcome))
        shown.append(entry)
    return shown
