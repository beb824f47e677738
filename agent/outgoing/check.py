"""Checks the files that code made, in a limited child process and out of the code's reach."""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from agent.errors import ToolError
from agent.isolation.isolated import isolated

MAX_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Checked:
    files: dict[str, bytes] = field(default_factory=dict)  # those that may be sent
    notes: list[str] = field(default_factory=list)  # for the model: what was changed or withheld, and why


async def checked(
    made: Mapping[str, bytes],
    originals: Mapping[str, bytes],
    code: Sequence[str] = (),
    data: Mapping[str, bytes] | None = None,
) -> Checked:
    """Cleans or withholds each of the files in `made`.

    `originals` are the person's own files, `data` is whatever else the code could read, and `code` holds the
    source of this call and of earlier ones.
    """
    from agent.outgoing.verdicts import verdict

    result = Checked()
    for name, content in made.items():
        try:
            cleaned, notes = await isolated(verdict, name, content, seconds=MAX_SECONDS)
        except ToolError as error:
            result.notes.append(f"{name!r} was not sent. {error}")
            continue
        result.files[name] = b64decode(cleaned)
        result.notes.extend(notes)
    return result
