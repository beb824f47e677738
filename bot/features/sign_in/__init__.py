"""A bot admin signs the bot in to an MCP server, from their private chat."""

import asyncio
import json
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

from telegram import Message

from agent.toolsources.sign_in import SignInError
from bot.chat import MessageRef, Person, Place
from bot.delivery import outbox
from bot.feature import Feature, ProcessHooks, Storage
from bot.features.sign_in import pasting
from bot.intake import reading
from bot.intake.handlers import Command, OnPress, UpdateHooks
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import Job, dump_job
from bot.language import in_language, t
from bot.markdown.text import Text
from bot.policy.access import Caller, Right, Role, admin_languages, bot_admins, identify, identify_at
from bot.runtime import Runtime
from bot.store import changes
from bot.store.ops import Write, reply
from bot.store.queue import Lease, push
from bot.view import notices
from bot.view.post import Button, Keyboard, Post, clip, digest, grid

WATCH_SECONDS = 1.0
PASTED_SECONDS = 600
MAX_WAITING = 5
MAX_SERVERS = 40
MAX_NOTICES = 8


@dataclass(frozen=True)
class SignIn(Job):
    """One step of a sign-in or a sign-out.

    A job that fails is set aside and kept, so it holds no pasted address, only the key under which that is
    stored.
    """

    kind: ClassVar[str] = "signin"

    place: Place
    author: Person
    step: Literal["link", "finish", "out"]
    subject: str  # the server, or that key


async def sign_in(incoming: Incoming, name: str) -> None:
    if not incoming.place.private:
        raise Declined(t("Send me that in private."))
    servers = list(incoming.runtime.toolbox.sign_ins())
    asking = _asking(incoming.runtime)
    if name or len(asking) == 1:
        server = _named(incoming, name or asking[0])
        incoming.write(_job(incoming.place, incoming.person, "link", server))
    elif servers:
        offered = (asking or servers)[:MAX_SERVERS]
        incoming.reply(t("Which server?"), grid(map(_button, offered), 1))
    else:
        raise _no_servers()


async def pressed(incoming: Incoming, target: str) -> None:
    servers = {digest(name): name for name in incoming.runtime.toolbox.sign_ins()}
    if target not in servers:
        raise stale()
    await sign_in(incoming, servers[target])


def sign_ins_due(caller: Caller) -> tuple[str, Keyboard]:
    """Tell a bot admin which servers ask for a sign-in. The buttons work only in private."""
    if caller.role is not Role.BOT_ADMIN:
        return "", ()
    servers = _asking(caller.runtime)[:MAX_NOTICES]
    buttons = grid(map(_button, servers), 1) if caller.place.private else ()
    return "\n".join(map(_notice, servers)), buttons


async def sign_out(incoming: Incoming, name: str) -> None:
    incoming.write(_job(incoming.place, incoming.person, "out", _named(incoming, name)))


async def screen(runtime: Runtime, lease: Lease) -> bool:
    """Take a message that holds a sign-in's address. One that only quotes it goes on without it."""
    if not pasting.may_hold_one(runtime, lease.job):
        return False
    update, addresses = await pasting.taken_out(runtime, lease.job)
    lease.job = json.dumps(update)
    raw = update.get("message") or update.get("edited_message")
    if not (addresses and raw):
        return False
    message = Message.de_json(raw, runtime.bot)
    author = reading.author(message) or Person(message.chat_id, "")
    caller = await identify_at(runtime, message.chat_id, reading.topic(message), author)
    deletion = Post(replaces=MessageRef(message.chat_id, message.message_id))
    writes = [outbox.post(caller.place, deletion, droppable=False)]
    if caller.options.admins_chat:
        key = f"sign_in_pasted:{update['update_id']}"
        writes += [
            ("SET", key, addresses[0], "EX", PASTED_SECONDS),
            _job(caller.place, author, "finish", key),
        ]
    elif caller.role >= Role.MEMBER:
        text = t("That address holds a sign-in's secret, so I ignored it. A bot admin sends it in private.")
        writes += outbox.say(caller.place, text)
    await lease.finish(*writes)
    return True


async def work(runtime: Runtime, lease: Lease, job: SignIn) -> None:
    caller = await identify(runtime, job.place, job.author)
    writes: list[Write] = []
    if await caller.may(Right.ADMINISTER):
        try:
            text, writes = await _take_step(runtime, job)
        except SignInError as error:
            text = "⚠️ " + _explained(error)
    else:
        text = notices.no_longer_allowed()
    if job.step == "finish":
        writes = [("DEL", job.subject), *writes]
    await lease.finish(*writes, *outbox.say(job.place, text, droppable=False))


