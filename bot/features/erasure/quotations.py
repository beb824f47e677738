"""Rewriting a turn without what it quotes of erased things. Its entries keep their places."""

import re
from collections.abc import Sequence
from dataclasses import replace

from agent.citations import Citation, Quoted
from agent.context.excerpts import name_of, read_result
from agent.files.attachments import DELETED_FILE, without_materials
from agent.tools.file_names import folder_name
from agent.transcript import Call, Entry, Question, Reply, Result, Step, Turn
from bot.ask import Ask, Attachment
from bot.erasures import Erasure

DELETED = "[Deleted along with what it quoted.]"
DELETED_MESSAGE = "[A message was quoted here, and has been deleted.]"
# A result of these tools that names no source is taken to quote whatever goes with these reaches.
UNSOURCED = {
    "search_history": ("new", "file", "idle", "topic", "chat", "person"),
    "read_chat_log": ("log", "topic", "chat", "person"),
    "read_document": ("new", "file", "person"),
}
FORGETTING = {"topic", "chat", "person"}  # the reaches of /forget


def cites(turn: Turn, erasure: Erasure) -> bool:
    """Whether the turn quotes something that this erasure takes."""
    in_results = any(erasure.covers(source) for result in _results(turn) for source in result.sources)
    return in_results or _quotes_person(turn.question, [erasure])


def withdrawn_from_ask(ask: Ask, erasures: Sequence[Erasure]) -> Ask:
    """Return the ask such that asking it again brings back no deleted file and no erased person's message."""
    people = _people(erasures)
    content = ask.content
    gone = [quote for quote in content.quoted if quote.author_id in people]
    deleted = [item for item in content.attachments if _is_deleted(item, ask, erasures)]
    text = _unquoted(content.text, gone)
    return ask.saying(
        text=f"{DELETED_FILE}\n\n{text}".strip() if deleted else text,
        pieces=tuple(replace(piece, text=_unquoted(piece.text, gone)) for piece in content.pieces),
        attachments=tuple(
            item for item in content.attachments if item.sender not in people and item not in deleted
        ),
        quoted=_others(content.quoted, gone),
    )


def _is_deleted(item: Attachment, ask: Ask, erasures: Sequence[Erasure]) -> bool:
    """The second file of one name in a question is kept under that name with a number in front.

    A photo has its message's id and an extension after its name.
    """
    own = (file for erasure in erasures for file in erasure.files if file.author_id in (0, ask.owner))
    sent = (file for file in own if file.kind == "file" and file.version)  # a tool's file has no version
    names = [file.name for file in sent if file.topic == ask.place.topic]
    kept_as = rf"(\d+-)?{re.escape(folder_name(item.name))}(-{item.message_id}\.\w+)?"
    return any(re.fullmatch(kept_as, folder_name(name)) for name in names)


def withdrawn(turn: Turn, topic: int, erasures: Sequence[Erasure], taken: dict[str, set[str]]) -> list[Entry]:
    """Return the turn's entries without what they quote of erased things.

    Answers outlive a deleted file and retention. After /forget, those that may retell the text go too.

    `taken` has, for the name of each earlier result that was deleted, the reaches of the erasures that took
    it. This turn's are added to it.
    """
    question = turn.question
    for erasure in erasures:
        question = _without_files(question, topic, erasure)
    question = _without_messages(question, erasures)
    entries: list[Entry] = [question]
    has_read = question != turn.question  # the model has read something erased, so its reasoning may quote it
    may_retell = _quotes_person(turn.question, erasures)
    reaches: dict[str, set[str]] = {}  # for each call of the present step, those of the erasures that take it
    steps = iter(turn.steps)
    for entry in turn.added:
        if isinstance(entry, Reply):
            step = next(steps)
            if any(found & FORGETTING for found in reaches.values()):  # these are still the last step's
                may_retell = True
            reaches = {}
            for call in entry.calls:
                taking = (erasure for erasure in erasures if _takes(erasure, call, step, question, topic))
                reaches[call.id] = {erasure.reach for erasure in taking}
                if (
                    call.tool == read_result.name and call.id in step.results
                ):  # it goes with what it read again
                    reaches[call.id] |= taken.get(str(call.arguments.get("result")).strip(), set())
            has_read = has_read or any(reaches.values())
            if has_read:
                calls = tuple(_emptied(call, step) if reaches[call.id] else call for call in entry.calls)
                entry = replace(entry, calls=calls, reasoning="", opaque=None)
            if may_retell:
                entry = replace(entry, text="" if entry.calls else DELETED)
        elif isinstance(entry, Result) and reaches.get(entry.call_id):
            taken[name_of(entry.text)] = reaches[entry.call_id]
            entry = _deleted(entry)
        entries.append(entry)
    return entries


