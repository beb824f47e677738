"""Finds the best pages of several documents, and quotes enough of their text to answer from."""

from collections.abc import Mapping

from agent import ranking
from agent.context.window import NOTE_TOKENS, clip, tokens
from agent.documents import page_index
from agent.documents.parts import Opened
from agent.tool import Output, in_thread

MAX_QUERY_CHARS = 300
MAX_TERMS = 32
MAX_SHOWN = 5
MAX_LISTED = 15
MIN_PASSAGE_TOKENS = 100
BEGINNING_TOKENS = 150
CITE = "In your answer, name the file and the page."
TRY_AGAIN = "Try other words, in the file's language, or read a page."
SEE_SCANS = "Give `page` to look at a scanned page."


async def search(files: Mapping[str, Opened], query: str, limit: int) -> Output:
    """Returns the best passages in about `limit` tokens, or raises BadFile.

    `files` is keyed by name, with the newest first.
    """
    query = query[:MAX_QUERY_CHARS]
    hits, searched_pages = await _ranked(files, query)
    if hits:
        passages = await _best_passages(files, hits, query, limit)
        notes = [CITE]
    else:
        passages = ["Nothing matches.", *await _beginnings(files)]
        notes = [TRY_AGAIN]
    if any(file.scanned for file in files.values()):
        notes.append(SEE_SCANS)
    for name, file in files.items():
        if searched_pages[name] < file.length:
            first_missed = searched_pages[name] + 1
            passages.append(f"[Not searched in {name}, which is too long: pages from {first_missed} on.]")
        if file.scanned:
            scans = f"{len(file.scanned)} scanned pages, from page {file.scanned[0]} on"
            passages.append(f"[Not searched in {name}: {scans}.]")
    return Output("\n\n".join(passages), note=f"[{' '.join(notes)}]")


async def _best_passages(
    files: Mapping[str, Opened], hits: list[tuple[str, int]], query: str, limit: int
) -> list[str]:
    """Quotes the best hits, and lists the page numbers of the rest."""
    passages: list[str] = []
    best = hits[:MAX_SHOWN]
    for rank, (name, number) in enumerate(best, 1):
        # Each gets half of the tokens that the better ones left, and the last gets all of them.
        share = limit if rank == len(best) else limit // 2
        if passages and share < MIN_PASSAGE_TOKENS:
            break
        (page,) = await files[name].pages([number])
        characters = len(page) * share // max(tokens(page), 1)
        text = await in_thread(ranking.snippet, page, query, characters)
        passages.append(f"[{name}, page {number}]\n{text.strip()}")
        limit -= tokens(text) + NOTE_TOKENS
    next_best: dict[str, list[int]] = {}
    for name, number in hits[len(passages) :]:
        next_best.setdefault(name, []).append(number)
    if next_best:
        passages.append(f"[The next best pages: {next_best}]")
    return passages


async def _beginnings(files: Mapping[str, Opened]) -> list[str]:
    """Quotes the start of each file, which shows the model its language and its subject."""
    passages = []
    for name, file in list(files.items())[:MAX_SHOWN]:
        (page,) = await file.pages([1])
        passages.append(f"[{name}, page 1 of {file.length}]\n{clip(page, BEGINNING_TOKENS)}")
    return passages


async def _ranked(files: Mapping[str, Opened], query: str) -> tuple[list[tuple[str, int]], dict[str, int]]:
    """Returns the best pages, each as a file's name and a number, and each file's count of searched pages."""
    terms = list(dict.fromkeys(ranking.terms(query)))[:MAX_TERMS]
    postings: dict[str, list[ranking.Posting]] = {term: [] for term in terms}
    pages: list[tuple[str, int]] = []
    total_terms = 0
    searched_pages = {}
    for name, file in files.items():
        held, lengths = await file.index(postings)
        for term, holders in postings.items():
            holders += page_index.postings(held.get(term, ()), lengths, len(pages))
        pages += ((name, number) for number in range(1, len(lengths) + 1))
        total_terms = total_terms + sum(lengths)
        searched_pages[name] = len(lengths)
    best = await in_thread(ranking.bm25, postings.values(), len(pages), total_terms, MAX_SHOWN + MAX_LISTED)
    return [pages[at] for at, _ in best], searched_pages
