"""The files that were attached to a conversation, a page at a time."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Protocol

from agent.documents import Document
from agent.documents.paging import PAGE_TOKENS, page_tokens, split
from agent.tool import Context, ToolError, in_thread, tool
from agent.window import NOTE_TOKENS, tokens

MAX_HITS, MAX_TERMS, MAX_LISTED = 5, 16, 30
CJK = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so it is searched in pairs of characters


class Documents(Protocol):
    """What the tools expect as `Context.env.documents`. The newest name comes last."""

    async def names(self) -> list[str]: ...
    async def get(self, name: str) -> Document | None: ...


class Shelf:
    """Documents in memory."""

    def __init__(self, *documents: Document) -> None:
        self._documents = list(documents)

    def add(self, document: Document) -> None:
        self._documents.append(document)

    async def names(self) -> list[str]:
        return [document.name for document in self._documents]

    async def get(self, name: str) -> Document | None:
        return next((each for each in reversed(self._documents) if each.name == name), None)


async def attached(context: Context, name: str) -> Document:
    """The document that alone has this in its name, or with no name the newest."""
    shelf: Documents = getattr(context.env, "documents", None) or Shelf()
    names = await shelf.names()
    like = {name} & set(names) or {each for each in names if name.casefold() in each.casefold()}
    if (
        like
        and (len(like) == 1 or not name)
        and (found := await shelf.get(like.pop() if name else names[-1]))
    ):
        return found
    raise ToolError(
        f"No such file. The files are: {names}." if names else "No file is kept. Ask for it again."
    )


@tool(repeatable=True, trust="outside", guarded=False)  # it opens no address
async def read_document(
    context: Context, name: str = "", page: int = 1, search: str = "", part: int = 1
) -> str:
    """Read a page of an attached file, or give `search` words to find its pages."""
    document = await attached(context, name)
    pages = document.pages
    if search.strip():
        return await in_thread(_search, pages, search)
    if not 1 <= page <= len(pages):
        raise ToolError(f"There is no page {page}. The pages are 1 to {len(pages)}.")
    limit = page_tokens(context.room)
    if part == 1 and limit > PAGE_TOKENS and (last := _last_within(pages, page, limit)) > page:
        more = f" For more, call again with page={last + 1}." * (last < len(pages))
        body = "\n".join(f"[Page {n}]\n{pages[n - 1]}" for n in range(page, last + 1))
        return f"[{document.name}, pages {page} to {last} of {len(pages)}.{more}]\n{body}"
    parts = await in_thread(split, pages[page - 1], limit)
    if not 1 <= part <= len(parts):
        raise ToolError(f"There is no part {part}. The last on this page is part {len(parts)}.")
    more = f" It goes on: call again with part={part + 1}." * (part < len(parts))
    return f"[{document.name}, page {page} of {len(pages)}.{more}]\n{parts[part - 1]}"


def _last_within(pages: Sequence[str], first: int, limit: int) -> int:
    """The number of the last page that fits `limit` tokens, with all from `first` on."""
    for number in range(first, len(pages) + 1):
        if (limit := limit - tokens(pages[number - 1]) - NOTE_TOKENS) < 0:
            return number - 1
    return len(pages)


def _search(pages: Sequence[str], query: str) -> str:
    """Pages rank by the terms that they hold, rare ones most. The whole query is a term too."""
    query = _flat(query[:200]).lower().strip("\"' ")
    words = re.findall(rf"[^\W{CJK}]+", query) + re.findall(rf"(?=([{CJK}]{{2}}))", query)
    terms = dict.fromkeys([query, *words[:MAX_TERMS]])
    patterns = {
        t: re.compile(r"(?<!\d)" * t[:1].isdigit() + re.escape(t) + r"(?!\d)" * t[-1:].isdigit())
        for t in terms
    }
    places: dict[str, dict[int, int]] = {term: {} for term in terms}
    for n, page in enumerate(pages):  # page by page, so that no one call keeps the event loop waiting
        text = _flat(page).lower()
        for term, pattern in patterns.items():
            if (at := text.find(term)) >= 0 and (match := pattern.search(text, at)):
                places[term][n] = match.start()
    scores: dict[int, float] = {}
    spots: dict[int, int] = {}
    for found in sorted(places.values(), key=len):
        for n, at in found.items():
            scores[n] = scores.get(n, 0) + math.log(1 + len(pages) / len(found))
            spots.setdefault(n, at)
    best = sorted(scores, key=lambda n: (-scores[n], n))
    lines = [
        f"Page {n + 1}: …{_flat(pages[n])[max(0, spots[n] - 80) : spots[n] + 160]}…" for n in best[:MAX_HITS]
    ]
    if others := best[MAX_HITS:]:
        lines.append(
            f"{len(others)} more pages match some words. The best: {[n + 1 for n in others[:MAX_LISTED]]}"
        )
    return "\n".join(lines) or "Nothing matches. Try other words, in the file's language."


def _flat(text: str) -> str:
    """On one line, without ligatures or wide forms."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return text if text.isascii() else re.sub(rf" (?<=[{CJK}] )(?=[{CJK}])", "", text)
