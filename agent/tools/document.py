"""The read_document tool, which reads and searches the files of a conversation, and their tables for code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from agent.context.window import IMAGE_TOKENS, NOTE_TOKENS, clip, tokens
from agent.documents import BadFile
from agent.documents.page_search import CITE
from agent.documents.page_search import search as search_in
from agent.documents.parts import Opened
from agent.text.paging import PAGE_TOKENS, page_tokens, split
from agent.tool import Context, Output, ToolError, in_thread, tool
from agent.tools.file_names import folder_name
from agent.tools.shelf import Shelf
from agent.tools.workspace import Workspace

MAX_SCANS = 4  # in one result
MAX_SEARCH_TOKENS = 1_500  # later turns carry it too
NO_TEXT_IN_IT = ("unknown_type", "empty")


class Documents(Protocol):
    """The tools expect this as `Context.env.documents`."""

    async def names(self) -> list[str]:
        """Returns the name of each file that may be a document, with the newest last."""

    async def open(self, name: str) -> Opened:
        """Opens the file of that name, or raises BadFile."""


@tool(repeatable=True, trust="outside", guarded=False)  # it opens no address
async def read_document(
    context: Context, search: str = "", name: str = "", page: int = 1, part: int = 1
) -> Output:
    """Give `search` words to get the best passages of all the chat's files, or read one's `page`."""
    documents, names = await _documents(context, name)
    limit = page_tokens(context.room)
    if not search.strip():
        name = _choose_name(name, names)
        with _refusing_bad_file(name):
            return await _read_page(name, await documents.open(name), page, part, limit)
    files = {}
    left_out = ""
    for each in reversed(_matching_names(name, names) or names):
        try:
            files[each] = await documents.open(each)
        except BadFile as error:
            left_out += f"\n[Not searched: {each}. {error}]"
    with _refusing_bad_file("One of the files"):
        found = await search_in(files, search, min(limit, MAX_SEARCH_TOKENS))
    return Output(found.text + left_out, note=found.note)


async def table(context: Context, name: str, sheet: str, raw: bool = False) -> str:
    """Returns a table as JSON, or raises ToolError. With no name, it takes the newest file that has one."""
    documents, names = await _documents(context, name)
    candidates = [_choose_name(name, names)] if name else reversed(names)
    refusal = ""
    for candidate in candidates:
        with _refusing_bad_file(candidate):
            try:
                file = await documents.open(candidate)
            except BadFile as error:
                if name or error.reason not in NO_TEXT_IN_IT:
                    raise
                continue
            if raw and file.sheets and not file.raw_sheets:
                raise ToolError(
                    f"The untouched cells of {candidate!r} were not kept. Ask for the file again."
                )
            number = _table_number(file, sheet, raw)
            if number is not None:
                return await (file.raw(number) if raw else file.table(number))
        if file.sheets:
            refusal = refusal or _ask_which_table(candidate, file)
            if not sheet:
                break
    if refusal:
        raise ToolError(refusal)
    if name:
        raise ToolError("That file is no table. Use read_document.")
    raise ToolError(f"There is no table among {names}. Use read_document.")


def _table_number(file: Opened, sheet: str, raw: bool) -> int | None:
    """Finds the table that `sheet` names. Without a name, the file must have only one."""
    if not sheet:
        count = len(file.raw_sheets) if raw else len(file.sheets)
        return 0 if count == 1 else None
    numbers = {title: number for number, (title, _) in enumerate(file.sheets)}
    if raw:
        numbers |= {title: number for number, title in file.raw_sheets if title}
    return numbers.get(sheet)


def _ask_which_table(name: str, file: Opened) -> str:
    titles = [title for title, _ in file.sheets]
    descriptions = clip("".join(f"\n{about}" for _, about in file.sheets), PAGE_TOKENS // 6)
    example = f"rows({name!r}, sheet={titles[0]!r})"
    return f"Say which table of {name!r}, as in {example}. It has: {titles}.{descriptions}"


async def _documents(context: Context, wanted: str) -> tuple[Documents, list[str]]:
    documents: Documents = getattr(context.env, "documents", None) or Shelf()
    names = await documents.names()
    workspace: Workspace | None = getattr(context.env, "workspace", None)
    if workspace and not _matching_names(wanted, names):
        others = _matching_names(wanted, list(await workspace.listing()))
        if others:
            raise ToolError(f"{others[-1]!r} cannot be read this way. Only code that opens it can use it.")
    if not names:
        raise ToolError("No file is kept. Ask for it again.")
    return documents, names


def _matching_names(name: str, names: Sequence[str]) -> list[str]:
    folded = name.strip().casefold()
    return (
        [each for each in names if each == name]
        or [each for each in names if each.casefold() == folded]
        or [each for each in names if folded in each.casefold()]
        or [each for each in names if each == folder_name(name)]
    )


def _choose_name(name: str, names: Sequence[str]) -> str:
    """Returns the one file that matches `name`, or the newest if no name is given."""
    matches = _matching_names(name, names)
    if name.strip() and len(matches) != 1:
        problem = "Several files match" if matches else "No such file"
        raise ToolError(f"{problem}. The files are: {names}.")
    return matches[-1]


@contextmanager
def _refusing_bad_file(name: str) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise ToolError(f"{name} cannot be read. The user would be told: {error}") from None


async def _read_page(name: str, file: Opened, page: int, part: int, limit: int) -> Output:
    if not 1 <= page <= file.length:
        raise ToolError(f"There is no page {page}. The pages are 1 to {file.length}.")
    several_may_fit = part == 1 and limit > PAGE_TOKENS
    texts = await _pages_within(file, page, limit if several_may_fit else 0)
    numbers = range(page, page + len(texts))
    more = f"For more, call again with page={numbers.stop}. " if numbers.stop <= file.length else ""
    if len(texts) > 1:
        where = f"pages {page} to {numbers[-1]}"
        body = "\n".join(f"[Page {n}]\n{text}" for n, text in zip(numbers, texts, strict=True))
    else:
        parts = await in_thread(split, texts[0], limit) or [""]
        if not 1 <= part <= len(parts):
            raise ToolError(f"There is no part {part}. The last on this page is part {len(parts)}.")
        where = f"page {page}"
        body = parts[part - 1]
        if part < len(parts):
            more = f"It goes on: call again with part={part + 1}. "
    if images := await file.pictures(numbers if part == 1 else ()):
        body += f"\n[The images show these pages: {[n for n in numbers if n in file.scanned]}]"
    return Output(f"[{name}, {where} of {file.length}]\n{body}", images=images, note=f"[{more}{CITE}]")


async def _pages_within(file: Opened, first: int, limit: int) -> list[str]:
    """Returns the page `first`, and as many pages after it as fit in `limit` tokens."""
    texts: list[str] = []
    used = 0
    scans = 0
    while first + len(texts) <= file.length and (not texts or used < limit):
        # The pages so far tell how many more should fit, so that few are fetched in vain.
        likely_to_fit = max(1, (limit - used) * len(texts) // max(used, 1))
        batch_size = min(likely_to_fit, 4 * len(texts) + 1)
        start = first + len(texts)
        numbers = range(start, min(start + batch_size, file.length + 1))
        for number, text in zip(numbers, await file.pages(numbers), strict=True):
            used += tokens(text) + NOTE_TOKENS
            if number in file.scanned:
                scans += 1
                used += IMAGE_TOKENS
            if texts and (used > limit or scans > MAX_SCANS):
                return texts
            texts.append(text)
    return texts
