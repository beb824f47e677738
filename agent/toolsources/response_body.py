"""Bytes that a server returned, as text for the model or as a file for the person."""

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
    return bool(TEXTUAL.fullmatch(_bare(media_type)))


def _bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


class Received:
    """Collects one result. `stem` names the files that bring no name."""

    def __init__(self, stem: str) -> None:
        self.texts: list[str] = []
        self._stem, self._files = stem, dict[str, bytes]()

    def add_file(self, data: bytes, media_type: str, place: str = "") -> None:
        """`place` is its name, path or address, if it has one."""
        name = self._name(place, _bare(media_type))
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
        text, files = "\n".join(self.texts), tuple(File(*each) for each in self._files.items())
        return Output(text, files) if files else text

    def _name(self, place: str, media_type: str) -> str:
        last = PurePosixPath(re.split(r"[/\\]", unquote(place.partition("?")[0]))[-1])
        own = last.suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,8}", last.suffix) else ""
        usual = SUFFIXES.get(media_type, mimetypes.guess_extension(media_type))
        agrees = own and (not usual or mimetypes.guess_type(f"a{own}")[0] == media_type)
        suffix = own if agrees else usual or ".bin"
        stem = _safe(last.stem if own else last.name)
        if not own and not re.search(r"[^\W\d]", stem):  # a bare number says nothing
            stem = "-".join(filter(None, [_safe(self._stem) or "file", stem]))
        names = (f"{stem or 'file'}{f'-{n}' if n > 1 else ''}{suffix}" for n in range(1, MAX_FILES + 2))
        return next(name for name in names if name not in self._files)


def _safe(stem: str) -> str:
    return re.sub(r"[^\w .()-]+", "_", stem)[:MAX_STEM_CHARS].strip("._ ")
