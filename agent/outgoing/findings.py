"""One thing in a file that would fetch or run something, and the rules for addresses."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from agent.errors import ToolError

SHOWN_FINDINGS = 5
SHOWN_CHARS = 100
SCHEME = re.compile(r"([a-z][a-z\d+.-]*):|[/\\]{2}")
LINK_SCHEMES = ("http", "https", "ftp", "file", "mailto", "tel", "sms", "geo", "tg")
EMBEDDED = re.compile(r"cid:|data:(image/|audio/|video/|font/|application/(x-)?font)")


@dataclass(frozen=True, slots=True)
class Finding:
    """An original licenses only a finding that is equal to one of its own."""

    what: str
    content: str | bytes = ""  # the address, the script or the formula; bytes are a digest
    where: str = field(default="", compare=False)

    def __str__(self) -> str:
        words = [self.what]
        if self.content and isinstance(self.content, str):
            words.append(repr(self.content[:SHOWN_CHARS]))
        if self.where:
            words.append(f"in {self.where[-SHOWN_CHARS:]!r}")
        return " ".join(words).rstrip(",")


def refusal(findings: Sequence[Finding]) -> str:
    """Tells the model why a file is withheld."""
    listed = "; ".join(map(str, findings[:SHOWN_FINDINGS]))
    more = f"; and {len(findings) - SHOWN_FINDINGS} more" if len(findings) > SHOWN_FINDINGS else ""
    return (
        f"It has {listed}{more}. No file may fetch or run anything when it is opened, unless run_python kept "
        "that from the user's own file. Make it without that, and embed any picture. "
        "If the user wants source code, such as a page with scripts, send it as .txt and say so."
    )


def why_unread(error: Exception) -> str:
    if isinstance(error, ToolError):
        return str(error)
    if isinstance(error, MemoryError):
        return "it takes too much memory"
    return f"it is damaged, or is not what its name says ({type(error).__name__})"


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def is_local(address: str) -> bool:
    """Whether what it names is inside the file or beside it, so that showing it asks no other machine."""
    address = _as_browsers_read(address)
    return bool(EMBEDDED.match(address)) or not SCHEME.match(address)


def is_plain_link(address: str) -> bool:
    """Whether a click on it opens no more than a page, a message or a file."""
    found = SCHEME.match(_as_browsers_read(address))
    return not found or not found[1] or found[1] in LINK_SCHEMES


def _as_browsers_read(address: str) -> str:
    return re.sub(r"[\0- ]", "", address).lower()
