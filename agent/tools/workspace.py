"""What code finds in its folder: the conversation's files as they were sent or made, and `work/`."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from agent.tool import Tool, ToolError

WORK = "work/"
MAX_WORK_FILES = 100
MAX_WORK_MEGABYTES = 20
MAX_PATH_BYTES = 250


@dataclass(frozen=True, slots=True)
class Listed:
    """A file of a workspace, without its bytes."""

    size: int
    made: bool = False  # by a tool, and not sent by a person
    kept: bool = True  # otherwise only its text and tables are, and `read` says so
    becomes: str = ""  # its name once a tool's file has taken its own; empty if that one replaces it


class Workspace(Protocol):
    """The tools expect this as `Context.env.workspace`. A path is a plain name, or begins with `work/`."""

    async def listing(self) -> dict[str, Listed]:
        """Returns the files by their paths, with the newest last. It fetches none of them."""

    async def read(self, path: str) -> bytes:
        """Returns the bytes of a listed file, or raises a ToolError that names it.

        The first read of a file may be a download, and reads may run side by side. The call's result is
        taken to quote the file, and is erased with it.
        """

    async def save_work(self, changed: Mapping[str, bytes], removed: Collection[str]) -> None:
        """Makes all of these changes under `work/`, or raises ToolError and makes none."""


async def code_opens_files(tools: Iterable[Tool]) -> bool:
    """Whether one of the tools runs code that has the workspace as its folder."""
    for tool in tools:
        if tool.opens_files and await tool.opens_files():
            return True
    return False


def check_work(sizes: Mapping[str, int]) -> None:
    """Raises ToolError if `work/` may not hold files of these paths and sizes."""
    for path in sizes:
        plain = path.isprintable() and {"", ".", ".."}.isdisjoint(path.split("/"))
        if not (path.startswith(WORK) and plain and len(path.encode()) <= MAX_PATH_BYTES):
            raise work_refused(f"{path[:MAX_PATH_BYTES]!r} is no plain path of up to {MAX_PATH_BYTES} bytes")
    if len(sizes) > MAX_WORK_FILES:
        raise work_refused(f"it may hold {MAX_WORK_FILES} files at most")
    if sum(sizes.values()) > MAX_WORK_MEGABYTES << 20:
        raise work_refused(f"it may hold {MAX_WORK_MEGABYTES} MB at most")


def work_refused(why: str) -> ToolError:
    return ToolError(f"This call's changes to {WORK} were not kept, since {why}.")


def original_not_kept(name: str) -> ToolError:
    return ToolError(
        f"The original of {name!r} is not kept. rows() and read_document still read it. "
        "To open the file itself, ask the user to send it again."
    )
