"""Switching the model, and bot admins' adding and removing of models."""

import asyncio
import re
from dataclasses import dataclass
from typing import ClassVar

from agent.model import ModelError
from bot.chat import MessageRef, Person, Place
from bot.delivery import outbox
from bot.features.settings import scopes, single_options
from bot.features.settings.arguments import first_word, matches, one_of
from bot.features.settings.menus import Menus, show
from bot.features.settings.page_parts import Menu, paged
from bot.features.settings.scopes import DEFAULTS, OFFERS
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import Job, dump_job
from bot.language import t
from bot.markdown.text import Text
from bot.policy import alerts
from bot.policy.access import Caller, Right, Role, identify
from bot.policy.options import added_models
from bot.policy.quota import Account
from bot.policy.spending import Overspent, SpendMeter
from bot.records import dump, load
from bot.runtime import Runtime
from bot.store import changes, choices
from bot.store.choices import ADDED, Rule
from bot.store.ops import Op, Write
from bot.store.queue import Lease, push
from bot.view import notices
from bot.view.card import explanation
from bot.view.post import Button, Post, digest, grid
from bot.wiring import listed_models, providers, servers_of, trial

# A name picks one of the operator's servers, and the rest goes only into a request's body.
NAME = re.compile(r"(?!.*://)[\w@~][\w.:/@+~=-]{0,119}", re.ASCII)
FILTER = r"[A-Za-z0-9_.:/*-]{0,36}"  # it travels in buttons
MAX_ADDED = 50
MAX_LISTED = 2000
LIST_SECONDS = 600


@dataclass(frozen=True)
class _Job(Job):
    place: Place
    author: Person
    scope: str
    menu: int  # the message whose button was pressed, if any

    def reply(self, menu: Menu) -> Write:
        text, buttons = menu
        replaces = MessageRef(self.place.address, self.menu) if self.menu else None
        return outbox.post(self.place, Post(Text(text), buttons, replaces), droppable=False)

    async def admin(self, runtime: Runtime, lease: Lease) -> Caller | None:
        """Return the job's author if they are still a bot admin. Otherwise end the job."""
        caller = await identify(runtime, self.place, self.author)
        if await caller.may(Right.ADMINISTER):
            return caller
        await lease.finish(*outbox.say(self.place, notices.no_longer_allowed()))
        return None


@dataclass(frozen=True)
class AddModel(_Job):
    kind: ClassVar[str] = "addmodel"

    name: str


@dataclass(frozen=True)
class ListModels(_Job):
    kind: ClassVar[str] = "listmodels"

    provider: str
    page: int
    words: str


async def typed(incoming: Incoming, scope: str, text: str) -> None:
    """Act on the text after /model, which is a model's name.

    A bot admin may also give a new name, `remove NAME`, or `provider:` with a pattern for that provider's
    list.
    """
    options = incoming.caller.options
    verb, rest = first_word(text)
    provider, colon, words = text.partition(":")
    if verb == "remove" and rest:
        await incoming.require(Right.ADMINISTER)
        if not matches(options.added_models, rest):
            raise Declined(t("Only a model that was added with /model can be removed."))
        await _remove(incoming, one_of(options.added_models, rest))
    elif incoming.caller.role is Role.BOT_ADMIN and verb not in ("", "default"):
        servers = {name.lower(): name for name in servers_of(incoming.runtime.settings)}
        known = servers.get(provider.lower()) if colon else None
        if known and (not words or "*" in words) and re.fullmatch(FILTER, words):
            _located(incoming, f"{known}:any")
            await _list(incoming, scope, known, 0, words)
            return
        if not matches(options.models, text):
            await _add(incoming, scope, f"{known}:{words.strip()}" if known else text)
            return
        await single_options.change(incoming, scope, "model", text)
    elif text:
        await single_options.change(incoming, scope, "model", text)
    await show(incoming, scope, "model")


def name_of(incoming: Incoming, target: str) -> str:
    return _by_digest(incoming.caller.options.models, target)


async def offer(incoming: Incoming, target: str, state: str) -> None:
    await scopes.store(incoming, OFFERS, {f"model:{name_of(incoming, target)}": state})
    await show(incoming, OFFERS, "model")


async def remove(incoming: Incoming, scope: str, target: str) -> None:
    await _remove(incoming, _by_digest(incoming.caller.options.added_models, target))
    await show(incoming, scope, "model-more")


async def browse(incoming: Incoming, scope: str, target: str, page: str, words: str) -> None:
    provider = _by_digest(list(servers_of(incoming.runtime.settings)), target)
    await _list(incoming, scope, provider, int(page), words)


async def pick(incoming: Incoming, scope: str, provider: str, target: str) -> None:
    provider = _by_digest(list(servers_of(incoming.runtime.settings)), provider)
    listed = await incoming.read(_listed(provider))
    if listed is None:  # the stored list has expired
        await _list(incoming, scope, provider, 0, "")
    else:
        await _add(incoming, scope, f"{provider}:{_by_digest(listed, target)}")


