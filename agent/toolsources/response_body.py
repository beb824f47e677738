"""Turns the bytes that a server returned into text for the model or a file for the person."""

import mimetypes
import re
from pathlib import PurePosixPath
from urllib.parse import unquote

from agent.tool import Output
from agent.transcript import File

MAX_FILES = 10
MAX_FILE_BYTES = 20_000_000  # for all the files of one result
MAX_STEM_CHARS = 60
# Those that Python's table lacks on some systems, or names oddly.
SUFFIXES = {
    "image/webp": ".webp", "image/jpg": ".jpg", "audio/ogg": ".ogg", "audio/wav": ".wav", "audio/mp3": ".mp3",
    "audio/mp4": ".m4a", "audio/flac": ".flac", "application/gzip": ".gz", "application/octet-stream": "",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": ".pptx",
}  # fmt: skip
TEXTUAL = re.compile(
    r"text/.*|application/(.*[-+.])?(json|ndjson|jsonl|xml|yaml|urlencoded|javascript|toml|sql|graphql)"
    r"|application/vnd\.github\.[\w.]+"
)


def is_text(media_type: str) -> bool:
    return bool(TEXTUAL.fullmatch(_without_parameters(media_type)))


def _without_parameters(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


class ResultBuilder:
    """Collects the texts and files of one result. `stem` names the files that bring no name."""

    def __init__(self, stem: str) -> None:
        self.texts: list[str] = []
        self._stem = stem
        self._files: dict[str, bytes] = {}

    def add_file(self, data: bytes, media_type: str, location: str = "") -> None:
        """Add a file, or a line on why it is left out. `location` is its name, path or address."""
        name = self._name(location, _without_parameters(media_type))
        if not data:
            self.texts.append(f"[The file {name} is empty]")
        elif len(self._files) >= MAX_FILES:
            self.texts.append(f"[The file {name} is left out: a result can have {MAX_FILES} files]")
        elif len(data) + sum(map(len, self._files.values())) > MAX_FILE_BYTES:
            self.texts.append(f"[The file {name} is left out: a result can have {MAX_FILE_BYTES:,} bytes]")
        else:
            self._files[name] = data

    @property
    def result(self) -> str | Output:
        text = "\n".join(self.texts)
        files = tuple(File(*each) for each in self._files.items())
        return Output(text, files) if files else text

    def _name(self, location: str, media_type: str) -> str:
        """Make a safe name that no other file has, with a suffix that agrees with the media type."""
        path = unquote(location.partition("?")[0])
        given = PurePosixPath(re.split(r"[/\\]", path)[-1])
        own_suffix = given.suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,8}", given.suffix) else ""
        suffix = _suffix(own_suffix, media_type)
        stem = _safe(given.stem if own_suffix else given.name)
        if not own_suffix and not re.search(r"[^\W\d]", stem):  # a bare number says nothing
            stem = "-".join(filter(None, [_safe(self._stem) or "file", stem]))
        stem = stem or "file"
        name = stem + suffix
        number = 1
        while name in self._files:
            number += 1
            name = f"{stem}-{number}{suffix}"
        return name


def _suffix(own: str, media_type: str) -> str:
    usual = SUFFIXES.get(media_type, mimetypes.guess_extension(media_type))
    if own and (not usual or mimetypes.guess_type(f"a{own}")[0] == media_type):
        return own
    return usual or ".bin"


def _safe(stem: str) -> str:
    return re.sub(r"[^\w .()-]+", "_", stem)[:MAX_STEM_CHARS].strip("._ ")