async def _take_step(runtime: Runtime, job: SignIn) -> tuple[str, list[Write]]:
    """Return what to tell the admin, and what to commit. Raises SignInError."""
    person = str(job.author.id)
    if job.step == "link":
        link = await runtime.toolbox.sign_in_link(job.subject, person)
        return f"{_instructions(job.subject)}\n\n{link}", pasting.expect(link)
    if job.step == "out":
        await runtime.toolbox.sign_out(job.subject)
        return t("I have signed out of {server}.", server=job.subject), changes.announce("sign_ins")
    pasted = await runtime.database.read(reply("GET", job.subject))
    if not pasted:
        raise SignInError("expired", "")
    server = await runtime.toolbox.finish_sign_in(pasted, person)
    alerts = [outbox.allow_again(_alert(admin, server)) for admin in await bot_admins(runtime)]
    return _signed_in(runtime, server), [*alerts, *changes.announce("sign_ins")]


async def reconnect(runtime: Runtime) -> None:
    await asyncio.gather(*map(runtime.toolbox.reconnect, runtime.toolbox.sign_ins()))


async def watch(runtime: Runtime) -> None:
    """Tell bot admins when a server begins to ask for a sign-in, once a day at most."""
    told: set[str] = set()
    while runtime.settings.mcp_config:
        await asyncio.sleep(WATCH_SECONDS)
        asking = set(_asking(runtime))
        if asking - told:
            admins = await admin_languages(runtime)
            if not admins:  # the first admin is told later
                continue
            for server in asking - told:
                await runtime.database.run(*(_notify(server, admin, code) for admin, code in admins.items()))
        told = asking


def _asking(runtime: Runtime) -> list[str]:
    """Return the servers that ask for a sign-in at present."""
    return [server for server, asks in runtime.toolbox.sign_ins().items() if asks]


def _notice(server: str) -> str:
    return "🔑 " + t("{server} needs a sign-in. Send me /signin {server} in private.", server=server)


def _button(server: str) -> Button:
    return Button(t("Sign in to {server}", server=clip(server, 40)), f"signin:{digest(server)}")


def _notify(server: str, admin: int, code: str) -> Write:
    post = in_language(code, lambda: Post(Text(_notice(server)), ((_button(server),),)))
    return outbox.post(Place.private_chat(admin), post, droppable=False, once=_alert(admin, server))


def _alert(admin: int, server: str) -> str:
    return f"sign_in:{admin}:{digest(server)}"


def _job(place: Place, author: Person, step: Literal["link", "finish", "out"], subject: str) -> Write:
    job = dump_job(SignIn(place, author, step, subject))
    return push("chores", f"sign_in:{author.id}", job, cap=0 if step == "finish" else MAX_WAITING)


def _no_servers() -> Declined:
    return Declined(t("No MCP server here takes a sign-in."))


def _named(incoming: Incoming, name: str) -> str:
    servers = list(incoming.runtime.toolbox.sign_ins())
    if not servers:
        raise _no_servers()
    alike = [server for server in servers if name.lower() in (server.lower(), f"mcp:{server.lower()}")]
    if not alike:
        raise Declined(t("Choose one of: {names}", names=", ".join(servers[:MAX_SERVERS])))
    return name if name in alike else alike[0]


def _instructions(server: str) -> str:
    return t(
        "To sign in to {server}, open this link within 30 minutes and consent. Your browser will end on a "
        "page that does not load. Copy that page's whole address, and send it to me here.",
        server=server,
    )


def _signed_in(runtime: Runtime, server: str) -> str:
    count = sum(tool.source == f"mcp:{server}" for tool in runtime.toolbox.tools)
    text = t("Signed in to {server}. Its tools: {count}. /tools switches them.", server=server, count=count)
    problem = runtime.toolbox.status().get(f"mcp:{server}")
    return f"{text}\n⚠️ {clip(problem, 500)}" if problem else text


def _explained(error: SignInError) -> str:
    match error.reason:
        case "expired":
            return t("That sign-in has expired, or was used already. /signin starts a new one.")
        case "other_person":
            return t("Someone else began that sign-in. /signin starts one of your own.")
        case "denied":
            return t("The sign-in was declined. /signin starts a new one.")
    return t("The sign-in failed: {detail}", detail=error)


# They are in no menu, since the notice that calls for one names it.
_admin_command = partial(Command, right=Right.ADMINISTER, menu=None)
FEATURE = Feature(
    commands=[
        _admin_command("signin", sign_in, "Sign in to an MCP server", "[NAME]"),
        _admin_command("signout", sign_out, "Sign out of an MCP server", "[NAME]"),
    ],
    buttons=[OnPress(r"signin:(\w+)", pressed, Right.ADMINISTER)],
    jobs={SignIn: work},
    source_notice=sign_ins_due,
    storage=Storage(
        keys={
            "oauth:KEY": "an MCP server's tokens and client, or a sign-in under way",
            "oauth_swap:NONCE": "marks a write of tokens as done, in case it is sent again; 5 minutes",
            "sign_in_pasted:UPDATE": "the address at which a sign-in ended, until it is used; 10 minutes",
            pasting.REDIRECTS: "where the MCP servers' sign-ins end",
        }
    ),
    updates=UpdateHooks(screen=screen, redact=pasting.without_any),
    process=ProcessHooks(on_start=lambda spawn: spawn(watch), on_change={"sign_ins": reconnect}),
)
