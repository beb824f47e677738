"""A conversation's files in memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from agent.documents import Document
from agent.documents.glance import may_be_document
from agent.documents.parts import Opened
from agent.documents.reader import read_file
from agent.tools.file_names import folder_name, free_name
from agent.tools.workspace import Listed, check_work, original_not_kept
from agent.transcript import File


@dataclass
class _Shelved:
    name: str
    data: bytes | None = field(repr=False)
    document: Document | None = None
    made: bool = False
    opened: Opened | None = None

    @property
    def readable(self) -> bool:
        return self.document is not None or may_be_document(self.data or b"")


class Shelf:
    """Keeps files for the tools, as both their `documents` and their `workspace`."""

    def __init__(self, *files: Document | File) -> None:
        self._files: list[_Shelved] = []
        self._work: dict[str, bytes] = {}
        for file in files:
            self.add(file)

    def add(self, file: Document | File, source: bytes = b"") -> None:
        """Adds a person's file. An earlier one of the same name is then called `older-NAME`.

        A File is read once it is asked for. A document needs its `source` for code and for scanned pages.
        """
        name = folder_name(file.name)
        if isinstance(file, Document):
            new = _Shelved(name, source or None, file)
        else:
            new = _Shelved(name, file.data)
        self._files = [old for old in self._files if (old.name, old.data) != (name, new.data)]
        self._files.append(new)

    def add_made(self, file: File) -> None:
        """Adds a tool's file, which replaces its own earlier version but not a person's."""
        name = folder_name(file.name)
        self._files = [old for old in self._files if not (old.made and old.name == name)]
        self._files.append(_Shelved(name, file.data, made=True))

    @property
    def made(self) -> list[File]:
        """The latest version of each file that a tool has made."""
        return [File(file.name, file.data or b"") for file in self._files if file.made]

    def has_documents(self) -> bool:
        return any(file.readable for file in self._files)

    async def names(self) -> list[str]:
        return [name for name, file in self._by_name().items() if file.readable]

    async def open(self, name: str) -> Opened:
        file = self._by_name()[name]
        if not file.opened:
            source = file.data or b""
            file.opened = await Opened.in_memory(file.document or await read_file(file.name, source), source)
        return file.opened

    async def listing(self) -> dict[str, Listed]:
        listed = {}
        for name, file in self._by_name().items():
            becomes = "" if file.made else free_name(file.name, [file.name, name])
            listed[name] = Listed(len(file.data or b""), file.made, file.data is not None, becomes)
        return listed | {path: Listed(len(data), made=True) for path, data in self._work.items()}

    async def read(self, path: str) -> bytes:
        data = self._work[path] if path in self._work else self._by_name()[path].data
        if data is None:
            raise original_not_kept(path)
        return data

    async def save_work(self, changed: Mapping[str, bytes], removed: Collection[str]) -> None:
        work = {path: data for path, data in self._work.items() if path not in removed} | dict(changed)
        check_work({path: len(data) for path, data in work.items()})
        self._work = work

    def _by_name(self) -> dict[str, _Shelved]:
        found: dict[str, _Shelved] = {}
        for file in reversed(self._files):
            found[free_name(file.name, found)] = file
        return dict(reversed(found.items()))
