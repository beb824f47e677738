"""What an answer may be beyond plain text: a tool's files, or a voice note."""

from pathlib import Path

from bot.erasures import Erasure
from bot.feature import Feature, Storage
from bot.features.sending import outgoing_files, speech, tool_files
from bot.run.hooks import RunHooks, RunView
from bot.store.database import Database
from bot.store.ops import Write


async def on_end(view: RunView) -> list[Write]:
    return [*tool_files.drop(view), *speech.when_wanted(view)]


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    place = erasure.place
    if erasure.reach == "new":  # what is on its way still belongs to its answer
        return []
    kept = (await database.read(outgoing_files.index(place))).values()
    going = [file for file in kept if erasure.reach != "person" or file.owner == erasure.person]
    return [
        *(outgoing_files.drop(place, file.batch) for file in going),
        *await speech.cancel(database, erasure),
    ]


FEATURE = Feature(
    switches=[speech.SWITCH],
    jobs={speech.Speak: speech.answer_aloud},
    storage=Storage(
        keys={
            "parcels:CONV": "the files that are yet to be sent",
            "parcel:CONV:ID:PART": "a piece of an unsent file, within the caps; 2 days at most",
            "speech:CONV": "how often the next voice note has been paid for; 2 days at most",
        },
        lua=[Path(__file__).with_name("outgoing_files.lua")],
        erase=erase,
    ),
    runs=RunHooks(on_result=tool_files.keep, more_posts=tool_files.posts, on_end=on_end),
)
