"""What a question or a tool's result quotes, so that the quotation can be erased along with its source."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

JOINT = "\n\n"  # stands after each attachment in a question's text


@dataclass(frozen=True, slots=True)
class Citation:
    """Names the turn, log, file or pin that a text was taken from."""

    kind: Literal["turn", "log", "file", "pin"]
    author_id: int = 0
    topic: int = 0
    name: str = ""  # a file's, or that of an author who has no id
    version: str = ""  # tells files of one name apart
    sender: int = field(default=0, compare=False)  # of a file that someone else, its author here, asked about


@dataclass(frozen=True, slots=True)
class Quoted:
    """Someone else's message, as it stands in the text of a question."""

    text: str
    author_id: int


@dataclass(frozen=True, slots=True)
class Attached:
    """How much of the start of a question one attachment takes, after those before it."""

    chars: int
    brief_chars: int
    checksum: int  # tells whether the question still has that text
    source: Citation | None = None
    whole_file: bool = False  # it is a file's full text, and not an outline, speech or a note
    labelled: bool = False  # its first line is for the model, and so is the last line of a whole file


cited: ContextVar[list[Citation]] = ContextVar("cited")  # by the call that is running


def cite(*sources: Citation) -> None:
    """Says that the result of the call that is running may quote these."""
    cited.get([]).extend(sources)
