"""Unpacks zip files, tar files and compressed files, within limits that hold for all that one file holds."""

import bz2
import gzip
import io
import lzma
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from agent.errors import ToolError
from agent.outgoing.kinds import kinds_of

MAX_UNPACKED_MEGABYTES = 300
MAX_MEMBERS = 10_000
MAX_DEPTH = 4
COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
PACKAGE_MARKS = {"[content_types].xml", "_rels/.rels", "meta-inf/manifest.xml", "mimetype"}
LINK = "it holds a link or a device, or two files of one name"


@dataclass
class Unpacker:
    size: int = 0
    members: int = 0
    depth: int = 0

    @contextmanager
    def deeper(self) -> Iterator[None]:
        if self.depth >= MAX_DEPTH:
            raise ToolError(f"it holds files within files, over {MAX_DEPTH} deep")
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def unzipped(self, data: bytes) -> dict[str, bytes]:
        archive = zipfile.ZipFile(io.BytesIO(data))
        members: dict[str, bytes] = {}
        for member in archive.infolist():
            if member.is_dir():
                continue
            content = self._read(archive.open(member))
            if stat.S_ISLNK(member.external_attr >> 16) or members.get(member.filename, content) != content:
                raise ToolError(LINK)
            members[member.filename] = content
        return members

    def unpacked(self, name: str, data: bytes) -> dict[str, bytes]:
        """Gives the members of a tar file, or the one file that a compressed file holds."""
        for magic, decompress in COMPRESSIONS.items():
            if data.startswith(magic):
                return {name.rpartition(".")[0] or name: self._read(decompress(io.BytesIO(data)))}
        members: dict[str, bytes] = {}
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:", ignore_zeros=True) as archive:
            for member in archive:
                if member.isdir():
                    continue
                file = archive.extractfile(member) if member.isfile() else None
                if file is None or member.name in members:
                    raise ToolError(LINK)
                members[member.name] = self._read(file)
        return members

    def _read(self, file: IO[bytes]) -> bytes:
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise ToolError(f"it holds over {MAX_MEMBERS} files")
        content = io.BytesIO()
        while chunk := file.read(1 << 20):
            self.size += content.write(chunk)
            if self.size > MAX_UNPACKED_MEGABYTES << 20:
                raise ToolError(f"it unpacks to over {MAX_UNPACKED_MEGABYTES} MB")
        return content.getvalue()


def is_package(members: Iterable[str]) -> bool:
    """Whether a zip file is a document, as a .docx is."""
    return not PACKAGE_MARKS.isdisjoint(member.lower() for member in members)


def unwrapped(name: str, data: bytes, unpacker: Unpacker) -> list[tuple[str, bytes]]:
    """Gives the files within an archive. Any other file comes as it is, and so does a damaged one."""
    kinds = kinds_of(name, data)
    with suppress(Exception), unpacker.deeper():  # each library has its own for a damaged file
        if "packed" in kinds:
            members = unpacker.unpacked(name, data)
        elif "zip" in kinds and not is_package(zipfile.ZipFile(io.BytesIO(data)).namelist()):
            members = unpacker.unzipped(data)
        else:
            return [(name, data)]
        return [file for member in members.items() for file in unwrapped(*member, unpacker)]
    return [(name, data)]


def rezipped(data: bytes, members: Mapping[str, bytes]) -> bytes:
    """Gives the zip file with this content for its members."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for member in zipfile.ZipFile(io.BytesIO(data)).infolist():
            archive.writestr(member, members.get(member.filename, b""))
    return out.getvalue()
