"""The files of a conversation, a page at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from agent.context.window import IMAGE_TOKENS, NOTE_TOKENS, clip, tokens
from agent.documents import BadFile, Document
from agent.documents.page_search import CITE
from agent.documents.page_search import search as search_in
from agent.documents.parts import Opened
from agent.documents.reader import read_file
from agent.text.paging import PAGE_TOKENS, page_tokens, split
from agent.tool import Context, Output, ToolError, in_thread, tool
from agent.transcript import File

MAX_SCANS = 4  # in one result
MAX_SEARCH_TOKENS = 1_500  # later turns carry it too
NO_TEXT_IN_IT = ("unknown_type", "empty")


class Documents(Protocol):
    """What the tools expect as `Context.env.documents`."""

    async def names(self) -> list[str]:
        """Each once, and the newest last."""

    async def open(self, name: str) -> Opened:
        """Raises BadFile."""


class Shelf:
    """Documents in memory. One takes the place of an earlier one of its name."""

    def __init__(self, *documents: Document) -> None:
        self._files: dict[str, tuple[Document | None, bytes] | Opened] = {}
        for document in documents:
            self.add(document)

    def __len__(self) -> int:
        return len(self._files)

    def add(self, file: Document | File, source: bytes = b"") -> None:
        """A File is read once it is asked for. A document needs its `source` to show scanned pages."""
        self._files.pop(file.name, None)
        self._files[file.name] = (file, source) if isinstance(file, Document) else (None, file.data)

    async def names(self) -> list[str]:
        return list(self._files)

    async def open(self, name: str) -> Opened:
        if not isinstance(file := self._files[name], Opened):
            document, source = file
            file = await Opened.in_memory(document or await read_file(name, source), source)
            self._files[name] = file
        return file


@tool(repeatable=True, trust="outside", guarded=False)  # it opens no address
async def read_document(
    context: Context, search: str = "", name: str = "", page: int = 1, part: int = 1
) -> Output:
    """Give `search` words to get the best passages of all the chat's files, or read one's `page`."""
    documents, names = await _documents(context)
    limit = page_tokens(context.room)
    if not search.strip():
        with _about(name := _one(name, names)):
            return await _read(name, await documents.open(name), page, part, limit)
    files, left_out = {}, ""
    for each in reversed(_like(name, names) or names):
        try:
            files[each] = await documents.open(each)
        except BadFile as error:
            left_out += f"\n[Not searched: {each}. {error}]"
    with _about("One of the files"):
        found = await search_in(files, search, min(limit, MAX_SEARCH_TOKENS))
    return Output(found.text + left_out, note=found.note)


async def table(context: Context, name: str, sheet: str, raw: bool = False) -> str:
    """As JSON. With no name it is the newest table, whatever came after it. Raises ToolError."""
    documents, names = await _documents(context)
    refusal = ""
    for each in [_one(name, names)] if name else reversed(names):
        with _about(each):
            try:
                file = await documents.open(each)
            except BadFile as error:
                if name or error.reason not in NO_TEXT_IN_IT:
                    raise
                continue
            sheets = [title for title, _ in file.sheets]
            if raw and sheets and not file.raw_sheets:
                raise ToolError(f"The untouched cells of {each!r} were not kept. Ask for the file again.")
            numbers = {title: n for n, title in enumerate(sheets)}
            if raw:
                numbers |= {title: n for n, title in file.raw_sheets if title}
            if sheet in numbers if sheet else len(file.raw_sheets if raw else sheets) == 1:
                number = numbers[sheet] if sheet else 0
                return await (file.raw(number) if raw else file.table(number))
        if sheets:
            about = clip("".join(f"\n{about}" for _, about in file.sheets), PAGE_TOKENS // 6)
            example = f"rows({each!r}, sheet={sheets[0]!r})"
            refusal = refusal or f"Say which table of {each!r}, as in {example}. It has: {sheets}.{about}"
            if not sheet:
                break
    none = "That file is no table." if name else f"There is no table among {names}."
    raise ToolError(refusal or f"{none} Use read_document.")


async def _documents(context: Context) -> tuple[Documents, list[str]]:
    documents: Documents = getattr(context.env, "documents", None) or Shelf()
    if not (names := await documents.names()):
        raise ToolError("No file is kept. Ask for it again.")
    return documents, names


def _like(name: str, names: Sequence[str]) -> list[str]:
    folded = name.strip().casefold()
    return (
        [each for each in names if each == name]
        or [each for each in names if each.casefold() == folded]
        or [each for each in names if folded in each.casefold()]
    )


def _one(name: str, names: Sequence[str]) -> str:
    """The file that alone has this in its name, or with no name the newest."""
    if len(like := _like(name, names)) != 1 and name.strip():
        raise ToolError(f"{'Several files match' if like else 'No such file'}. The files are: {names}.")
    return like[-1]


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise ToolError(f"{name} cannot be read. The user would be told: {error}") from None


async def _read(name: str, file: Opened, page: int, part: int, limit: int) -> Output:
    if not 1 <= page <= file.length:
        raise ToolError(f"There is no page {page}. The pages are 1 to {file.length}.")
    texts = await _pages_within(file, page, limit if part == 1 and limit > PAGE_TOKENS else 0)
    numbers = range(page, page + len(texts))
    more = f"For more, call again with page={numbers.stop}. " if numbers.stop <= file.length else ""
    if len(texts) > 1:
        where = f"pages {page} to {numbers[-1]}"
        body = "\n".join(f"[Page {n}]\n{text}" for n, text in zip(numbers, texts, strict=True))
    else:
        parts = await in_thread(split, texts[0], limit) or [""]
        if not 1 <= part <= len(parts):
            raise ToolError(f"There is no part {part}. The last on this page is part {len(parts)}.")
        where, body = f"page {page}", parts[part - 1]
        more = f"It goes on: call again with part={part + 1}. " if part < len(parts) else more
    if images := await file.pictures(numbers if part == 1 else ()):
        body += f"\n[The images show these pages: {[n for n in numbers if n in file.scanned]}]"
    return Output(f"[{name}, {where} of {file.length}]\n{body}", images=images, note=f"[{more}{CITE}]")


async def _pages_within(file: Opened, first: int, limit: int) -> list[str]:
    """That page, and as many after it as fit `limit` tokens. Few are fetched in vain."""
    texts: list[str] = []
    used = scans = 0
    while (start := first + len(texts)) <= file.length and (not texts or used < limit):
        likely = max(1, (limit - used) * len(texts) // max(used, 1))
        numbers = range(start, min(start + min(likely, 4 * len(texts) + 1), file.length + 1))
        for number, text in zip(numbers, await file.pages(numbers), strict=True):
            scans += (scanned := number in file.scanned)
            used += tokens(text) + NOTE_TOKENS + IMAGE_TOKENS * scanned
            if texts and (used > limit or scans > MAX_SCANS):
                return texts
            texts.append(text)
    return texts
