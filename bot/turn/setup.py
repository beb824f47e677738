"""The agent as one chat has it."""

from collections.abc import Sequence

from agent import Agent, Tool
from agent.tools.document import read_document
from bot.access import Role, Visitor
from bot.options import BUILT_IN
from bot.store.notes import Memory
from bot.tools import memory
from bot.tools.chat_log import read_chat_log
from bot.tools.reminders import set_reminder
from bot.tools.scope import Scope

IN_A_GROUP = "You are in a group chat. Each question starts with its author's name."
SCHEDULED = "This question was scheduled earlier and is due now. Answer it; do not schedule it again."


async def agent_for(
    scope: Scope, memories: Sequence[Memory] = (), scheduled: bool = False, has_files: bool = False
) -> Agent:
    visitor = scope.visitor
    runtime, options = visitor.runtime, visitor.options
    model = runtime.models.get(options.model)
    tools = [tool for tool in options.tools if _usable(tool, visitor, scheduled)]
    tools += [read_chat_log] * options.listening + [read_document] * has_files
    instructions = [
        runtime.settings.system_prompt,
        "" if visitor.place.private else IN_A_GROUP,
        options.prompt,
        memory.briefing(memories, await model.context_tokens() // 8) if memories else "",
        SCHEDULED if scheduled else "",
    ]
    return Agent(
        model,
        tools,
        "\n".join(filter(None, instructions)),
        options.steps,
        runtime.settings.window_tokens,
        options.timezone,
        visitor.language,
        scope,
        max_seconds=runtime.settings.max_run_seconds,
        instructions_trust=memory.trust_for(visitor.person, memories),
    )


def _usable(tool: Tool, visitor: Visitor, scheduled: bool) -> bool:
    if tool.source == BUILT_IN:
        return not (scheduled and tool.name == set_reminder.name)
    # Only a bot admin may approve its calls, and there is none in someone else's private chat.
    return not (tool.approval is True and visitor.place.private and visitor.role < Role.BOT_ADMIN)
