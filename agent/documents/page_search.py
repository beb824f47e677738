"""The best pages of several documents, with enough of their text to answer from."""

from collections.abc import Mapping

from agent import ranking
from agent.context.window import NOTE_TOKENS, clip, tokens
from agent.documents import page_index
from agent.documents.parts import Opened
from agent.tool import Output, in_thread

MAX_QUERY_CHARS, MAX_TERMS = 300, 32
MAX_SHOWN, MAX_LISTED = 5, 15
MIN_PASSAGE_TOKENS, BEGINNING_TOKENS = 100, 150
CITE = "In your answer, name the file and the page."
TRY_AGAIN = "Try other words, in the file's language, or read a page."
SEE_SCANS = "Give `page` to look at a scanned page."


async def search(files: Mapping[str, Opened], query: str, limit: int) -> Output:
    """In about `limit` tokens. `files` is by name, the newest first. Raises BadFile."""
    query = query[:MAX_QUERY_CHARS]
    (hits, covered), passages = await _ranked(files, query), list[str]()
    shown = min(len(hits), MAX_SHOWN)
    for name, number in hits[:shown]:
        # Each gets half of what the better ones left.
        if (share := limit if len(passages) == shown - 1 else limit // 2) < MIN_PASSAGE_TOKENS and passages:
            break
        (page,) = await files[name].pages([number])
        text = await in_thread(ranking.snippet, page, query, len(page) * share // max(tokens(page), 1))
        passages.append(f"[{name}, page {number}]\n{text.strip()}")
        limit -= tokens(text) + NOTE_TOKENS
    if not hits:
        passages.append("Nothing matches.")
        for name, file in list(files.items())[:MAX_SHOWN]:
            (page,) = await file.pages([1])
            passages.append(f"[{name}, page 1 of {file.length}]\n{clip(page, BEGINNING_TOKENS)}")
    elif others := hits[len(passages) :]:
        pages = {name: [n for other, n in others if other == name] for name, _ in others}
        passages.append(f"[The next best pages: {pages}]")
    notes = [CITE if hits else TRY_AGAIN]
    if any(file.scanned for file in files.values()):
        notes.append(SEE_SCANS)
    for name, file in files.items():
        if covered[name] < file.length:
            passages.append(
                f"[Not searched in {name}, which is too long: pages from {covered[name] + 1} on.]"
            )
        if file.scanned:
            scans = f"{len(file.scanned)} scanned pages, from page {file.scanned[0]} on"
            passages.append(f"[Not searched in {name}: {scans}.]")
    return Output("\n\n".join(passages), note=f"[{' '.join(notes)}]")


async def _ranked(files: Mapping[str, Opened], query: str) -> tuple[list[tuple[str, int]], dict[str, int]]:
    """The best pages, and how many of each file's were looked at."""
    postings: dict[str, list[ranking.Posting]] = {
        term: [] for term in list(dict.fromkeys(ranking.terms(query)))[:MAX_TERMS]
    }
    pages: list[tuple[str, int]] = []
    total, covered = 0, {}
    for name, file in files.items():
        held, lengths = await file.index(postings)
        for term, holders in postings.items():
            holders += page_index.postings(held.get(term, ()), lengths, len(pages))
        pages += ((name, number) for number in range(1, len(lengths) + 1))
        total, covered[name] = total + sum(lengths), len(lengths)
    best = await in_thread(ranking.bm25, postings.values(), len(pages), total, MAX_SHOWN + MAX_LISTED)
    return [pages[at] for at, _ in best], covered
