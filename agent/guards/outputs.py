"""The files and images that a tool returns: what is passed on, and what the model is told of the rest."""

import base64
import hashlib
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from agent.context.image_formats import FORMATS
from agent.context.images import MAX_TOOL_IMAGES, image_of
from agent.tool import Output
from agent.transcript import File, Image, Result

MAX_FILE_MEGABYTES = 20
MAX_RESULT_FILES = 10
MAX_TURN_FILES = 20
MAX_TURN_MEGABYTES = 50
MAX_NAME_BYTES = 120
MAX_NAMED = 5  # in a note on files that were not sent
DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)  # to Windows, in any folder


def plain_name(name: str) -> str:
    """A name that any system takes for a file in the present folder, and that shows as it is."""
    name = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    name = "".join(" " if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in name)
    name = re.sub(r'[<>:"|?*]', "_", " ".join(name.split())).rstrip(". ")
    found = re.search(r"\.\w{1,10}$", name)
    extension = found[0] if found else ""
    stem = name.removesuffix(extension).lstrip(".-~ ")
    stem = stem.encode()[: MAX_NAME_BYTES - len(extension.encode())].decode(errors="ignore")
    name = (stem.rstrip() or "file") + extension
    return f"_{name}" if DEVICE.match(name) else name


def examined(output: Output) -> tuple[tuple[File, ...], tuple[Image, ...], list[str]]:
    """Its files, named and measured; the images that a model can take; and notes on the other images."""
    files = tuple(
        replace(file, name=plain_name(file.name), size=len(file.data), digest=_digest(file.data))
        for file in output.files
    )
    pictures: list[str | bytes] = [image.data for image in output.images]
    pictures += [file.data for file in files if file.for_model and FORMATS.match(file.data)]
    images = []
    notes = []
    for picture in pictures[:MAX_TOOL_IMAGES]:
        try:
            images.append(image_of(base64.b64decode(picture) if isinstance(picture, str) else picture))
        except ValueError as error:
            notes.append(f"[You are not shown an image: {error}.]")
    if len(pictures) > MAX_TOOL_IMAGES:
        notes.append(f"[You are shown only the first {MAX_TOOL_IMAGES} of {len(pictures)} images.]")
    return files, tuple(images), notes


def rationed(result: Result, given: Sequence[File]) -> Result:
    """The result with only the files that may follow those `given` in the turn, and a note on each."""
    kept: list[File] = []
    notes: dict[str, None] = {}  # in their order, and each once
    refused: dict[str, list[str]] = defaultdict(list)
    delivered = False
    for file in result.files:
        # Its note stays the same, so that a repeated call is seen to bring nothing new.
        again = any((file.name, file.digest) == (other.name, other.digest) for other in (*given, *kept))
        why = None if again else _refusal(file, kept, given)
        if why:
            refused[why].append(repr(file.name))
            continue
        if not again:
            kept.append(file)
        delivered = True
        notes[f"[The user gets the file {file.name!r}.]"] = None
    for why, names in refused.items():
        more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
        notes[f"[Not sent to the user, since {why}: {', '.join(names[:MAX_NAMED])}{more}.]"] = None
    return replace(
        result, note="\n".join(filter(None, [result.note, *notes])), files=tuple(kept), delivered=delivered
    )


def _refusal(file: File, kept: Sequence[File], given: Sequence[File]) -> str | None:
    if not file.size:
        return "a file cannot be empty"
    if file.size > MAX_FILE_MEGABYTES << 20:
        return f"a file may have {MAX_FILE_MEGABYTES} MB at most"
    if len(kept) >= MAX_RESULT_FILES:
        return f"a call may give {MAX_RESULT_FILES} files at most"
    total = [*given, *kept, file]
    if len(total) > MAX_TURN_FILES or sum(each.size for each in total) > MAX_TURN_MEGABYTES << 20:
        return f"an answer may have {MAX_TURN_FILES} files and {MAX_TURN_MEGABYTES} MB at most"
    return None


def _digest(data: bytes) -> str:
    """An Office file is a zip that holds the time of its making, which does not make it another file."""
    if data.startswith(b"PK\3\4"):
        import zipfile

        with suppress(zipfile.BadZipFile, ValueError, NotImplementedError, OSError):
            parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
            listed = [(p.filename, p.CRC, p.file_size) for p in parts if p.filename != "docProps/core.xml"]
            data = repr(listed).encode()
    return hashlib.sha256(data).hexdigest()[:16]
