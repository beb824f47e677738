"""/reload, which has every process read the operator's tools again; and news of tools that are left out."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from agent.providers import refused_tools
from agent.toolsources.toolbox import Reloaded
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.errors import SetupError
from bot.feature import Feature, ProcessHooks, Storage, source_notices
from bot.intake.handlers import Command
from bot.intake.incoming import Declined, Incoming
from bot.jobs import Job, dump_job
from bot.language import t
from bot.policy import alerts
from bot.policy.access import Right, Role, identify
from bot.runtime import Runtime, Spawn
from bot.store import changes
from bot.store.queue import Lease, length, push
from bot.view import notices
from bot.view.post import clip, digest

LANE = "reload"  # one, so that no process passes over another's reload for its own
MAX_WAITING = 5
MAX_NAMES = 8
MAX_FAULTS = 6
FAULT_CHARS = 250


@dataclass(frozen=True)
class Reload(Job):
    kind: ClassVar[str] = "reload"

    place: Place
    author: Person
    message_id: int


async def ask(incoming: Incoming, _: str) -> None:
    if await incoming.read(length("chores", LANE)) >= MAX_WAITING:
        raise Declined(t("Several reloads are waiting already."))
    incoming.write(push("chores", LANE, dump_job(Reload(incoming.place, incoming.person, incoming.reply_to))))


async def reload_here(runtime: Runtime) -> Reloaded:
    """Reload this process's tools. The variables are read again, since a new server may need a new key."""
    variables = None
    failed = {}
    try:
        variables = await asyncio.to_thread(runtime.settings.variables_now)
    except SetupError as error:
        failed[".env"] = str(error)
    done = await runtime.toolbox.reload(variables)
    return replace(done, failed=failed | done.failed)


async def reload_everywhere(runtime: Runtime, lease: Lease, job: Reload) -> None:
    caller = await identify(runtime, job.place, job.author)
    if not await caller.may(Right.ADMINISTER):
        await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
        return
    await lease.commit(*changes.announce("tools", but_for=runtime.database))
    done = await reload_here(runtime)
    notes, buttons = source_notices(caller)
    awaiting_sign_in = {f"mcp:{name}" for name, asks in runtime.toolbox.sign_ins().items() if asks}
    faults = {source: fault for source, fault in done.failed.items() if source not in awaiting_sign_in}
    text = "\n".join(filter(None, [*_changes(done, len(runtime.toolbox.tools)), *_faults(faults), notes]))
    await lease.finish(*outbox.say(job.place, text, buttons, job.message_id, droppable=False))


def tell_of_tools_left_out(spawn: Spawn) -> None:
    def hear(news: refused_tools.LeftOut) -> None:
        cause = f"left_out:{digest(f'{news.model} {news.too_many or news.tools}')}"
        spawn(lambda runtime: alerts.alert(runtime, cause, lambda: _left_out(news)))

    refused_tools.listener.set(hear)


def _changes(done: Reloaded, count: int) -> list[str]:
    lines = []
    if done.added:
        lines.append(t("Added: {names}", names=_some(done.added)))
    if done.removed:
        lines.append(t("Removed: {names}", names=_some(done.removed)))
    if done.changed:
        lines.append(t("Changed: {names}", names=_some(done.changed)))
    if not lines:
        lines.append(t("No tool changed."))
    return [t("Reloaded. Tools in all: {count}", count=count), *lines]


def _faults(faults: Mapping[str, str]) -> list[str]:
    lines = ["⚠️ " + clip(f"{source}: {fault}", FAULT_CHARS) for source, fault in faults.items()]
    if len(lines) <= MAX_FAULTS:
        return lines
    more = t("Further faults: {count}. The log names them.", count=len(lines) - MAX_FAULTS)
    return [*lines[:MAX_FAULTS], more]


def _some(names: list[str]) -> str:
    listed = ", ".join(names[:MAX_NAMES])
    return f"{listed} … ({len(names)})" if len(names) > MAX_NAMES else listed


def _left_out(news: refused_tools.LeftOut) -> str:
    values = {"model": news.model, "names": _some(list(news.tools)), "detail": clip(news.detail, FAULT_CHARS)}
    if news.too_many:
        return t("{model} takes no more tools ({detail}), so it is not sent: {names}", **values)
    return t("{model} refuses the schema of a tool ({detail}), so it is not sent: {names}", **values)


FEATURE = Feature(
    commands=[
        Command("reload", ask, "Read tools and skills again", right=Right.ADMINISTER, menu=Role.BOT_ADMIN)
    ],
    jobs={Reload: reload_everywhere},
    storage=Storage(
        keys={
            "changes": "when tools were last reloaded, a model added and a sign-in changed, for all processes"
        }
    ),
    process=ProcessHooks(on_start=tell_of_tools_left_out, on_change={"tools": reload_here}),
)
