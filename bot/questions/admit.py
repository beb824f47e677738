"""Whether an ask starts a run, and what that does to the history and to the runs before it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from agent.transcript import Halt, Usage, last_opening
from bot import intents
from bot.ask import Ask, RefusedAsk
from bot.chat import MessageRef
from bot.delivery import ephemeral, outbox
from bot.delivery.calls import Gone
from bot.intake.incoming import Incoming, stale
from bot.language import t
from bot.markdown.text import Text
from bot.policy import alerts, quota, spending, storage_quota
from bot.policy.access import Right, Role
from bot.policy.quota import Account
from bot.questions import asks, channel_posts, continuing, edit, retry, waits
from bot.questions.start import Found, OverQuota, Refused, Start, TooOld, new
from bot.run import state
from bot.run.state import Done, Reading, Run, Waiting, Working
from bot.store import conversations, pacing, questions, usage
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.view import card
from bot.view.post import Button, Post

MAX_KEPT = 10  # ended runs beside the latest, one a person, so that each can still edit their question


async def admit(found: Found, ask: Ask) -> Start:
    """Checks the asker's present rights and storage, and says how the run starts. Raises Refused."""
    if found.caller.role < Role.MEMBER:
        raise Refused(card.explanation(Halt("denied")))
    start = await _start_of(found, ask)
    age = time.time() - ask.asked_at
    if age > found.caller.runtime.settings.stale_seconds and not ask.scheduled_by:
        offer = ((Button(t("Answer it"), f"revive:{ask.run}"),),)
        text = t("This came while I was away. Do you still want an answer?")
        raise Refused(text, offer, questions.keep_stale(ask))
    try:
        await storage_quota.require(found.caller, found.stored_bytes)
    except storage_quota.StorageFull as refusal:
        raise OverQuota(str(refusal)) from None
    return start


async def _start_of(found: Found, ask: Ask) -> Start:
    match ask.intent:
        case intents.Continue():
            return await continuing.start(found, ask, ask.intent)
        case intents.Retry():
            start = await retry.start(found, ask)
        case intents.Edit() | intents.Part():
            start = await edit.start(found, ask)
        case _:  # a remark or an answer that no run has taken is a question too
            start = new(found, ask)
    return await channel_posts.without_known_file(found, start)


async def begin(
    found: Found, start: Start, likely: Usage, writes: Sequence[Write]
) -> tuple[Run, dict[str, int]]:
    """One commit counts the question and puts it in the history. Raises OverQuota.

    It gives the run, and the day's counters without the run's reservation.
    """
    ask = start.ask
    account = Account(found.caller)
    transcript = found.conversation.transcript
    start = _below_earlier_answers(found, start)
    retiring = await _retire(found, start)
    reservation, reserving = spending.reserve(account, likely)
    # `reserve` counts the question, so one that was counted before is taken off again.
    refund = [usage.add(reservation.day, account.questions(-1))] if start.counted else []
    has_files_to_read = ask.content.attachments and not isinstance(ask.intent, intents.Continue)
    phase = Reading() if has_files_to_read else Working()
    run = Run(ask, start.question, time.time(), phase, reservation, start.card)
    run, saving = state.advance(run, pages=start.pages, files=start.files)
    transcript += start.entries
    slot = pacing.take_slot(ask.place.address, Urgency.CARD)
    got = await found.lease.commit(
        *refund,
        reserving,  # over a cap, the batch ends here
        *writes,
        *start.writes,
        *retiring,
        conversations.mark_turn(ask.place, found.conversation.offset + last_opening(transcript)),
        *conversations.append(ask.place, start.entries, ask.owner),
        *saving,
        questions.drop_notice(ask.run),
        *([slot] if found.surface.attended else []),
    )
    used = got[reserving]
    if isinstance(used, str):  # the counter that is at its cap
        raise OverQuota(card.quota_used_up(used.partition(":")[0]))
    if found.surface.attended and got[slot] == 0:  # there is no wait, so the slot is taken
        found.surface.slot_taken_at = time.monotonic()
    await alerts.warn_near_cap(account, used)
    return run, spending.without_reservation(reservation, used)


