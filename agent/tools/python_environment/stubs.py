"""Fetches a file of the conversation when the code first opens it.

There may be many large files, each a download. So until then the folder holds a stub: a sparse file of the
right name and size.
"""

import os
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

SNIFFED_BYTES = 4_096


class Stubs:
    def __init__(self, folder: Path, sizes: Mapping[str, int], fetch: Callable[[str], bytes]) -> None:
        """`fetch` returns a file's bytes, or raises RuntimeError."""
        self._folder = folder
        self._fetch = fetch
        self._waiting = dict(sizes)
        self._fetched: dict[str, bytes] = {}  # the digest of each
        self._rewritten: set[str] = set()
        for path, size in sizes.items():
            _resize(folder / path, size)

    def on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Hears of each file that Python is about to use."""
        if event == "open" and arguments[2] & os.O_TRUNC:
            self._note_rewritten(self._relative(arguments[0]))
        elif event in ("open", "sqlite3.connect"):
            self._fill(self._relative(arguments[0]))
        elif event == "os.rename":
            source = self._relative(arguments[0])
            for path in list(self._waiting):
                if path == source or path.startswith(f"{source}/"):
                    self._fill(path)

    def close(self) -> list[str]:
        """Returns the paths that the code wrote. The other stubs are emptied, and so do not travel."""
        waiting = self._waiting
        self._waiting = {}
        written = set(self._rewritten)
        for path in (waiting.keys() | self._fetched.keys()) - written:
            file = self._folder / path
            if not file.is_file():
                continue
            if path in waiting:
                untouched = _is_blank(file, waiting[path])
            else:
                untouched = sha256(file.read_bytes()).digest() == self._fetched[path]
            if untouched:
                _resize(file, 0)
            else:
                written.add(path)
        return sorted(written)

    def _relative(self, path: Any) -> str:
        if not isinstance(path, str | bytes | os.PathLike):
            return ""
        whole = Path(os.path.normpath(Path(os.fsdecode(path)).absolute()))
        return str(whole.relative_to(self._folder)) if whole.is_relative_to(self._folder) else ""

    def _note_rewritten(self, path: str) -> None:
        if path:
            self._waiting.pop(path, None)
            self._rewritten.add(path)

    def _fill(self, path: str) -> None:
        size = self._waiting.pop(path, None)
        if size is None:
            return
        file = self._folder / path
        if not _is_blank(file, size):
            self._rewritten.add(path)
            return
        try:
            data = self._fetch(path)
        except RuntimeError as error:
            self._waiting[path] = size
            raise OSError(str(error)) from None
        with file.open("r+b") as opened:
            opened.write(data)
            opened.truncate()
        self._fetched[path] = sha256(data).digest()


def _resize(file: Path, size: int) -> None:
    with file.open("r+b") as opened:  # the sandbox allows no truncating by name
        opened.truncate(size)


def _is_blank(file: Path, size: int) -> bool:
    """Whether a stub is as it was made. A library in C can write to it unheard."""
    if not file.is_file() or file.stat().st_size != size:
        return False
    with file.open("rb") as opened:
        return not any(opened.read(SNIFFED_BYTES))
