"""What one run of code has in its folder, and what it changed there."""

import asyncio
import mimetypes
from collections.abc import Collection, Iterable, Mapping

from agent.tool import Context, ToolError
from agent.tools.python.imports import may_open_unheard
from agent.tools.workspace import Listed, Workspace


class Folder:
    """Reads a file only once the code shows that it wants it: each is a download, and is then cited."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.workspace: Workspace | None = getattr(context.env, "workspace", None)
        self.listing: dict[str, Listed] = {}
        self.read: dict[str, bytes] = {}
        self.notes: list[str] = []  # for the model
        self._given: dict[str, bytes] = {}

    async def fill_for(self, code: str) -> dict[str, bytes]:
        """Returns the files to start with. Those that can be fetched as the code opens them are empty."""
        if self.workspace:
            self.listing = await self.workspace.listing()
        theirs = [path for path, file in self.listing.items() if not file.made]
        if theirs:
            self._context.quotes("outside")  # their names are words too
        if self.listing and may_open_unheard(code):
            self.notes = await self._fetch_all(self.listing)
        else:  # the code hears of a failure if it opens the file
            await self._fetch_all(path for path in theirs if path in code)
        self._given = dict(self.read)
        return dict.fromkeys(self.listing, b"") | self._given

    def stub_sizes(self) -> dict[str, int]:
        """The true sizes of the files that were given empty."""
        return {path: file.size for path, file in self.listing.items() if path not in self._given}

    async def fetch(self, path: str) -> bytes:
        if not self.workspace or path not in self.listing:
            raise ToolError("There is no such file.")
        self._context.quotes("outside")
        if path not in self.read:
            self.read[path] = await self.workspace.read(path)
        return self.read[path]

    async def fetch_sources(self) -> None:
        """If the code read what an earlier call made, fetches the person's files that this may come from."""
        if any(self.listing[path].made for path in self.read):
            sources = [path for path, file in self.listing.items() if not (file.made or _is_picture(path))]
            await self._fetch_all(sources)

    def changed(
        self, differing: Mapping[str, bytes], removed: Collection[str], written: Collection[str]
    ) -> dict[str, bytes]:
        """Returns the files that the code made. One that it has `written` counts even if it is as before."""
        rewritten = [path for path in written if path in self.listing and path not in removed]
        return {path: self._given.get(path, b"") for path in rewritten} | dict(differing)

    async def _fetch_all(self, paths: Iterable[str]) -> list[str]:
        """Returns why some could not be fetched."""

        async def failure(path: str) -> str:
            try:
                await self.fetch(path)
            except ToolError as error:
                return str(error)
            return ""

        return list(filter(None, await asyncio.gather(*map(failure, paths))))


def _is_picture(path: str) -> bool:
    media_type, _ = mimetypes.guess_type(path)
    return (media_type or "").startswith("image/")
