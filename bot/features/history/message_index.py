"""Which turn a message belongs to."""

from dataclasses import dataclass

from agent.transcript import Turn
from bot.chat import MessageRef, Place
from bot.run import state
from bot.run.hooks import RunView
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Op, Write

MAX_ANSWERS = 500


@dataclass(frozen=True, slots=True)
class Answer:
    messages: list[MessageRef]  # the question, the card and the pages
    end: int  # of its turn, in the history
    question: str


def _answers(place: Place) -> Op[list[Answer]]:
    """Read the noted answers, the latest first."""

    def parse(stored: str) -> Answer:
        address, messages, end, question = stored.split(" ", 3)
        return Answer(
            [MessageRef(int(address), int(each)) for each in messages.split(",")], int(end), question
        )

    return Op([("LRANGE", f"answers:{place.key}", 0, -1)], lambda found: list(map(parse, found)))


async def note(view: RunView) -> list[Write]:
    return [("note_answer", view.run.ask.place.key, view.run.ask.run, MAX_ANSWERS)]


async def turn_of(database: Database, place: Place, message_id: int) -> Turn | None:
    runs = state.runs(place)
    noted = _answers(place)
    got = await database.gather(runs, noted)
    message = MessageRef(place.address, message_id)
    for run in reversed(got[runs].values()):
        asking = MessageRef(run.ask.place.address, run.ask.message_id)
        if message in (asking, run.card, *run.pages) and not isinstance(run.phase, state.Done):
            return await conversations.find_turn(database, place, run.question)
    answer = next((answer for answer in got[noted] if message in answer.messages), None)
    if not answer:
        return None
    turn = await anext(conversations.turns_before(database, place, answer.end), None)
    return turn if turn and turn.question.id == answer.question else None  # an erasure moves the entries
