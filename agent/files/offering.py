"""What the bot and the terminal both do with files, once they are read or a tool has made them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from agent.context.window import IMAGE_TOKENS
from agent.documents import Document
from agent.documents.reader import render_pages
from agent.files.attachments import Material
from agent.hooks import hook_model
from agent.loop import Agent
from agent.model import Request
from agent.tools.document import MAX_SCANS, read_document
from agent.transcript import File

PACKED = re.compile(rb"\s*%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0|\xff\xfe|\xfe\xff")  # Office files and UTF-16 too


def readable(files: Iterable[File]) -> list[File]:
    """Those of a result's files that may be documents, at a glance."""
    return [file for file in files if file.data and (PACKED.match(file.data) or _is_text(file.data))]


def _is_text(data: bytes) -> bool:
    return len(re.findall(rb"[\0-\6]", data[:4096])) <= 4


def reading(agent: Agent, has_files: Callable[[], bool]) -> Agent:
    """The agent with `read_document`. It is listed only once there is a file, which any tool may bring."""

    def listed(request: Request) -> Request | None:
        others = [tool for tool in request.tools if tool.name != read_document.name]
        return None if has_files() else replace(request, tools=others)

    if has_files():
        return replace(agent, tools=[*agent.tools, read_document])
    if not agent.tools:
        return agent
    return replace(agent, tools=[*agent.tools, read_document], model=hook_model(agent.model, before=listed))


async def scans(document: Document | None, source: bytes, room: int) -> list[Material]:
    """A short scan goes with its question. Of any other, the model is told how to look. Raises BadFile.

    A file that has text as well must stay of use to a model that cannot see.
    """
    if not document or not document.scanned:
        return []
    numbers = document.scanned
    only_scans = len({*numbers, *document.textless}) == len(document.pages)
    if only_scans and len(numbers) <= min(MAX_SCANS, max(1, room // IMAGE_TOKENS)):
        text = f"[The attached images are the scanned pages of {document.name!r}.]"
        return [Material(text, tuple(await render_pages(source, numbers)))]
    call = f"read_document(name={document.name!r}, page={numbers[0]})"
    return [Material(f"[To see a scanned page, call {call}. Look before you answer.]")]
