"""What an answer may be beyond plain text: a tool's files, a voice note, a rich message."""

from agent import Agent
from bot.feature import Erasure, Feature, Switch
from bot.features.sending import files, outgoing_files, speech
from bot.language import t
from bot.policy.access import Caller
from bot.run.journal import Journal
from bot.run.surface import RICH
from bot.store.database import Database
from bot.store.ops import Write


def _describe_rich(caller: Caller) -> str:
    if caller.options.is_on(RICH):
        return t("Answers come as rich messages, with real tables, headings and maths. Old apps show none.")
    return t("Answers come as plain messages.")


async def on_end(journal: Journal, _: Agent) -> list[Write]:
    return [*files.drop(journal), *speech.when_wanted(journal)]


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    place = erasure.place
    if erasure.reach == "new":  # what is on its way still belongs to its answer
        return []
    kept = (await database.read(outgoing_files.index(place))).values()
    going = [parcel for parcel in kept if erasure.reach != "person" or parcel.owner == erasure.person]
    return [
        *(outgoing_files.drop(place, parcel.batch) for parcel in going),
        *await speech.cancel(database, erasure),
    ]


FEATURE = Feature(
    switches=[Switch(RICH, lambda: t("Rich messages"), _describe_rich), speech.SWITCH],
    on_result=files.keep,
    more_posts=files.posts,
    on_end=on_end,
    jobs={speech.Speak: speech.answer_aloud},
    keys={
        "parcels:CONV": "the files that are yet to be sent",
        "parcel:CONV:ID:PART": "a piece of one, within the caps; until it is sent, and 2 days at most",
        "speech:CONV": "how often the next voice note has been paid for; 2 days at most",
    },
    erase=erase,
)
