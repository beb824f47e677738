"""The commands and buttons that concern a conversation's runs and its history."""

import time

from agent.transcript import Question, dumps, turns
from agent.window import standing
from bot.access import Right
from bot.delivery import outbox
from bot.handlers.asking import MAX_PENDING_A_CHAT
from bot.handlers.incoming import Declined, Incoming, stale
from bot.jobs import Clear, Decide, Export
from bot.language import t
from bot.options import BUILT_IN
from bot.store import conversations, questions
from bot.store.queue import push_chore
from bot.view import records
from bot.view.post import Button, File, Post

CONFIRM_SECONDS = 600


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
    entries = transcript[openings[-1] :]
    if form.lower() == "json":
        incoming.write(outbox.post(incoming.place, Post(file=File("trace.json", dumps(entries)))))
    else:
        incoming.reply(records.trace(turns(entries)[0]))


async def status(incoming: Incoming, _: str) -> None:
    place, options = incoming.place, incoming.visitor.options
    conversation, pending = await incoming.read(conversations.recent(place) & questions.pending(place))
    names = [tool.name for tool in options.tools]
    lines = [
        t("Model: {name}", name=options.model),
        t("Tools: {names}", names=", ".join(names[:20]) + (" …" if names[20:] else "") or "—"),
        t("Step limit: {count}", count=options.steps),
        t("Recent questions that I remember: {count}", count=len(standing(turns(conversation.transcript)))),
        t("Running or waiting: {count}", count=sum(other.topic == place.topic for other in pending)),
    ]
    incoming.reply("\n".join([*lines, *([t("I keep a log of this group's messages.")] * options.listening)]))


async def export(incoming: Incoming, _: str) -> None:
    incoming.write(push_chore(f"export:{incoming.place.key}", Export(incoming.place, incoming.person)))


async def forget(incoming: Incoming, _: str) -> None:
    text = t("Delete this conversation's history, files, memories and reminders? This cannot be undone.")
    if not (incoming.place.topic or incoming.message.chat.is_forum):
        text += " " + t("This chat's settings go too.")
    incoming.reply(text, ((Button(t("Delete"), "forget:yes"), Button(t("Cancel"), "forget:no")),))


async def confirm_forget(incoming: Incoming, answer: str) -> None:
    place, message = incoming.place, incoming.message
    # A confirmation is about the conversation as it was, so it counts once, and not if it was left lying.
    rows = message.reply_markup.inline_keyboard if message.reply_markup else ()
    unanswered = any(button.callback_data == "forget:yes" for row in rows for button in row)
    if not unanswered or time.time() - message.date.timestamp() > CONFIRM_SECONDS:
        raise stale()
    if answer == "no":
        incoming.reply(t("Nothing was deleted."))
        return
    job = Clear(place, incoming.person, 0, "conversation" if place.topic or message.chat.is_forum else "chat")
    incoming.write(questions.push_turn(place, job))
    incoming.reply(t("Deleting…"))
