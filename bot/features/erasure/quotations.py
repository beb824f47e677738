"""A turn without what it quotes of erased things. Its entries keep their places. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from agent.attachments import DELETED_FILE, without_materials
from agent.sources import Source
from agent.transcript import Call, Entry, Question, Reply, Result, Step, Turn
from agent.window import FILE_ENDS
from bot.feature import Erasure

DELETED = "[Deleted along with what it quoted.]"
# A result of these tools that names no source is taken to quote whatever goes with these reaches.
UNSOURCED = {
    "search_history": ("new", "file", "idle", "topic", "chat", "person"),
    "read_chat_log": ("topic", "chat", "person"),
    "read_document": ("new", "file", "person"),
}


def cites(turn: Turn, erasure: Erasure) -> bool:
    return any(erasure.covers(source) for result in _results(turn) for source in result.sources)


def withdrawn(turn: Turn, topic: int, erasures: Sequence[Erasure]) -> list[Entry]:
    """Answers outlive a deleted file and retention. After /forget, those that may retell the text go too."""
    question = turn.question
    for erasure in erasures:
        question = _without_files(question, topic, erasure)
    entries: list[Entry] = [question]
    has_read = question != turn.question
    may_retell = False
    reaches: dict[str, set[str]] = {}  # of the erasures that take each call of the present step
    steps = iter(turn.steps)
    for entry in turn.added:
        if isinstance(entry, Reply):
            step = next(steps)
            may_retell |= any(found & {"topic", "chat", "person"} for found in reaches.values())
            reaches = {
                call.id: {e.reach for e in erasures if _takes(e, call, step, question, topic)}
                for call in entry.calls
            }
            has_read |= any(reaches.values())
            if has_read:
                calls = tuple(_emptied(call, step) if reaches[call.id] else call for call in entry.calls)
                entry = replace(entry, calls=calls, reasoning="", opaque=None)
            if may_retell:
                entry = replace(entry, text="" if entry.calls else DELETED)
        elif isinstance(entry, Result) and reaches.get(entry.call_id):
            entry = _deleted(entry)
        entries.append(entry)
    return entries


def _results(turn: Turn) -> list[Result]:
    return [result for step in turn.steps for result in step.results.values()]


def _takes(erasure: Erasure, call: Call, step: Step, question: Question, topic: int) -> bool:
    if not (result := step.results.get(call.id)):
        return False
    if not (result.sources or result.failed) and erasure.reach in UNSOURCED.get(call.tool, ()):
        return True
    made = (Source("file", question.author_id, topic, file.name) for file in result.files)
    return any(map(erasure.covers, [*result.sources, *made]))


def _emptied(call: Call, step: Step) -> Call:
    """Its arguments may be a file's very text. Those of a call with an effect keep it from being repeated."""
    if step.results[call.id].writes is not False:
        return call
    return replace(call, arguments=dict.fromkeys(call.arguments, DELETED))


def _deleted(result: Result) -> Result:
    """A call with an effect keeps the record of that, unless it quotes something."""
    if result.writes is not False and not result.sources:
        return replace(result, files=(), images=())
    nameless = tuple(replace(source, name="", version="") for source in result.sources)
    return replace(result, text=DELETED, files=(), images=(), sources=nameless)


def _without_files(question: Question, topic: int, erasure: Erasure) -> Question:
    if question.attached:
        return without_materials(question, erasure.covers)
    # Earlier releases did not record where a file's text ends, so all but the asker's words go.
    for file in erasure.files:
        own = file.kind == "file" and file.topic == topic and file.author_id in (0, question.author_id)
        if own and f"[File {file.name!r}" in question.text:
            return replace(question, text=f"{DELETED_FILE}\n\n{_words(question)}", brief="")
    return question


def _words(question: Question) -> str:
    """Format 1 did not record the asker's words either. They came last."""
    if question.typed is not None:
        return question.typed
    _, _, words = question.text.rpartition(FILE_ENDS if FILE_ENDS in question.text else "\n\n")
    return "" if words == question.text else words.strip()
