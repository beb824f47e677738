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
from bot.features.settings import digest, sign_in_button, sign_in_note
from bot.features.sign_in import pasting
from bot.intake import reading
from bot.intake.handlers import Command, OnPress, UpdateHooks
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import Job, dump_job
from bot.language import in_language, t
from bot.markdown.text import Text
from bot.policy.access import Right, Role, admin_languages, bot_admins, identify, identify_at
from bot.runtime import Runtime
from bot.store import changes
from bot.store.ops import Write, reply
from bot.store.queue import Lease, forget_once, push
from bot.view import notices
from bot.view.post import Post, clip, grid

WATCH_SECONDS = 1.0
PASTED_SECONDS = 600
MAX_WAITING = 5
MAX_SERVERS = 40


@dataclass(frozen=True)
class SignIn(Job):
    """A job that is set aside is kept, so this one only names the key that holds what was pasted."""

    kind: ClassVar[str] = "signin"

    place: Place
    author: Person
    step: Literal["link", "finish", "out"]
    subject: str  # the server, or that key


async def sign_in(incoming: Incoming, name: str) -> None:
    if not incoming.place.private:
        raise Declined(t("Send me that in private."))
    servers = incoming.runtime.toolbox.sign_ins()
    asking = [server for server, asks in servers.items() if asks]
    if name or len(asking) == 1:
        incoming.write(_job(incoming.place, incoming.person, "link", _named(incoming, name or asking[0])))
    elif servers:
        incoming.reply(t("Which server?"), grid(map(sign_in_button, (asking or [*servers])[:MAX_SERVERS]), 1))
    else:
        raise _no_servers()


async def pressed(incoming: Incoming, target: str) -> None:
    if not (found := [name for name in incoming.runtime.toolbox.sign_ins() if digest(name) == target]):
        raise stale()
    await sign_in(incoming, found[0])


async def sign_out(incoming: Incoming, name: str) -> None:
    incoming.write(_job(incoming.place, incoming.person, "out", _named(incoming, name)))


async def screen(runtime: Runtime, lease: Lease) -> bool:
    """Takes a message that holds the address. Whatever only quotes it goes on without it."""
    if not pasting.may_hold_one(runtime, lease.job):
        return False
    update, addresses = await pasting.taken_out(runtime, lease.job)
    lease.job = json.dumps(update)
    if not addresses or not (raw := update.get("message") or update.get("edited_message")):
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
    toolbox, person, writes = runtime.toolbox, str(job.author.id), list[Write]()
    if job.step == "finish":
        writes.append(("DEL", job.subject))
    try:
        if not await (await identify(runtime, job.place, job.author)).may(Right.ADMINISTER):
            text = notices.no_longer_allowed()
        elif job.step == "link":
            link = await toolbox.sign_in_link(job.subject, person)
            text, writes = f"{_instructions(job.subject)}\n\n{link}", pasting.expect(link)
        elif job.step == "finish":
            if not (pasted := await runtime.database.read(reply("GET", job.subject))):
                raise SignInError("expired", "")
            server = await toolbox.finish_sign_in(pasted, person)
            writes += [forget_once(_alert(admin, server)) for admin in await bot_admins(runtime)]
            text = _signed_in(runtime, server)
            writes += changes.announce("sign_ins")
        else:
            await toolbox.sign_out(job.subject)
            text, writes = (
                t("I have signed out of {server}.", server=job.subject),
                changes.announce("sign_ins"),
            )
    except SignInError as error:
        text = "⚠️ " + _explained(error)
    await lease.finish(*writes, *outbox.say(job.place, text, droppable=False))


async def reconnect(runtime: Runtime) -> None:
    await asyncio.gather(*map(runtime.toolbox.reconnect, runtime.toolbox.sign_ins()))


async def watch(runtime: Runtime) -> None:
    """Tells bot admins when a server begins to ask for a sign-in, once a day at most."""
    told = set[str]()
    while runtime.settings.mcp_config:
        await asyncio.sleep(WATCH_SECONDS)
        asking = {server for server, asks in runtime.toolbox.sign_ins().items() if asks}
        if asking - told and not (admins := await admin_languages(runtime)):
            continue
        for server in asking - told:
            await runtime.database.run(*(_asking(server, admin, code) for admin, code in admins.items()))
        told = asking


def _asking(server: str, admin: int, code: str) -> Write:
    post = in_language(code, lambda: Post(Text(sign_in_note(server)), ((sign_in_button(server),),)))
    return outbox.post(Place.private_chat(admin), post, droppable=False, once=_alert(admin, server))


def _alert(admin: int, server: str) -> str:
    return f"sign_in:{admin}:{digest(server)}"


def _job(place: Place, author: Person, step: Literal["link", "finish", "out"], subject: str) -> Write:
    job = dump_job(SignIn(place, author, step, subject))
    return push("chores", f"sign_in:{author.id}", job, cap=0 if step == "finish" else MAX_WAITING)


def _no_servers() -> Declined:
    return Declined(t("No MCP server here takes a sign-in."))


def _named(incoming: Incoming, name: str) -> str:
    if not (servers := list(incoming.runtime.toolbox.sign_ins())):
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


_admins = partial(Command, right=Right.ADMINISTER, menu=None)  # a message that calls for one names it
FEATURE = Feature(
    commands=[
        _admins("signin", sign_in, "Sign in to an MCP server", "[NAME]"),
        _admins("signout", sign_out, "Sign out of an MCP server", "[NAME]"),
    ],
    buttons=[OnPress(r"signin:(\w+)", pressed, Right.ADMINISTER)],
    jobs={SignIn: work},
    storage=Storage(
        keys={
            "oauth:KEY": "an MCP server's tokens and client, or a sign-in under way",
            "oauth_swap:NONCE": "that one of those was written; for 5 minutes",
            "sign_in_pasted:UPDATE": "the address at which a sign-in ended, until it is used; 10 minutes",
            pasting.REDIRECTS: "where the MCP servers' sign-ins end",
        }
    ),
    updates=UpdateHooks(screen=screen, redact=pasting.without_any),
    process=ProcessHooks(on_start=lambda spawn: spawn(watch), on_change={"sign_ins": reconnect}),
)