def _below_earlier_answers(found: Found, start: Start) -> Start:
    """If the previous answer went on below the notice, this one must not land in its middle."""
    notice = found.notice
    if not notice or start.card != notice:
        return start
    if not any(run.card and run.card.id > notice.id for run in found.runs.values()):
        return start
    return replace(start, card=None, writes=[*start.writes, outbox.delete(start.ask.place, notice)])


async def _retire(found: Found, start: Start) -> list[Write]:
    """Closes or forgets the earlier runs. A run is kept while it waits, or is its asker's latest question."""
    ask = start.ask
    asks_something_new = not isinstance(ask.intent, intents.Scheduled | intents.Continue)
    last = found.conversation.last_question
    last_id = last.id if last else ""
    writes: list[Write] = []
    kept = 0
    for run in sorted(found.runs.values(), key=lambda run: (run.question != last_id, -run.started_at)):
        asker_moved_on = asks_something_new and run.ask.author.id == ask.author.id
        cannot_be_edited = asker_moved_on or run.question == start.question or run.ask.scheduled_by
        if run is start.replaces and ask.amended_message:  # the new run takes over its card
            writes += state.forget(run)
        elif isinstance(run.phase, Waiting):
            if run is start.replaces or asker_moved_on:
                writes += await waits.supersede(found.caller, run, found.conversation.transcript)
        elif cannot_be_edited or kept >= MAX_KEPT:
            writes += state.forget(run)
        else:
            kept += 1
            if run.phase != Done():  # no turn can be continued once another is asked
                writes += state.advance(run, Done())[1]
    return writes


async def refuse(found: Found, ask: Ask, refusal: Refused, writes: Sequence[Write]) -> None:
    """Tells the asker, and ends the job."""
    lease = found.lease
    place = ask.place
    runtime = found.caller.runtime
    text = Text(f"⏰ {ask.content.text}\n\n{refusal.text}" if ask.scheduled_by else refusal.text)
    writes = [*refusal.writes, *writes, *questions.settled(ask), questions.drop_notice(ask.run)]
    notice = found.notice
    before = edit.amended(ask, found.runs.values(), found.conversation.refused)
    if before:  # an answer that it has had stays
        ask = before.revised(ask)
        notice = before.notice
    can_be_retried = not isinstance(ask.intent, intents.Retry | intents.Continue)
    without_notice = [outbox.delete(place, notice)] if notice else []

    def closing(sent: MessageRef | None) -> list[Write]:
        if can_be_retried and not isinstance(refusal, TooOld):
            return [*writes, conversations.mark_refused(RefusedAsk(ask, sent))]
        return list(writes)

    if ask.intent == intents.Scheduled(repeats=True) and isinstance(refusal, OverQuota):
        once = f"quota:{place.chat}:{quota.day(runtime.settings)}"
        told = outbox.post(place, Post(text), droppable=False, once=once)
        await lease.finish(*closing(None), *without_notice, told)
        return
    post = Post(text, refusal.buttons, reply_to=ask.message_id)
    # An offer to answer is for the group's admins too.
    if not (place.private or ask.scheduled_by or refusal.buttons) and ask.author.id > 0:
        unseen = ephemeral.EphemeralPost(place, post, ephemeral.Reader(ask.author.id))
        if await ephemeral.finish_with(runtime.bot, lease, unseen, *closing(None), *without_notice):
            return
    post = replace(post, replaces=notice)
    try:
        await found.surface.send(lambda: post, Urgency.ANSWER, lambda sent: lease.finish(*closing(sent)))
    except Gone:
        await lease.finish(*closing(None))


async def revive(incoming: Incoming, run: str) -> None:
    """The button that has a stale question answered after all."""
    place = incoming.place
    kept, pending = await incoming.read_both(questions.stale(place), questions.pending(place))
    ask = next((ask for ask in kept if ask.run == run), None)
    if not ask:
        raise stale()
    await incoming.require(Right.MANAGE, ask.author.id)
    if isinstance(ask.intent, intents.Part):
        ask = replace(ask, intent=replace(ask.intent, series=""))
    asks.enqueue(incoming, replace(ask, asked_at=time.time()), pending)
    incoming.write(questions.drop_stale(place, run))
    if not ask.amended_message:  # or its run clears the offer away
        incoming.reply(t("I will answer it now."))