def _people(erasures: Sequence[Erasure]) -> set[int]:
    return {erasure.person for erasure in erasures if erasure.reach == "person"}


def _quotes_person(question: Question, erasures: Sequence[Erasure]) -> bool:
    sources = [part.source for part in question.attached if part.source]
    authors = {quote.author_id for quote in question.quoted}
    authors |= {who for source in sources for who in (source.author_id, source.sender)}
    return not authors.isdisjoint(_people(erasures))


def _unquoted(text: str, gone: Sequence[Quoted]) -> str:
    for quote in gone:
        text = text.replace(quote.text, DELETED_MESSAGE)
    return text


def _others(quoted: Sequence[Quoted], gone: Sequence[Quoted]) -> tuple[Quoted, ...]:
    """Return the quotes that stay.

    They go by text, since a forward is recorded for its sender and its writer.
    """
    texts = {quote.text for quote in gone}
    return tuple(quote for quote in quoted if quote.text not in texts)


def _without_messages(question: Question, erasures: Sequence[Erasure]) -> Question:
    gone = [quote for quote in question.quoted if quote.author_id in _people(erasures)]
    return replace(
        question,
        text=_unquoted(question.text, gone),
        brief=_unquoted(question.brief, gone),
        quoted=_others(question.quoted, gone),
    )


def _results(turn: Turn) -> list[Result]:
    return [result for step in turn.steps for result in step.results.values()]


def _takes(erasure: Erasure, call: Call, step: Step, question: Question, topic: int) -> bool:
    """Whether the erasure takes this call's result."""
    result = step.results.get(call.id)
    if not result:
        return False
    if not (result.sources or result.failed) and erasure.reach in UNSOURCED.get(call.tool, ()):
        return True
    made = (Citation("file", question.author_id, topic, file.name) for file in result.files)
    return any(map(erasure.covers, [*result.sources, *made]))


def _emptied(call: Call, step: Step) -> Call:
    """Delete a call's arguments, which may be a file's very text.

    A call that had an effect keeps them, since they stop it from being made again.
    """
    if step.results[call.id].writes is not False:
        return call
    return replace(call, arguments=dict.fromkeys(call.arguments, DELETED))


def _deleted(result: Result) -> Result:
    """Delete a result's content.

    A call that had an effect keeps the record of that, unless it quotes something.
    """
    result = replace(result, files=(), images=(), note="", gist=None, delivered=False, replaces=())
    if result.writes is not False and not result.sources:
        return result
    nameless = tuple(replace(source, name="", version="") for source in result.sources)
    return replace(result, text=DELETED, dropped=0, sources=nameless)


def _without_files(question: Question, topic: int, erasure: Erasure) -> Question:
    if question.attached:
        return without_materials(question, erasure.covers)
    # Earlier releases did not record where a file's text ends, so all but the asker's words go.
    for file in erasure.files:
        own = file.kind == "file" and file.topic == topic and question.author_id in (0, file.author_id)
        if own and f"[File {file.name!r}" in question.text:
            return replace(question, text=f"{DELETED_FILE}\n\n{question.typed or ''}", brief="")
    return question