async def try_and_keep(runtime: Runtime, lease: Lease, job: AddModel) -> None:
    caller = await job.admin(runtime, lease)
    if not caller:
        return
    await runtime.prices.load([job.name])
    meter = SpendMeter(Account(caller), lease)
    try:
        async with meter.metering():
            reply = await trial(runtime.models.get(job.name))
    except (ModelError, Overspent) as error:
        text = t("I have not added {name}.", name=job.name)
        await meter.commit_final()
        halt = error.halt if alerts.reads_details(caller) else await alerts.pass_on(caller, error.halt)
        await lease.finish(job.reply((f"{text} {explanation(halt)}", ())))
        return
    await meter.commit_final()
    caller = await identify(runtime, job.place, job.author)  # the trial may have taken minutes
    location = runtime.models.locate(job.name)
    added, caller = scopes.stored(caller, DEFAULTS, {ADDED + job.name: location[1]})
    chosen, caller = scopes.stored(caller, job.scope, scopes.pinned(caller, job.scope, {"model": job.name}))
    lines = [t("{name} answers, so I have added it. Group admins may pick it too.", name=job.name)]
    if not reply.calls:
        lines.append("⚠️ " + t("It did not call the tool that it was asked to."))
    text, buttons = Menus(caller, job.scope).page("model") or ("", ())
    told = job.reply(("\n".join([*lines, text]), buttons))
    await lease.finish(*added, *chosen, *changes.announce("models"), told)


async def fetch_list(runtime: Runtime, lease: Lease, job: ListModels) -> None:
    if not await job.admin(runtime, lease):
        return
    found = await listed_models(runtime.models.client, servers_of(runtime.settings)[job.provider])
    names = sorted({name for name in found or () if NAME.fullmatch(name)})[:MAX_LISTED]
    if not names:
        text = t("{provider} gives no list of models. Write /model {provider}:NAME.", provider=job.provider)
        await lease.finish(job.reply((text, ())))
        return
    keep = ("SET", f"listed_models:{job.provider}", dump(names), "EX", LIST_SECONDS)
    await lease.finish(keep, job.reply(_page(job, names)))


async def learn_added(runtime: Runtime) -> None:
    """Look up the prices and sizes of the added models, so that no question waits for those."""
    (defaults,) = await runtime.database.read(choices.choices([choices.DEFAULTS]))
    names = added_models(runtime.models, defaults)
    if names:
        await asyncio.gather(runtime.prices.load(names), *map(runtime.models.warm, names))


def _by_digest(names: list[str], target: str) -> str:
    for name in names:
        if digest(name) == target:
            return name
    raise stale()


def _located(incoming: Incoming, name: str) -> object:
    """Return where a model is served. Raises Declined if the name is malformed or its provider unknown."""
    if not NAME.fullmatch(name):
        raise Declined(t("That is not a model's name. Write it as in /model provider:name."))
    try:
        return incoming.runtime.models.locate(name)
    except ValueError:
        servers = ", ".join(providers(incoming.runtime.settings))
        text = t("I have no key or address for that provider. I have them for: {names}", names=servers)
        raise Declined(text) from None


async def _add(incoming: Incoming, scope: str, name: str) -> None:
    await scopes.require(incoming, scope, Right.ADMINISTER)
    options = incoming.caller.options
    location = _located(incoming, name)
    same = next(
        (other for other in options.models if incoming.runtime.models.locate(other) == location), None
    )
    if same:
        await single_options.change(incoming, scope, "model", same)
        await show(incoming, scope, "model")
        return
    if len(options.added_models) >= MAX_ADDED:
        raise Declined(t("{limit} models have been added. Remove one first.", limit=MAX_ADDED))
    incoming.reply(t("Trying {name}…", name=name))
    _start(incoming, name, AddModel(incoming.place, incoming.person, scope, _menu(incoming), name))


async def _remove(incoming: Incoming, name: str) -> None:
    """Remove an added model. Chats that had chosen it go back to what the level above has."""
    default: scopes.Changes = {"model": None} if incoming.caller.record.defaults.get("model") == name else {}
    await scopes.store(incoming, DEFAULTS, {ADDED + name: None, **default})
    await scopes.store(incoming, OFFERS, {f"model:{name}": None})


async def _list(incoming: Incoming, scope: str, provider: str, page: int, words: str) -> None:
    """Show a page of a provider's list. A press uses the stored list, and a command fetches it anew."""
    job = ListModels(incoming.place, incoming.person, scope, _menu(incoming), provider, page, words)
    names = await incoming.read(_listed(provider)) if incoming.pressed else None
    if names:
        incoming.reply(*_page(job, names))
    else:
        _start(incoming, f"{provider}:", job)


def _menu(incoming: Incoming) -> int:
    return incoming.message.message_id if incoming.pressed else 0


def _start(incoming: Incoming, subject: str, job: _Job) -> None:
    """Queue the job, unless one for the same subject is at work already."""
    incoming.write(push("chores", f"model:{job.place.key}:{subject}", dump_job(job), cap=1))


def _listed(provider: str) -> Op[list[str] | None]:
    return Op([("GET", f"listed_models:{provider}")], lambda found: found and load(list[str], found))


def _page(job: ListModels, names: list[str]) -> Menu:
    found = list(filter(Rule(f"*{job.words}*").covers, names))
    where = f"{job.scope}:{digest(job.provider)}"
    shown, position, arrows = paged(found, job.page, lambda to: f"models:{where}:{to}:{job.words}")
    lines = [
        f"{job.provider}:{job.words}{position}",
        t("Found: {count}", count=len(found)),
        t("To narrow the list: /model {provider}:*WORD*", provider=job.provider),
    ]
    picks = (Button(name, f"add:{where}:{digest(name)}") for name in shown)
    back = Button("« " + t("Models"), f"menu:{job.scope}:model")
    return "\n".join(lines), (*grid(picks, 1), *grid(arrows, 4), (back,))
