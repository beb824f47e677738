"""Finding where the embedded server's append-only files are damaged, since it ships with no checker."""

import logging
import mmap
import os
import re
import shlex
from pathlib import Path

log = logging.getLogger(__name__)

_COUNT = re.compile(rb"\*([1-9]\d{0,9})\r\n")
_LENGTH = re.compile(rb"\$(\d{1,10})\r\n")
_CUT_SHORT = re.compile(rb"([*$]\d*\r?)?")


def mend(folder: Path) -> bool:
    """Takes off the zeros that a power cut leaves in place of a write that was never confirmed."""
    for file in _files(folder)[-1:]:
        whole, end, cut_short = _examine(file)
        if cut_short and end < file.stat().st_size:
            os.truncate(file, whole)
            log.warning("%s ended in zeros, as after a power cut. They have been taken off.", file)
            return True
    return False


def advice(folder: Path) -> str:
    """The way out, if a file is damaged."""
    for file in _files(folder):
        whole = _examine(file)[0]
        size = file.stat().st_size
        if whole < size:
            path = shlex.quote(str(file))
            copy = shlex.quote(str(folder / f"{file.name}.damaged"))
            return (
                f"{file} is damaged at byte {whole} of {size}. To keep a copy and start from what is before "
                f"that, run `cp {path} {copy} && dd if=/dev/null of={path} bs=1 seek={whole}`. "
                f"That loses the {size - whole} bytes of messages, settings and deletions written after it. "
                f"Or move {folder} away and restore a backup."
            )
    return ""


def _files(folder: Path) -> list[Path]:
    """In the order in which they are loaded."""
    manifests = folder.glob("appendonlydir/*.manifest")
    names = [n for m in manifests for n in re.findall(r"file (\S+\.aof) .*type [bi]", m.read_text("latin-1"))]
    return [file for name in names if (file := folder / "appendonlydir" / name).is_file()]


def _examine(file: Path) -> tuple[int, int, bool]:
    """Where the whole transactions end, where the last zeros begin, and if all between is well formed."""
    end = file.stat().st_size
    if not end:
        return 0, 0, True
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        while end and not data[end - 1]:
            end -= 1
        whole = at = 0
        in_transaction = False
        while count := _COUNT.match(data, at, end):
            at = count.end()
            for index in range(int(count[1])):
                if not (length := _LENGTH.match(data, at, end)):
                    return whole, end, bool(_CUT_SHORT.fullmatch(data, at, end))
                at = length.end() + int(length[1]) + 2
                if at > end or data[at - 2 : at] != b"\r\n":
                    return whole, end, at > end
                if not index and (name := data[length.end() : at - 2].upper()) in (b"MULTI", b"EXEC"):
                    in_transaction = name == b"MULTI"
            whole = whole if in_transaction else at
        return whole, end, bool(_CUT_SHORT.fullmatch(data, at, end))
