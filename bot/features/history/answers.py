"""Which turn a message belongs to."""

from dataclasses import dataclass

from agent import Agent
from agent.transcript import Turn
from bot.chat import MessageRef, Place
from bot.run import state
from bot.run.journal import Journal
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Op, Write

MAX_ANSWERS = 500


@dataclass(frozen=True, slots=True)
class Answer:
    address: int
    asked: int  # the id of the question's message
    first: int  # the ids of its card and of its last page
    last: int
    end: int  # of its turn, in the history
    question: str


def _answers(place: Place) -> Op[list[Answer]]:
    """The latest first."""

    def parse(stored: str) -> Answer:
        *numbers, question = stored.split(" ", 5)
        address, asked, first, last, end = map(int, numbers)
        return Answer(address, asked, first, last, end, question)

    return Op([("LRANGE", f"answers:{place.key}", 0, -1)], lambda found: list(map(parse, found)))


async def note(journal: Journal, _: Agent) -> list[Write]:
    run, ask = journal.run, journal.run.ask
    messages = (ask.place.address, ask.message_id, run.card.id if run.card else 0)
    return [("note_answer", ask.place.key, ask.run, run.question, *messages, MAX_ANSWERS)]


async def turn_of(database: Database, place: Place, message: int, by_the_bot: bool) -> Turn | None:
    got = await database.gather(runs := state.runs(place), noted := _answers(place))
    for run in reversed(got[runs].values()):
        own = run.card == MessageRef(place.address, message) or run.ask.message_id == message
        if own and not isinstance(run.phase, state.Done):
            return await conversations.find_turn(database, place, run.question)
    here = [answer for answer in got[noted] if answer.address == place.address]
    exact = [answer for answer in here if message in (answer.asked, answer.first, answer.last)]
    # Colleagues' answers may lie between the pages of one that waited.
    around = sorted(
        (a for a in here if by_the_bot and a.first < message < a.last), key=lambda a: a.last - a.first
    )
    if not (answer := next(iter(exact or around), None)):
        return None
    turn = await anext(conversations.turns_before(database, place, answer.end), None)
    return turn if turn and turn.question.id == answer.question else None  # an erasure moves the entries
