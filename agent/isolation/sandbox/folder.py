"""A call's folder: how it is made, filled, read back and removed."""

import fcntl
import hashlib
import os
import secrets
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from agent.isolation.sandbox.job import SandboxError

PREFIX = "thinkaloud-python-"


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = root / "files"  # the code's current folder
        self.scratch = root / "tmp"  # its home and temporary folder, which is not collected
        self._digests: dict[str, bytes] = {}
        for part in (root, self.files, self.scratch):
            part.mkdir()

    def fill(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            relative = PurePosixPath(name)
            if relative.is_absolute() or ".." in relative.parts or str(relative) != name:
                raise SandboxError(f"{name!r} is not a plain path within the folder.")
            path = self.files / relative
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            except OSError as error:
                raise SandboxError(f"{name!r} could not be put in the folder: {error.strerror}.") from None
            except ValueError:
                raise SandboxError(f"{name!r} cannot be a name in the folder.") from None
            self._digests[name] = hashlib.sha256(content).digest()

    def changes(self) -> tuple[dict[str, bytes], frozenset[str]]:
        """The new or changed files, and the names of those that are gone. The code must have ended."""
        changed = {}
        present = set()
        for path, status in walk(self.files):
            if not stat.S_ISREG(status.st_mode):
                continue
            name = os.fsencode(path.relative_to(self.files)).decode(errors="backslashreplace")
            present.add(name)
            path.chmod(0o600)
            content = path.read_bytes()
            if hashlib.sha256(content).digest() != self._digests.get(name):
                changed[name] = content
        return dict(sorted(changed.items())), frozenset(self._digests.keys() - present)


@contextmanager
def new_folder(parent: Path) -> Iterator[Folder]:
    """Landlock lets code `stat` any path that it knows, so the way to a call's files has a secret name."""
    outer = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    with _locked(outer, fcntl.LOCK_EX):
        try:
            yield Folder(outer / secrets.token_hex(16))
        finally:
            _remove(outer)


def sweep(parent: Path) -> None:
    """Remove the folders of killed keepers. A live one locks its folder before it puts anything there."""
    for outer in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            status = outer.lstat()
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and any(outer.iterdir()):
                with _locked(outer, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    _remove(outer)


def walk(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """All that lies under a folder, whatever its mode. No link is followed, and what vanishes is left out."""
    pending = [root]
    while pending:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                path = Path(entry.path)
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                        path.chmod(stat.S_IRWXU)
                    pending.append(path)
                yield path, status


def _remove(outer: Path) -> None:
    """Each folder is first moved to the top, since `shutil.rmtree` fails on a deep or unreadable tree."""
    pending = [outer]
    while pending:
        folder = pending.pop()
        for path in list(folder.iterdir()):
            if stat.S_ISDIR(path.lstat().st_mode):
                path.chmod(stat.S_IRWXU)
                pending.append(path.rename(outer / secrets.token_hex(16)))
            else:
                path.unlink()
        if folder != outer:
            folder.rmdir()
    outer.rmdir()


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
