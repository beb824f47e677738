"""What becomes of a conversation's runs when someone closes its open chapter."""

from agent.transcript import entries_of
from bot.policy.access import Caller, Right
from bot.questions import waits
from bot.run import state
from bot.store import chapters, conversations
from bot.store.chapters import Chapter
from bot.store.ops import Write
from bot.store.queue import Lease


async def leave_chapter(caller: Caller, lease: Lease, to: Chapter | None = None) -> list[Write]:
    """In the conversation's lane. Ends the runs that they may end, and gives the writes of the switch."""
    place, database = caller.place, lease.database
    got = await database.gather(recent := conversations.recent(place), runs := state.runs(place))
    ending, waiting = list[Write](), {}
    for run in got[runs].values():
        if isinstance(run.phase, state.Done) or await caller.may(Right.MANAGE, run.ask.author.id):
            ending += await waits.supersede(caller, run, got[recent].transcript)
        else:
            waiting[run.question] = run
    book = chapters.book(place)  # with what ending them adds to the history
    writes = chapters.switch(place, (await lease.commit(*ending, book))[book], to)
    last = await anext(conversations.turns_before(database, place, to.spans[-1][1]), None) if to else None
    if last and (kept := waiting.get(last.question.id)):
        # That run will take its turn for the last of the history, and go on without a copy.
        turn = await conversations.find_turn(database, place, kept.question)
        writes += conversations.append(place, entries_of(turn), kept.ask.owner)
    return writes
