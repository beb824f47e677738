"""Looking at a conversation: /trace, /status and /export."""

from dataclasses import replace
from pathlib import Path

from agent.context.window import current_turns
from agent.transcript import Entry, Result, dumps, turns
from bot.chat import Place
from bot.delivery import outbox
from bot.feature import Feature, Storage, Switch
from bot.features.history import message_index, rendering
from bot.features.history.export import Export, send_next, start_export, under_way
from bot.features.history.message_index import MAX_ANSWERS
from bot.intake import reading
from bot.intake.handlers import Command
from bot.intake.incoming import Declined, Incoming
from bot.language import t
from bot.policy import private_results
from bot.policy.access import Right, Role
from bot.run.hooks import RunHooks
from bot.store import conversations, questions
from bot.view import notices
from bot.view.post import Post, TextFile


async def trace(incoming: Incoming, form: str) -> None:
    caller, runtime = incoming.caller, incoming.runtime
    target = reading.replied(incoming.message)
    # Every comment replies to its channel's post.
    if (target and not target.is_automatic_forward) or incoming.message.external_reply:
        turn = (
            await message_index.turn_of(runtime.database, caller.place, target.id)
            if target and target.id
            else None
        )
        if not turn:
            raise Declined(t("I do not know the steps of that message, or no longer do."))
    elif found := turns((await incoming.read(conversations.recent(caller.place))).transcript):
        turn = found[-1]
    else:
        raise Declined(t("There is no run to show yet."))
    entries = [turn.question, *turn.added]

    def send(place: Place, shown: list[Entry], reply_to: int = 0) -> None:
        if form.lower() == "json":
            plain = (replace(entry, note="") if isinstance(entry, Result) else entry for entry in shown)
            incoming.write(outbox.post(place, Post(file=TextFile("trace.json", dumps(plain)))))
        else:
            incoming.write(
                *outbox.say(
                    place, rendering.trace(turns(shown)[0], incoming.runtime.wording), reply_to=reply_to
                )
            )

    send(incoming.place, public := private_results.for_the_chat(caller, entries), incoming.reply_to)
    if (
        private_results.has_private_chat(caller)
        and (fuller := private_results.for_the_person(caller, entries)) != public
    ):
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
    switches = incoming.runtime.declared(Switch)
    lines += [switch.describe(incoming.caller) for switch in switches if options.is_on(switch.name)]
    incoming.reply("\n".join(lines))


FEATURE = Feature(
    commands=[
        Command("trace", trace, "Show every step of the last question", "[json]", menu=Role.MEMBER),
        Command("status", status, "Show the model, the tools and the queue"),
        Command("export", start_export, "Send the conversation as a file", right=Right.OWN_CHAT),
    ],
    jobs={Export: send_next},
    storage=Storage(
        keys={"answers:CONV": f"which messages show which turn, for /trace; the last {MAX_ANSWERS}"},
        lua=[Path(__file__).with_name("message_index.lua")],
        copies=under_way,
    ),
    runs=RunHooks(on_end=message_index.note),
)
