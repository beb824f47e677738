"""A document as named texts, so that whoever keeps it can hand out a page without the rest."""

import json
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from agent.documents import BadFile, Document, page_index
from agent.documents.reader import render_pages
from agent.isolation.isolated import isolated
from agent.tool import ToolError, in_thread
from agent.transcript import Image

INDEXED_CHARS = 30_000  # a shorter text is as soon read as its index
THREAD_CHARS = 300_000  # to index more in a thread would slow the event loop
INDEX_SECONDS = 30
ABOUT_CHARS = 200

Parts = dict[str, str]
Fetch = Callable[[Sequence[str]], Awaitable[list[str]]]  # raises BadFile
Source = Callable[[], Awaitable[bytes]]  # gives the file itself, for its scanned pages


async def pack(document: Document, *, indexed: bool = True) -> Parts:
    """Raises BadFile."""
    pages = document.pages
    tables = document.tables
    parts = {f"page {n}": page for n, page in enumerate(pages, 1)}
    parts |= {f"table {n}": table.json for n, table in enumerate(tables)}
    parts |= {f"raw {n}": table.raw for n, table in enumerate(tables) if table.raw}
    buckets: list[str] = []
    if indexed and sum(map(len, pages)) > INDEXED_CHARS:
        buckets, lengths = await _index(pages)
        parts |= {f"terms {n}": bucket for n, bucket in enumerate(buckets)}
        parts["lengths"] = json.dumps(lengths)
    sheets = [(table.name, table.about[:ABOUT_CHARS]) for table in tables]
    contents = {"length": len(pages), "sheets": sheets, "scanned": document.scanned, "buckets": len(buckets)}
    if raw_sheets := [(n, table.sheet) for n, table in enumerate(tables) if table.raw]:
        contents["raw_sheets"] = raw_sheets
    return parts | {"contents": json.dumps(contents, ensure_ascii=False)}


async def _index(pages: tuple[str, ...]) -> tuple[list[str], list[int]]:
    try:
        if sum(map(len, pages)) > THREAD_CHARS:
            return await isolated(page_index.in_buckets, pages, INDEX_SECONDS, seconds=4 * INDEX_SECONDS)
        return await in_thread(page_index.in_buckets, pages, INDEX_SECONDS)
    except ToolError:
        raise BadFile("too_heavy") from None


@dataclass
class Opened:
    """A document whose parts are fetched as they are needed. Its methods raise BadFile."""

    fetch: Fetch
    source: Source
    length: int  # in pages
    sheets: Sequence[tuple[str, str]]  # each table's name, and what it holds
    scanned: Sequence[int]
    buckets: int
    raw_sheets: Sequence[tuple[int, str]] = ()  # the number of each sheet's first table, and the sheet's name
    _whole_index: tuple[page_index.Terms, list[int]] | None = None

    @classmethod
    async def by(cls, fetch: Fetch, source: Source) -> "Opened":
        (contents,) = await fetch(["contents"])
        return cls(fetch, source, **json.loads(contents))

    @classmethod
    async def in_memory(cls, document: Document, source: bytes = b"") -> "Opened":
        parts = await pack(document if source else replace(document, scanned=()), indexed=False)

        async def fetch(names: Sequence[str]) -> list[str]:
            return [parts[name] for name in names]

        async def itself() -> bytes:
            return source

        return await cls.by(fetch, itself)

    async def pages(self, numbers: Iterable[int]) -> list[str]:
        return await self.fetch([f"page {n}" for n in numbers])

    async def table(self, number: int) -> str:
        return (await self.fetch([f"table {number}"]))[0]

    async def raw(self, number: int) -> str:
        """Give the untouched cells of the sheet that this table is on."""
        first = max(n for n, _ in self.raw_sheets if n <= number)
        return (await self.fetch([f"raw {first}"]))[0]

    async def pictures(self, numbers: Iterable[int]) -> tuple[Image, ...]:
        """Render those of the pages that are scanned."""
        wanted = [n for n in numbers if n in self.scanned]
        if not wanted:
            return ()
        return tuple(await render_pages(await self.source(), wanted))

    async def index(self, terms: Collection[str]) -> tuple[page_index.Terms, list[int]]:
        """Give the index, at least for these terms, with the length of each page that it covers."""
        if not self.buckets:
            if not self._whole_index:
                self._whole_index = await in_thread(
                    page_index.of, await self.pages(range(1, self.length + 1))
                )
            return self._whole_index
        wanted = {f"terms {page_index.bucket_of(term, self.buckets)}" for term in terms}
        lengths, *buckets = await self.fetch(["lengths", *wanted])
        return page_index.from_buckets(buckets), json.loads(lengths)
