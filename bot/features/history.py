"""Looking at a conversation: /trace, /status and /export."""

from collections.abc import Callable
from dataclasses import dataclass

from agent.transcript import Entry, Question, dumps, turns
from agent.window import current_turns
from bot import confidence
from bot.access import Caller, Right, Role, meet
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.feature import Command, Feature
from bot.intake.incoming import Declined, Incoming
from bot.language import t
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.queue import Lease, push_chore
from bot.view import notices, records
from bot.view.post import Post, TextFile
from bot.view.text import Text

FILE_CHARS = 5_000_000  # at four bytes a character, still well under Telegram's 50 MB


@dataclass(frozen=True, slots=True)
class Export:
    place: Place
    author: Person


async def trace(incoming: Incoming, form: str) -> None:
    transcript = (await incoming.read(conversations.recent(incoming.place))).transcript
    if not (openings := [i for i, entry in enumerate(transcript) if isinstance(entry, Question)]):
        raise Declined(t("There is no run to show yet."))
    entries, caller = transcript[openings[-1] :], incoming.caller

    def send(place: Place, shown: list[Entry], reply_to: int = 0) -> None:
        if form.lower() == "json":
            incoming.write(outbox.post(place, Post(file=TextFile("trace.json", dumps(shown)))))
        else:
            incoming.write(*outbox.say(place, records.trace(turns(shown)[0]), reply_to=reply_to))

    send(incoming.place, public := confidence.for_the_chat(caller, entries), incoming.reply_to)
    if confidence.reachable(caller) and (fuller := confidence.for_the_person(caller, entries)) != public:
        incoming.reply(notices.sent_in_private())
        send(Place.private_chat(incoming.person.id), fuller)


async def status(incoming: Incoming, _: str) -> None:
    place, options = incoming.place, incoming.caller.options
    got = await incoming.gather(recent := conversations.recent(place), pending := questions.pending(place))
    names = [tool.name for tool in options.tools]
    lines = [
        t("Model: {name}", name=options.model),
        t("Tools: {names}", names=", ".join(names[:20]) + (" …" if names[20:] else "") or "—"),
        t("Step limit: {count}", count=options.steps),
        t(
            "Recent questions that I remember: {count}",
            count=len(current_turns(turns(got[recent].transcript))),
        ),
        t("Running or waiting: {count}", count=sum(other.topic == place.topic for other in got[pending])),
    ]
    switches = (switch for feature in incoming.runtime.features for switch in feature.switches)
    lines += [switch.describe(incoming.caller) for switch in switches if options.is_on(switch.name)]
    incoming.reply("\n".join(lines))


async def export(incoming: Incoming, _: str) -> None:
    incoming.write(push_chore(f"export:{incoming.place.key}", Export(incoming.place, incoming.person)))


async def send_export(runtime: Runtime, lease: Lease, job: Export) -> None:
    caller = await meet(runtime, job.place, job.author)
    if not await caller.may(Right.OWN_CHAT):  # it may have gone while the job waited
        await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
        return
    posts = await _files(caller, confidence.for_the_chat)
    writes = [outbox.post(job.place, post) for post in posts]
    if confidence.reachable(caller) and (fuller := await _files(caller, confidence.for_the_person)) != posts:
        writes += outbox.say(job.place, notices.sent_in_private())
        writes += [outbox.post(Place.private_chat(job.author.id), post) for post in fuller]
    await lease.finish(*writes)


async def _files(caller: Caller, shown: Callable[[Caller, list[Entry]], list[Entry]]) -> list[Post]:
    database, files, room = caller.runtime.database, list[list[str]](), 0
    got = await database.gather(
        *(ops := [f.export(caller.place) for f in caller.runtime.features if f.export])
    )
    pieces = conversations.pieces(database, caller.place)
    texts = [records.export([turn]) async for entries in pieces for turn in turns(shown(caller, entries))]
    for text in filter(None, [*texts, *(line for op in ops for line in got[op])]):
        if len(text) > room:
            files.append([])
            room = FILE_CHARS
        files[-1].append(text)
        room -= len(text)
    return [
        Post(file=TextFile(f"conversation{f'-{number}' if len(files) > 1 else ''}.txt", "\n".join(parts)))
        for number, parts in enumerate(files, 1)
    ] or [Post(Text(t("There is nothing to export yet.")))]


FEATURE = Feature(
    commands=[
        Command("trace", trace, "Show every step of the last question", "[json]", menu=Role.MEMBER),
        Command("status", status, "Show the model, the tools and the queue"),
        Command("export", export, "Send the conversation as a file", right=Right.OWN_CHAT),
    ],
    jobs={Export: send_export},
)
