"""Looking at a conversation: /trace, /status and /export."""

from dataclasses import replace
from pathlib import Path

from agent.context.window import current_turns
from agent.transcript import Entry, Result, Turn, dumps, turns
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

MAX_TOOL_NAMES = 20


async def trace(incoming: Incoming, form: str) -> None:
    """Show a turn's steps. What the chat may not see goes to the person in private."""
    caller = incoming.caller
    turn = await _turn_to_trace(incoming)
    entries = [turn.question, *turn.added]

    def send(place: Place, shown: list[Entry], reply_to: int = 0) -> None:
        if form.lower() == "json":
            without_notes = (
                replace(entry, note="") if isinstance(entry, Result) else entry for entry in shown
            )
            incoming.write(outbox.post(place, Post(file=TextFile("trace.json", dumps(without_notes)))))
        else:
            text = rendering.trace(turns(shown)[0], incoming.runtime.wording)
            incoming.write(*outbox.say(place, text, reply_to=reply_to))

    public = private_results.for_the_chat(caller, entries)
    send(incoming.place, public, incoming.reply_to)
    if private_results.has_private_chat(caller):
        fuller = private_results.for_the_person(caller, entries)
        if fuller != public:
            incoming.reply(notices.sent_in_private())
            send(Place.private_chat(incoming.person.id), fuller)


async def _turn_to_trace(incoming: Incoming) -> Turn:
    """Return the turn of the message that the command replies to, or else the last one."""
    target = reading.replied(incoming.message)
    # Every comment replies to its channel's post, so that is no choice of a message.
    is_a_reply = (target and not target.is_automatic_forward) or incoming.message.external_reply
    if not is_a_reply:
        recent = await incoming.read(conversations.recent(incoming.place))
        found = turns(recent.transcript)
        if not found:
            raise Declined(t("There is no run to show yet."))
        return found[-1]
    turn = None
    if target and target.id:
        turn = await message_index.turn_of(incoming.runtime.database, incoming.place, target.id)
    if not turn:
        raise Declined(t("I do not know the steps of that message, or no longer do."))
    return turn


async def status(incoming: Incoming, _: str) -> None:
    place = incoming.place
    options = incoming.caller.options
    recent = conversations.recent(place)
    pending = questions.pending(place)
    got = await incoming.gather(recent, pending)
    names = ", ".join(tool.name for tool in options.tools[:MAX_TOOL_NAMES])
    if len(options.tools) > MAX_TOOL_NAMES:
        names += " …"
    remembered = current_turns(turns(got[recent].transcript))
    lines = [
        t("Model: {name}", name=options.model),
        t("Tools: {names}", names=names or "—"),
        t("Step limit: {count}", count=options.steps),
        t("Recent questions that I remember: {count}", count=len(remembered)),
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
