"""The commands and buttons that concern a conversation's runs and its history."""

from agent.transcript import Entry, Question, dumps, turns
from agent.window import current_turns
from bot import confidence
from bot.access import Right
from bot.chat import Place
from bot.delivery import outbox
from bot.handlers.asking import MAX_PENDING_A_CHAT
from bot.handlers.incoming import Declined, Incoming, stale
from bot.jobs import Clear, Decide, Export
from bot.language import t
from bot.options import BUILT_IN
from bot.store import conversations, questions
from bot.store.queue import push_chore
from bot.view import notices, records
from bot.view.post import File, Post


async def stop(incoming: Incoming, _: str) -> None:
    """Stops the oldest question here that this person may stop, or else a wait for approval."""
    place = incoming.place
    pending, run = await incoming.read(questions.pending(place) & conversations.latest_run(place))
    here = [other for other in pending if other.topic == place.topic]
    if here:
        first, going = here[0], await incoming.read(questions.unstopped(place, here))
        here = going or here
        own = [other for other in here if other.author == incoming.person.id]
        oldest = own[0] if own and not await incoming.visitor.may(Right.MANAGE, here[0].author) else here[0]
        await stop_run(incoming, oldest.run)
        if oldest is not first:  # its own card says so only when its turn comes
            incoming.reply(t("Stopped."))
    elif run and run.waiting_for:
        await incoming.require(Right.MANAGE, run.ask.author.id)
        incoming.write(questions.push_turn(place, Decide(run.ask.run, place, run.pauses, "stopped")))
    else:
        incoming.reply(t("Nothing is running."))


async def stop_run(incoming: Incoming, run: str) -> None:
    pending = await incoming.read(questions.pending(incoming.place))
    if not (found := next((other for other in pending if other.run == run), None)):
        raise stale()
    await incoming.require(Right.MANAGE, found.author)
    incoming.write(*questions.stop(incoming.place, run))
    incoming.toast = t("Stopped.")


async def decide(incoming: Incoming, verb: str, run_name: str, pause: str) -> None:
    """A second press makes a second job, which finds the wait over and does nothing."""
    place = incoming.place
    run = await incoming.read(conversations.latest_run(place))
    if not run or not run.waiting_for or (run.ask.run, run.pauses) != (run_name, int(pause)):
        raise stale()
    built_in = any(x.name == run.waiting_for and x.source == BUILT_IN for x in incoming.runtime.toolbox.tools)
    # A held call is one that the asker could have had unasked, but for the outside text.
    await incoming.require(Right.APPROVE if built_in or run.held else Right.ADMINISTER, run.ask.author.id)
    decision = Decide(run_name, place, run.pauses, "approved" if verb == "approve" else "denied")
    incoming.write(questions.push_turn(place, decision))


async def new(incoming: Incoming, _: str) -> None:
    if await incoming.read(questions.turn_jobs(incoming.place)) >= 2 * MAX_PENDING_A_CHAT:
        raise Declined(t("Too many questions are waiting here. Ask again when some are answered."))
    job = Clear(incoming.place, incoming.person, incoming.reply_to)
    incoming.write(questions.push_turn(incoming.place, job))


async def trace(incoming: Incoming, form: str) -> None:
    transcript = (await incoming.read(conversations.recent(incoming.place))).transcript
    if not (openings := [i for i, entry in enumerate(transcript) if isinstance(entry, Question)]):
        raise Declined(t("There is no run to show yet."))
    entries, visitor = transcript[openings[-1] :], incoming.visitor

    def send(place: Place, shown: list[Entry], reply_to: int = 0) -> None:
        if form.lower() == "json":
            incoming.write(outbox.post(place, Post(file=File("trace.json", dumps(shown)))))
        else:
            incoming.write(*outbox.say(place, records.trace(turns(shown)[0]), reply_to=reply_to))

    send(incoming.place, public := confidence.for_the_chat(visitor, entries), incoming.reply_to)
    if confidence.reachable(visitor) and (fuller := confidence.for_the_person(visitor, entries)) != public:
        incoming.reply(notices.sent_in_private())
        send(Place.private_chat(incoming.person.id), fuller)


async def status(incoming: Incoming, _: str) -> None:
    place, options = incoming.place, incoming.visitor.options
    conversation, pending = await incoming.read(conversations.recent(place) & questions.pending(place))
    names = [tool.name for tool in options.tools]
    lines = [
        t("Model: {name}", name=options.model),
        t("Tools: {names}", names=", ".join(names[:20]) + (" …" if names[20:] else "") or "—"),
        t("Step limit: {count}", count=options.steps),
        t(
            "Recent questions that I remember: {count}",
            count=len(current_turns(turns(conversation.transcript))),
        ),
        t("Running or waiting: {count}", count=sum(other.topic == place.topic for other in pending)),
    ]
    incoming.reply("\n".join([*lines, *([t("I keep a log of this group's messages.")] * options.listening)]))


async def export(incoming: Incoming, _: str) -> None:
    incoming.write(push_chore(f"export:{incoming.place.key}", Export(incoming.place, incoming.person)))
